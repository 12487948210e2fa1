import type { Colors } from './output.js'
import { safeLine } from './terminal-text.js'

export const HOW_TO_BEGIN = 'To begin, run: session-journal setup'

/** With thousands separated. `toLocaleString` would load locale data, which takes longer than a short command. */
export function count(value: number): string {
  return String(value).replace(/\B(?=(\d{3})+$)/g, ',')
}

export function plural(value: number, noun: string): string {
  return `${count(value)} ${noun}${value === 1 ? '' : 's'}`
}

export function bytes(value: number): string {
  if (value >= 1e9) return `${(value / 1e9).toFixed(2)} GB`
  return value >= 1e6 ? `${(value / 1e6).toFixed(1)} MB` : `${Math.ceil(value / 1e3)} kB`
}

/** An ISO 8601 time, to the second. It stays in UTC, as the filters and the days of `usage` are. */
export function time(iso: string): string {
  return iso.replace('T', ' ').replace(/(\.\d+)?Z$/, '')
}

export function fileAndLine({ path, line }: { path: string; line?: number }): string {
  return line ? `${path}:${line}` : path
}

/** The start of a text, on one line. */
export function excerpt(text: string, length: number): string {
  const characters = [...text.replace(/\s+/g, ' ').trim()]
  return characters.length > length ? `${characters.slice(0, length - 1).join('')}…` : characters.join('')
}

/** One without a value is left out. */
export type Fact = [name: string, value: string | undefined]

/** A line for each fact, with the values in one column. */
export function describeFacts(facts: Fact[], colors: Colors): string {
  const width = Math.max(...facts.map(([name]) => name.length)) + 1
  return facts
    .flatMap(([name, value]) => (value ? `${colors.dim(name.padEnd(width))}${safeLine(value)}` : []))
    .join('\n')
}
