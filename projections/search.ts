import { hasBoilerplate, spokenParts } from '../src/model/boilerplate.js'
import { ensure } from '../src/model/ensure.js'
import { changeOf, type LogEvent } from '../src/model/event.js'
import { digestOf, sessionOfStream } from '../src/model/ids.js'
import { asText } from '../src/model/json.js'
import type { Content } from '../src/model/message.js'
import type { Projection, Table, TextRow } from '../src/model/projection.js'
import { searchableText, termsOf } from '../src/model/text/terms.js'

/** In words. A message's grade is how many of these it reaches, and one more if a tool wrote it. */
const LENGTHS = [12, 48, 200, 800]

export const TITLE_GRADE = 6
/** Of the whole text of a message that has boilerplate. What else it says is a passage of its own too. */
export const BOILERPLATE_GRADE = 7
/** Every title has this term, and no word is spelt so. */
export const TITLE_TERM = '§'

/** Each row of a tenant has this term, so that its searches skip the others' rows. */
export function tenantTerm(tenant: string): string {
  return TITLE_TERM + digestOf(tenant).slice(0, 12)
}

/** A message or a title in the log. */
export interface PassagePosition {
  position: number
  entry: number
  /** For a message from 0 to 5: the higher, the less one word says about it. */
  grade: number
}

export interface Passage extends PassagePosition {
  /** Separated by spaces. */
  terms: string
}

/** All that can be found in an event, in the order of its entries. */
export function passagesOf(event: LogEvent): Passage[] {
  const { stream, position, decoded } = event
  if (sessionOfStream(stream) === undefined) return []
  const passages: Passage[] = []
  const given = asText(changeOf(event)?.title)
  if (given) passages.push(ofTitle(position, 0, given))
  for (const [entry, { message, title }] of decoded?.entries.entries() ?? []) {
    if (message) passages.push(ofMessage(position, entry, message))
    if (title) passages.push(ofTitle(position, entry, title.text))
    if (message && hasBoilerplate(message)) {
      passages.push({ position, entry, grade: BOILERPLATE_GRADE, terms: termsOf(searchableText(message)).terms })
    }
  }
  return passages.filter(({ terms }) => terms.length > 0)
}

/** What can be found in a message, but for its boilerplate. */
export function searchableSpeech(message: Content): string {
  return searchableText({ role: message.role, parts: spokenParts(message) })
}

function ofMessage(position: number, entry: number, message: Content): Passage {
  const { terms, length } = termsOf(searchableSpeech(message))
  const grade = LENGTHS.filter((least) => length >= least).length + (message.role === 'tool' ? 1 : 0)
  return { position, entry, grade, terms }
}

function ofTitle(position: number, entry: number, title: string): Passage {
  return { position, entry, grade: TITLE_GRADE, terms: `${TITLE_TERM} ${termsOf(title).terms}`.trimEnd() }
}

const ENTRIES = 1024
export const GRADES = 8

export const ROWS_PER_EVENT = ENTRIES * GRADES
/** The entry of one row that stands for a whole event, whose entries are too many to number. */
export const CROWDED_ENTRY = ENTRIES - 1

export const searchIndex: Table<TextRow> = { name: 'search', columns: { terms: 'text' }, textIndex: true }

/** A row's number says where its text is, so the index needs no table beside it, and is in the order of the log. */
export function rowidOf({
  position,
  entry = 0,
  grade = 0,
}: Partial<PassagePosition> & Pick<PassagePosition, 'position'>): number {
  return (position * ENTRIES + entry) * GRADES + grade
}

export function placeOf(rowid: number): PassagePosition {
  const slot = Math.floor(rowid / GRADES)
  return { position: Math.floor(slot / ENTRIES), entry: slot % ENTRIES, grade: rowid % GRADES }
}

const prepared = new WeakMap<LogEvent, TextRow[]>()

/** The terms of every message and title that was ever written. A search asks the transcript which still stand. */
export const search: Projection = {
  name: 'search',
  version: 2,
  followsReaders: true,
  tables: [searchIndex],

  prepare: rowsOf,

  want(): void {},

  async fold(rows, event): Promise<void> {
    for (const row of rowsOf(event)) rows.put(searchIndex, row)
  },
}

function rowsOf(event: LogEvent): TextRow[] {
  const tenant = event.meta?.tenant
  return ensure(prepared, event, () =>
    fitted(passagesOf(event)).map((passage) => ({
      sessionId: event.sessionId ?? '',
      key: String(rowidOf(passage)),
      terms: tenant === undefined ? passage.terms : `${passage.terms} ${tenantTerm(tenant)}`,
    })),
  )
}

function fitted(passages: Passage[]): Passage[] {
  const last = passages.at(-1)
  if (!last || last.entry < CROWDED_ENTRY) return passages
  const terms = [...new Set(passages.flatMap((passage) => passage.terms.split(' ')))].join(' ')
  return [{ position: last.position, entry: CROWDED_ENTRY, grade: BOILERPLATE_GRADE, terms }]
}
