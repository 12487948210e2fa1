import { JournalError, type Session } from '../../index.js'
import type { Place, RecordReader } from './record-reader.js'
import { type CheckpointRecord, type Piece, rootStepOf, type ThreadRecord, type WritesRecord } from './records.js'
import { Transcript } from './transcript.js'

interface Namespace {
  latestId?: string
  checkpoints: Map<string, Place>
  writes: Map<string, Place[]>
}

/** Where each of a thread's records is in the log. It holds none of their content. */
export class Thread {
  readonly session: Session
  readonly transcript = new Transcript()
  readonly #reader: RecordReader
  readonly #pieces = new Map<string, Place>()
  readonly #namespaces = new Map<string, Namespace>()
  #position = 0
  #recordCount = 0

  constructor(session: Session, reader: RecordReader) {
    this.session = session
    this.#reader = reader
  }

  get recordCount(): number {
    return this.#recordCount
  }

  /** Reads what any process has written since the last time. */
  async catchUp(): Promise<void> {
    for await (const event of this.#reader.eventsAfter(this.session.id, this.#position)) {
      const { type, data, position } = event
      if (type === 'session.rewound' || type === 'session.cleared')
        this.transcript.rewind((data as { from?: string } | null)?.from)
      const records = this.#reader.recordsOf(event)
      const after = rootStepOf(records.at(-1))
      for (const [index, record] of records.entries()) this.#note(record, [position, index], after)
      this.#position = position
    }
  }

  has(ref: string): boolean {
    return this.#pieces.has(ref)
  }

  async piece<Kind extends Piece = Piece>(ref: string): Promise<Kind> {
    const place = this.#pieces.get(ref)
    if (place) return this.#reader.at(place) as Promise<Kind>
    throw new JournalError(
      'journal_corrupt',
      `The session "${this.session.id}" lacks part of a checkpoint. Replay a backup, or go on from another checkpoint.`,
    )
  }

  latestId(namespace: string): string | undefined {
    return this.#namespaces.get(namespace)?.latestId
  }

  /** Newest first. */
  checkpointIds(): [namespace: string, checkpointId: string][] {
    return [...this.#namespaces]
      .flatMap(([name, { checkpoints }]) => [...checkpoints.keys()].map((id): [string, string] => [name, id]))
      .sort(([, a], [, b]) => (a < b ? 1 : -1))
  }

  async checkpoint(namespace: string, checkpointId: string): Promise<CheckpointRecord | undefined> {
    const place = this.#namespaces.get(namespace)?.checkpoints.get(checkpointId)
    return place && (this.#reader.at(place) as Promise<CheckpointRecord>)
  }

  /** In the order in which they were stored. */
  writes(namespace: string, checkpointId: string): Promise<WritesRecord[]> {
    const places = this.#namespaces.get(namespace)?.writes.get(checkpointId) ?? []
    return Promise.all(places.map((place) => this.#reader.at(place) as Promise<WritesRecord>))
  }

  #note(record: ThreadRecord, place: Place, after: string | undefined): void {
    this.#recordCount++
    if (record.type === 'checkpoint' || record.type === 'writes') this.#noteStep(record, place)
    // The first stays, so that a variant can only lead to an earlier record, and never back to itself.
    else if (!this.has(record.ref)) this.#pieces.set(record.ref, place)
    if (record.type === 'message' || record.type === 'variant') this.transcript.add(record, after)
  }

  #noteStep({ type, namespace: name, checkpointId: id }: CheckpointRecord | WritesRecord, place: Place): void {
    const namespace: Namespace = this.#namespaces.get(name) ?? { checkpoints: new Map(), writes: new Map() }
    this.#namespaces.set(name, namespace)
    if (type === 'writes') {
      namespace.writes.set(id, [...(namespace.writes.get(id) ?? []), place])
      return
    }
    namespace.checkpoints.set(id, place)
    if (id > (namespace.latestId ?? '')) namespace.latestId = id
  }
}
