import { Argument, Option } from 'commander'
import type { SourceSpec } from '../../index.js'
import { invalidInput } from '../../model/journal-error.js'
import { parseEach, parseText } from './parse-value.js'

export interface SourceFlags {
  discover?: boolean
  format?: string
}

export const PATH_LIST = new Argument('[path...]', 'files or folders (default: all that were synced before)').argParser(
  parseEach,
)

export const SOURCE_OPTIONS = [
  new Option('--discover', "take each agent's standard folder too"),
  new Option('--format <format>', 'read the paths as this format, whatever they hold').argParser(parseText),
]

export function sourcesOf(paths: string[], { format }: SourceFlags): SourceSpec[] | undefined {
  if (format && paths.length === 0) throw invalidInput('--format needs a path. Known sources keep their format.')
  return paths.length > 0 ? paths.map((path) => ({ path, format })) : undefined
}
