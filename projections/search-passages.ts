import type { LogEvent } from '../src/model/event.js'
import { sessionOfStream } from '../src/model/ids.js'
import { asText } from '../src/model/json.js'
import { changeOf } from '../src/model/labels.js'
import type { Content } from '../src/model/message.js'
import { searchableText } from '../src/model/text/searchable-text.js'
import { termsOf } from '../src/model/text/terms.js'

/** In words. A message's grade is how many of these it reaches, and one more if a tool wrote it. */
const LENGTHS = [12, 48, 200, 800]

export const TITLE_GRADE = 6
/** Every title has this term, and no word is spelt so. */
export const TITLE_TERM = '§'

/** A message or a title in the log. */
export interface Place {
  position: number
  entry: number
  /** For a message from 0 to 5: the higher, the less one word says about it. */
  grade: number
}

export interface Passage extends Place {
  terms: string[]
}

/** All that can be found in an event, in the order of its entries. */
export function passagesOf(event: LogEvent): Passage[] {
  const { stream, position, erased, decoded } = event
  if (erased || sessionOfStream(stream) === undefined) return []
  const passages: Passage[] = []
  const given = asText(changeOf(event)?.title)
  if (given) passages.push(ofTitle(position, 0, given))
  for (const [entry, { message, title }] of decoded?.entries.entries() ?? []) {
    if (message) passages.push(ofMessage(position, entry, message))
    if (title) passages.push(ofTitle(position, entry, title.text))
  }
  return passages.filter(({ terms }) => terms.length > 0)
}

function ofMessage(position: number, entry: number, message: Content): Passage {
  const { terms, length } = termsOf(searchableText(message))
  const grade = LENGTHS.filter((least) => length >= least).length + (message.role === 'tool' ? 1 : 0)
  return { position, entry, grade, terms }
}

function ofTitle(position: number, entry: number, title: string): Passage {
  return { position, entry, grade: TITLE_GRADE, terms: [TITLE_TERM, ...termsOf(title).terms] }
}
