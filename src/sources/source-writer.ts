import { getSession, sessions } from '../../projections/sessions.js'
import {
  advanceSource,
  type SourceOpening,
  type SourceState,
  type SourceWatermark,
  sources,
} from '../../projections/sources.js'
import { wantMessages } from '../../projections/transcript-fold.js'
import { wantCalls } from '../../projections/usage.js'
import type { Commit } from '../log/commit.js'
import { filePayload, NO_PAYLOAD } from '../log/payload.js'
import type { Draft, Meta } from '../model/event.js'
import { sessionStream, sliceId } from '../model/ids.js'
import { defined } from '../model/json.js'
import type { ReadPoint } from '../model/reading.js'
import { inodeOf, type Location, sourceKey } from '../model/source.js'
import type { Piece } from './cut-tail.js'
import type { Intake } from './intake.js'
import type { Claim } from './layouts/layout.js'

type SourceDraft = Pick<Draft, 'type' | 'decoded'> & { header: object; bytes?: Buffer; meta?: Meta }
type Decision = (commit: Commit, stored: SourceState | undefined) => Promise<unknown>

/** How a generation is read. `mode` is that of the file's kind, whether or not it is encoded or shadowed. */
export interface Form extends Omit<Claim, 'sessionId'> {
  encoded?: boolean
  shadowed?: boolean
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
  readonly sessionId: string
  readonly #intake: Intake
  readonly #onEvent: () => void
  #location: Location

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
    const { source = 0, generation = 0 } = this.state ?? {}
    const { format, mode, parent, displaced, shadowed, encoded } = form
    const header: SourceOpening = {
      source,
      path: this.#location.path,
      format,
      mode: encoded || shadowed ? 'bytes' : mode,
      generation: generation + 1,
      keeps: encoded ? (bytes ?? 0) : offset,
      keepsText: encoded ? offset : undefined,
      line,
      state,
      parent,
      displaced,
      shadowed,
    }
    this.#emit({ type: 'source.opened', header: defined(header), meta: { stat } })
  }

  add(piece: Piece, stat?: string): void {
    this.#emit({ ...piece, meta: { stat } })
  }

  move(to: Location): void {
    const movedFrom = sourceKey(this.#location)
    this.#location = to
    this.#emit({ type: 'source.moved', header: { path: to.path }, meta: { movedFrom } })
  }

  /** The file turned out to be another session's. */
  release(): void {
    this.#emit({ type: 'source.released', header: { path: this.#location.path } })
  }

  /** The path is no longer followed. What the source holds can still be restored to another folder. */
  retire(how?: Pick<SourceState, 'broken'>): void {
    this.#emit({ type: 'source.retired', header: { path: this.#location.path, ...how } })
  }

  /** Notes that the file was touched but holds nothing new. That is no event: without the note, it is only read again. */
  confirm(stat: string): void {
    const key = sourceKey(this.#location)
    const note: Decision = async ({ rows }) => {
      const watermark = await rows.get(sources, this.sessionId, key)
      if (watermark) rows.put(sources, { ...watermark, detail: { ...watermark.detail, stat, inode: inodeOf(stat) } })
    }
    this.#enqueue(key, {}, Promise.resolve(note), nothing)
  }

  #emit(draft: SourceDraft): void {
    const { type, header, bytes, decoded } = draft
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
            type,
            slice,
            header: { ...header, source },
            meta,
            payload,
            decoded,
          })
        },
    )
    this.#enqueue(meta.movedFrom ?? sourceKey(this.#location), draft, decision, this.#onEvent)
    this.state = advanceSource(this.state, { type, header, meta, decoded, size: bytes?.length ?? 0 })
  }

  #enqueue(
    key: string,
    { bytes, decoded }: Partial<SourceDraft>,
    decision: Promise<Decision>,
    committed: () => void,
  ): void {
    const { sessionId, state: expected } = this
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
      if (contested.has(sessionId)) return nothing
      await (await decision)(commit, stored)
      return committed
    }
    this.#intake.add(
      size,
      decision.then(() => ({ bytes: size, want, decide })),
    )
  }
}

function isSamePlace(one: SourceState | undefined, other: SourceState | undefined): boolean {
  return one?.generation === other?.generation && one?.size === other?.size && one?.text?.size === other?.text?.size
}
