import { randomUUID } from 'node:crypto'

// JSON.parse rounds 1234567890123456789, and Node 20 has no JSON.rawJSON. So such a number passes through the
// built-in functions as a marked string. JSON that has none takes their ordinary path.

/** A number that a double cannot hold, as it was written. To all but `stringifyExact`, it is the nearest double. */
class ExactNumber extends Number {
  readonly #text: string

  constructor(text: string) {
    super(text)
    this.#text = text
  }

  override toString(): string {
    return this.#text
  }
}

export const isExact = (value: unknown): boolean => value instanceof ExactNumber

/** A double holds any 15 digits, unless the exponent has three. Some of what this finds is inside strings. */
const SUSPECT = /[:,[]\s*(-?\d[\d.]{15}[\d.eE+-]*|-?\d[\d.]*[eE][+-]?\d{3,})/g
const TOKEN = /\\.|"|-?\d[\d.eE+-]*/g

function isChanged(literal: string): boolean {
  const written = String(Number(literal))
  if (written === literal) return false
  const digitsOf = (text: string): string => text.replace(/e.*|\D/gi, '').replace(/^0+|(?<!0)0+$/g, '')
  // With an exponent, a long integer would come back to its agent as a float.
  return /^-?\d{16}\d*$/.test(literal) || written.endsWith('Infinity') || digitsOf(written) !== digitsOf(literal)
}

export function hasChangedNumber(json: string): boolean {
  SUSPECT.lastIndex = 0
  for (let found = SUSPECT.exec(json); found; found = SUSPECT.exec(json)) if (isChanged(found[1] as string)) return true
  return false
}

/** Parses JSON, and keeps the numbers that `JSON.parse` would change. `parsed` is what that gave, if it has run. */
export function parseExact(json: string, parsed: unknown = JSON.parse(json)): unknown {
  if (typeof parsed === 'number' ? !isChanged(json.trim()) : !hasChangedNumber(json)) return parsed
  const mark = randomUUID()
  let inString = false
  const marked = json.replace(TOKEN, (token) => {
    if (token === '"') inString = !inString
    return token !== '"' && !inString && isChanged(token) ? `"${mark}${token}"` : token
  })
  return JSON.parse(marked, (_, value) =>
    typeof value === 'string' && value.startsWith(mark) ? new ExactNumber(value.slice(mark.length)) : value,
  )
}

export function stringifyExact(value: unknown, indent?: number): string {
  if (!holdsExact(value)) return JSON.stringify(value, null, indent)
  const mark = randomUUID()
  const marked = JSON.stringify(value, (_, child) => (isExact(child) ? `${mark}${child.toString()}` : child), indent)
  return marked.replace(new RegExp(`"${mark}([^"]*)"`, 'g'), '$1')
}

/** The value as `JSON.parse` would have given it, which is what readers take. */
export function rounded(value: unknown): unknown {
  return holdsExact(value) ? JSON.parse(stringifyExact(value)) : value
}

function holdsExact(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return false
  return isExact(value) || (Array.isArray(value) ? value : Object.values(value)).some(holdsExact)
}
