import { storedFormat } from '../../formats/formats.js'
import { linesOf } from '../../formats/slice-reader.js'
import { type Found, NEWLINE, splitRecords } from '../../formats/split-records.js'
import type { Content } from '../../model/message.js'

/** A file as the journal has it. A repair reads it several times, rather than hold it. */
export interface Original {
  format: string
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
  const format = storedFormat(original.format)
  const state = {}
  let number = 0
  for await (const bytes of splitLines(original)) {
    const { found = [], problem } = bytes ? splitRecords(bytes) : {}
    const records = found.map((one) => ({ ...one, message: format.read(one.record, state).message }))
    yield { number: ++number, bytes, records, problem }
  }
}

async function* splitLines({ content, longestLine }: Original): AsyncGenerator<Buffer | undefined> {
  let pieces: Buffer[] = []
  let length = 0
  const takeLine = (): Buffer | undefined => {
    const line = length > longestLine ? undefined : Buffer.concat(pieces)
    pieces = []
    length = 0
    return line
  }
  for await (const bytes of content()) {
    for (const piece of linesOf(bytes)) {
      length += piece.length
      if (length <= longestLine) pieces.push(piece)
      if (piece.at(-1) === NEWLINE) yield takeLine()
    }
  }
  if (length > 0) yield takeLine()
}
