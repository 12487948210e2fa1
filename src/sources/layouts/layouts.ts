import { sep } from 'node:path'
import type { Root } from '../../../projections/sources.js'
import { recogniseFormat } from '../../formats/formats.js'
import { isUsableName } from '../../model/check.js'
import type { JsonObject } from '../../model/json.js'
import type { Limits } from '../../model/limits.js'
import type { SourceFile } from '../source-file.js'
import { claudeCodeLayout } from './claude-code.js'
import { codexLayout } from './codex.js'
import { exportLayout } from './export.js'
import { firstRecords, startsWhole, startsWithMessages } from './file-head.js'
import { hermesLayout } from './hermes.js'
import type { Candidate, Claim, Layout } from './layout.js'
import { looseFileLayout } from './loose-file.js'
import { qwenCodeLayout } from './qwen-code.js'
import { agentsPathOf, isNamedVaguely } from './saved-file.js'

/** The most particular first: the first to claim a file has it. */
const LAYOUTS: readonly Layout[] = [
  hermesLayout,
  qwenCodeLayout,
  claudeCodeLayout,
  codexLayout,
  exportLayout,
  looseFileLayout,
]

export const withSlashes = (path: string): string => (sep === '/' ? path : path.replaceAll(sep, '/'))

export function isConsidered(path: string): boolean {
  return LAYOUTS.some((layout) => layout.considers(withSlashes(path)))
}

export function sessionOfPath(path: string): string | undefined {
  return LAYOUTS.map((layout) => layout.sessionOf?.(withSlashes(path))).find(Boolean)
}

/** The claim on a file that is only kept. Its place alone decides that, whatever it holds. */
export function claimSideFile(path: string, limits: Limits): Claim | undefined {
  const place = withSlashes(path)
  const unopened = {
    path: place,
    savedPath: place,
    records: () => [],
    format: () => undefined,
    startsWhole: () => true,
  }
  return firstClaim(unopened, 'bytes', limits)
}

/**
 * Finds out whose a file is. What the caller said when giving the path goes before what the file says.
 * For an encoded file, `lines` is its decoded head.
 */
export function claimFile(path: string, lines: SourceFile, said: Root, limits: Limits): Claim | undefined {
  const claim = claimSideFile(path, limits) ?? claimTranscript(withSlashes(path), lines, said, limits)
  if (said.sessionId === undefined) return claim
  return { format: claim?.format ?? 'native', mode: claim?.mode ?? 'lines', sessionId: said.sessionId }
}

function claimTranscript(path: string, lines: SourceFile, said: Root, limits: Limits): Claim | undefined {
  // A folder's `.json` and `.gz` files have to prove that they are conversations.
  if (isNamedVaguely(path) && !said.isFile && !(lines.isDecoded && startsWithMessages(lines, limits))) return undefined
  let head: JsonObject[] | undefined
  const candidate: Candidate = {
    path: lines.isDecoded ? agentsPathOf(path) : path,
    savedPath: path,
    records: () => (head ??= firstRecords(lines, limits)),
    format: () => said.format ?? recogniseFormat(candidate.records())?.name,
    startsWhole: () => startsWhole(lines, limits),
  }
  return firstClaim(candidate, 'lines', limits)
}

function firstClaim(candidate: Candidate, mode: Claim['mode'], limits: Limits): Claim | undefined {
  for (const layout of LAYOUTS) {
    const claim = layout.claim(candidate)
    if (claim?.mode === mode && isUsableName(claim.sessionId, limits)) return claim
  }
  return undefined
}
