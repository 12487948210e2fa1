import { existsSync } from 'node:fs'
import { basename, dirname, posix } from 'node:path'
import type { DocumentWatermark } from '../../../projections/documents.js'
import { ensure } from '../../model/ensure.js'
import { messageOf } from '../../model/journal-error.js'
import { fullPath, isPulled } from '../../model/source.js'
import { faultOfFile } from '../../sources/report.js'
import {
  type ChosenSession,
  isChosenByMap,
  type Outcome,
  type PlannedFile,
  type Restoration,
  type Target,
} from '../../sources/restore/restoration.js'
import { isUnreadable } from '../../sources/stores/documents/read-document.js'
import { openDatabase } from '../../sources/stores/documents/sqlite.js'
import type { Ingestion } from '../../sources/stores/store-kind.js'
import { openclawDatabase, Tables } from './database.js'
import { DATABASE, INDEX } from './folders.js'
import { openclawReader } from './reader.js'
import { listSessions } from './restore-index.js'
import { type Destination, isFromStore, planSession, type SessionPlan } from './restore-session.js'

// The database is never written. A session comes back as OpenClaw's earlier versions kept it, as a transcript with an
// entry in `sessions.json`, which is what `openclaw doctor` imports.

/** An agent's `sessions` folder, and by session, the documents whose content goes there. */
interface Folder {
  target: Target
  sessions: Map<ChosenSession | undefined, DocumentWatermark[]>
}

export async function planImport(
  files: PlannedFile[],
  ingestion: Ingestion,
  restoration: Restoration,
): Promise<PlannedFile[]> {
  const added: PlannedFile[] = []
  const outdated = new Set<unknown>()
  for (const folder of await foldersOf(ingestion, restoration)) {
    const { target } = folder
    const database = { host: target.host, root: dirname(fullPath(target)), path: DATABASE }
    const plans = await planFolder(ingestion, restoration, folder, fullPath(database))
    for (const path of plans.flatMap((plan) => plan.outdated ?? [])) outdated.add(path)

    const outcomes = plans.flatMap((plan) => plan.inDatabase ?? [])
    const outcome = outcomes.find((one) => one !== 'unchanged') ?? outcomes[0]
    if (outcome) added.push({ target: database, size: 0, prepare: async () => outcome })
    added.push(...plans.flatMap((plan) => plan.transcript ?? []))
    const listings = plans.flatMap((plan) => plan.listings ?? [])
    const index = { ...target, path: posix.join(target.path, INDEX) }
    const prepare = (): Promise<Outcome | undefined> => listSessions(ingestion, restoration, fullPath(index), listings)
    if (listings.length > 0) added.push({ target: index, size: 0, prepare })
  }
  return [...files.filter(({ source }) => !outdated.has(source?.path)), ...added]
}

async function planFolder(
  ingestion: Ingestion,
  restoration: Restoration,
  { target, sessions }: Folder,
  database: string,
): Promise<SessionPlan[]> {
  async function planAll(tables?: Tables): Promise<SessionPlan[]> {
    const isImport =
      tables !== undefined || [...sessions.values()].flat().some((one) => isFromStore(openclawDatabase, one))
    const destination: Destination = { ingestion, restoration, target, tables, isImport }
    const plans: SessionPlan[] = []
    for (const [chosen, documents] of sessions) {
      try {
        plans.push(await planSession(destination, chosen, documents))
      } catch (error) {
        if (isUnreadable(error)) throw error
        const { sessionId, path } = documents[0] as DocumentWatermark
        const message = `"${sessionId}" was left out. ${faultOfFile(error)}`
        restoration.report.warnings.push({ kind: 'unreadable', path: path as string, message })
      }
    }
    return plans
  }

  if (!existsSync(database)) return planAll()
  try {
    return await openDatabase(database, async (db) => {
      const tables = await Tables.of(db)
      return planAll(tables.hasEvents ? tables : undefined)
    })
  } catch (error) {
    if (!isUnreadable(error)) throw error
    // An import would take over whichever of its chats have the same keys.
    return [{ inDatabase: { conflict: `It cannot be read (${messageOf(error)}), so nothing was listed for import.` } }]
  }
}

async function foldersOf(
  { known, stores }: Ingestion,
  { options, sessions, targetOf }: Restoration,
): Promise<Folder[]> {
  const [format, isInPlace] = [openclawReader.name, options.to === undefined]
  const folders = new Map<string, Folder>()
  function add(document: DocumentWatermark, chosen?: ChosenSession): void {
    if (stores.ofDocument(document.detail.document)?.format !== format) return
    const target = folderOf(
      targetOf(document.detail, { format, cwd: chosen?.cwd ?? null, own: chosen?.own }),
      isInPlace,
    )
    if (target.refusal || (options.missing && isPulled(document.host))) return
    const isElsewhere = isInPlace && !known.isThisHost(document.host) && !target.pulledFor
    if (!target.mapped && (isChosenByMap(options) || isElsewhere)) return
    const folder = ensure(folders, fullPath(target), () => ({ target, sessions: new Map() }))
    folder.target.mapped ??= target.mapped
    ensure(folder.sessions, chosen, () => []).push(document)
  }
  for (const chosen of sessions)
    for (const source of chosen.sources)
      if (source.kind === 'document') add(source as unknown as DocumentWatermark, chosen)
  // The entries of `sessions.json` that name no session.
  if (!options.ids?.length) for (const document of await known.documents({ sessionIds: [''] })) add(document)
  return [...folders.values()]
}

/** The `sessions` folder that goes with a file. In place, that may lie beside the folder that was synced. */
function folderOf(file: Target, isInPlace: boolean): Target {
  const [inner, folder] = [dirname(fullPath(file)), posix.dirname(file.path)]
  const fromAbove = basename(inner) === 'agent' ? 'sessions' : basename(inner) === 'cold' ? '.' : undefined
  if (fromAbove && folder !== '.') return { ...file, path: posix.join(folder, '..', fromAbove) }
  if (fromAbove && isInPlace) return { ...file, root: dirname(inner), path: fromAbove }
  return { ...file, path: file.path.endsWith('.sqlite') ? posix.join(folder, 'sessions') : folder }
}
