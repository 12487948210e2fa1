import { isObject, type JsonObject, nestsDeeperThan, tryParse } from '../model/json.js'
import { DEFAULT_LIMITS } from '../model/limits.js'

export const NEWLINE = 0x0a

const [QUOTE, BACKSLASH, OPEN, CLOSE] = Buffer.from('"\\{}')
const VALUE_COMES_AFTER = Buffer.from(':,[')
/** How many times over a damaged line may be scanned. Without a bound, a line of open braces takes quadratic time. */
const SCAN_BUDGET = 32

export interface Found {
  record: JsonObject
  /** Byte offsets within the line. */
  start: number
  end: number
}

export interface SplitLine {
  found: Found[]
  /** What is wrong with the line, if anything. */
  problem?: string
}

/** Finds the records of one line of a file. A healthy line has one, or none when it is blank. */
export function splitRecords(line: Buffer): SplitLine {
  const text = line.toString().trim()
  if (text === '') return { found: [] }
  const value = tryParse(text)
  if (value === undefined) return rescue(line)
  if (!isObject(value)) return { found: [], problem: 'is JSON, but not an object' }
  if (tooDeep(value)) return { found: [], problem: `nests deeper than ${DEFAULT_LIMITS.nesting} levels` }
  return { found: [{ record: value, start: 0, end: line.length }] }
}

// Not the configured limit: a slice must read the same in every process.
function tooDeep(record: JsonObject): boolean {
  return nestsDeeperThan(record, DEFAULT_LIMITS.nesting)
}

/** Picks the whole records out of a line that also holds cut records, NUL bytes or other records. */
function rescue(line: Buffer): SplitLine {
  const found: Found[] = []
  let budget = SCAN_BUDGET * line.length
  let start = line.indexOf('{"')
  while (start >= 0 && budget > 0) {
    const end = closingBrace(line, start)
    budget -= (end ?? line.length) - start
    const record = end === undefined ? undefined : tryParse(line.toString('utf8', start, end))
    if (end !== undefined && isObject(record) && standsAlone(line, start, record) && !tooDeep(record)) {
      found.push({ record, start, end })
    }
    start = line.indexOf('{"', end !== undefined && record ? end : start + 1)
  }
  return { found, problem: describe(line, found) }
}

function closingBrace(line: Buffer, start: number): number | undefined {
  let depth = 0
  let inString = false
  for (let at = start; at < line.length; at++) {
    const byte = line[at]
    if (inString && byte === BACKSLASH) at++
    else if (byte === QUOTE) inString = !inString
    else if (!inString && byte === OPEN) depth++
    else if (!inString && byte === CLOSE && --depth === 0) return at + 1
  }
  return undefined
}

/** An object in a value's place is part of a cut record, unless it looks like a record of its own. */
function standsAlone(line: Buffer, start: number, record: JsonObject): boolean {
  let before = start - 1
  while (line[before] === 0x20) before--
  if (before < 0 || !VALUE_COMES_AFTER.includes(line[before] as number)) return true
  if ('type' in record && ('parentUuid' in record || 'sessionId' in record)) return true
  const [firstKey] = Object.keys(record)
  const opening = `{${JSON.stringify(firstKey)}`
  // Content blocks open with "type" as some records do, so that key tells nothing.
  return firstKey !== 'type' && line.toString('utf8', 0, Buffer.byteLength(opening)) === opening
}

function describe(line: Buffer, found: Found[]): string {
  if (line.includes(0)) return 'holds NUL bytes'
  const covered = found.reduce((sum, { start, end }) => sum + end - start, 0)
  return found.length > 1 && line.length - covered <= 4 ? 'holds several records' : 'is cut off or is not JSON'
}
