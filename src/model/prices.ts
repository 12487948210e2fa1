import { check, type Rule } from './check.js'
import { invalidInput } from './journal-error.js'
import { isObject } from './json.js'

/** US dollars for a million tokens. A missing cache rate is that of `input`; `cacheWrite1h` first tries `cacheWrite`. */
export interface ModelPrices {
  input: number
  output: number
  cacheRead?: number
  cacheWrite?: number
  cacheWrite1h?: number
}

/** By the model's whole name, in any case. */
export type Prices = Record<string, ModelPrices>

const RATES = ['input', 'output', 'cacheRead', 'cacheWrite', 'cacheWrite1h']
const EXAMPLE = '{ "my-model": { "input": 3, "output": 15 } }'

const isRate: Rule = (value) =>
  Number.isFinite(value) && (value as number) >= 0
    ? undefined
    : `a number from 0 up, in US dollars for a million tokens, but is ${JSON.stringify(value) ?? 'missing'}`

export function checkPrices(prices: unknown): asserts prices is Prices {
  if (!isObject(prices)) throw invalidInput(`The prices must be an object such as ${EXAMPLE}.`)
  const seen = new Set<string>()
  for (const [model, rates] of Object.entries(prices)) {
    const name = JSON.stringify(model)
    if (!isObject(rates)) throw invalidInput(`The prices of ${name} must be an object, as in ${EXAMPLE}.`)
    if (seen.has(priceKey(model))) throw invalidInput(`The prices name ${name} twice.`)
    seen.add(priceKey(model))
    const unknown = Object.keys(rates).find((rate) => !RATES.includes(rate))
    if (unknown !== undefined) throw invalidInput(`There is no price "${unknown}" of ${name}. Use ${RATES.join(', ')}.`)
    for (const rate of RATES) {
      const isNeeded = rate === 'input' || rate === 'output'
      if (isNeeded || rates[rate] !== undefined) check(`The price "${rate}" of ${name}`, rates[rate], isRate)
    }
  }
}

export const priceKey = (model: string): string => model.trim().toLowerCase()
