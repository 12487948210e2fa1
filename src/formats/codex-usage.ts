import { asCount, asObject, isObject, type JsonObject } from '../model/json.js'
import type { Usage } from '../model/usage.js'
import { readUsage } from './read-usage.js'

const COUNTERS = ['input_tokens', 'cached_input_tokens', 'output_tokens'] as const

/** A rollout's running totals, in the order of `COUNTERS`, and how often they have started again from nothing. */
export type Totals = { counts: number[]; restarts: number }

/** Reads the `info` of a `token_count`. Its totals are cumulative, and are often written again unchanged. */
export function readTokenCount(
  info: JsonObject,
  before: Totals | undefined,
  isFork: boolean,
): { totals?: Totals; gain?: Usage } {
  if (!isObject(info.total_token_usage)) return { totals: before }
  const counts = countsOf(info.total_token_usage)
  const differences = counts.map((count, index) => count - (before?.counts[index] ?? 0))
  const restarted = differences.some((difference) => difference < 0)
  // A fork's totals go on from its parent's, even where it has no copy of them.
  const inherits = before === undefined && isFork && isObject(info.last_token_usage)
  const gains = inherits ? countsOf(info.last_token_usage) : restarted ? counts : differences
  return {
    totals: { counts, restarts: (before?.restarts ?? 0) + Number(restarted) },
    gain: gains.some(Boolean) ? usageOf(gains) : undefined,
  }
}

function countsOf(usage: unknown): number[] {
  return COUNTERS.map((name) => asCount(asObject(usage)[name]))
}

function usageOf(counts: number[]): Usage | undefined {
  return readUsage(Object.fromEntries(COUNTERS.map((name, index) => [name, counts[index]])))
}
