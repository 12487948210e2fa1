import type { DocumentWatermark } from '../../../../projections/documents.js'
import { fullPath } from '../../../model/source.js'
import { LEFT_AS_IT_IS, type Outcome } from '../../restore/restoration.js'
import type { ImportedSession, Registered, SqliteStore } from '../store.js'
import { maskedItems } from './masked-items.js'
import { digestOfItems } from './plan-change.js'
import { noneIfUnreadable, readDocument } from './read-document.js'
import { ingestTarget, itemsToWrite, type Writing } from './writing.js'

const SESSION_DIFFERS =
  'The database has it, but not as the journal does. Sync it, or force the restore, which only adds what it lacks.'

/**
 * Gives a database that exists the sessions that it lacks. It may be in use, and holds more than the journal keeps, so
 * only its agent writes to it.
 */
export async function importInto(
  writing: Writing,
  store: Registered<SqliteStore>,
  parts: readonly DocumentWatermark[],
): Promise<{ outcome?: Outcome; imported: Set<string> }> {
  const { ingestion, restoration, location, move, outdated } = writing
  const { missing, force, dryRun, generation, to, signal, onlyCreates } = restoration.options
  const path = fullPath(location)
  const imported = new Set<string>()
  const found = await digestsIn(writing, store, parts)
  if (!found)
    return { imported, outcome: { conflict: 'A database that cannot be read is in its place. Move that away.' } }
  if (onlyCreates)
    return { imported, outcome: parts.every(({ sessionId }) => found.has(sessionId)) ? undefined : LEFT_AS_IT_IS }

  const failures = new Map<string, string>()
  async function* sessions(): AsyncGenerator<ImportedSession> {
    for (const part of parts) {
      const { sessionId } = part
      const there = found?.get(sessionId)
      const isAsSynced = there === part.detail.digest && generation === undefined && !restoration.options.map
      if (there && (missing || isAsSynced)) continue
      const stored = await itemsToWrite(writing, part)
      const items = move(sessionId, stored)
      const digest = digestOfItems(items)
      if (there === digest) continue
      const adds = force || outdated.some((own) => own.sessionId === sessionId && own.detail.digest === there)
      if (there && !adds && digest === digestOfItems(stored)) failures.set(sessionId, SESSION_DIFFERS)
      else {
        imported.add(sessionId)
        if (!dryRun) yield { sessionId, items, isOnlyMoved: there !== undefined && !adds }
      }
    }
  }
  const importer = await store.importer?.()
  for (const [sessionId, why] of (await importer?.(path, sessions(), signal)) ?? []) failures.set(sessionId, why)

  const hasRun = imported.size > 0 && !dryRun
  const arrived = hasRun ? await digestsIn(writing, store, parts) : undefined
  for (const sessionId of hasRun ? imported : [])
    if (!arrived?.has(sessionId) && !failures.has(sessionId))
      failures.set(sessionId, "Its agent's import did not add it.")
  const messages = Array.from(failures, ([sessionId, why]) => `"${sessionId}" was not restored. ${why}`)
  const conflict = messages.pop()
  for (const message of messages) restoration.report.warnings.push({ kind: 'skipped', path, message })
  if (conflict) return { imported, outcome: { conflict } }
  // An import writes its rows in its own way, and the next restore must find them as the journal has them.
  if (hasRun && to === undefined && !ingestion.log.readOnly) await ingestTarget(writing)
  return { imported, outcome: imported.size > 0 ? 'restored' : missing ? undefined : 'unchanged' }
}

/** By session, the digests of those parts that the database has. Gives `undefined` if it is not of this store. */
async function digestsIn(
  { ingestion: { log }, location }: Writing,
  store: Registered<SqliteStore>,
  parts: readonly DocumentWatermark[],
): Promise<Map<string, string> | undefined> {
  const wanted = new Set(parts.map(({ sessionId }) => sessionId))
  const digests = new Map<string, string>()
  const recognised = await readDocument(
    fullPath(location),
    [store],
    { limits: log.limits, skips: async ({ sessionId }) => !wanted.has(sessionId) },
    async (part) => void digests.set(part.sessionId, digestOfItems(await maskedItems(log.db, part))),
  ).catch(noneIfUnreadable)
  return recognised ? digests : undefined
}
