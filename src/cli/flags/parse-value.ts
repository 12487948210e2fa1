import { InvalidArgumentError } from 'commander'
import { readAge } from '../../model/age.js'
import { is, type Rule } from '../../model/check.js'

// Values are checked by the library's own rules, but before a journal is opened, and in the name of their flag.
function checked<T>(value: T, rule: Rule): T {
  const expected = rule(value)
  if (expected) throw new InvalidArgumentError(`It must be ${expected}.`)
  return value
}

/** An empty value is usually a shell variable that is not set, so it never stands for the default. */
export function parseText(text: string): string {
  return checked(text, is.text)
}

export function parseName(text: string): string {
  return checked(text, is.name)
}

/** In milliseconds. */
export function parseAge(text: string): number {
  return readAge('--older-than', text)
}

export function parseTime(text: string): string {
  return checked(text, is.time)
}

export function parseInteger(least: number): (text: string) => number {
  return (text) => checked(/^\d+$/.test(text) ? Number(text) : Number.NaN, is.integer(least))
}

/** For an argument or a flag that may be repeated. */
export function parseEach(text: string, earlier: string[] = []): string[] {
  return [...earlier, parseText(text)]
}

/** For a repeated flag of the form name=value. */
export function parsePair(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const at = text.indexOf('=')
  if (at < 1) throw new InvalidArgumentError('It must be of the form name=value.')
  return { ...earlier, [text.slice(0, at)]: text.slice(at + 1) }
}
