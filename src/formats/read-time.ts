const YEAR_10000_MS = 253_402_300_800_000
/** What most agents write, on the days that every month has. It needs no parsing. */
const CANONICAL = /^2\d{3}-(0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])T([01]\d|2[0-3]):[0-5]\d:[0-5]\d\.\d{3}Z$/
const DATE_AND_TIME =
  /^(\d{4})[-/](\d\d)[-/](\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?) ?(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?)?$/i

/**
 * A record's time as ISO 8601 in UTC. It may be ISO 8601, RFC 2822, or seconds, milliseconds, microseconds or
 * nanoseconds since 1970. A time with no zone is taken as UTC, so that a record reads the same on every machine.
 */
export function readTime(value: unknown): string | undefined {
  if (typeof value === 'string' && CANONICAL.test(value)) return value
  const ms =
    typeof value === 'number' ? fromEpoch(value) : typeof value === 'string' ? fromText(value.trim()) : Number.NaN
  return ms >= 0 && ms < YEAR_10000_MS ? new Date(ms).toISOString() : undefined
}

function fromEpoch(count: number): number {
  if (count < 1e11) return Math.round(count * 1000)
  if (count < 1e14) return count
  return count < 1e17 ? count / 1e3 : count / 1e6
}

function fromText(text: string): number {
  if (/^\d{9}\d*(\.\d+)?$/.test(text)) return fromEpoch(Number(text))
  const match = DATE_AND_TIME.exec(text)
  if (!match) return / (GMT|UTC|[+-]\d{4})\b/.test(text) ? Date.parse(text) : Number.NaN
  const [, year, month, day, time = '00:00', zone = 'Z'] = match
  const offset = /^[+-]/.test(zone) ? `${zone.slice(0, 3)}:${zone.length > 3 ? zone.slice(-2) : '00'}` : 'Z'
  return Date.parse(`${year}-${month}-${day}T${time.replace(',', '.')}${offset}`)
}
