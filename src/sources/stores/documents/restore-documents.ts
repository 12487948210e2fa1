import { existsSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { type DocumentState, type DocumentWatermark, itemsOf } from '../../../../projections/documents.js'
import { isDeleted } from '../../../../projections/session-queries.js'
import { listWatermarks } from '../../../../projections/watermarks.js'
import { ensure } from '../../../model/ensure.js'
import { stringifyExact } from '../../../model/exact-json.js'
import type { Database } from '../../../model/projection.js'
import { fullPath, isPulled } from '../../../model/source.js'
import { statsOf } from '../../paths.js'
import {
  type Copy,
  isChosenByMap,
  type Outcome,
  type PlannedFile,
  type Restoration,
  type Target,
} from '../../restore/restoration.js'
import { currentStamp } from '../../write-file.js'
import type { DocumentStore, StoredItem } from '../store.js'
import type { Ingestion } from '../store-kind.js'
import { areOfSeveralMachines, describeParting, newestDocuments } from '../versions.js'
import { maskedItems } from './masked-items.js'
import { digestOfItems } from './plan-change.js'
import { noneIfUnreadable, readDocument } from './read-document.js'
import { type Mover, restoreAppended } from './restore-appended.js'
import { writeDatabase } from './sqlite.js'
import { storedItems } from './stored-items.js'
import { byIndex, writeWholeFile } from './whole-file.js'
import { CANNOT_BE_KEPT, ingestTarget, itemsToWrite, keepTarget, type Writing } from './writing.js'

/** One file for each path that the chosen sessions' documents go to. */
export async function planDocuments(ingestion: Ingestion, restoration: Restoration): Promise<PlannedFile[]> {
  const { log, known, stores } = ingestion
  const { options, sessions, targetOf, pathOf } = restoration
  const isNamed = Boolean(options.ids?.length)
  const isWithinReach = ({ host }: DocumentWatermark): boolean =>
    options.to !== undefined || known.isThisHost(host) || (isPulled(host) && !options.missing)
  // A later release, on another machine, may have stores that this one lacks.
  const all = (await listWatermarks<DocumentState>(log.db, 'document')).filter(
    (part) => isWithinReach(part) && stores.ofDocument(part.detail.document),
  )
  const chosen = new Map(sessions.map((one) => [one.session.sessionId, one]))
  const deleted = isNamed ? new Set<string>() : await listedAsDeleted(ingestion, all)

  const files = new Map<string, DocumentWatermark[]>()
  function targetOfPart({ sessionId, detail }: DocumentWatermark): Target {
    const { format, move } = stores.ofDocument(detail.document)
    const one = chosen.get(sessionId)
    const target = targetOf(detail, { format, cwd: one?.cwd ?? null, own: one?.own })
    // A document that names its project changes with the map, even where it stays in its place.
    return move && one?.move ? { ...target, mapped: 'project' } : target
  }
  for (const part of all.toReversed()) {
    const target = targetOfPart(part)
    if (target.refusal && chosen.has(part.sessionId))
      restoration.report.warnings.push({ kind: 'skipped', path: part.path as string, message: target.refusal })
    if (target.refusal || (isChosenByMap(options) && target.mapped !== 'project')) continue
    ensure(files, fullPath(target), () => []).push(part)
  }
  const collisions: PlannedFile[] = []
  const outdated = new Map<string, DocumentWatermark[]>()
  for (const [path, parts] of options.source === undefined ? files : []) {
    const { kept, conflicts } = await oneForEachSession(ingestion, parts, chosen)
    const target = targetOfPart(parts[0] as DocumentWatermark)
    for (const conflict of conflicts)
      collisions.push({ target, size: 0, prepare: async () => ({ kind: 'collision', conflict }) })
    outdated.set(
      path,
      parts.filter((part) => !kept.has(part) && !isPulled(part.host) && part.path === path),
    )
    files.set(
      path,
      parts.filter((part) => kept.has(part)),
    )
  }

  const spreadPaths = new Set<string>()
  const planned = [...files].flatMap(([path, every]): PlannedFile[] => {
    const [{ detail, path: origin }] = every as [DocumentWatermark]
    const store = stores.ofDocument(detail.document)
    const wanted = every.filter(
      ({ sessionId, detail, path }) =>
        (sessionId === '' ? !isNamed && store.isIndex : chosen.has(sessionId)) &&
        (options.source ?? detail.source) === detail.source &&
        !deleted.has(`${store.tombstones} ${join(dirname(path as string), sessionId)}`),
    )
    if (!store.write || wanted.length === 0) return []
    const mapped = wanted.filter((part) => targetOfPart(part).mapped)
    const pulled = wanted.filter((part) => targetOfPart(part).pulledFor)
    const target = { ...targetOfPart((mapped[0] ?? pulled[0] ?? every[0]) as DocumentWatermark) }
    if (pulled.length > 0) target.pulledFor = store.format
    const moving = new Set([...mapped, ...pulled].map(({ sessionId }) => sessionId))
    const move: Mover = (sessionId, items) =>
      store.move && moving.has(sessionId) ? store.move(items, { path, pathOf }) : items
    if (store.kind === 'whole' && store.isAppended)
      return [{ target, size: 0, prepare: () => restoreAppended(ingestion, options, store, wanted, path, move) }]
    const held = store.isIndex ? [] : wanted.flatMap(({ sessionId }) => chosen.get(sessionId) ?? [])
    const file = { target, size: 0, sessions: held.flatMap(({ session, isNeeded }) => (isNeeded ? [] : session)) }
    const writing: Writing = { ingestion, restoration, location: target, move, outdated: outdated.get(path) ?? [] }
    if (store.kind === 'sqlite' && store.importer && statsOf(path)?.isFile()) {
      const planned: PlannedFile = {
        ...file,
        async prepare(): Promise<Outcome | undefined> {
          const { importInto } = await import('./restore-imported.js')
          const { outcome, imported } = await importInto(writing, store, restorable(writing, store, wanted))
          planned.sessions = file.sessions.filter(({ sessionId }) => imported.has(sessionId))
          return outcome
        },
      }
      return [planned]
    }
    const spread = store.kind === 'whole' ? store.spread : undefined
    const isThere = options.missing && existsSync(origin as string) && !wanted.some(({ detail }) => detail.absent)
    if (isThere && !spread) return []
    // Such an index cannot take single entries, and the agent's own is newer than the journal's.
    if (store.isIndex && (isNamed || (pulled.length > 0 && !options.force)) && existsSync(path)) return []

    async function prepare(): Promise<Copy | undefined> {
      const given = store.isIndex ? await withoutDeleted(log.db, every) : await latestFirst(log.db, wanted)
      const parts = restorable(writing, store, given)
      const [first] = parts
      if (!first) return undefined
      if (spread) await (await import('./restore-spread.js')).restoreSpread(writing, spread, first, spreadPaths)
      // A database's tables are those that the file had in which a session was seen last.
      const { host, path: from } = parts.find(({ detail }) => !detail.absent) ?? first
      const isCommon = (part: DocumentWatermark): boolean =>
        part.sessionId === '' && part.host === host && part.path === from
      return isThere
        ? undefined
        : copyOf(writing, store, parts, store.kind === 'sqlite' ? all.find(isCommon) : undefined)
    }
    return [{ ...file, prepare }]
  })
  return [...planned, ...collisions]
}

/** Where several machines have a session's part of a file, the one that has gone on from the others, or else this machine's. */
async function oneForEachSession(
  { log, stores }: Ingestion,
  parts: readonly DocumentWatermark[],
  chosen: ReadonlyMap<string, unknown>,
): Promise<{ kept: Set<DocumentWatermark>; conflicts: string[] }> {
  const conflicts: string[] = []
  const bySession = new Map<string, DocumentWatermark[]>()
  for (const part of parts) ensure(bySession, part.sessionId, () => []).push(part)
  const kept = new Set<DocumentWatermark>()
  for (const [sessionId, versions] of bySession) {
    if (!areOfSeveralMachines(versions)) for (const part of versions) kept.add(part)
    else if (!chosen.has(sessionId))
      kept.add(versions.find(({ host }) => !isPulled(host)) ?? (versions[0] as DocumentWatermark))
    else {
      const { newest, haveParted } = await newestDocuments(log, versions)
      const first = newest[0] as DocumentWatermark
      kept.add(first)
      if (haveParted && stores.ofDocument(first.detail.document).write) conflicts.push(describeParting(newest))
    }
  }
  return { kept, conflicts }
}

/** Copies of one session's file, by the last message that each ever had. A stale one may have been synced last. */
async function latestFirst(db: Database, parts: DocumentWatermark[]): Promise<DocumentWatermark[]> {
  const [first, second] = parts
  if (!first || !second || parts.some(({ sessionId }) => sessionId !== first.sessionId)) return parts
  const times = new Map<string, number>()
  for (const { document, message } of await itemsOf(db, first.sessionId))
    times.set(document, Math.max(times.get(document) ?? 0, message?.time ?? 0))
  return parts.toSorted((a, b) => (times.get(b.detail.document) ?? 0) - (times.get(a.detail.document) ?? 0))
}

function restorable(
  { restoration: { report }, location }: Writing,
  store: DocumentStore,
  chosen: readonly DocumentWatermark[],
): DocumentWatermark[] {
  for (const { sessionId } of chosen.filter(({ detail }) => detail.broken)) {
    const message = `A recovery lost records of "${sessionId}", so it was left out. Sync the file, or export the session.`
    report.warnings.push({ kind: 'skipped', path: fullPath(location), message })
  }
  const whole = chosen.filter(({ detail }) => !detail.broken)
  if (store.kind === 'whole' && whole.some(({ sessionId }) => sessionId !== whole[0]?.sessionId)) return whole
  // Copies of one file can meet at a path. The first gets it.
  const latest = new Map<string, DocumentWatermark>()
  for (const part of whole) ensure(latest, part.sessionId, () => part)
  return [...latest.values()]
}

function copyOf(
  writing: Writing,
  store: DocumentStore,
  parts: readonly DocumentWatermark[],
  common: DocumentWatermark | undefined,
): Copy {
  const { ingestion, restoration, location, move } = writing
  const { log } = ingestion
  const { generation, force } = restoration.options
  const path = fullPath(location)

  async function* items(): AsyncGenerator<StoredItem[]> {
    for (const part of parts) yield move(part.sessionId, await itemsToWrite(writing, part))
  }

  let found: Likeness | undefined

  return {
    async *content(): AsyncGenerator<Buffer> {
      if (store.kind === 'whole') yield* writeWholeFile(store, items(), path)
      else yield* writeDatabase(store, items(), common ? await storedItems(log, common) : [])
    },

    async inspect(exists): Promise<Outcome | undefined> {
      found = exists ? await compare(log, store, path, parts, move) : undefined
      if (found === 'same' && generation === undefined) return 'unchanged'
      if (store.kind === 'sqlite' && (exists || existsSync(`${path}-wal`)))
        return {
          conflict: 'A database, or its WAL, is in its place, and is never replaced. Restore to another folder.',
        }
      if (exists && force && (found === 'unreadable' || (path !== parts[0]?.path && !location.pulledFor)))
        return CANNOT_BE_KEPT
      return undefined
    },

    addsToExisting: async () => found === 'unmoved' && generation === undefined,

    async extendsExisting(): Promise<boolean> {
      const { outdated } = writing
      if (store.isIndex || outdated.length === 0) return false
      return (await compare(log, store, path, outdated.slice(0, 1), (_, items) => items)) === 'same'
    },

    async keepReplaced(): Promise<string | undefined> {
      const stamp = currentStamp(path)
      await keepTarget(writing)
      return stamp
    },

    // Otherwise what was replaced would now be "the file as last synced".
    written: async (hasReplaced) => hasReplaced && ingestTarget(writing),
  }
}

/** `unmoved`: it is the same but for what a map changes. */
type Likeness = 'same' | 'unmoved' | 'other' | 'unreadable'

/** Whether the file at a path already says what these parts do. */
async function compare(
  log: Ingestion['log'],
  store: DocumentStore,
  path: string,
  parts: readonly DocumentWatermark[],
  move: Mover,
): Promise<Likeness> {
  // A file's items can also hold what the files beside it say, which is no part of its content.
  const isByContent = store.kind === 'whole' && !store.isIndex
  const contentOf = (items: StoredItem[]): string =>
    isByContent ? stringifyExact(store.write?.(items.toSorted(byIndex))) : digestOfItems(items)
  const contents = new Map<string, string>()
  const recognised = await readDocument(path, [store], log, async ({ sessionId, items }) => {
    contents.set(sessionId, contentOf(await maskedItems(log.db, { sessionId, items })))
  }).catch(noneIfUnreadable)
  if (!recognised) return 'unreadable'
  let likeness: Likeness = 'same'
  for (const part of parts) {
    const content = contents.get(part.sessionId) ?? digestOfItems([])
    if (!store.move && content === part.detail.digest) continue
    const items = await storedItems(log, part)
    if (content === contentOf(move(part.sessionId, items))) continue
    if (content !== contentOf(items)) return 'other'
    likeness = 'unmoved'
  }
  return likeness
}

async function withoutDeleted(db: Database, parts: readonly DocumentWatermark[]): Promise<DocumentWatermark[]> {
  const deleted = await Promise.all(parts.map(({ sessionId }) => isDeleted(db, sessionId)))
  return parts.filter((_, index) => !deleted[index])
}

/** The sessions that an agent lists as deleted. Each is named by the listing store, a space, and its folder and id. */
async function listedAsDeleted({ log, stores }: Ingestion, all: readonly DocumentWatermark[]): Promise<Set<string>> {
  const deleted = new Set<string>()
  for (const part of all) {
    const { name } = stores.ofDocument(part.detail.document)
    if (!stores.documents.some(({ tombstones }) => tombstones === name)) continue
    for (const { value } of await storedItems(log, part))
      if (typeof value === 'string') deleted.add(`${name} ${join(dirname(part.path as string), value)}`)
  }
  return deleted
}
