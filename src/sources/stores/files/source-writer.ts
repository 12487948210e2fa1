import { getSession, sessions } from '../../../../projections/sessions.js'
import {
  advanceSource,
  type FileEvent,
  type SourceState,
  type SourceWatermark,
  sources,
} from '../../../../projections/sources.js'
import { wantMessages } from '../../../../projections/transcript-fold.js'
import { wantCalls } from '../../../../projections/usage.js'
import { type Confirmed, cache } from '../../../log/cache.js'
import type { Command, Commit } from '../../../log/commit.js'
import { filePayload, NO_PAYLOAD } from '../../../log/event-row.js'
import type { Log } from '../../../log/log.js'
import type { MaskedPieces } from '../../../log/masked-pieces.js'
import type { EventData, Meta, OpenedHeader, SourceRef } from '../../../model/event.js'
import { sessionStream, sliceId } from '../../../model/ids.js'
import { defined } from '../../../model/json.js'
import { MIB } from '../../../model/limits.js'
import type { ReadPoint } from '../../../model/reading.js'
import { type Location, sourceKey } from '../../../model/source.js'
import type { Claim } from '../store.js'

const GROUP_BYTES = MIB / 2
const GROUP_COMMANDS = 200

/** Its result is a callback, for when its commit is on disk. */
type Write = Command<() => void>
type Writer = Pick<Log, 'submit'>

/** Gathers a sync's commands in order, and commits them in groups: many small files share an fsync, and a large one never fills the memory. */
export class Intake {
  /** Sessions that another process wrote a source of meanwhile. Their later commands are dropped, and their files read again. */
  readonly contested = new Set<string>()
  /** Whether a commit failed. That is no fault of the file which happened to fill the group. */
  failed = false
  readonly #log: Writer
  #waiting: (Write | Promise<Write>)[] = []
  #bytes = 0

  constructor(log: Writer) {
    this.#log = log
  }

  add(bytes: number, command: Write | Promise<Write>): void {
    this.#waiting.push(command)
    this.#bytes += bytes
  }

  /** Says whether it flushed. */
  async flushIfFull(): Promise<boolean> {
    const full = this.#bytes >= GROUP_BYTES || this.#waiting.length >= GROUP_COMMANDS
    if (full) await this.flush()
    return full
  }

