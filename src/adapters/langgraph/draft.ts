import { hasCode } from '../keyed-session.js'
import { type Pieces, pack } from './pack.js'
import {
  type CheckpointRecord,
  FORMAT,
  type Piece,
  rootStepOf,
  type ThreadRecord,
  type WritesRecord,
} from './records.js'
import { StateMessage } from './state-message.js'
import type { Thread } from './thread.js'

/** The records of one commit: a checkpoint or a task's writes, after the pieces that the thread still lacks. */
export class Draft implements Pieces {
  readonly #thread: Thread
  readonly #records: ThreadRecord[] = []
  readonly #refs = new Set<string>()
  #rewindFrom: string | undefined
  #after: string | undefined

  constructor(thread: Thread) {
    this.#thread = thread
  }

  addCheckpoint(record: CheckpointRecord): void {
    this.#follow(record)
    this.#records.push({ ...record, channels: record.channels.map(([name, value]) => [name, pack(value, this)]) })
  }

  addWrites(record: WritesRecord): void {
    this.#after = rootStepOf(record)
    this.#records.push({ ...record, writes: record.writes.map(([name, value]) => [name, pack(value, this)]) })
  }

  has(ref: string): boolean {
    return this.#refs.has(ref) || this.#thread.has(ref)
  }

  addPiece(piece: Piece): void {
    this.#records.push(piece)
    this.#refs.add(piece.ref)
  }

  addMessage(message: StateMessage, id: string = this.#thread.transcript.idOf(message)): void {
    const record = this.#thread.transcript.recordFor(id, message)
    this.#thread.transcript.add(record, this.#after)
    this.addPiece(record)
  }

  async commit(): Promise<void> {
    const { session } = this.#thread
    const from = this.#rewindFrom
    try {
      if (from !== undefined) return void (await session.rewind({ from, append: this.#records, format: FORMAT }))
    } catch (error) {
      // Another process has rewound it first.
      if (!hasCode(error, 'message_not_found')) throw error
    }
    await session.append(this.#records, { format: FORMAT })
  }

  /** Brings the transcript in line with the `messages` of the root graph's newest checkpoint. */
  #follow({ namespace, checkpointId, parentId, channels }: CheckpointRecord): void {
    const { transcript } = this.#thread
    const latestId = this.#thread.latestId('') ?? ''
    const list = channels.find(([name]) => name === 'messages')?.[1][1]
    if (namespace !== '' || checkpointId <= latestId || !Array.isArray(list)) return

    const messages = list.flatMap((item) => StateMessage.from(item) ?? [])
    const forks = latestId !== '' && parentId !== latestId
    this.#rewindFrom = forks
      ? transcript.firstAfter(messages)
      : (transcript.firstTooEarly(messages) ?? transcript.firstAhead(checkpointId, messages))
    if (this.#rewindFrom !== undefined) transcript.rewind(this.#rewindFrom)

    // A reducer that only concatenates can hold the same message twice.
    const counts = new Map<string, number>()
    for (const message of messages) {
      const first = transcript.idOf(message)
      const count = (counts.get(first) ?? 0) + 1
      counts.set(first, count)
      const id = count === 1 ? first : `${first}.${count}`
      if (!transcript.shows(id, message)) this.addMessage(message, id)
    }
  }
}
