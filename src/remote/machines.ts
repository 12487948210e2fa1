import { readdir } from 'node:fs/promises'
import { FORMAT_VERSION } from '../../migrations/migrations.js'
import { isName } from '../model/check.js'
import type { LostRange } from '../model/event.js'
import { digestOf } from '../model/ids.js'
import { codeOf, isAbsence, JournalError, toJournalError } from '../model/journal-error.js'
import { asObject, isCount, isObject } from '../model/json.js'
import { MIB } from '../model/limits.js'
import { withChecksum, withoutChecksum } from '../recovery/backup/checksummed-json.js'
import { isMachineFolder } from '../recovery/places/is-remote.js'
import { WrongKey } from '../recovery/places/key.js'
import { openPlace } from '../recovery/places/open-place.js'
import { isBucket, type Place } from '../recovery/places/place.js'
import type { Point } from './setting.js'

const HEAD = 'head.json'
/** A salvage may declare many gaps. */
const HEAD_BYTES = 16 * MIB
const MOST_MACHINES = 200

/** By a journal's id, a position in its log. */
export type Positions = Record<string, number>

/** All that an idle sync reads of a machine. It is written after the manifest, and does not grow with the history. */
export interface Head extends Point {
  format: number
  /** The name that the backup goes under. */
  writer: string
  name: string
  updatedAt: string
  /** Up to where it has each journal's own events: this one's, and those of the journals that it was recovered from. */
  holds: Positions
  /** Up to where it has only the envelopes of each other journal's events, since other backups have them whole. */
  omits: Positions
  lost: LostRange[]
  /** How many segments it has, and a digest of their names and sizes. */
  segments: number
  listing: string
}

/** One folder of a remote. Without a head, it says why. */
export interface Machine {
  folder: string
  place: Place
  head?: Head
  problem?: Problem
}

export type KnownMachine = Machine & { head: Head }

export interface RemoteWarning {
  /**
   * What is `waiting` may well arrive by itself. What is `refused` needs a person. Only a watch has `failed`. `copied`
   * comes once, when two copies of one journal meet.
   */
  kind: 'waiting' | 'refused' | 'failed' | 'copied'
  machine?: string
  message: string
}

/** What is wrong with one machine's backup. The others are synced all the same. */
export class Problem extends Error {
  readonly kind: RemoteWarning['kind']

  constructor(kind: RemoteWarning['kind'], message: string, cause?: unknown) {
    super(message, { cause })
    this.kind = kind
  }
}

export function warningOf({ head, place }: Machine, { kind, message }: Problem): RemoteWarning {
  const whose = head ? `the events of ${head.name}` : `the events in ${place.location}`
  const lead = kind === 'waiting' ? `Waiting for ${whose}.` : `Stopped taking in ${whose}.`
  return { kind, ...(head && { machine: head.name }), message: `${lead} ${message}` }
}

/** Not keyed, so that a machine with the wrong key still finds its own backup, and does not start a second. */
export function folderOf(writer: string): string {
  return digestOf(`session-journal remote\n${writer}`)
}

/** A folder must be there: to make it would hide a drive that is not mounted. */
export async function checkIsThere(location: string): Promise<void> {
  try {
    // The first touch of a network drive that is away can take long, and must not hold up the event loop.
    if (!isBucket(location)) await readdir(location)
  } catch (error) {
    if (!isAbsence(error)) throw error
    throw new JournalError(
      'journal_unavailable',
      `The remote ${location} is not there. Mount its drive, or make the folder again, and the next sync fills it.`,
    )
  }
}

export async function openRemote(location: string, signal: AbortSignal | undefined): Promise<Place> {
  await checkIsThere(location)
  return openPlace(location, { encrypt: true, signal })
}

/** One listing, and one small read for each machine. Whatever else is in the place is passed over. */
export async function listMachines(remote: Place): Promise<Machine[]> {
  const folders = (await remote.list()).folders.filter(isMachineFolder).sort()
  if (folders.length > MOST_MACHINES) {
    throw new JournalError(
      'limit_exceeded',
      `${remote.location} has the backups of more than ${MOST_MACHINES} journals. Move to a new remote.`,
    )
  }
  const machines: Machine[] = []
  for (const folder of folders) {
    const machine: Machine = { folder, place: remote.within(folder) }
    try {
      machine.head = await readHead(machine)
      // All that is left of a backup which was deleted, or all that has come of a new one.
      if (!machine.head && (await machine.place.list()).files.size === 0) continue
      if (!machine.head) machine.problem = notThere(machine, HEAD)
    } catch (error) {
      machine.problem = problemOf(error)
    }
    machines.push(machine)
  }
  const wrongKey = wrongKeyAmong(machines)
  if (wrongKey && !machines.some(({ head }) => head)) throw wrongKey
  return machines
}

export function wrongKeyAmong(machines: readonly Machine[]): WrongKey | undefined {
  return machines.map(({ problem }) => problem?.cause).find((cause) => cause instanceof WrongKey)
}

export const isKnown = (machine: Machine): machine is KnownMachine => machine.head !== undefined

/** A file that does not decrypt looks the same whether it is cut off or damaged. A store that fails is no one machine's problem. */
export function problemOf(error: unknown): Problem {
  if (error instanceof Problem) return error
  const { code, message } = toJournalError(error)
  if (error instanceof WrongKey || code === 'journal_too_new') return new Problem('refused', message, error)
  if (code === 'journal_corrupt') return new Problem('waiting', `${message} ${IF_IT_STAYS}`, error)
  // A synced drive may have only a placeholder, which cannot be read yet.
  if (code === 'io_error' && codeOf(error) !== code) return new Problem('waiting', message, error)
  throw error
}

export const IF_IT_STAYS =
  'If that lasts, delete the file if it is there, and sync on that machine, which writes it again.'

export function notThere({ place }: Machine, file: string): Problem {
  return new Problem('waiting', `${place.location}/${file}.age has not arrived whole. ${IF_IT_STAYS}`)
}

export async function readHead({ folder, place }: Machine): Promise<Head | undefined> {
  const content = await place.get(HEAD, HEAD_BYTES)
  if (!content) return undefined
  const head = withoutChecksum(place, content)
  const refused = (what: string): Problem => new Problem('refused', `${place.location}/${HEAD}.age ${what}`)
  if (!head) throw refused(`does not match its checksum. ${IF_IT_STAYS}`)
  if (typeof head.format === 'number' && head.format > FORMAT_VERSION)
    throw new JournalError('journal_too_new', `${place.location} has format ${head.format}. Upgrade session-journal.`)
  if (!isHead(head)) throw refused(`is not as session-journal writes it. ${IF_IT_STAYS}`)
  if (folderOf(head.writer) !== folder) throw refused('belongs in another folder. Move it back, or delete this copy.')
  return head
}

const isPositions = (value: unknown): boolean => isObject(value) && Object.values(value).every(isCount)

function isHead(head: object): head is Head {
  const { format, writer, name, updatedAt, position, hash, holds, omits, lost, segments, listing } = asObject(head)
  return (
    [format, position, segments].every(isCount) &&
    [writer, updatedAt, listing].every(isName) &&
    typeof name === 'string' &&
    (hash === null || isName(hash)) &&
    [holds, omits].every(isPositions) &&
    Array.isArray(lost) &&
    lost.every((range) => isCount(range?.from) && isCount(range?.to))
  )
}

export function writeHead(place: Place, head: Head): Promise<void> {
  return place.put(HEAD, withChecksum(place, head))
}
