import { isUtf8 } from 'node:buffer'
import { isSplittable, parseLine, splitRecords } from '../../../formats/split-records.js'
import type { Root } from '../../../model/event.js'
import type { JsonObject } from '../../../model/json.js'
import type { Limits } from '../../../model/limits.js'
import type { Formats } from '../../../model/reading.js'
import { CREDENTIAL, isNamedVaguely, withSlashes } from '../../paths.js'
import type { SourceFile } from './source-file.js'

const MOST_HEAD_LINES = 200

export interface HeadReading {
  limits: Limits
  formats: Formats
}

/** Whether a file has content, but no line at its start is JSON in UTF-8. Nothing can then be said about whose it is. */
function startsDamaged(file: SourceFile, limits: Limits): boolean {
  let blankBytes = 0
  for (const line of firstLines(file, limits)) {
    const text = line.toString().trim()
    if (text === '') blankBytes += line.length
    else if (isUtf8(line) && parseLine(text) !== undefined) return false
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

export function startsWithMessages(file: SourceFile, { limits, formats }: HeadReading): boolean {
  for (const line of firstLines(file, limits)) {
    if (splitRecords(line).found.some(({ record }) => formats.recognise([record])?.read(record, {}).message))
      return true
  }
  return false
}

/** Up to the first record that a format recognises and a few after it, since a file may open with anything. */
export function firstRecords(file: SourceFile, { limits, formats }: HeadReading): JsonObject[] {
  const records: JsonObject[] = []
  let left = Number.POSITIVE_INFINITY
  for (const line of firstLines(file, limits)) {
    const found = splitRecords(line).found.map(({ record }) => record)
    if (formats.recognise(found)) left = Math.min(left, 3)
    for (const record of found) records.push(record)
    if (--left === 0) break
  }
  return records
}

function* firstLines(file: SourceFile, { recordBytes }: Limits): Generator<Buffer> {
  for (let offset = 0, count = 0; count < MOST_HEAD_LINES && offset < recordBytes; count++) {
    const length = file.lineLength(offset, recordBytes)
    if (!length) return
    const line = file.read(offset, length)
    if (isSplittable(line)) yield line
    offset += length
  }
}

/** How a SQLite file starts, and its WAL and its rollback journal, in Latin-1. */
const DATABASE = /^(?:SQLite format 3\0|7\x7f\W[\x82\x83]\0-|\xd9\xd5\W\xf9 \xa1c\xd7)/

/** Why a file is never taken as a transcript, whatever a caller says of it. */
export function whyPrivate(path: string, text: SourceFile, reading: HeadReading): string | undefined {
  if (DATABASE.test(text.read(0, 16).toString('latin1')))
    return "It is a database, which may hold credentials, and so is not journaled as a file. If it is an agent's, give it the name that it had, and sync that."
  return CREDENTIAL.test(withSlashes(path)) && !startsWithMessages(text, reading)
    ? 'It is named like a file of credentials and starts with no message, so it is not journaled.'
    : undefined
}

const UNRECOGNISED = 'No line at its start is a message or a record of a known agent.'
const DAMAGED = 'Each line at its start is damaged, or is not JSON in UTF-8.'
const NAME_A_FORMAT = 'To journal it all the same, name a format.'

const packedAs = (kind: string): string =>
  `It is packed with ${kind}, and only gzip and zstd are read. Unpack it first.`

/** By how the file starts, in Latin-1. */
const CAUSES: readonly [start: RegExp, message: string][] = [
  [/^BZh\d/, packedAs('bzip2')],
  [/^\xfd7zXZ/, packedAs('xz')],
  [/^PK[^ -~]{2}/, packedAs('zip')],
  [/^.{257}ustar/s, packedAs('tar')],
  [/^(\xff\xfe\0\0|\0\0\xfe\xff)/, 'It is in UTF-32. Save it as UTF-8 or UTF-16.'],
  [
    /^(\xef\xbb\xbf)?\s*\{\s*\n\s*"/,
    'It is indented JSON, but not an array. Save one record a line, or an array of them.',
  ],
]

/** Folders hold all sorts of files. Only one that was asked for, or that may be a damaged transcript, gets a warning. */
export function whyLeftOut(
  path: string,
  text: SourceFile,
  root: Root,
  limits: Limits,
  fault?: string,
): string | undefined {
  if (!root.isFile && isNamedVaguely(path)) return undefined
  const start = text.read(0, 512).toString('latin1')
  const cause = fault ?? CAUSES.find(([pattern]) => pattern.test(start))?.[1]
  const reason = startsDamaged(text, limits)
    ? DAMAGED
    : root.isFile && (text.size > 0 || text.isDecoded) && UNRECOGNISED
  return cause ?? (reason ? `${reason} ${NAME_A_FORMAT}` : undefined)
}
