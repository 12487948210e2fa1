import type { EventRow } from '../engines/engine.js'
import type { LostRange } from '../log/lost-ranges.js'
import { sessionOfStream } from '../model/ids.js'
import { invalidInput } from '../model/journal-error.js'
import type { Heads } from './event-source.js'

/** Watches the rows of a recovery go by, and works out what is not among them. */
export class Losses {
  /** The position of the last row. */
  reached = 0
  /** Sessions whose first event is gone. */
  readonly beheaded = new Set<string>()
  /** Sessions that are known to lack an event. */
  readonly harmed = new Set<string>()
  readonly #gaps: { from: number; to: number; sessions: Set<string> }[] = []
  readonly #streams = new Map<string, { sequence: number; position: number }>()

  see({ position, stream, owner, sequence }: EventRow): void {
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
    if (sessionId === undefined || sequence === (last?.sequence ?? 0) + 1) return
    if (!last && owner === null) this.beheaded.add(sessionId)
    this.#blame(sessionId, last?.position ?? 0, position)
  }

  /** A chain cannot show that its end is missing, but the heads that a backup noted can. */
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
    if (to > this.reached) this.#gaps.push({ from: this.reached + 1, to, sessions: new Set() })
  }

  /** Its lost events are somewhere between these two. It is named at the last gap there. */
  #blame(sessionId: string, after: number, before: number): void {
    this.harmed.add(sessionId)
    this.#gaps.findLast(({ from, to }) => from < before && to > after)?.sessions.add(sessionId)
  }
}
