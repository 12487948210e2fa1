import { type Found, splitRecords } from '../../../formats/split-records.js'
import { asText } from '../../../model/json.js'
import type { Content } from '../../../model/message.js'
import type { Format } from '../../../model/reading.js'
import { splitLines } from '../split-lines.js'
import type { ChainFields } from './record-repair.js'

/** A file as the journal has it. A repair reads it several times, rather than hold it. */
export interface Original {
  format: Format
  longestLine: number
  content(): AsyncIterable<Buffer>
}

export interface Line {
  number: number
  /** With its line break. Absent if the line is too long to hold. */
  bytes?: Buffer
  records: (Found & { message?: Content })[]
  problem?: string
}

export async function* readLines(original: Original): AsyncGenerator<Line> {
  const { format } = original
  const state = {}
  let number = 0
  for await (const bytes of splitLines(original.content(), original.longestLine)) {
    const { found = [], problem } = bytes ? splitRecords(bytes) : {}
    const records = found.map((one) => ({ ...one, message: format.read(one.record, state).message }))
    yield { number: ++number, bytes, records, problem }
  }
}

/** Nearly every reference is to something just before it, so remembering this many settles those at once. */
const REMEMBERED = 4096

/** What a record can refer to: its parent, the result of its call, or the call of its result. */
type Reference = `${'record' | 'result' | 'call'} ${string}`

export interface Survey {
  /** What is referred to, but is nowhere in the file. */
  lost: ReadonlySet<Reference>
  /** The uuids of the records whose parent is not just before them. */
  detached: ReadonlySet<string>
  fields: ChainFields
}

/** Finds the loose ends of a file. Its memory follows their number, and not the file's size. */
export async function survey(original: Original, fields: ChainFields): Promise<Survey> {
  const lost = new Set<Reference>()
  const detached = new Set<string>()
  let [recent, older] = [new Set<Reference>(), new Set<Reference>()]
  for await (const { uuid, offers, wants } of referencesIn(original, fields)) {
    for (const wanted of wants.filter((one) => !recent.has(one) && !older.has(one))) {
      lost.add(wanted)
      if (uuid && wanted.startsWith('record ')) detached.add(uuid)
    }
    for (const offered of offers) {
      lost.delete(offered)
      recent.add(offered)
    }
    if (recent.size > REMEMBERED) [recent, older] = [new Set(), recent]
  }
  // What seems lost may only have been forgotten.
  if (lost.size > 0 && older.size > 0) {
    for await (const { offers } of referencesIn(original, fields)) for (const offered of offers) lost.delete(offered)
  }
  return { lost, detached, fields }
}

interface References {
  uuid?: string
  offers: Reference[]
  wants: Reference[]
}

async function* referencesIn(original: Original, fields: ChainFields): AsyncGenerator<References> {
  for await (const { records } of readLines(original)) yield* records.map((one) => referencesOf(one, fields))
}

function referencesOf({ record, message }: Line['records'][number], fields: ChainFields): References {
  const [uuid, parent] = [asText(record[fields.id]), asText(record[fields.parent])]
  const offers: Reference[] = uuid ? [`record ${uuid}`] : []
  const wants: Reference[] = parent ? [`record ${parent}`] : []
  for (const part of message?.parts ?? []) {
    if (!('callId' in part) || part.callId === '') continue
    const isCall = part.type === 'tool_call'
    offers.push(`${isCall ? 'call' : 'result'} ${part.callId}`)
    wants.push(`${isCall ? 'result' : 'call'} ${part.callId}`)
  }
  return { uuid, offers, wants }
}
