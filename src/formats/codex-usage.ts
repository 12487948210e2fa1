import { asCount, asObject, isObject, type JsonObject } from '../model/json.js'
import type { Usage } from '../model/usage.js'
import { readUsage } from './read-usage.js'

const COUNTERS = ['input_tokens', 'cached_input_tokens', 'output_tokens'] as const

export interface TokenCount {
  /** The running totals, in the order of `COUNTERS`. */
  totals: number[]
  /** What they have gained, if anything. */
  usage?: Usage
}

/** Reads the `info` of a `token_count`. Its totals are cumulative, and are often written again unchanged. */
export function readTokenCount(
  info: JsonObject,
  before: number[] | undefined,
  isFork: boolean,
): TokenCount | undefined {
  if (!isObject(info.total_token_usage)) return undefined
  const totals = countersOf(info.total_token_usage)
  // A fork's totals go on from its parent's, even where it has no copy of them.
  const inherits = before === undefined && isFork && isObject(info.last_token_usage)
  const gains = inherits ? countersOf(info.last_token_usage) : gainsSince(before ?? [], totals)
  const usage = readUsage(Object.fromEntries(COUNTERS.map((name, index) => [name, gains[index]])))
  return { totals, usage: gains.some(Boolean) ? usage : undefined }
}

function countersOf(usage: unknown): number[] {
  return COUNTERS.map((name) => asCount(asObject(usage)[name]))
}

/** Totals that fall have started again from nothing. */
function gainsSince(before: number[], totals: number[]): number[] {
  const gains = totals.map((total, index) => total - (before[index] ?? 0))
  return gains.some((gain) => gain < 0) ? totals : gains
}
