import type { EventRow } from '../engines/engine.js'
import { lacksMedia } from '../log/media.js'
import type { LostRange } from '../model/event.js'
import { sessionOfStream } from '../model/ids.js'
import { invalidInput } from '../model/journal-error.js'
import type { Heads } from './event-source.js'

/** Watches the rows of a recovery go by, and works out what is not among them. */
export class Losses {
  /** The position of the last row. */
  reached = 0
  /** Sessions whose first event is gone. */
  readonly lostTheirStart = new Set<string>()
  /** Sessions that are known to lack an event. */
  readonly lostAnEvent = new Set<string>()
  /** For each session, how many of its events have media that a lost event stored. */
  readonly lostMedia = new Map<string, number>()
  readonly #gaps: { from: number; to: number; sessions: Set<string> }[] = []
  readonly #streams = new Map<string, { sequence: number; position: number }>()

  see(row: EventRow): void {
    const { position, stream, owner, sequence } = row
    this.#gapUpTo(position - 1)
    this.reached = position
    const last = this.#streams.get(stream)
    if (last && sequence <= last.sequence) {
      throw invalidInput(
        `A recovered journal went on without the event at position ${last.position}, and gave its place in the session to the one at ${position}. Replay the inputs separately, or stop before ${position}.`,
      )
    }
    this.#streams.set(stream, { sequence, position })
    const sessionId = sessionOfStream(owner ?? stream)
    if (sessionId !== undefined && lacksMedia(row, this.#gaps))
      this.lostMedia.set(sessionId, (this.lostMedia.get(sessionId) ?? 0) + 1)
    if (sessionId === undefined || sequence === (last?.sequence ?? 0) + 1) return
    if (!last && owner === null) this.lostTheirStart.add(sessionId)
    this.#blame(sessionId, last?.position ?? 0, position)
  }

  /** For a row that the new journal does not get. */
  leaveOut({ position, stream, owner }: EventRow): void {
    this.#gapUpTo(position)
    this.reached = position
    const sessionId = sessionOfStream(owner ?? stream)
    if (sessionId !== undefined) this.#blame(sessionId, position - 1, position + 1)
  }

  /** Gives the gaps up to `end`. A stream's chain cannot show that its last events are missing, but a manifest's heads can. */
  finish(end: number, allHeads: readonly Heads[], declared: readonly LostRange[]): LostRange[] {
    this.#gapUpTo(end)
    for (const [stream, head] of allHeads.flatMap((heads) => Object.entries(heads))) {
      const last = this.#streams.get(stream)
      const sessionId = sessionOfStream(stream)
      if (sessionId !== undefined && head.position <= end && head.sequence > (last?.sequence ?? 0))
        this.#blame(sessionId, last?.position ?? 0, head.position + 1)
    }
    return this.#gaps.map(({ from, to, sessions }) => {
      const named = declared.filter((range) => range.from <= to && range.to >= from).flatMap((range) => range.sessions)
      return { from, to, sessions: [...new Set([...sessions, ...named])].sort() }
    })
  }

  #gapUpTo(to: number): void {
    if (to <= this.reached) return
    const last = this.#gaps.at(-1)
    if (last?.to === this.reached) last.to = to
    else this.#gaps.push({ from: this.reached + 1, to, sessions: new Set() })
  }

  /** The session lacks events somewhere between these two positions. The last gap there names it. */
  #blame(sessionId: string, after: number, before: number): void {
    this.lostAnEvent.add(sessionId)
    this.#gaps.findLast(({ from, to }) => from < before && to > after)?.sessions.add(sessionId)
  }
}
