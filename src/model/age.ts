import { invalidInput } from './journal-error.js'

export const DAY_MS = 86_400_000
const UNIT_MS: Record<string, number> = {
  ms: 1,
  s: 1000,
  m: 60_000,
  h: 3_600_000,
  d: DAY_MS,
  w: 7 * DAY_MS,
  y: 365 * DAY_MS,
}

/** Milliseconds, from a number of them or from text such as `30d`. Text needs its unit: a guess could delete the wrong sessions. */
export function readAge(name: string, age: unknown): number {
  if (typeof age === 'number' && age >= 0 && Number.isFinite(age)) return age
  const [, count, unit = ''] = (typeof age === 'string' && /^(\d+(?:\.\d+)?) ?(ms|[smhdwy])$/.exec(age)) || []
  const unitMs = UNIT_MS[unit]
  if (unitMs === undefined)
    throw invalidInput(`${name} must be an age such as 90d. The units are s, m (minutes), h, d, w and y.`)
  return Number(count) * unitMs
}
