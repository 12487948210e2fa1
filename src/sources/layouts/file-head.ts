import { isUtf8 } from 'node:buffer'
import { recogniseFormat } from '../../formats/formats.js'
import { splitRecords } from '../../formats/split-records.js'
import { type JsonObject, tryParse } from '../../model/json.js'
import type { Limits } from '../../model/limits.js'
import type { SourceFile } from '../source-file.js'

const MOST_HEAD_LINES = 200

/** Whether a file has content, but no line at its start is JSON in UTF-8. Nothing can then be said about whose it is. */
export function startsDamaged(file: SourceFile, limits: Limits): boolean {
  let blankBytes = 0
  for (const line of firstLines(file, limits)) {
    const text = line.toString().trim()
    if (text === '') blankBytes += line.length
    else if (isUtf8(line) && tryParse(text) !== undefined) return false
  }
  return blankBytes < file.size
}

/** Whether the first line that is not blank is sound. */
export function startsWhole(file: SourceFile, limits: Limits): boolean {
  for (const line of firstLines(file, limits)) {
    const { found, problem } = splitRecords(line)
    if (problem || found.length > 0) return !problem
  }
  return true
}

export function startsWithMessages(file: SourceFile, limits: Limits): boolean {
  for (const line of firstLines(file, limits)) {
    if (splitRecords(line).found.some(({ record }) => recogniseFormat([record])?.read(record, {}).message)) return true
  }
  return false
}

/** Up to the first record that a format recognises and a few after it, since a file may open with anything. */
export function firstRecords(file: SourceFile, limits: Limits): JsonObject[] {
  const records: JsonObject[] = []
  let left = Number.POSITIVE_INFINITY
  for (const line of firstLines(file, limits)) {
    const found = splitRecords(line).found.map(({ record }) => record)
    if (recogniseFormat(found)) left = Math.min(left, 3)
    for (const record of found) records.push(record)
    if (--left === 0) break
  }
  return records
}

function* firstLines(file: SourceFile, { recordBytes }: Limits): Generator<Buffer> {
  for (let offset = 0, count = 0; count < MOST_HEAD_LINES && offset < recordBytes; count++) {
    const length = file.lineLength(offset, recordBytes)
    if (!length) return
    yield file.read(offset, length)
    offset += length
  }
}
