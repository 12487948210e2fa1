import { resolve, win32 } from 'node:path'
import { Argument, InvalidArgumentError, Option } from 'commander'
import { is, type Rule, readAge } from '../model/check.js'
import { DEFAULT_PAGE_SIZE } from '../model/page.js'
import { type SessionFilters, STATUSES } from '../model/session-info.js'
import { isTimeZone } from '../model/time-zone.js'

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

/** In whole milliseconds. */
export function parseDuration(flag: string): (text: string) => number {
  return (text) => Math.ceil(readAge(flag, text))
}

export function parseTime(text: string): string {
  return checked(text, is.time)
}

export function parseTimeZone(text: string): string {
  return checked(text, isTimeZone)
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

export const ONE_ID: Argument = new Argument('<id>', "the session's id, or the start of it").argParser(parseText)

export const ID_LIST: Argument = new Argument('<id...>', "the sessions' ids, or the start of each").argParser(parseEach)

export type FilterFlags = Omit<SessionFilters, 'tags' | 'includeSubagents'> & { tag?: string[]; agent?: string }

export const FILTER_OPTIONS: Option[] = [
  new Option('--agent <name>', "only this agent's sessions, such as claude-code")
    .argParser(parseText)
    .conflicts('format'),
  new Option(
    '--project <text>',
    "only sessions whose folder's path holds this text, in any case; it is no pattern",
  ).argParser(parseText),
  new Option('--status <status>', 'only sessions with this status; kept is active or archived').choices([
    ...STATUSES,
    'kept',
    'all',
  ]),
  new Option('--format <format>', 'the same as --agent').argParser(parseText),
  new Option('--cwd <folder>', 'only sessions that ran in this folder').argParser(parseFolder),
  new Option('--tenant <id>', "only this tenant's sessions").argParser(parseName),
  new Option('--tag <tag>', 'only sessions with this tag; repeat it, and every tag must match').argParser(parseEach),
  new Option('--parent <id>', 'only the subagents and forks of the session with this whole id').argParser(parseText),
  new Option('--since <time>', 'from this ISO 8601 date or time').argParser(parseTime),
  new Option('--until <time>', 'up to this ISO 8601 date or time').argParser(parseTime),
  new Option('--missing', 'only sessions with a source file that is gone'),
  new Option('--machine <name>', 'only sessions with a source file on the machine of this host name').argParser(
    parseText,
  ),
]

export function filtersOf({
  tenant,
  status,
  agent,
  format = agent,
  cwd,
  project,
  tag,
  parent,
  since,
  until,
  missing,
  machine,
}: FilterFlags): SessionFilters {
  return { tenant, status, format, cwd, project, tags: tag, parent, since, until, missing, machine }
}

/** An absolute path stays as typed, since the session may come from another system. Windows' test knows both forms. */
function parseFolder(text: string): string {
  return win32.isAbsolute(parseText(text)) ? text.replace(/(?<=[^:])\/$/, '') : resolve(text)
}

export interface PageFlags {
  limit?: number
  all?: boolean
  cursor?: string
}

export const PAGE_OPTIONS: Option[] = [
  new Option('--limit <n>', `print at most this many (default: ${DEFAULT_PAGE_SIZE})`).argParser(parseInteger(1)),
  new Option('--all', 'print all of them, streamed').conflicts('limit'),
  new Option('--cursor <cursor>', 'go on from the nextCursor of an earlier --json, with the same filters').argParser(
    parseText,
  ),
]
