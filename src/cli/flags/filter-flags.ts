import { resolve, win32 } from 'node:path'
import { Option } from 'commander'
import { type SessionFilters, STATUSES } from '../../model/session-info.js'
import { parseEach, parseText, parseTime } from './parse-value.js'

export type FilterFlags = Omit<SessionFilters, 'tags' | 'includeSubagents'> & { tag?: string[] }

export const FILTER_OPTIONS: Option[] = [
  new Option('--status <status>', 'only sessions with this status').choices([...STATUSES, 'all']),
  new Option('--format <format>', 'only sessions of this format, such as claude-code').argParser(parseText),
  new Option('--cwd <folder>', 'only sessions that ran in this folder').argParser(parseFolder),
  new Option('--tag <tag>', 'only sessions with this tag; repeat it to ask for several').argParser(parseEach),
  new Option('--parent <id>', 'only the subagents and forks of this session').argParser(parseText),
  new Option('--since <time>', 'from this ISO 8601 date or time').argParser(parseTime),
  new Option('--until <time>', 'up to this ISO 8601 date or time').argParser(parseTime),
  new Option('--missing', 'only sessions with a source file that is gone'),
]

export function filtersOf({ status, format, cwd, tag, parent, since, until, missing }: FilterFlags): SessionFilters {
  return { status, format, cwd, tags: tag, parent, since, until, missing }
}

/** An absolute path stays as typed, since the session may come from another system. Windows' test knows both forms. */
function parseFolder(text: string): string {
  return win32.isAbsolute(parseText(text)) ? text.replace(/(?<=[^:])\/$/, '') : resolve(text)
}
