import type { RunContext } from '@openai/agents'
import type { Usage } from '../../index.js'

/** Turns the running total of a run into the amounts that each write adds. */
export class UsageMeter {
  readonly #context: RunContext
  #taken: Usage

  constructor(context: RunContext) {
    this.#context = context
    this.#taken = totalOf(context)
  }

  /** What was used since the last call, if anything. */
  take(): Usage | undefined {
    const [before, now] = [this.#taken, totalOf(this.#context)]
    this.#taken = now
    const usage = { ...now }
    for (const kind of Object.keys(usage) as (keyof Usage)[]) usage[kind] -= before[kind]
    return Object.values(usage).some((tokens) => tokens > 0) ? usage : undefined
  }
}

function totalOf({ usage: { inputTokens, outputTokens, inputTokensDetails } }: RunContext): Usage {
  const cached = inputTokensDetails.reduce((sum, details) => sum + (details.cached_tokens ?? 0), 0)
  return { inputTokens: inputTokens - cached, outputTokens, cacheReadTokens: cached, cacheWriteTokens: 0 }
}
