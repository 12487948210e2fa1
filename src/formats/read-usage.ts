import { asCount, asObject, isObject, type JsonObject } from '../model/json.js'
import type { Usage } from '../model/message.js'

/** Reads the journal's own `Usage`, or that of Anthropic, OpenAI, Google, the AI SDK or LangChain. */
export function readUsage(value: unknown): Usage | undefined {
  if (!isObject(value)) return undefined
  if ('input_tokens' in value || 'output_tokens' in value) return snakeCase(value)
  if ('inputTokens' in value || 'outputTokens' in value) return camelCase(value)
  if ('prompt_tokens' in value || 'completion_tokens' in value) {
    return withCacheInside(
      value.prompt_tokens,
      value.completion_tokens,
      asObject(value.prompt_tokens_details).cached_tokens,
    )
  }
  if ('promptTokenCount' in value || 'candidatesTokenCount' in value) return google(value)
  if ('promptTokens' in value) return withCacheInside(value.promptTokens, value.completionTokens)
  return undefined
}

/** In Anthropic's usage, the cache writes that are kept for an hour. */
export function readHourCacheWrites(usage: unknown): number | undefined {
  return asCount(asObject(asObject(usage).cache_creation).ephemeral_1h_input_tokens) || undefined
}

function snakeCase(value: JsonObject): Usage {
  const { input_tokens: input, output_tokens: output } = value
  const langChain = asObject(value.input_token_details)
  const cached = asObject(value.input_tokens_details).cached_tokens ?? value.cached_input_tokens ?? langChain.cache_read
  if (cached !== undefined) return withCacheInside(input, output, cached, langChain.cache_creation)
  return withCacheApart(input, output, value.cache_read_input_tokens, value.cache_creation_input_tokens)
}

function camelCase(value: JsonObject): Usage {
  const { inputTokens: input, outputTokens: output } = value
  if (isObject(input)) return withCacheInside(input.total, asObject(output).total, input.cacheRead, input.cacheWrite)
  if ('cacheReadTokens' in value || 'cacheWriteTokens' in value) {
    return withCacheApart(input, output, value.cacheReadTokens, value.cacheWriteTokens)
  }
  const details = asObject(value.inputTokenDetails)
  // The OpenAI Agents SDK has one entry for each request.
  const requests = [value.inputTokensDetails].flat()
  const cached = requests.reduce<number>((sum, request) => sum + asCount(asObject(request).cached_tokens), 0)
  return withCacheInside(
    input,
    output,
    details.cacheReadTokens ?? value.cachedInputTokens ?? cached,
    details.cacheWriteTokens,
  )
}

/** Some servers count thoughts among the candidates and some apart. The total tells. */
function google(value: JsonObject): Usage {
  const prompt = asCount(value.promptTokenCount)
  const candidates = asCount(value.candidatesTokenCount)
  const thoughtsInside = asCount(value.totalTokenCount) === prompt + candidates
  const output = candidates + (thoughtsInside ? 0 : asCount(value.thoughtsTokenCount))
  return withCacheInside(prompt, output, value.cachedContentTokenCount)
}

function withCacheApart(input: unknown, output: unknown, read?: unknown, written?: unknown): Usage {
  return {
    inputTokens: asCount(input),
    outputTokens: asCount(output),
    cacheReadTokens: asCount(read),
    cacheWriteTokens: asCount(written),
  }
}

function withCacheInside(input: unknown, output: unknown, read?: unknown, written?: unknown): Usage {
  return withCacheApart(asCount(input) - asCount(read) - asCount(written), output, read, written)
}
