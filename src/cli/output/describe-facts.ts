import type { Colors } from './output.js'
import { safeLine } from './terminal-text.js'

/** One without a value is left out. */
export type Fact = [name: string, value: string | undefined]

/** A line for each fact, with the values in one column. */
export function describeFacts(facts: Fact[], colors: Colors): string {
  const width = Math.max(...facts.map(([name]) => name.length)) + 1
  return facts
    .flatMap(([name, value]) => (value ? `${colors.dim(name.padEnd(width))}${safeLine(value)}` : []))
    .join('\n')
}
