/** Tokens of API calls. `inputTokens` leaves cached tokens out. Rewound turns count; a fork's copies do not. */
export interface Usage {
  inputTokens: number
  outputTokens: number
  cacheReadTokens: number
  cacheWriteTokens: number
}

export const NO_USAGE: Readonly<Usage> = { inputTokens: 0, outputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0 }

/** Adds `more` to `usage`, or with a sign of -1 takes it away. */
export function addUsage(usage: Usage, more: Usage, sign: 1 | -1 = 1): Usage {
  return {
    inputTokens: usage.inputTokens + sign * more.inputTokens,
    outputTokens: usage.outputTokens + sign * more.outputTokens,
    cacheReadTokens: usage.cacheReadTokens + sign * more.cacheReadTokens,
    cacheWriteTokens: usage.cacheWriteTokens + sign * more.cacheWriteTokens,
  }
}
