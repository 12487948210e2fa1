import { calcPrice, type ModelPrice, waitForUpdate } from '@pydantic/genai-prices'
import type { LikeCalls } from '../../../projections/usage-queries.js'
import { DAY_MS } from '../../model/check.js'
import { ensure } from '../../model/ensure.js'
import { type ModelPrices, type Prices, priceKey } from '../../model/prices.js'
import { findListed } from './listed-models.js'

export interface PriceList {
  /** The sizes of prompt above which some model's rates change. */
  tiers: readonly number[]
  /** In US dollars, or nothing if the model has no price. */
  costOf(calls: LikeCalls): number | undefined
}

type RatesAt = (at: number) => ModelPrice | undefined

let tiers: Promise<number[]> | undefined

/** The prices that came with `@pydantic/genai-prices`, behind one's own. Nothing asks it to fetch newer ones. */
export async function priceList(own: Prices = {}): Promise<PriceList> {
  const models = new Map<string, RatesAt>()
  for (const [model, prices] of Object.entries(own)) models.set(priceKey(model), () => asListed(prices))
  tiers ??= listedTiers()
  return {
    tiers: await tiers,
    costOf(calls) {
      const name = priceKey(calls.model)
      const rates = ensure(models, name, () => listedRates(name))(calls.at)
      return rates && costAt(rates, calls)
    },
  }
}

function asListed({ input, output, cacheRead, cacheWrite, cacheWrite1h }: ModelPrices): ModelPrice {
  return {
    input_mtok: input,
    output_mtok: output,
    cache_read_mtok: cacheRead,
    cache_write_mtok: cacheWrite,
    cache_write_1h_mtok: cacheWrite1h,
  }
}

async function listedTiers(): Promise<number[]> {
  const rates = ((await waitForUpdate()) ?? [])
    .flatMap(({ models }) => models)
    .flatMap(({ prices }) => (Array.isArray(prices) ? prices.map((period) => period.prices) : [prices]))
    .flatMap((prices) => Object.values(prices ?? {}))
  const starts = rates.flatMap((rate) => (typeof rate === 'object' ? rate.tiers.map(({ start }) => start) : []))
  return [...new Set(starts)].sort((a, b) => a - b)
}

function listedRates(name: string): RatesAt {
  const listed = findListed(name)
  if (!listed) return () => undefined
  const { prices } = listed.model
  const lookUp: RatesAt = (at) => {
    const rates = calcPrice({}, listed.name, { providerId: listed.provider.id, timestamp: new Date(at) })?.model_price
    // An entry without a rate for tokens is free only if its name says so.
    return rates?.input_mtok !== undefined || name.endsWith(':free') ? rates : undefined
  }
  if (Array.isArray(prices) && prices.some(({ constraint }) => constraint?.type === 'time_of_date')) return lookUp
  const days = new Map<number, { rates?: ModelPrice }>()
  return (at) => ensure(days, Array.isArray(prices) ? Math.floor(at / DAY_MS) : 0, () => ({ rates: lookUp(at) })).rates
}

/** What `calcPrice` gives for each of the calls, added up. It cannot be given their sum, which it would take for one long prompt. */
function costAt(rates: ModelPrice, { usage, hourCacheWriteTokens, promptTokens, count }: LikeCalls): number {
  function rateOf(name: string, otherwise = 0): number {
    const rate = rates[name] ?? otherwise
    if (typeof rate === 'number') return rate
    const reached = rate.tiers.filter(({ start }) => promptTokens > start)
    return reached.sort((a, b) => b.start - a.start)[0]?.price ?? rate.base
  }
  const input = rateOf('input_mtok')
  const cacheWrite = rateOf('cache_write_mtok', input)
  const microdollars =
    usage.inputTokens * input +
    usage.outputTokens * rateOf('output_mtok') +
    usage.cacheReadTokens * rateOf('cache_read_mtok', input) +
    (usage.cacheWriteTokens - hourCacheWriteTokens) * cacheWrite +
    hourCacheWriteTokens * rateOf('cache_write_1h_mtok', cacheWrite)
  return microdollars / 1e6 + (count * rateOf('requests_kcount')) / 1000
}
