import { invalidInput } from './journal-error.js'

export interface Limits {
  /** The largest record, as JSON. A longer line of a file is kept for restore, but not read. */
  recordBytes: number
  /** How deeply a value may nest. */
  nesting: number
  sessionIdBytes: number
  /** The most that one call may write. */
  writeBytes: number
  /** How many writes, and how many of their bytes, may wait for a commit. */
  queueDepth: number
  queueBytes: number
  /** How long a write waits for another process's lock. */
  lockWaitMs: number
  /** How long a run's owner may be silent before the run counts as interrupted. */
  heartbeatMs: number
  /**
   * The memory for messages that were read, which holds about an eighth as much JSON. It serves `context` and `resume`,
   * and from a session's second read a whole `transcript` and the adapters' loads. Each read still asks the database
   * which messages count, and its result is the caller's to change. A purge takes the session out at once. Another
   * process serves none of it, and lets go of it at its next read of that session.
   */
  cacheBytes?: number
}

export const MIB = 1024 * 1024

/** A slice ends before either of these, unless one record is larger. Reading a page then inflates little. */
export const SLICE_BYTES = 256 * 1024
export const SLICE_RECORDS = 1000

/** The most that `nesting` can be raised to. */
export const DEEPEST_NESTING = 1000

/** The last instant that a `Date` can hold. */
export const LAST_TIME = 8.64e15

export const LONGEST_TIMER_MS = 2 ** 31 - 1

export const DEFAULT_LIMITS: Readonly<Required<Limits>> = {
  recordBytes: 64 * MIB,
  nesting: 256,
  sessionIdBytes: 512,
  writeBytes: 256 * MIB,
  queueDepth: 100_000,
  queueBytes: 1024 * MIB,
  lockWaitMs: 30_000,
  heartbeatMs: 30_000,
  cacheBytes: 128 * MIB,
}

/** Beyond these the call stack, the longest string or a database's index gives out. */
const CEILINGS: Partial<Limits> = {
  nesting: DEEPEST_NESTING,
  recordBytes: 500 * MIB,
  sessionIdBytes: 1024,
  heartbeatMs: LONGEST_TIMER_MS,
}

export function resolveLimits(given: Partial<Limits> = {}): Required<Limits> {
  const limits = { ...DEFAULT_LIMITS }
  for (const [name, value] of Object.entries(given) as [keyof Limits, number | undefined][]) {
    if (!Object.hasOwn(limits, name))
      throw invalidInput(`There is no limit "${name}". Use ${Object.keys(limits).join(', ')}.`)
    if (value === undefined) continue
    const ceiling = CEILINGS[name] ?? Number.MAX_SAFE_INTEGER
    if (!Number.isInteger(value) || value < 1 || value > ceiling) {
      throw invalidInput(`limits.${name} must be a whole number from 1 to ${ceiling}.`)
    }
    limits[name] = value
  }
  return limits
}
