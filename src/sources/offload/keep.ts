import { readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import type { Log } from '../../log/log.js'
import { ensure } from '../../model/ensure.js'
import { isAbsence, messageOf } from '../../model/journal-error.js'
import { asObject, isObject, tryParse } from '../../model/json.js'
import { gatewaySession } from '../documents/hermes-gateway.js'
import { kindOf } from '../documents/kinds.js'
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

/** Keeps the sessions that someone wants in place, as the journal and the gateway have it now. */
export async function keepWanted(log: Log, families: readonly Family[]): Promise<void> {
  const indexes = new Map<string, Set<unknown> | undefined>()
  for (const family of families) {
    const ids = family.sessions.map(({ sessionId }) => sessionId)
    const reason = await whyWanted(log, ids)
    if (reason) family.obstacle = { reason }
    keepIf(family, ({ path }) => {
      const index = join(dirname(path), 'sessions.json')
      const current = ensure(indexes, index, () => currentSessions(index))
      if (!current) return `${index} cannot be read, so this may be a chat's current session.`
      return ids.some((id) => current.has(id)) ? IS_CURRENT : undefined
    })
  }
}

/** Keeps what is fresh, or what a restore could not put back. */
export function keepStaying(families: readonly Family[], cutoff: number): void {
  for (const family of families) {
    keepIf(family, ({ path, location, stats, source, document }) => {
      if (Math.floor(stats.mtimeMs) > cutoff) return 'It changed too recently.'
      if (!stats.isFile() || !staysInside(path, location.root)) return 'It is a link, or lies behind one.'
      if (source) return undefined
      if (!document) return 'It is not in the journal. Sync it.'
      const isGateways = kindOf(document.detail.document) === gatewaySession
      return isGateways ? undefined : 'The journal holds its content, but not its exact bytes.'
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

async function whyWanted({ db }: Log, ids: readonly string[]): Promise<string | undefined> {
  const sessions = await db.selectFrom('sessions').select(['pinned', 'status']).where('sessionId', 'in', ids).execute()
  if (sessions.some(({ pinned }) => pinned)) return 'Its session is pinned.'
  if (sessions.some(({ status }) => status !== 'active' && status !== 'archived'))
    return 'Its session is deleted, so a restore would not bring it back.'
  const route = await db.selectFrom('routes').select('key').where('target', 'in', ids).limit(1).executeTakeFirst()
  return route && IS_CURRENT
}

/** `undefined` if the index is there but cannot be read. */
function currentSessions(path: string): Set<unknown> | undefined {
  try {
    const index = tryParse(readFileSync(path, 'utf8').trim())
    return isObject(index) ? new Set(Object.values(index).map((chat) => asObject(chat).session_id)) : undefined
  } catch (error) {
    return isAbsence(error) ? new Set() : undefined
  }
}
