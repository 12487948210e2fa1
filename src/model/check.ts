import { invalidInput, JournalError } from './journal-error.js'
import { isObject } from './json.js'
import type { Limits } from './limits.js'

/** Says what a value should have been, or nothing when it is right. */
export type Rule = (value: unknown) => string | undefined

function rule(expected: string, test: (value: unknown) => boolean): Rule {
  return (value) => (test(value) ? undefined : expected)
}

const isText = (value: unknown): value is string => typeof value === 'string' && value !== ''

export const is = {
  anything: rule('anything', () => true),
  string: rule('text', (value) => typeof value === 'string'),
  text: rule('text that is not empty', isText),
  name: rule('well-formed text, not empty, with no control characters', isName),
  texts: rule('a list of texts that are not empty', (value) => Array.isArray(value) && value.every(isText)),
  boolean: rule('true or false', (value) => typeof value === 'boolean'),
  object: rule('an object', isObject),
  list: rule('a list', Array.isArray),
  function: rule('a function', (value) => typeof value === 'function'),
  signal: rule('an AbortSignal', (value) => value instanceof AbortSignal),
  time: rule('an ISO 8601 time', (value) => {
    const isTime = value instanceof Date || (isText(value) && /^\d{4}-\d\d/.test(value))
    return isTime && !Number.isNaN(new Date(value).getTime())
  }),
  integer: (least: number, most: number = Number.MAX_SAFE_INTEGER): Rule =>
    rule(
      `a whole number from ${least}${most < Number.MAX_SAFE_INTEGER ? ` to ${most}` : ' up'}`,
      (value) => Number.isInteger(value) && (value as number) >= least && (value as number) <= most,
    ),
  oneOf: (...choices: readonly string[]): Rule =>
    rule(`one of ${choices.join(', ')}`, (value) => choices.includes(value as string)),
}

export const WORK_RULES = { onProgress: is.function, signal: is.signal }

export function check(name: string, value: unknown, test: Rule): void {
  const expected = test(value)
  if (expected) throw invalidInput(`${name} must be ${expected}.`)
}

/** Checks each option that is given. An unknown one is refused, since a misspelt guard would guard nothing. */
export function checkOptions(options: unknown, rules: Record<string, Rule>): void {
  if (!isObject(options)) throw invalidInput('The options must be an object.')
  for (const name in options) {
    if (options[name] === undefined) continue
    const test = Object.hasOwn(rules, name) ? rules[name] : undefined
    if (!test) throw invalidInput(`There is no option "${name}". Use ${Object.keys(rules).join(', ')}.`)
    check(name, options[name], test)
  }
}

export function isName(value: unknown): value is string {
  return isText(value) && value.isWellFormed() && !/\p{Cc}/u.test(value)
}

/** Whether `checkName` would pass it. For an id from a file, which is left out instead of refused. */
export function isUsableName(value: string, limits: Limits): boolean {
  return isName(value) && Buffer.byteLength(value) <= limits.sessionIdBytes
}

/** Checks an id or another name that the caller chose. Names are opaque, and never become a path. */
export function checkName(what: string, value: unknown, limits: Limits): asserts value is string {
  check(what, value, is.name)
  if (Buffer.byteLength(value as string) > limits.sessionIdBytes) {
    throw new JournalError('limit_exceeded', `${what} is over ${limits.sessionIdBytes} bytes. Use a shorter one.`)
  }
}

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
