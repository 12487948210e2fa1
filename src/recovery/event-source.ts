import { EVENT_COLUMNS, type EventRow } from '../engines/engine.js'
import { RECOVERED } from '../log/event-queries.js'
import { rowHash, unpack } from '../log/event-row.js'
import { REPLACED } from '../log/replacements.js'
import { invalidInput, type JournalError } from '../model/journal-error.js'

/** The last event of each stream. */
export type Heads = Record<string, { sequence: number; position: number; hash: string }>

/** Somewhere that a new journal can take events from: a journal, a backup, or what a page scan found. */
export interface EventSource {
  /** For messages. */
  name: string
  /** The rows that show a purge or an erasure, in any order. One for each purged session is enough. */
  removals(): AsyncIterable<EventRow>
  /** The rows that verify, in the order of their positions. */
  rows(): AsyncIterable<EventRow>
  /** The last position that its journal is known to have reached, which may be beyond its rows. */
  end: number
  /** Whether nothing that it held can lie beyond `end`. */
  endIsCertain: boolean
  heads?: Heads
  /** What was wrong with it. Complete once `rows` has been read. */
  warnings: string[]
}

/** Whether a row is exactly as it was written, or as a purge or an erasure left it. Its columns may hold anything. */
export function verifies(row: EventRow): boolean {
  try {
    if (EVENT_COLUMNS.some((column) => row[column] === undefined) || rowHash(row) !== row.hash) return false
    if (row.codec === 'erased' || row.codec === 'replaced') return row.payload.length === 0
    return hasPayload(row) && unpack(row).length === row.size
  } catch {
    return false
  }
}

export function hasPayload({ codec }: Pick<EventRow, 'codec'>): boolean {
  return codec === 'plain' || codec === 'brotli'
}

export const PLANNED = 'journal.erasure_planned'

/** The types and the codecs of the rows that can show a removal. A recovery names what it withheld. */
export const REMOVAL_TYPES: readonly string[] = ['session.purged', PLANNED, REPLACED, RECOVERED]
export const REMOVAL_CODECS: readonly EventRow['codec'][] = ['erased', 'replaced']

export function showsRemoval({ type, codec }: Pick<EventRow, 'type' | 'codec'>): boolean {
  return REMOVAL_TYPES.includes(type) || REMOVAL_CODECS.includes(codec)
}

export function blanked(row: EventRow, codec: EventRow['codec']): EventRow {
  return { ...row, codec, payload: Buffer.alloc(0) }
}

/** The stream of the session that a row shows to be purged, if it does. */
export function purgedBy({
  type,
  codec,
  stream,
  owner,
}: Pick<EventRow, 'type' | 'codec' | 'stream' | 'owner'>): string | undefined {
  return type === 'session.purged' || codec === 'erased' ? (owner ?? stream) : undefined
}

/** The row as a purge leaves it, if it is of one of these streams. */
export function erasedIf(purged: ReadonlySet<string>, row: EventRow): EventRow {
  const isErased = purged.has(row.owner ?? row.stream) && row.type !== 'session.purged'
  return isErased ? blanked(row, 'erased') : row
}

interface Reader {
  name: string
  rows: AsyncIterator<EventRow>
  row?: EventRow
}

/** Each position once, in order, with its payload if any input has it. Inputs that tell different histories are refused. */
export async function* mergeRows(sources: readonly EventSource[]): AsyncGenerator<EventRow> {
  const readers = sources.map((source): Reader => ({ name: source.name, rows: source.rows()[Symbol.asyncIterator]() }))
  const advance = async (reader: Reader): Promise<void> => {
    reader.row = (await reader.rows.next()).value ?? undefined
  }
  try {
    for (const reader of readers) await advance(reader)
    for (let last: { name: string; row: EventRow } | undefined; ; ) {
      const position = Math.min(...readers.map(({ row }) => row?.position ?? Number.POSITIVE_INFINITY))
      const holders = readers.filter(({ row }) => row?.position === position)
      const best = holders.find(({ row }) => row && hasPayload(row)) ?? holders[0]
      if (!best?.row) return
      const { name, row } = best
      const dissenter = holders.find((other) => other.row?.hash !== row.hash)
      if (dissenter) throw disagreement(name, dissenter.name, position)
      // Only a recovery hands a log over from one journal to the next.
      const isOtherJournal =
        last?.row.position === position - 1 && last.row.journalId !== row.journalId && row.type !== RECOVERED
      if (last && isOtherJournal) throw disagreement(last.name, name, position)
      yield row
      last = { name, row }
      for (const reader of holders) await advance(reader)
    }
  } finally {
    for (const { rows } of readers) await rows.return?.()
  }
}

function disagreement(one: string, other: string, position: number): JournalError {
  return invalidInput(
    `${one} and ${other} disagree at position ${position}, so they are not copies of one journal. Leave one out, or stop before it.`,
  )
}
