import { readUsage } from '../../formats/read-usage.js'
import { digestOf } from '../../model/ids.js'
import { asCount, asObject, asText, type JsonObject } from '../../model/json.js'
import { addUsage, NO_USAGE, TOKEN_KINDS, type Usage } from '../../model/message.js'
import type { ApiCall, ReaderState } from '../../model/reading.js'

// Tokens are told of in three ways. A shutdown has running totals for each model. Before that, newer versions write a
// record for each call, and older ones put only its output on the answer. Those count at once, since a shutdown may
// never come, and a shutdown counts for what they left.

/** What the next shutdown's totals will hold that is counted already, by model. Each part is replaced, never changed. */
interface Tally {
  /** The last totals, and the calls' own records since. The agent starts from these again when it reloads the file. */
  counted?: Record<string, Usage>
  /** The output on the answers since. A reload forgets it. */
  answered?: Record<string, Usage>
  /** The last answer's call and output. A response may be split into several answers, which can each repeat those. */
  lastCall?: string
  hasCallRecords?: true
}

const NO_MODEL = ''

/** The calls that an event reports for the first time. `model` is the one that was chosen last. */
export function callsOf(type: unknown, data: JsonObject, state: ReaderState, model?: string): ApiCall[] {
  const tally: Tally = state
  switch (type) {
    case 'session.usage_record': {
      const call = callOf(asObject(data.usage))
      tally.counted = withCall(tally.counted, call)
      tally.hasCallRecords = true
      return [call]
    }
    case 'assistant.message': {
      const call = callOf({ model: data.model ?? model, outputTokens: data.outputTokens })
      if (tally.hasCallRecords || isCountedAlready(tally, asText(data.apiCallId), call)) return []
      tally.answered = withCall(tally.answered, call)
      return [call]
    }
    case 'session.compaction_complete': {
      // No totals hold this call. The short names are those of early versions.
      const { input, output, cachedInput, ...used } = asObject(data.compactionTokensUsed)
      return [callOf({ model, inputTokens: input, outputTokens: output, cacheReadTokens: cachedInput, ...used })]
    }
    case 'session.shutdown':
      return closeTally(tally, asObject(data.modelMetrics))
    default:
      return []
  }
}

/** The agent has read its file again: after a rewind, or for a resume. */
export function noteReload(state: ReaderState): void {
  delete (state as Tally).answered
}

function isCountedAlready(tally: Tally, callId: string | undefined, { usage }: ApiCall): boolean {
  const before = tally.lastCall
  tally.lastCall = callId && digestOf(`${callId} ${usage.outputTokens}`)
  return before !== undefined && before === tally.lastCall
}

function callOf({ model, inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens }: JsonObject): ApiCall {
  const inputTokenDetails = { cacheReadTokens, cacheWriteTokens }
  return { model: asText(model), usage: readUsage({ inputTokens, outputTokens, inputTokenDetails }) as Usage }
}

function closeTally(tally: Tally, metrics: JsonObject): ApiCall[] {
  const totals = Object.entries(metrics).map(([model, metric]) =>
    callOf({ ...asObject(asObject(metric).usage), model }),
  )
  if (totals.length === 0) return []
  const [now, answered] = [totals.reduce(withCall, {}), tally.answered]
  const before = startsAgain(tally, now) ? undefined : tally.counted
  tally.counted = now
  delete tally.answered

  const remainders = totals.map(({ model, usage }) => ({
    model,
    summed: true,
    usage: minus(usage, usageIn(before, model)),
  }))
  // An answer may name its model otherwise than the totals do, or not at all. Its output is then taken from any.
  let unplaced = outputOf(answered)
  for (const isOwn of [true, false]) {
    for (const { model, usage } of remainders) {
      const taken = Math.min(usage.outputTokens, isOwn ? usageIn(answered, model).outputTokens : unplaced)
      usage.outputTokens -= taken
      unplaced -= taken
    }
  }
  return remainders
}

/** Early versions count each run by itself. Their totals then shrink, or have just the output of this run's answers. */
function startsAgain({ counted = {}, answered, hasCallRecords }: Tally, now: Record<string, Usage>): boolean {
  if (hasCallRecords) return false
  const hasShrunk = Object.entries(counted).some(([model, usage]) => hasTokens(minus(usage, usageIn(now, model))))
  return hasShrunk || (outputOf(answered) > 0 && outputOf(answered) === outputOf(now))
}

function usageIn(byModel: Record<string, Usage> = {}, model: string = NO_MODEL): Usage {
  return Object.hasOwn(byModel, model) ? (byModel[model] as Usage) : NO_USAGE
}

function withCall(
  byModel: Record<string, Usage> | undefined,
  { model = NO_MODEL, usage }: ApiCall,
): Record<string, Usage> {
  return { ...byModel, [model]: addUsage(usageIn(byModel, model), usage) }
}

function minus(usage: Usage, part: Usage): Usage {
  const rest = addUsage(usage, part, -1)
  for (const counter of TOKEN_KINDS) rest[counter] = asCount(rest[counter])
  return rest
}

function outputOf(byModel: Record<string, Usage> = {}): number {
  return Object.values(byModel).reduce((sum, { outputTokens }) => sum + outputTokens, 0)
}

export function hasTokens(usage: Usage): boolean {
  return TOKEN_KINDS.some((counter) => usage[counter] > 0)
}
