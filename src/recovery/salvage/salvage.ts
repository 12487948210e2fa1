import { statSync } from 'node:fs'
import { core } from '../../../projections/core.js'
import type { Agent } from '../../agents/agent.js'
import { EVENT_COLUMNS, type EventRow } from '../../engines/engine.js'
import { markKey } from '../../log/projection-mark.js'
import { JournalError } from '../../model/journal-error.js'
import type { WorkOptions } from '../../model/progress.js'
import type { Formats } from '../../model/reading.js'
import { type EventSource, verifies } from '../event-source.js'
import { withSources } from '../open-sources.js'
import { type RecoveryOptions, type RecoveryReport, recover } from '../recover.js'
import { type DamagedCopy, withCopy } from './damaged-copy.js'
import { walkPages } from './pages.js'
import { decodeRecord, indexRecords, type Value } from './record.js'
import { scanRecords } from './scan-records.js'
import { type FoundEvent, keepCommits, stagedRemovals, stagedRows, stageEvents, withStage } from './stage.js'
import { STANDING } from './wal-history.js'

/** A file that holds no journal's events may be an agent's database. */
export function salvageFile(
  file: string,
  others: string[],
  options: RecoveryOptions,
  { agents, formats }: { agents: readonly Agent[]; formats: Formats },
): Promise<RecoveryReport> {
  async function asAgents(copy: DamagedCopy): Promise<RecoveryReport> {
    for (const agent of agents) {
      const report = await (await agent.salvage?.())?.(copy, options, formats)
      const unused = others.map((other) => `${other} was not used: only a journal can be filled from another input.`)
      if (report) return { ...report, warnings: [...report.warnings, ...unused] }
    }
    throw nothingFound(copy.name)
  }
  return withCopy(file, (copy) =>
    withScannedSource(copy, options, (source) =>
      source
        ? withOthers(others, options, (sources) => recover([source, ...sources], options, formats))
        : asAgents(copy),
    ),
  )
}

/** Opens the inputs that fill the holes. A SQLite file among them is scanned too, since it may be damaged as well. */
function withOthers<T>(
  [path, ...rest]: string[],
  options: WorkOptions,
  work: (sources: EventSource[]) => Promise<T>,
): Promise<T> {
  if (path === undefined) return work([])
  const goOn = (opened: EventSource[]): Promise<T> =>
    withOthers(rest, options, (sources) => work([...opened, ...sources]))
  if (path.includes('://') || !statSync(path, { throwIfNoEntry: false })?.isFile())
    return withSources([path], goOn, options.signal)
  return withCopy(path, (copy) =>
    withScannedSource(copy, options, (source) => (source ? goOn([source]) : Promise.reject(nothingFound(copy.name)))),
  )
}

function nothingFound(name: string): JournalError {
  const message = `Nothing in ${name} can be salvaged, so no journal was made. Check the path, or run: session-journal replay <backup> --to <new journal>`
  return new JournalError('journal_corrupt', message)
}

/** Gives `work` the events that a page scan finds, or `undefined` if it finds none. */
function withScannedSource<T>(
  copy: DamagedCopy,
  options: WorkOptions,
  work: (source: EventSource | undefined) => Promise<T>,
): Promise<T> {
  return withStage(copy.folder, async (stage) => {
    if (!(await stageEvents(stage, findEvents(copy, options)))) return work(undefined)
    const doubtful = await keepCommits(stage, options.signal)
    const kept = stage.selectFrom('commits').select('end').where('kept', '=', 1)
    const last = await kept.orderBy('start', 'desc').limit(1).executeTakeFirst()

    return work({
      name: copy.name,
      ...(await findLogEnd(copy, last?.end ?? 0, options.signal)),
      warnings: doubtful.map(
        ({ start, end }) =>
          `The WAL of ${copy.name} holds a write to positions ${start} to ${end} that may never have completed. It was left out.`,
      ),
      removals: () => stagedRemovals(stage),
      rows: () => stagedRows(stage),
    })
  })
}

/**
 * The serial types that an event's record begins with: the position, which is the rowid; the version, where 1 has a
 * type of its own and any other takes a byte; two ULIDs.
 */
const FIRST_TYPES = [Buffer.from([0, 9, 65, 65]), Buffer.from([0, 1, 65, 65])]

/** The rows of a journal's log that verify, in no order. */
async function* findEvents(copy: DamagedCopy, options: WorkOptions): AsyncGenerator<FoundEvent> {
  for await (const { rowid, cells, standing, frame } of scanRecords(copy, { ...options, carve: FIRST_TYPES })) {
    if (cells.length !== EVENT_COLUMNS.length) continue
    const row = Object.fromEntries(EVENT_COLUMNS.map((column, at) => [column, cells[at]])) as unknown as EventRow
    row.position = rowid
    // One flipped bit in its type makes text of a payload, and text has the same hash.
    if (Buffer.isBuffer(row.payload) && verifies(row)) yield { row, standing, frame }
  }
}

const CORE_MARK = markKey('projection', core)

/**
 * How far the log reached, by three witnesses: the rows' commit markers, the log's indexes, and the core watermark. Only
 * the watermark, which every commit moves, can say that nothing came later. It has no checksum, so another must agree.
 */
async function findLogEnd(
  { pages }: DamagedCopy,
  lastCommitEnd: number,
  signal?: AbortSignal,
): Promise<Pick<EventSource, 'end' | 'endIsCertain'>> {
  let reached = lastCommitEnd
  let watermark = 0
  for await (const page of walkPages(pages, { signal })) {
    if (page.standing !== STANDING.committed) continue
    for (const record of indexRecords(pages.read(page))) {
      const values = decodeRecord(record) ?? []
      reached = Math.max(reached, indexedPosition(values))
      if (page.current) watermark = Math.max(watermark, markedPosition(values))
    }
  }
  return { end: Math.max(reached, watermark), endIsCertain: watermark === reached && !pages.endsInDoubt }
}

/** An entry of the log's indexes has the position twice, as a column and as the rowid, so damage shows. */
function indexedPosition([stream, position, rowid, ...rest]: Value[]): number {
  return typeof stream === 'string' && rest.length === 0 && position === rowid ? asPosition(position) : 0
}

function markedPosition([sessionId, key, kind, position]: Value[]): number {
  return sessionId === '' && key === CORE_MARK && kind === 'projection' ? asPosition(position) : 0
}

function asPosition(value: Value | undefined): number {
  return Number.isSafeInteger(value) ? (value as number) : 0
}
