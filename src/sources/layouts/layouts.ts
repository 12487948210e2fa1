import { isUtf8 } from 'node:buffer'
import { sep } from 'node:path'
import type { Root } from '../../../projections/sources.js'
import { recogniseFormat } from '../../formats/formats.js'
import { splitRecords } from '../../formats/split-records.js'
import { isName } from '../../model/check.js'
import { type JsonObject, tryParse } from '../../model/json.js'
import type { Limits } from '../../model/limits.js'
import type { SourceFile } from '../source-file.js'
import { claudeCodeLayout } from './claude-code.js'
import { exportLayout } from './export.js'
import { hermesLayout } from './hermes.js'
import type { Candidate, Claim, Layout } from './layout.js'
import { looseFileLayout } from './loose-file.js'

/** The most particular first: the first to claim a file has it. */
const LAYOUTS: readonly Layout[] = [hermesLayout, claudeCodeLayout, exportLayout, looseFileLayout]

const MOST_HEAD_LINES = 200

export const withSlashes = (path: string): string => (sep === '/' ? path : path.replaceAll(sep, '/'))

export function isConsidered(path: string): boolean {
  return LAYOUTS.some((layout) => layout.considers(withSlashes(path)))
}

export function sessionOfPath(path: string): string | undefined {
  return LAYOUTS.map((layout) => layout.sessionOf?.(withSlashes(path))).find(Boolean)
}

/** Finds out whose a file is. What the caller said when giving the path goes before what the file says. */
export function claimFile(path: string, file: SourceFile, said: Root, limits: Limits): Claim | undefined {
  let head: JsonObject[] | undefined
  const candidate: Candidate = {
    path: withSlashes(path),
    records: () => (head ??= firstRecords(file, limits)),
    format: () => said.format ?? recogniseFormat(candidate.records())?.name,
  }
  const usable = (id: string): boolean => isName(id) && Buffer.byteLength(id) <= limits.sessionIdBytes
  let claim: Claim | undefined
  for (const layout of LAYOUTS) if (!claim || !usable(claim.sessionId)) claim = layout.claim(candidate)
  if (said.sessionId === undefined) return claim
  return { format: claim?.format ?? 'native', mode: claim?.mode ?? 'lines', sessionId: said.sessionId }
}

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

/** Up to the first record that a format recognises and a few after it, since a file may open with anything. */
function firstRecords(file: SourceFile, limits: Limits): JsonObject[] {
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
