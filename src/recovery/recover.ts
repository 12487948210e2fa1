import { existsSync } from 'node:fs'
import { resolve } from 'node:path'
import { setImmediate as yieldToEventLoop } from 'node:timers/promises'
import { FORMAT_VERSION } from '../../migrations/migrations.js'
import { core } from '../../projections/core.js'
import { IS_LISTED } from '../../projections/session-queries.js'
import { type EventRow, tooNew } from '../engines/engine.js'
import { lostRanges, RECOVERED } from '../log/event-queries.js'
import { NO_PAYLOAD, rowHash } from '../log/event-row.js'
import type { Log } from '../log/log.js'
import { pulledOrigin } from '../log/origins.js'
import type { LostRange, Meta, RecoveredHeader } from '../model/event.js'
import { eventDigest, newId, ownStream } from '../model/ids.js'
import { throwIfAborted } from '../model/journal-error.js'
import { defined } from '../model/json.js'
import { MIB } from '../model/limits.js'
import type { WorkOptions } from '../model/progress.js'
import type { Formats } from '../model/reading.js'
import { type EventSource, mergeRows } from './event-source.js'
import { Losses } from './losses.js'
import { mendSessions } from './mend.js'
import { intoNewJournal } from './new-journal.js'
import { Removals } from './removals.js'

const BATCH_EVENTS = 2000
const BATCH_BYTES = 4 * MIB

export interface RecoveryReport {
  /** How many were recovered. */
  events: number
  sessions: number
  lost: LostRange[]
  /** The journal may have had later events, of which no input knows. */
  tailUnknown: boolean
  warnings: string[]
}

export interface RecoveryOptions extends WorkOptions {
  /** Where to make the new journal. Nothing may be there. */
  to: string
  schema?: string
  /** The last position to take, or the last time. */
  until?: number | string | Date
}

/** What was appended to a new journal after its sources' events. With a warning, some may be missing. */
export type Addition = Pick<RecoveryReport, 'events' | 'warnings'>

/** Builds a new journal from the events of some sources, unchanged, and says what none of them had. */
export function recover(
  sources: readonly EventSource[],
  options: RecoveryOptions,
  formats: Formats,
  add?: (log: Log) => Promise<Addition>,
): Promise<RecoveryReport> {
  return intoNewJournal(options, formats, async (log) => {
    const copied = sources.length > 0 ? await copySources(log, sources, options) : undefined
    const added = (await add?.(log)) ?? { events: 0, warnings: [] }
    const { count } = await log.db
      .selectFrom('sessions')
      .select((eb) => eb.fn.countAll<number>().as('count'))
      .where('status', 'not in', ['purged', 'forking'])
      .where(IS_LISTED)
      .executeTakeFirstOrThrow()
    return {
      events: (copied?.events ?? 0) + added.events,
      sessions: count,
      lost: copied?.lost ?? [],
      tailUnknown: copied?.tailUnknown || added.warnings.length > 0,
      warnings: [...(copied?.warnings ?? []), ...added.warnings],
    }
  })
}

async function copySources(
  log: Log,
  sources: readonly EventSource[],
  options: RecoveryOptions,
): Promise<Omit<RecoveryReport, 'sessions'>> {
  const removals = await Removals.in(sources)
  const losses = new Losses()
  const { events, parent, end, stopped } = await copyRows(log, sources, removals, losses, options)

  const lost = losses.finish(
    end,
    sources.flatMap(({ heads }) => (heads ? [heads] : [])),
    await lostRanges(log.db),
  )
  const inputs = sources.flatMap(({ name }) => (existsSync(name) ? [resolve(name)] : []))
  const header: RecoveredHeader = defined({
    parent,
    lost,
    until: stopped ? end : undefined,
    withheld: removals.withheld(),
  })
  await appendDirectly(log, end + 1, [recoveredEvent(header, { inputs })])
  await appendReplacements(log, end + 2, removals.owedReplacements())
  await log.projector.catchUp(core, options)
  const warnings = await mendSessions(log, removals, losses, lost, options.signal ?? new AbortController().signal)

  const tailUnknown = !stopped && !sources.some((source) => source.endIsCertain && source.end >= end)
  return {
    events,
    lost,
    tailUnknown,
    warnings: [...sources.flatMap((source) => source.warnings), ...removals.warnings(), ...warnings],
  }
}

