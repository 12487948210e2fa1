import { NEWLINE } from '../../formats/split-records.js'
import { isObject, tryParse } from '../../model/json.js'
import { MIB } from '../../model/limits.js'
import type { Change, Note } from './change.js'
import { DIALECTS } from './dialects.js'
import { type Line, type Original, readLines } from './read-lines.js'
import { RecordMender } from './record-mender.js'
import { rewriteJson } from './rewrite-json.js'
import { type Survey, survey } from './survey.js'

const LINE_BREAK = Buffer.of(NEWLINE)
const BYTE_ORDER_MARK = Buffer.from('\uFEFF')

export interface RepairedCopy {
  changes: Omit<Change, 'path'>[]
  content(): AsyncIterable<Buffer>
}

/** A copy of a file that its agent can resume, or `undefined` if the file is that already. */
export async function repairedCopy(original: Original): Promise<RepairedCopy | undefined> {
  const looseEnds = await survey(original)
  const changes: RepairedCopy['changes'] = []
  const mender = new RecordMender(DIALECTS.get(original.format), looseEnds)
  for await (const line of readLines(original))
    mendLine(line, mender, (kind, message) => changes.push({ line: line.number, kind, message }))
  return changes.length > 0 ? { changes, content: () => mendFile(original, looseEnds) } : undefined
}

/** In large pieces, since each is a write. */
async function* mendFile(original: Original, looseEnds: Survey): AsyncGenerator<Buffer> {
  const mender = new RecordMender(DIALECTS.get(original.format), looseEnds)
  const pieces: Buffer[] = []
  let length = 0
  for await (const line of readLines(original)) {
    for (const piece of mendLine(line, mender, () => undefined)) {
      pieces.push(piece)
      length += piece.length
    }
    if (length < MIB) continue
    yield Buffer.concat(pieces.splice(0))
    length = 0
  }
  yield Buffer.concat(pieces)
}

function mendLine({ bytes, records, problem }: Line, mender: RecordMender, note: Note): Buffer[] {
  if (!bytes) {
    note('oversized_line', 'The line is over the record limit, and was left out.')
    return []
  }
  if (records.length === 0 && (!problem || isObject(tryParse(bytes.toString()))))
    return ended(unmarked(bytes, note), note)
  if (problem) {
    const outcome = records.length > 0 ? 'Each whole record on it has a line of its own.' : 'It was left out.'
    note('torn_line', `The line ${problem}. ${outcome}`)
  }
  return records.flatMap(({ record: original, start, end, message }) => {
    let [json, record] = [unmarked(bytes.subarray(start, end), note), original]
    for (const mended of mender.mend(original, message, note)) {
      json = rewriteJson(json, record, mended)
      record = mended
    }
    const answers = mender.answer(record, message, note).map((answer) => Buffer.from(`${JSON.stringify(answer)}\n`))
    return [...(problem || record !== original ? [json, LINE_BREAK] : ended(json, note)), ...answers]
  })
}

function unmarked(line: Buffer, note: Note): Buffer {
  if (!line.subarray(0, BYTE_ORDER_MARK.length).equals(BYTE_ORDER_MARK)) return line
  note('byte_order_mark', 'A byte order mark, which is not JSON, was removed.')
  return line.subarray(BYTE_ORDER_MARK.length)
}

function ended(line: Buffer, note: Note): Buffer[] {
  if (line.at(-1) === NEWLINE) return [line]
  note('torn_line', "The line got a line break, or the agent's next record would have been glued to it.")
  return [line, LINE_BREAK]
}
