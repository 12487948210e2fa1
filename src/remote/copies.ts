import { randomBytes } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { cache, listCached } from '../log/cache.js'
import { noneIfDamaged } from '../log/event-row.js'
import type { Log } from '../log/log.js'
import type { Origin } from '../model/event.js'
import type { Database } from '../model/projection.js'
import { decodeSegment, type Segment, segmentFiles } from '../recovery/backup/segment.js'
import type { Place } from '../recovery/places/place.js'
import type { SoleHolder } from '../sessions/sole-holder.js'
import { isKnown, type Machine, type RemoteWarning } from './machines.js'
import { noteRemote, type Point, type RemoteSetting, START } from './setting.js'

// A copy of a journal has its id, and a cloned disk its host and path too. So only the remote can tell two copies apart:
// the one that finds the other's events in its backup leaves that alone, and goes on under a new name.

const CLAIM = 'claim-'
/** The names of this journal's last claims. They outlast `remote remove`. */
const CLAIMS = { sessionId: '', key: 'claims', kind: 'claims', host: null, path: null } as const
/** A synced drive can show a file again for a while after it was deleted. */
const REMEMBERED_CLAIMS = 4
const CLAIM_POLL_MS = 100
const CLAIM_POLLS = 20

/** Another copy of this journal writes the backup that was this one's. */
export class Overtaken extends Error {}

const randomName = (): string => randomBytes(16).toString('hex')

export async function isPast(db: Database, { position, hash }: Point): Promise<boolean> {
  const row = await db.selectFrom('events').select('hash').where('position', '=', position).executeTakeFirst()
  return (row?.hash ?? null) === hash
}

/** Whether a backup's name is one that a copy of this journal took. */
function isCopysName(name: string, journalId: string): boolean {
  return name.startsWith(`${journalId}/`)
}

/** What `holds` and `omits` count a pulled event under. Copies of one journal have other events at the same positions. */
export function writerOfEvent({ from, journalId }: Origin): string {
  return isCopysName(from, journalId) ? from : journalId
}

/** A segment beyond the manifest is from a push that was killed or is still arriving, which may be another copy's. */
export async function hasOthersSegment(db: Database, place: Place, reached: number): Promise<boolean> {
  const beyond = segmentFiles(await place.list()).filter(({ last }) => last > reached)
  if (beyond.length === 0) return false
  const { file, bytes, last } = beyond.reduce((one: Segment, other) => (other.last > one.last ? other : one))
  if (await isPast(db, { position: last, hash: null })) return true
  const content = await place.get(file, bytes).catch(noneIfDamaged)
  const [row] = content ? decodeSegment(content, ({ position }) => position === last, { allowsOmitted: true }) : []
  return row !== undefined && !(await isPast(db, row))
}

/**
 * Runs a push while no other copy does. Stores ignore conditional writes, so each puts a claim and then lists: of two at
 * once, at least one sees the other. If both do, the lower claim waits for the higher to give way.
 */
export async function whileClaimed<T>(log: Log, place: Place, holder: SoleHolder, push: () => Promise<T>): Promise<T> {
  const own = CLAIM + randomName()
  const former = (await listCached<string[]>(log, { kind: CLAIMS.kind }))[0]?.detail ?? []
  const note = (detail: string[]): Promise<void> =>
    holder.commit(({ rows }) => rows.put(cache(), { ...CLAIMS, detail }))
  // First, so that a claim which a kill leaves behind is not taken for another copy's.
  await note([...former, own])
  try {
    await place.put(own, Buffer.alloc(0))
    for (let polls = 0; ; polls++) {
      const claims = [...(await place.list()).files.keys()].filter((name) => name.startsWith(CLAIM) && name !== own)
      for (const claim of claims) if (former.includes(claim)) await place.delete(claim)
      const rivals = claims.filter((claim) => !former.includes(claim))
      if (rivals.length === 0) break
      if (polls === CLAIM_POLLS || rivals.some((claim) => claim < own)) throw new Overtaken()
      await sleep(CLAIM_POLL_MS, undefined, { signal: holder.signal })
    }
    await note([...former.slice(1 - REMEMBERED_CLAIMS), own])
    return await push()
  } finally {
    // If it stays, the next push deletes it.
    await place.delete(own).catch(() => undefined)
  }
}

/** Notes the name that this copy's backup goes under from now on. After `remote remove`, that may be one that it had. */
export async function takeNewName(
  { db, journalId }: Log,
  { path }: RemoteSetting,
  others: readonly Machine[],
  holder: SoleHolder,
): Promise<void> {
  let writer = `${journalId}/${randomName()}`
  for (const { head } of others.filter(isKnown))
    if (isCopysName(head.writer, journalId) && (await isPast(db, head))) writer = head.writer
  await holder.commit((commit) =>
    noteRemote(commit, path, { writer, position: 0, pushed: START, relied: {}, copiedAt: commit.now }),
  )
}

export function leftToCopy({ head, place }: Machine): RemoteWarning {
  const message = `This journal was copied, or put back from an older copy: another copy of it has written to ${place.location}. Nothing is lost. This one now has a backup of its own, and takes in the other's events. If the other is gone for good, delete that folder and sync again, since purges and erasures no longer reach it.`
  return { kind: 'copied', ...(head && { machine: head.name }), message }
}

/** For the copy that keeps its backup. `met` has the names of those that it has pulled from. */
export function newCopies(
  { journalId }: Log,
  others: readonly Machine[],
  met: ReadonlyMap<string, Point>,
): RemoteWarning[] {
  const copies = others
    .filter(isKnown)
    .filter(({ head }) => isCopysName(head.writer, journalId) && !met.has(head.writer))
  return copies.map(({ head: { name } }) => ({
    kind: 'copied',
    machine: name,
    message: `A copy of this journal is in use on ${name}. It has a backup of its own, and is synced as any other machine.`,
  }))
}
