import { dirname } from 'node:path'
import type { Agent } from '../../agents/agent.js'
import { messageOf, throwIfAborted } from '../../model/journal-error.js'
import type { Database } from '../../model/projection.js'
import { existsInOtherForm } from '../paths.js'
import { faultOfFile } from '../report.js'
import type { FileHistories } from '../stores/files/file-histories.js'
import { isStoredAt, storedFile } from '../stores/files/masked-files.js'
import type { Ingestion } from '../stores/store-kind.js'
import { staysInside } from '../write-file.js'
import type { Family, Member } from './families.js'
import { openAmong } from './open-files.js'

const IS_CURRENT = "It is a chat's current session."

/** Gives a family an obstacle if one of its files has a reason to stay. */
export function keepIf(family: Family, reasonOf: (file: Member) => string | undefined): void {
  for (const file of family.files) {
    const reason = family.obstacle ? undefined : reasonOf(file)
    if (reason) family.obstacle = { reason, path: file.path }
  }
}

/** Keeps the sessions that someone wants in place, as the journal and the agents have it now. */
export async function keepWanted(db: Database, agents: readonly Agent[], families: readonly Family[]): Promise<void> {
  const byFolder = new Map<string, ReadonlySet<unknown>[] | string>()
  for (const folder of new Set(families.flatMap(({ files }) => files.map(({ path }) => dirname(path))))) {
    const current = Promise.all(agents.flatMap((agent) => agent.currentSessions?.(folder) ?? []))
    byFolder.set(
      folder,
      await current.catch((error) => `${messageOf(error)}, so this may be a chat's current session.`),
    )
  }
  for (const family of families) {
    const ids = family.sessions.map(({ sessionId }) => sessionId)
    const reason = await whyWanted(db, ids)
    if (reason) family.obstacle = { reason }
    keepIf(family, ({ path }) => {
      const found = byFolder.get(dirname(path)) ?? []
      if (typeof found === 'string') return found
      return found.some((current) => ids.some((id) => current.has(id))) ? IS_CURRENT : undefined
    })
  }
}

export function keepRecentOrUnrestorable(families: readonly Family[], cutoff: number): void {
  for (const family of families) {
    keepIf(family, ({ path, location, stats, source, keepBytes, isSynced }) => {
      if (Math.floor(stats.mtimeMs) > cutoff) return 'It changed too recently.'
      if (!stats.isFile() || !staysInside(path, location.root)) return 'It is a link, or lies behind one.'
      if (existsInOtherForm(path)) return 'It is there both plain and compressed. Remove the compressed one.'
      if (!isSynced) return 'It is not in the journal. Sync it.'
      return source || keepBytes ? undefined : 'The journal holds its content, but not its exact bytes.'
    })
  }
}

/** Keeps what a process has open, since it could write there after the name is gone. */
export async function keepOpen(families: readonly Family[], placeOf: (file: Member) => string): Promise<void> {
  const reasonOf = await openAmong(families.flatMap(({ files }) => files.map(placeOf))).then(
    (open) => (file: Member) => (open.has(placeOf(file)) ? 'A process has it open.' : undefined),
    (error) => () => `There is no telling whether a process has it open (${messageOf(error)}).`,
  )
  for (const family of families) keepIf(family, reasonOf)
}

async function whyWanted(db: Database, ids: readonly string[]): Promise<string | undefined> {
  const sessions = await db.selectFrom('sessions').select(['pinned', 'status']).where('sessionId', 'in', ids).execute()
  if (sessions.some(({ pinned }) => pinned)) return 'Its session is pinned.'
  if (sessions.some(({ status }) => status !== 'active' && status !== 'archived'))
    return 'Its session is deleted, so a restore would not bring it back.'
  const route = await db.selectFrom('routes').select('key').where('target', 'in', ids).limit(1).executeTakeFirst()
  return route && IS_CURRENT
}

export interface Proof {
  log: Ingestion['log']
  histories: FileHistories
  yes: boolean
  signal: AbortSignal
}

/** Keeps a family unless a restore would give each of its files back. Stamps and hashes are not taken at their word. */
export async function proveFamily(proof: Proof, family: Family): Promise<void> {
  for (const file of family.files) {
    throwIfAborted(proof.signal)
    const reason = await whyNotHeld(proof, file).catch(faultOfFile)
    if (!reason) continue
    family.obstacle = { reason, path: file.path }
    return
  }
}

async function whyNotHeld({ log, histories, yes, signal }: Proof, file: Member): Promise<string | undefined> {
  if (!file.source && !yes) return undefined
  file.source ??= await file.keepBytes?.(signal)
  const stored = file.source && (await storedFile(log.db, histories, file.source))
  const isHeld = stored && (await isStoredAt(log, stored, file.path, signal))
  return isHeld ? undefined : 'It differs from the journal. Sync it.'
}
