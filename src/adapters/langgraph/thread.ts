import { JournalError, type Session } from '../../index.js'
import {
  type CheckpointHeading,
  type Heading,
  isFull,
  OUTLINED,
  type Outline,
  rootStepOf,
  type Step,
  stepOf,
} from './outline.js'
import { REPLACED, type RecordReader, type RecordRef, type Stretch } from './record-reader.js'
import type { CheckpointRecord, Piece, WritesRecord } from './records.js'
import { Transcript } from './transcript.js'

interface Namespace {
  latestId?: string
  checkpoints: Map<string, RecordRef>
  writes: Map<string, RecordRef[]>
}

interface Filling {
  outline: Outline
  stretch: Stretch
  characters: number
}

/** Where each of a thread's records is in the log. It holds none of their content. */
export class Thread {
  readonly session: Session
  readonly transcript = new Transcript()
  readonly #reader: RecordReader
  readonly #pieces = new Map<string, RecordRef>()
  readonly #namespaces = new Map<string, Namespace>()
  #unstored: Outline[] = []
  #filling: Filling
  #position = 0
  recordCount = 0

  constructor(session: Session, reader: RecordReader) {
    this.session = session
    this.#reader = reader
    this.#filling = emptyOutline(session.id, 0)
  }

  /** Reads what any process has written since the last time. */
  async catchUp(): Promise<void> {
    const sessionId = this.session.id
    if (this.#position === 0) await this.#readOutlines()
    for await (const event of this.#reader.events({ sessionId, after: this.#position })) {
      if (event.type === REPLACED) this.#reader.forgetReplaced(event)
      const step = stepOf(event)
      if (step) this.#fill(step, this.#reader.keep(event))
      if (event.type === OUTLINED && event.machine === undefined)
        this.#unstored = this.#unstored.filter(({ after }) => after !== (event.data as Outline | null)?.after)
      this.#position = event.position
    }
  }

  async storeOutlines(): Promise<void> {
    for (const outline of this.#unstored.splice(0)) await this.session.record(OUTLINED, outline)
  }

  has(ref: string): boolean {
    return this.#pieces.has(ref)
  }

  async piece<Kind extends Piece = Piece>(ref: string): Promise<Kind> {
    const location = this.#pieces.get(ref)
    if (location) return this.#reader.at(location)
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
    const location = this.#namespaces.get(namespace)?.checkpoints.get(checkpointId)
    return location && this.#reader.at<CheckpointRecord>(location)
  }

  /** In the order in which they were stored. */
  writes(namespace: string, checkpointId: string): Promise<WritesRecord[]> {
    const locations = this.#namespaces.get(namespace)?.writes.get(checkpointId) ?? []
    return Promise.all(locations.map((location) => this.#reader.at<WritesRecord>(location)))
  }

  /** Two writers may store the same outline, and a salvage may have lost one. Only an unbroken line of them counts. */
  async #readOutlines(): Promise<void> {
    const sessionId = this.session.id
    const byStart = new Map<number, Outline>()
    // Another machine's has the positions of that one's log.
    for await (const { data, machine } of this.#reader.events({ sessionId, type: OUTLINED }))
      if (data && machine === undefined) byStart.set((data as Outline).after, data as Outline)
    for (let outline = byStart.get(0); outline; outline = byStart.get(this.#position)) {
      byStart.delete(outline.after)
      const stretch = { sessionId, after: outline.after, through: outline.after }
      for (const step of outline.steps) this.#take(step, stretch)
      this.#position = stretch.through
    }
    this.#filling = emptyOutline(sessionId, this.#position)
    // The reader may have kept records from an earlier visit.
    if (this.#position > 0)
      for await (const event of this.#reader.events({ sessionId, type: REPLACED })) this.#reader.forgetReplaced(event)
  }

  #fill(step: Step, characters: number): void {
    const { outline, stretch } = this.#filling
    this.#take(step, stretch)
    outline.steps.push(step)
    this.#filling.characters += characters
    if (!isFull(outline, this.#filling.characters)) return
    this.#unstored.push(outline)
    this.#filling = emptyOutline(this.session.id, step.position)
  }

  #take({ position, rewind, headings }: Step, stretch: Stretch): void {
    stretch.through = position
    if (rewind) this.transcript.rewind(rewind.from)
    const after = rootStepOf(headings.at(-1))
    for (const [index, heading] of headings.entries()) this.#note(heading, [stretch, position, index], after)
  }

  #note(heading: Heading, location: RecordRef, after: string | undefined): void {
    this.recordCount++
    if ('checkpointId' in heading) this.#noteCheckpoint(heading, location)
    // The first stays, so that a variant can only lead to an earlier record, and never back to itself.
    else if (!this.has(heading.ref)) this.#pieces.set(heading.ref, location)
    if (heading.type === 'message' || heading.type === 'variant') this.transcript.add(heading, after)
  }

  #noteCheckpoint({ type, namespace: name, checkpointId: id }: CheckpointHeading, location: RecordRef): void {
    const namespace: Namespace = this.#namespaces.get(name) ?? { checkpoints: new Map(), writes: new Map() }
    this.#namespaces.set(name, namespace)
    if (type === 'writes') {
      namespace.writes.set(id, [...(namespace.writes.get(id) ?? []), location])
      return
    }
    namespace.checkpoints.set(id, location)
    if (id > (namespace.latestId ?? '')) namespace.latestId = id
  }
}

function emptyOutline(sessionId: string, after: number): Filling {
  return { outline: { after, steps: [] }, stretch: { sessionId, after, through: after }, characters: 0 }
}
