import { ensure } from '../src/model/ensure.js'
import type { LogEvent } from '../src/model/event.js'
import type { Projection } from '../src/model/projection.js'
import type { Table, TextRow } from '../src/model/table.js'
import { type Passage, type Place, passagesOf } from './search-passages.js'

const ENTRIES = 1024
const GRADES = 8

export const ROWS_PER_EVENT = ENTRIES * GRADES
/** The grade of one row that stands for a whole event, whose entries are too many to number. */
export const CROWDED_GRADE = 7

export const searchIndex: Table<TextRow> = { name: 'search', columns: { terms: 'text' }, textIndex: true }

/** A row's number says where its text is, so the index needs no table beside it, and is in the order of the log. */
export function rowidOf({ position, entry = 0, grade = 0 }: Partial<Place> & Pick<Place, 'position'>): number {
  return (position * ENTRIES + entry) * GRADES + grade
}

export function placeOf(rowid: number): Place {
  const slot = Math.floor(rowid / GRADES)
  return { position: Math.floor(slot / ENTRIES), entry: slot % ENTRIES, grade: rowid % GRADES }
}

const prepared = new WeakMap<LogEvent, TextRow[]>()

/** The terms of every message and title that was ever written. A search asks the transcript which still stand. */
export const search: Projection = {
  name: 'search',
  version: 1,
  tables: [searchIndex],

  prepare: rowsOf,

  want(): void {},

  async fold(rows, event): Promise<void> {
    for (const row of rowsOf(event)) rows.put(searchIndex, row)
  },
}

function rowsOf(event: LogEvent): TextRow[] {
  return ensure(prepared, event, () =>
    fitted(passagesOf(event)).map((passage) => ({
      sessionId: event.sessionId ?? '',
      key: String(rowidOf(passage)),
      terms: passage.terms.join(' '),
    })),
  )
}

function fitted(passages: Passage[]): Passage[] {
  const last = passages.at(-1)
  if (!last || last.entry < ENTRIES) return passages
  const terms = [...new Set(passages.flatMap((passage) => passage.terms))]
  return [{ position: last.position, entry: 0, grade: CROWDED_GRADE, terms }]
}