  async flush(): Promise<void> {
    const commands = await Promise.all(this.#waiting.splice(0))
    this.#bytes = 0
    try {
      for (const committed of await Promise.all(commands.map((command) => this.#log.submit(command)))) committed()
    } catch (error) {
      this.failed = true
      throw error
    }
  }
}

export type Piece = EventData<'messages.appended' | 'source.stored'> & { bytes: Buffer; masked?: true }

type SourceDraft = EventData<FileEvent> & { bytes?: Buffer; meta?: Meta }
type Decision = (commit: Commit, stored: SourceState | undefined) => Promise<unknown>

/** How a generation is read. `mode` is that of the file's kind, whether or not it is encoded or shadowed. */
export interface Form extends Omit<Claim, 'sessionId'> {
  encoded?: boolean
  shadowed?: boolean
}

/** Another machine's source that has a file's bytes, and the hash that its last event has there. */
export interface Loan {
  lender: SourceState
  hash: string
  /** Of the file here. */
  stat?: string
}

const nothing = (): void => undefined

/**
 * Writes the events of one source. It runs ahead of the commits, so each of its commands first checks that the
 * watermark is where the one before left it. That makes a tail exactly-once, however many processes read it.
 */
export class SourceWriter {
  /** As it will be once all that was added is committed. */
  state: SourceState | undefined
  /** Only the end of what was known has been verified, so the file must get no stamp. */
  isUnverified = false
  /** Set while bytes are read that the journal may have had before. An erasure since then could have taken them. */
  masks: MaskedPieces | undefined
  readonly sessionId: string
  readonly #intake: Intake
  readonly #onEvent: () => void
  #location: Location

  /** Commits a few events of one source by themselves, and says false if another process came first. */
  static async write(log: Writer, source: SourceWatermark, add: (writer: SourceWriter) => void): Promise<boolean> {
    const intake = new Intake(log)
    add(SourceWriter.of(intake, source, nothing))
    await intake.flush()
    return intake.contested.size === 0
  }

  static of(intake: Intake, { sessionId, detail }: SourceWatermark, onEvent: () => void): SourceWriter {
    return new SourceWriter(intake, sessionId, detail, detail, onEvent)
  }

  constructor(
    intake: Intake,
    sessionId: string,
    location: Location,
    known: SourceState | undefined,
    onEvent: () => void,
  ) {
    this.#intake = intake
    this.sessionId = sessionId
    this.#location = location
    this.state = known
    this.#onEvent = onEvent
  }

  /** Begins a generation that keeps the bytes before `point`. For an encoded file, that is a point in its text. */
  open(form: Form, { offset, line, state }: ReadPoint, { stat, bytes }: { stat?: string; bytes?: number } = {}): void {
    const { format, mode, parent, cwd, displaced, shadowed, encoded } = form
    const { source, path } = this.#ref
    const header: OpenedHeader = {
      source,
      path,
      format,
      mode: encoded || shadowed ? 'bytes' : mode,
      generation: (this.state?.generation ?? 0) + 1,
      keeps: encoded ? (bytes ?? 0) : offset,
      keepsText: encoded ? offset : undefined,
      line,
      state,
      parent,
      cwd,
      displaced,
      shadowed,
    }
    this.#emit({ type: 'source.opened', header: defined(header), meta: { stat } })
  }

  /** Begins the generation again, or with `isAnew` the next: as the lender's bytes, or else empty. */
  reopen({ format, mode, parent, cwd, shadowed }: Form, isAnew: boolean, loan?: Loan): void {
    const header: OpenedHeader = {
      ...this.#ref,
      format,
      mode: shadowed ? 'bytes' : mode,
      shadowed,
      generation: (this.state?.generation ?? 0) + Number(isAnew),
      keeps: loan?.lender.size ?? 0,
      line: loan?.lender.next.line ?? 1,
      borrows: loan?.hash,
      parent,
      cwd: cwd ?? loan?.lender.labels?.cwd,
    }
    this.#emit({ type: 'source.opened', header: defined(header), meta: { stat: loan?.stat } })
  }

  add({ masked, ...piece }: Piece, stat?: string): void {
    this.#emit({ meta: { stat, masked }, ...piece })
  }

  move(to: Location): void {
    const movedFrom = sourceKey(this.#location)
    this.#location = to
    this.#emit({ type: 'source.moved', header: this.#ref, meta: { movedFrom } })
  }

  /** The file turned out to be another session's. */
  release(): void {
    this.#emit({ type: 'source.released', header: this.#ref })
  }

  /** The path is no longer followed. What the source holds can still be restored to another folder. */
  retire(how?: Pick<SourceState, 'broken'>): void {
    this.#emit({ type: 'source.retired', header: { ...this.#ref, ...how } })
  }

  /** Notes that the file was touched but holds nothing new. That is no event: without the note, it is only read again. */
  confirm(stat: string): void {
    const key = sourceKey(this.#location)
    const note: Decision = async ({ rows }) => {
      const watermark = await rows.get(sources, this.sessionId, key)
      if (!watermark) return
      const { sessionId, host, path, position, detail } = watermark
      const confirmed: Confirmed = [stat, position, detail.inode ?? null]
      rows.put(cache<Confirmed>(), { sessionId, key, kind: 'confirmed', host, path, detail: confirmed })
    }
    this.#enqueue(key, {}, Promise.resolve(note), nothing)
  }

  get #ref(): SourceRef {
    return { source: this.state?.source ?? 0, path: this.#location.path }
  }

  #emit(draft: SourceDraft): void {
    const { bytes, decoded } = draft
    const { sessionId } = this
    const meta = defined({ host: this.#location.host, root: this.#location.root, ...draft.meta })
    const decision = Promise.resolve(bytes ? filePayload(bytes) : NO_PAYLOAD).then(
      (payload): Decision =>
        async (commit, stored) => {
          // Only under the lock is it known which number a new source gets.
          const source = stored?.source ?? ((await getSession(commit.rows, sessionId))?.sourceCount ?? 0) + 1
          const slice = decoded && sliceId(sessionId, decoded.entries, payload.canonicalHash)
          await commit.emit({
            stream: sessionStream(sessionId),
            sessionId,
            slice,
            payload,
            ...numbered(draft, source),
            meta,
          })
        },
    )
    this.#enqueue(meta.movedFrom ?? sourceKey(this.#location), draft, decision, this.#onEvent)
    this.state = advanceSource(this.state, { size: bytes?.length ?? 0, ...draft, meta })
  }

  #enqueue(
    key: string,
    { bytes, decoded }: Partial<SourceDraft>,
    decision: Promise<Decision>,
    committed: () => void,
  ): void {
    const { sessionId, state: expected, masks } = this
    const { contested } = this.#intake
    const size = bytes?.length ?? 0

    const want = (commit: Commit): void => {
      commit.wantStream(sessionStream(sessionId))
      commit.rows.want(sessions, sessionId, '')
      commit.rows.want(sources, sessionId, key)
      wantMessages(commit.rows, sessionId, decoded?.entries ?? [])
      wantCalls(commit.rows, sessionId, decoded?.entries ?? [])
    }
    const decide = async (commit: Commit): Promise<() => void> => {
      if ((await getSession(commit.rows, sessionId))?.status === 'purged') return nothing
      const stored = (await commit.rows.get(sources, sessionId, key))?.detail
      if (!isSamePlace(stored, expected)) contested.add(sessionId)
      if (masks && (await masks.isOutdated(commit.db))) contested.add(sessionId)
      if (contested.has(sessionId)) return nothing
      await (await decision)(commit, stored)
      return committed
    }
    const command = decision.then(() => ({ bytes: size, want, decide }))
    this.#intake.add(size, command)
  }
}

function numbered<D extends SourceDraft>(draft: D, source: number): D {
  return { ...draft, header: { ...draft.header, source } }
}

function isSamePlace(one: SourceState | undefined, other: SourceState | undefined): boolean {
  const isSameSize = one?.size === other?.size && one?.text?.size === other?.text?.size
  return isSameSize && one?.generation === other?.generation && one?.borrowed === other?.borrowed
}