async function copyRows(
  { engine }: Log,
  sources: readonly EventSource[],
  removals: Removals,
  losses: Losses,
  { until, signal, onProgress }: RecoveryOptions,
): Promise<{ events: number; parent?: string; end: number; stopped: boolean }> {
  const known = Math.max(...sources.map(({ end }) => end))
  let last = typeof until === 'number' ? until : Number.POSITIVE_INFINITY
  const lastTime =
    until === undefined || typeof until === 'number' ? Number.POSITIVE_INFINITY : new Date(until).getTime()
  const batch: EventRow[] = []
  let [events, bytes] = [0, 0]
  let parent: string | undefined
  const flush = async (): Promise<void> => {
    throwIfAborted(signal)
    const rows = batch.splice(0)
    bytes = 0
    await engine.write(async (transaction) => transaction.insertEvents(rows))
    onProgress?.({ done: losses.reached, total: Math.max(losses.reached, Math.min(known, last)), unit: 'events' })
    await yieldToEventLoop()
  }

  for await (const row of mergeRows(sources)) {
    if ((pulledOrigin(row)?.pulledAt ?? row.recordedAt) > lastTime) last = row.position - 1
    if (row.position > last) break
    if (row.version > FORMAT_VERSION) throw tooNew('An input', row.version)
    const kept = removals.apply(row)
    if (kept) {
      batch.push(kept)
      losses.see(kept)
      events++
      bytes += kept.payload.length
    } else losses.leaveOut(row)
    parent = row.journalId
    if (batch.length >= BATCH_EVENTS || bytes >= BATCH_BYTES) await flush()
    // The next row is not read, since the inputs may disagree from there on.
    if (row.position === last) break
  }
  await flush()
  return {
    events,
    parent,
    end: Math.max(losses.reached, Math.min(known, last)),
    stopped: last <= Math.max(known, losses.reached),
  }
}

/** The columns that do not depend on an event's place in the log. Its `payloadHash` must also be its content hash. */
type Content = Pick<
  EventRow,
  'stream' | 'owner' | 'type' | 'header' | 'meta' | 'size' | 'payloadHash' | 'codec' | 'payload'
>

function recoveredEvent(header: RecoveredHeader, meta: Meta): Content {
  return {
    ...{ stream: ownStream('journal'), owner: null, type: RECOVERED },
    ...{ header: JSON.stringify(header), meta: JSON.stringify(meta) },
    ...{ size: 0, payloadHash: NO_PAYLOAD.hash, codec: 'plain', payload: NO_PAYLOAD.stored },
  }
}

async function appendReplacements(log: Log, first: number, replacements: AsyncIterable<EventRow>): Promise<void> {
  const batch: EventRow[] = []
  let [next, bytes] = [first, 0]
  for await (const row of replacements) {
    bytes += row.payload.length
    if (batch.push(row) < BATCH_EVENTS && bytes < BATCH_BYTES) continue
    await appendDirectly(log, next, batch)
    next += batch.splice(0).length
    bytes = 0
  }
  if (batch.length > 0) await appendDirectly(log, next, batch)
}

/**
 * Writes one commit, with at most one event for each stream, past the commit queue. A command needs the projections, and
 * those cannot be built until the gaps are declared and each replaced event has its replacement.
 */
function appendDirectly({ engine, journalId }: Log, commitStart: number, contents: readonly Content[]): Promise<void> {
  return engine.write(async (transaction) => {
    const streams = contents.map(({ stream }) => stream)
    const [{ now }, heads] = await Promise.all([transaction.head(), transaction.streamHeads(streams)])
    const headOf = new Map(heads.map((head) => [head.stream, head]))
    const commitEnd = commitStart + contents.length - 1
    const commit = { version: FORMAT_VERSION, journalId, commitId: newId(), commitStart, commitEnd, recordedAt: now }
    const rows = contents.map((content, index): EventRow => {
      const { stream, type, header, payloadHash } = content
      const head = headOf.get(stream)
      const sequence = (head?.sequence ?? 0) + 1
      const digest = eventDigest(stream, sequence, type, JSON.parse(header as string), payloadHash)
      const place = { position: commitStart + index, sequence, slice: null, digest, previousHash: head?.hash ?? null }
      const row = { ...content, ...commit, ...place }
      return { ...row, hash: rowHash(row) }
    })
    transaction.insertEvents(rows)
  })
}
