import { Option } from 'commander'
import { DEFAULT_PAGE_SIZE } from '../../model/page.js'
import { parseInteger, parseText } from './parse-value.js'

export interface PageFlags {
  limit?: number
  all?: boolean
  cursor?: string
}

export const PAGE_OPTIONS: Option[] = [
  new Option('--limit <n>', `print at most this many (default: ${DEFAULT_PAGE_SIZE})`).argParser(parseInteger(1)),
  new Option('--all', 'print all of them').conflicts('limit'),
  new Option('--cursor <cursor>', 'go on from the nextCursor of an earlier --json').argParser(parseText),
]
