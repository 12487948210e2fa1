import { isDeepStrictEqual } from 'node:util'
import { FORMAT_VERSION } from '../../migrations/migrations.js'
import { lostRanges, RECOVERED, scanEnvelopes } from '../log/event-queries.js'
import type { Envelope } from '../log/event-row.js'
import type { Log } from '../log/log.js'
import { pulledOrigin } from '../log/origins.js'
import { REPLACED } from '../log/replacements.js'
import { digestOf, ownStream } from '../model/ids.js'
import { defined } from '../model/json.js'
import type { WorkOptions } from '../model/progress.js'
import type { Database } from '../model/projection.js'
import { MANIFEST, readManifest, type Segment, segmentFiles } from '../recovery/backup/segment.js'
import { updateBackup } from '../recovery/backup/update-backup.js'
import { hasOthersSegment, isPast, Overtaken, writerOfEvent } from './copies.js'
import { type Head, type Machine, type Positions, writeHead } from './machines.js'
import type { RemoteManifest } from './read-backup.js'
import { type Point, START } from './setting.js'

/** While a backup's listing is one page, an idle sync holds it against the head, and so notices a file that is gone. */
const LISTED_SEGMENTS = 990

/** This machine's folder, and the others'. */
export interface Survey {
  writer: string
  own: Machine
  others: Machine[]
}

/** What the log has gained since a position. */
export interface News {
  /** How far it was looked through. */
  position: number
  /** How many events were written here. */
  own: number
  needsPush: boolean
}

/** Pulled events alone need no push, unless they take content out of this machine's backup, or no other has them. */
export async function newsAfter(db: Database, after: number, others: readonly Machine[], last?: number): Promise<News> {
  const held = heldBy(others)
  const news = { position: after, own: 0, needsPush: false }
  for await (const row of scanEnvelopes(db, { after, before: last === undefined ? undefined : last + 1 })) {
    news.position = row.position
    if (row.type === 'journal.merged') continue
    if (!pulledOrigin(row)) news.own++
    news.needsPush ||= row.type === 'session.purged' || !mayOmit(held, row)
  }
  return news
}

/** A replacement is where the content of its original is, and that may be this machine's own. */
function mayOmit(held: Positions, row: Envelope, carried: Positions = {}): boolean {
  const origin = pulledOrigin(row)
  if (!origin || row.type === REPLACED) return false
  const writer = writerOfEvent(origin)
  return origin.position > (carried[writer] ?? 0) && origin.position <= (held[writer] ?? 0)
}

function heldBy(machines: readonly Machine[]): Positions {
  const held: Positions = Object.create(null)
  for (const [journalId, position] of machines.flatMap(({ head }) => Object.entries(head?.holds ?? {})))
    held[journalId] = Math.max(held[journalId] ?? 0, position)
  return held
}

/** Whether the remote has lost events that were left out because it had them. A head that cannot be read may have any. */
export function hasLost(others: readonly Machine[], omits: Positions): boolean {
  const held = heldBy(others)
  const isSure = others.every(({ head }) => head)
  return isSure && Object.entries(omits).some(([journalId, position]) => (held[journalId] ?? 0) < position)
}

/** What may be left to the others' backups from now on. */
export function reliedOn(others: readonly Machine[], before: Positions): Positions {
  const relied = hasLost(others, before) ? {} : { ...before }
  for (const [journalId, position] of Object.entries(heldBy(others)))
    relied[journalId] = Math.max(relied[journalId] ?? 0, position)
  return relied
}

/** Whether this machine's backup is as its last push left it. */
export async function isIntact({ own: { head, place } }: Survey, pushed: Point): Promise<boolean> {
  if (head?.position !== pushed.position || head.hash !== pushed.hash) return false
  if (head.segments > LISTED_SEGMENTS) return true
  const listing = await place.list()
  return listingDigest(segmentFiles(listing)) === head.listing && (head.position === 0 || listing.files.has(MANIFEST))
}

function listingDigest(segments: readonly Segment[]): string {
  return digestOf(segments.map(({ file, bytes }) => `${file} ${bytes}\n`).join(''))
}

/**
 * Brings this machine's backup up to date: segments, then the manifest, then the head. A kill between them leaves a
 * backup that is whole as far as its head says, and the next push goes on from the manifest.
 */
export async function push(
  log: Log,
  survey: Survey,
  carried: Positions | undefined,
  options: WorkOptions,
): Promise<Head> {
  const { own, others } = survey
  const stored = await ownManifest(log, survey)
  const isWhole = stored && !hasLost(others, stored.omits) && isDeepStrictEqual(stored.carried, carried)
  const before = isWhole ? stored : emptyManifest(log, survey.writer)
  const omits = reliedOn(others, before.omits)

  const next: RemoteManifest = defined({ ...before, omits, carried })
  const { manifest } = await updateBackup(log, own.place, next, {
    ...options,
    omits: (row) => mayOmit(omits, row, carried),
  })
  const head = await headOf(log, manifest as RemoteManifest)
  await writeHead(own.place, head)
  return head
}

/** The journal has all that a backup of its own had, so one without a manifest is written afresh. */
async function ownManifest({ db }: Log, { writer, own: { place } }: Survey): Promise<RemoteManifest | undefined> {
  const manifest = (await readManifest(place)) as RemoteManifest | undefined
  const own = manifest?.writer === writer ? manifest : undefined
  if ((own && !(await isPast(db, own))) || (await hasOthersSegment(db, place, own?.position ?? 0)))
    throw new Overtaken()
  return own
}

export function emptyManifest({ journalId }: Log, writer: string): RemoteManifest {
  return {
    format: 1,
    journalId,
    writer,
    ...START,
    updatedAt: new Date().toISOString(),
    segments: [],
    heads: {},
    omits: {},
  }
}

export async function headOf(log: Log, manifest: RemoteManifest): Promise<Head> {
  const { db, journalId, host: name } = log
  const { writer, position, hash, updatedAt, omits, segments } = manifest
  const lost = (await lostRanges(db)).map(({ from, to }) => ({ from, to, sessions: [] }))
  const holds: Positions = { [writer]: position }
  const recoveries = { stream: ownStream('journal'), type: RECOVERED, before: position + 1 }
  for await (const recovery of scanEnvelopes(db, recoveries)) {
    const earlier = db.selectFrom('events').select(['journalId', 'position']).where('position', '<', recovery.position)
    const last = await earlier.orderBy('position', 'desc').limit(1).executeTakeFirst()
    if (last && last.journalId !== journalId && lost.length === 0) holds[last.journalId] = last.position
  }
  const files = { segments: segments.length, listing: listingDigest(segments) }
  return { format: FORMAT_VERSION, writer, name, updatedAt, position, hash, holds, omits, lost, ...files }
}
