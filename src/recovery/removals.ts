import type { EventRow } from '../engines/engine.js'
import { RECOVERED } from '../log/event-queries.js'
import { unpack } from '../log/event-row.js'
import { REPLACED, replacementStream } from '../log/replacements.js'
import { ensure } from '../model/ensure.js'
import type { LogEvent } from '../model/event.js'
import { digestOf, sessionOfStream } from '../model/ids.js'
import { JournalError } from '../model/journal-error.js'
import type { ReplacementHeader } from '../model/mask.js'
import { blanked, type EventSource, erasedIf, hasPayload, PLANNED, purgedBy } from './event-source.js'

export type Plan = LogEvent<typeof PLANNED>['body']

/** In the header of `journal.recovered`: an erased event that was left out. */
type Withheld = Pick<ErasedEvent, 'version'> & { hash: string }

/** What the inputs say of one event that an erasure has reached. The original counts as its payload's version 0. */
interface ErasedEvent {
  /** The version that its payload is known to have reached, which is the sequence of a replacement. */
  version: number
  /** The newest replacement that some input has with its payload. */
  replacement?: Pick<EventRow, 'sequence' | 'hash'>
  /** A digest of each set of spans that a plan masks in it. */
  masks: Set<string>
  /** Whether the new journal has the original's row. */
  isKept?: true
}

/** What a purge or an erasure has removed according to any input. A recovery passes each row through it. */
export class Removals {
  /** The streams of the purged sessions. */
  readonly purged = new Set<string>()
  readonly #sources: readonly EventSource[]
  /** By the hash of the original. */
  readonly #erased = new Map<string, ErasedEvent>()
  /** By their hashes, the plans and the replacements that the new journal needs and has not got yet. */
  readonly #owedPlans = new Map<string, Plan>()
  readonly #owedReplacements = new Set<string>()
  readonly #withheld = new Map<string, { version: number; position: number; sessionId?: string }>()

  private constructor(sources: readonly EventSource[]) {
    this.#sources = sources
  }

  static async in(sources: readonly EventSource[]): Promise<Removals> {
    const removals = new Removals(sources)
    for (const source of sources) for await (const row of source.removals()) removals.#note(row)
    return removals
  }

  #note(row: EventRow): void {
    const purged = purgedBy(row)
    if (purged !== undefined) this.purged.add(purged)
    else if (row.type === RECOVERED) {
      for (const { hash, version } of headerOf<{ withheld?: Withheld[] }>(row).withheld ?? [])
        this.#reached(hash, version)
    } else if (row.type === PLANNED) {
      const plan: Plan = JSON.parse(unpack(row).toString())
      this.#owedPlans.set(row.hash, plan)
      for (const { hash, spans } of plan.masks) this.#reached(hash, 0).masks.add(digestOf(JSON.stringify(spans)))
    } else if (row.type === REPLACED) {
      const { sequence, hash } = row
      const event = this.#reached(headerOf<ReplacementHeader>(row).hash, hasPayload(row) ? sequence : sequence + 1)
      if (hasPayload(row) && sequence > (event.replacement?.sequence ?? 0)) event.replacement = { sequence, hash }
    } else if (row.codec === 'replaced') this.#reached(row.hash, 1)
  }

  #reached(hash: string, version: number): ErasedEvent {
    const event = ensure(this.#erased, hash, (): ErasedEvent => ({ version, masks: new Set() }))
    event.version = Math.max(event.version, version)
    return event
  }

  /** The row as the new journal may have it, or nothing if every copy has erased text. Call it in the order of positions. */
  apply(given: EventRow): EventRow | undefined {
    const purged = purgedBy(given)
    if (purged !== undefined && !this.purged.has(purged)) throw changedInput()
    const row = erasedIf(this.purged, given)
    if (row.codec === 'erased') return row
    if (row.type === PLANNED) this.#owedPlans.delete(row.hash)
    return row.type === REPLACED ? this.#applyToReplacement(row) : this.#applyToOriginal(row)
  }

  #applyToOriginal(row: EventRow): EventRow | undefined {
    // A manifest knows of a replacement even when its segments are gone.
    for (const { heads } of this.#sources) {
      const head = heads?.[replacementStream(row.position)]
      if (head) this.#reached(row.hash, head.sequence)
    }
    const event = this.#erased.get(row.hash)
    if (row.codec === 'replaced' && !event?.version) throw changedInput()
    if (!event) return row
    const { version, replacement, masks } = event
    // Each version has a plan. With all of them, any earlier payload can be masked again.
    const hasAllPlans = masks.size >= version
    if (replacement && (replacement.sequence >= version || hasAllPlans)) {
      event.isKept = true
      this.#owedReplacements.add(replacement.hash)
      return blanked(row, 'replaced')
    }
    if (!hasPayload(row) || !hasAllPlans) return this.#withhold(row, row)
    event.isKept = true
    return row
  }

  #applyToReplacement(row: EventRow): EventRow | undefined {
    const original = headerOf<ReplacementHeader>(row)
    const event = this.#erased.get(original.hash)
    if (!event || (!hasPayload(row) && row.sequence >= event.version)) throw changedInput()
    // Nothing would read it, so no later erasure would find its text.
    if (!event.isKept) return this.#withhold(original, row)
    const isCurrent = hasPayload(row) && row.sequence === event.version && this.#owedReplacements.delete(row.hash)
    return isCurrent ? row : blanked(row, 'replaced')
  }

  #withhold({ position, hash }: Pick<EventRow, 'position' | 'hash'>, { owner, stream }: EventRow): undefined {
    const { version } = this.#reached(hash, 1)
    this.#withheld.set(hash, { version, position, sessionId: sessionOfStream(owner ?? stream) })
  }

  /** The replacements of kept events that `apply` has not let through, as when they lie beyond the last row. */
  async *owedReplacements(): AsyncGenerator<EventRow> {
    for (const source of this.#sources) {
      if (this.#owedReplacements.size === 0) return
      for await (const row of source.removals())
        if (hasPayload(row) && this.#owedReplacements.delete(row.hash)) yield row
    }
    if (this.#owedReplacements.size > 0) throw changedInput()
  }

  /** The plans that `apply` has not seen, for the kept events alone. */
  owedPlans(): Plan[] {
    return [...this.#owedPlans.values()]
      .map(({ masks }) => ({ masks: masks.filter(({ hash }) => this.#erased.get(hash)?.isKept) }))
      .filter(({ masks }) => masks.length > 0)
  }

  /** For `journal.recovered`, so that a later replay with an older copy does not bring the text back. */
  withheld(): Withheld[] | undefined {
    return this.#withheld.size > 0
      ? Array.from(this.#withheld, ([hash, { version }]) => ({ hash, version }))
      : undefined
  }

  warnings(): string[] {
    return Array.from(this.#withheld.values(), ({ position, sessionId }) => {
      const whose = sessionId === undefined ? '' : ` of "${sessionId}"`
      return `Text was erased from the event${whose} at position ${position}, and no input has its masked form whole, so it is left out. If an agent's file still has the text, erase it again after the next sync.`
    })
  }
}

function changedInput(): JournalError {
  return new JournalError(
    'journal_busy',
    'A purge or an erasure changed an input while it was read. Run the command again.',
  )
}

function headerOf<Header>({ header }: EventRow): Header {
  return JSON.parse(header as string)
}
