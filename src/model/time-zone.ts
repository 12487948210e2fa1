import { DAY_MS, type Rule } from './check.js'

export const isTimeZone: Rule = (value) => {
  try {
    if (typeof value === 'string' && offsetsIn(value)) return undefined
  } catch {}
  return 'the name of a time zone, such as Europe/Berlin or UTC'
}

/** Gives the milliseconds that the zone's clocks are ahead of UTC at a time. */
function offsetsIn(timeZone: string): (at: number) => number {
  if (timeZone === 'UTC') return () => 0
  const format = new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' })
  return (at) => {
    const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d+):(\d+)/.exec(format.format(at)) ?? []
    return (sign === '-' ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * 60_000
  }
}

/** Gives the date in the zone at a time, such as `2026-01-31`. */
export function datesIn(timeZone: string): (at: number) => string {
  const offsetAt = offsetsIn(timeZone)
  return (at) => new Date(at + offsetAt(at)).toISOString().replace(/T.*/, '')
}

/** A date or time that names no offset is the zone's. One that its clocks show twice is the first; one that they skip moves on. */
export function timeIn(timeZone: string, time: string | Date): string | Date {
  if (time instanceof Date || !/^\d{4}-\d\d(-\d\d([T ][\d:.]+)?)?$/.test(time)) return time
  const shown = Date.parse(time.length > 10 ? `${time.replace(' ', 'T')}Z` : time)
  if (Number.isNaN(shown)) return time
  const offsetAt = offsetsIn(timeZone)
  const [before, after] = [shown - offsetAt(shown - DAY_MS), shown - offsetAt(shown + DAY_MS)]
  return new Date([before, after].find((at) => at + offsetAt(at) === shown) ?? before)
}
