import { createReadStream, existsSync, lstatSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'
import type { SessionRow } from '../../../../projections/sessions.js'
import { isLater, type SourceWatermark } from '../../../../projections/sources.js'
import { ensure } from '../../../model/ensure.js'
import { digestOf } from '../../../model/ids.js'
import { fullPath, isPulled, isShared, modifiedAt } from '../../../model/source.js'
import { isMissing } from '../../../sessions/list-sessions.js'
import type { KnownSources } from '../../known-sources.js'
import { existsInOtherForm, otherFormOf, plainFormOf, withSlashes } from '../../paths.js'
import { faultOfFile, type Warn } from '../../report.js'
import { moveBack, movedContent, movedSideFile, planMarker } from '../../restore/moved-files.js'
import {
  type Copy,
  isChosenByMap,
  type Move,
  type Outcome,
  type PlannedFile,
  type Restoration,
  type Target,
} from '../../restore/restoration.js'
import type { Ingestion } from '../store-kind.js'
import { areOfSeveralMachines, describeParting, endNotIn, newestFiles } from '../versions.js'
import { bytesAfter, type Extent, FileHistories, findDivergence, holdsExactly } from './file-histories.js'
import { ingestFile } from './ingest-files.js'
import { contentAt, isStoredAt, storedFile } from './masked-files.js'
import { recordReturns } from './offload-marks.js'
import { SourceFile } from './source-file.js'
import { SourceWriter } from './source-writer.js'
import { joinedContent } from './split-files.js'

interface Chosen {
  session: SessionRow
  source: SourceWatermark
  target: Target
  move?: Move
  isNeeded?: boolean
  /** Where other machines have the file: this one's version, if that is outdated, and those that went different ways. */
  outdates?: SourceWatermark
  rivals?: SourceWatermark[]
}

const BLANKED = 'It was compressed and had an erased text, so its bytes are no longer kept.'
const NOT_PACKED = {
  conflict: 'It differs, and after an erasure it cannot be compressed again. Restore it to a folder.',
}

/** Files from two synced folders can meet at one path. The one with the latest content gets it, and comes first. */
export async function planFiles(ingestion: Ingestion, restoration: Restoration): Promise<PlannedFile[]> {
  const { log } = ingestion
  const { generation, signal } = restoration.options
  const histories = new FileHistories(log.db)
  const all = await inOneForm(chooseFiles(ingestion, restoration), histories, ingestion, restoration)
  all.push(...inOthersPlaces(all, restoration))
  const markers = all.flatMap((file) => planMarker(ingestion, file, signal) ?? [])
  const markerAt = new Map(markers.map((marker) => [fullPath(marker.target), marker]))
  const unmarked = all.filter(({ target }) => !markerAt.has(fullPath(target)))
  const chosen = await withoutOutdated(ingestion, histories, unmarked, restoration)
  const winners = new Map<string, Chosen>()
  for (const file of chosen) {
    const winner = winners.get(fullPath(file.target))
    if (!winner || (!winner.rivals && goesBefore(file.source, winner.source))) winners.set(fullPath(file.target), file)
  }
  const winnerOver = (file: Chosen): Chosen => winners.get(fullPath(file.target)) as Chosen

  // A copy that a move left behind is only an earlier state of the file.
  async function isContinued(path: string, { move }: Chosen, content: Copy['content']): Promise<boolean> {
    const moved = move?.header && (await movedContent(move, content))
    return (await bytesAfter(path, (moved ?? content)())) !== undefined
  }

  async function prepare(file: Chosen): Promise<Copy | Outcome | undefined> {
    const [path, winner] = [fullPath(file.target), winnerOver(file)]
    const exists = (): boolean => lstatSync(path, { throwIfNoEntry: false })?.isFile() === true
    if (file.isNeeded && file !== winner && file.session.format === winner.session.format) return undefined
    if (file !== winner && winner.rivals) {
      const message = describeParting(winner.rivals)
      const { mode, text } = file.source.detail
      if (mode === 'lines' || text || ingestion.stores.documentsAt(path).length > 0)
        return { kind: 'collision', conflict: message }
      restoration.report.warnings.push({ kind: 'collision', path, message })
      return undefined
    }
    const stored = await storedFile(log.db, histories, file.source, file.isNeeded ? undefined : generation)
    if (stored.isLost) {
      if (!exists()) restoration.report.warnings.push({ kind: 'skipped', path, message: BLANKED })
      return undefined
    }
    const content = (): AsyncIterable<Buffer> => contentAt(log.db, stored, path, signal)
    const isThere = (): Promise<boolean> => isStoredAt(log, stored, path, signal)
    // A fork points at offsets in its base, so that may only grow.
    const isUpdated = async (): Promise<boolean> =>
      generation === undefined &&
      !restoration.options.repaired &&
      (await isOutdatedAt(ingestion, file, signal)) &&
      (isShared(file.source.sessionId) || (await isStartOf(content, path)))
    if (file.isNeeded && exists() && !(await isUpdated())) {
      if (await isThere()) return 'unchanged'
      const { sessionId } = file.source
      const message = `It differs from the journal, and is left as it is. The journal's copy can be restored to another folder, as "${sessionId}".`
      if (isShared(sessionId)) restoration.report.warnings.push({ kind: 'skipped', path, message })
      return undefined
    }
    // Node cannot write zstd everywhere. Where such a file is missing, it has been given its plain name.
    if (stored.isUnpacked && path.endsWith('.zst') && exists()) return (await isThere()) ? 'unchanged' : NOT_PACKED
    if (file === winner) return copyOf(ingestion, restoration, file, content, isThere)
    const isCopy =
      contentDigest(stored.extents) === contentDigest(await histories.extentsOf(winner.source, generation)) ||
      (exists() && (await (file.target.mapped ? isContinued(path, file, content) : isThere())))
    return isCopy ? undefined : { kind: 'collision', conflict: describeCollision(file.source, winner.source) }
  }

  const files = chosen
    .sort((a, b) => Number(a !== winnerOver(a)) - Number(b !== winnerOver(b)))
    .map((file) => ({
      ...file,
      session: file.isNeeded ? undefined : file.session,
      size: file.source.detail.size,
      prepare: () => prepare(file),
    }))
  return [...files, ...markerAt.values()]
}

/** Machines can keep a transcript in differently named folders. Each version is a candidate for each, so none is stale. */
function inOthersPlaces(files: readonly Chosen[], { relocationOf }: Restoration): Chosen[] {
  const byName = new Map<string, Chosen[]>()
  for (const file of files)
    if (file.target.pulledFor && file.source.detail.mode === 'lines')
      ensure(byName, `${file.source.sessionId}/${basename(file.target.path)}`, () => []).push(file)
  const areOfOneFile = (versions: Chosen[]): boolean =>
    new Set(versions.map(({ source }) => source.host)).size === versions.length
  return [...byName.values()].filter(areOfOneFile).flatMap((versions) =>
    [...new Map(versions.map((file) => [fullPath(file.target), file]))].flatMap(([path, { source, target, move }]) => {
      const hosts = versions.filter((file) => fullPath(file.target) === path).map((file) => file.source.host)
      const [{ header }, cwd] = [relocationOf(source.detail.format), source.detail.labels?.cwd]
      const placed = { target, move: move ?? (header && cwd ? { header, cwd } : undefined) }
      return versions.filter((file) => !hosts.includes(file.source.host)).map((file) => ({ ...file, ...placed }))
    }),
  )
}

/** Of the versions that several machines have of a file, those that none has gone on from. The one to write comes first. */
async function withoutOutdated(
  { log }: Ingestion,
  histories: FileHistories,
  files: Chosen[],
  { options: { signal }, relocationOf }: Restoration,
): Promise<Chosen[]> {
  const byTarget = new Map<string, Chosen[]>()
  for (const file of files) ensure(byTarget, fullPath(file.target), () => []).push(file)
  const kept = new Map<Chosen, Chosen[]>()
  for (const [path, group] of byTarget) {
    const versions = group
      .map(({ source }) => source)
      .sort((a, b) => Number(goesBefore(b, a)) - Number(goesBefore(a, b)))
    if (!areOfSeveralMachines(versions)) continue
    const relocation = relocationOf((versions[0] as SourceWatermark).detail.format)
    const own = versions.find((source) => !isPulled(source.host) && source.path === path)
    // Such a file names the project's path on its own machine.
    const staysOwn = own && relocation.sideFile?.matches(withSlashes(path))
    // Each file's own turn meets the same damage, and reports it.
    const newest = staysOwn
      ? [own]
      : await newestFiles(log, histories, versions, relocation, signal).catch((error) => void faultOfFile(error))
    if (!newest) continue
    const facts = { outdates: own && !newest.includes(own) ? own : undefined, rivals: newest }
    for (const file of group) kept.set(file, [])
    const chosen = newest.map((source) => ({ ...(group.find((file) => file.source === source) as Chosen), ...facts }))
    kept.set(group[0] as Chosen, chosen)
  }
  return files.flatMap((file) => kept.get(file) ?? file)
}

/** A project's own files are edited by hand too, and may shrink, so only their times tell. */
function goesBefore({ sessionId, detail: one }: SourceWatermark, { detail: other }: SourceWatermark): boolean {
  return isShared(sessionId)
    ? (modifiedAt(one.stat) ?? Date.now()) > (modifiedAt(other.stat) ?? Date.now())
    : isLater(one, other)
}

function chooseFiles({ log, known }: Ingestion, restoration: Restoration): Chosen[] {
  const { options, sessions, targetOf, report } = restoration
  const files: Chosen[] = []
  for (const { session, cwd, move, sources, own, isNeeded } of sessions) {
    for (const source of sources.filter(({ kind }) => kind !== 'document')) {
      if (options.missing && (source.kind === 'retired' || !isMissing(log, source))) continue
      const target = targetOf(source.detail, {
        format: source.detail.format,
        cwd,
        isShared: isShared(session.sessionId),
        own,
      })
      if (isChosenByMap(options) && !target.mapped) continue
      const obstacle = options.to === undefined ? whyNotInPlace(known, source, target) : undefined
      const { header, marker } = restoration.relocationOf(source.detail.format)
      // Another machine's marker names the project's path there.
      const isMarkedBy = (path: string): boolean =>
        join(dirname(path), marker?.(withSlashes(path), '')?.name ?? '') === fullPath(target)
      if (marker && target.pulledFor && own?.map(fullPath).some(isMarkedBy)) continue
      // Without a map, a file keeps the cwd that its first line has here.
      const cwdHere = target.pulledFor && own?.find((file) => fullPath(file) === fullPath(target))?.labels?.cwd
      const unmapped = header && cwdHere ? { header, cwd: cwdHere } : undefined
      if (!obstacle) files.push({ session, source, target, isNeeded, move: target.mapped ? move : unmapped })
      else if (options.ids || obstacle === target.refusal)
        report.warnings.push({ kind: 'skipped', path: source.path as string, message: obstacle })
    }
  }
  return files
}

/** A stale plain file would hide a later compressed one, so no transcript is put beside its other form. */
async function inOneForm(
  files: Chosen[],
  histories: FileHistories,
  { log, stores }: Ingestion,
  { options, report, sessions }: Restoration,
): Promise<Chosen[]> {
  const { generation = Number.POSITIVE_INFINITY } = options
  const byPath = new Map(sessions.flatMap(({ sources }) => sources.map((source) => [source.path, source] as const)))
  const isOutdatedBy = (source: SourceWatermark, other?: SourceWatermark): boolean =>
    other?.kind === 'source' &&
    other.host === source.host &&
    (source.kind === 'retired' || other.position > source.position)
  const kept: Chosen[] = []
  for (const file of files) {
    const { source } = file
    const other = otherFormOf(source.path as string)
    if (other === undefined || stores.claimByPath(source.path as string)) {
      kept.push(file)
      continue
    }
    if (isOutdatedBy(source, byPath.get(other))) continue
    // An earlier generation comes back in the form that it had. `prepare` reports it if its events are damaged.
    const earlier =
      generation < source.detail.generation ? await histories.extentsOf(source, generation).catch(() => []) : []
    const hadOtherForm = basename(earlier.at(-1)?.place.path ?? '') === basename(other)
    let target = hadOtherForm ? { ...file.target, path: otherFormOf(file.target.path) as string } : file.target
    if (target.path.endsWith('.zst') && !existsSync(fullPath(target))) {
      const stored = await storedFile(log.db, histories, source, generation).catch(() => undefined)
      if (stored?.isUnpacked) target = { ...target, path: plainFormOf(target.path) }
    }
    const path = fullPath(target)
    if (existsSync(path) || !existsInOtherForm(path)) kept.push({ ...file, target })
    else if (!options.missing && !file.isNeeded)
      report.warnings.push({
        kind: 'skipped',
        path,
        message: `It is there as ${otherFormOf(path)}. Restore it to a folder.`,
      })
  }
  return kept
}

function whyNotInPlace(
  known: KnownSources,
  { kind, host }: SourceWatermark,
  { mapped, pulledFor, refusal }: Target,
): string | undefined {
  if (kind === 'retired') return 'The path is no longer that of this source. Restore it to a folder.'
  if (refusal) return refusal
  return mapped || pulledFor || known.isThisHost(host) ? undefined : `It is a file of ${host}. Restore it to a folder.`
}

/** Whether the file here is still just the version that another machine has gone on from. */
async function isOutdatedAt({ log }: Ingestion, { outdates, target }: Chosen, signal: AbortSignal): Promise<boolean> {
  const stored = outdates && (await storedFile(log.db, new FileHistories(log.db), outdates))
  return stored !== undefined && isStoredAt(log, stored, fullPath(target), signal)
}

async function isStartOf(content: Copy['content'], path: string): Promise<boolean> {
  return (await endNotIn(() => createReadStream(path), content))?.length === 0
}

async function copyOf(
  ingestion: Ingestion,
  { options, report, repair, relocationOf }: Restoration,
  file: Chosen,
  original: () => AsyncIterable<Buffer>,
  isOriginalThere: () => Promise<boolean>,
): Promise<Copy> {
  const { source, target, isNeeded } = file
  const { sessionId, detail } = source
  const { format, mode, text } = detail
  const path = fullPath(target)
  const warn: Warn = (warning) => report.warnings.push({ ...warning, path })
  if (options.repaired && text)
    warn({ kind: 'skipped', message: 'It is not plain lines, so it is restored as it was, and not repaired.' })
  const repairs = options.repaired && mode === 'lines' && !isNeeded
  const joins = repairs && options.generation === undefined
  const joined = joins
    ? await joinedContent(ingestion, new FileHistories(ingestion.log.db), source, options.signal)
    : undefined
  const repaired = repairs
    ? ((await repair(format, joined ?? original)) ?? (joined && { content: joined, changes: [] }))
    : undefined
  const unmoved = repaired?.content ?? original
  const mayMoveBack = target.pulledFor && mode === 'lines' && !isNeeded
  const move = file.move ?? (mayMoveBack ? await moveBack(relocationOf(format), path, unmoved) : undefined)
  const isRewritten = move?.recordsToAdd ?? move?.header
  if (isRewritten && text)
    warn({
      kind: 'skipped',
      message: 'It is not plain lines, so it still names the old cwd. Its agent will ask for the folder.',
    })
  const moved = await (mode === 'lines'
    ? move && isRewritten && movedContent(move, unmoved)
    : move && movedSideFile(move, source.path as string, unmoved))
  const content = moved ?? unmoved
  const isThere = content === original ? isOriginalThere : () => holdsExactly(path, content())
  // As the source that follows that path, or else as a displaced one.
  const ingest = (): Promise<SourceWatermark | undefined> =>
    ingestFile(
      ingestion,
      target,
      { sessionId, format, mode, displaced: target.pulledFor ? undefined : true },
      options.signal,
    )
  let replaced: SourceWatermark | undefined

  return {
    content,
    changes: repaired?.changes,
    inspect: async (exists) => (exists && (await isThere()) ? 'unchanged' : undefined),

    addsToExisting: async () => moved !== undefined && !repaired && isOriginalThere(),

    extendsExisting: async () => (await isOutdatedAt(ingestion, file, options.signal)) || isStartOf(content, path),

    async keepReplaced(): Promise<string | undefined> {
      replaced = await ingest()
      if (replaced?.detail.displaced) await stopFollowing(ingestion, replaced, warn)
      return replaced?.detail.stat
    },

    async written(): Promise<void> {
      if (joined) warn({ kind: 'rewritten', message: 'The lines from before and after its offload were joined.' })
      // Otherwise a repaired copy would pass for the second part of the offloaded file.
      if (repaired && path === source.path && !ingestion.log.readOnly) await recordReturns(ingestion.log, [source])
      const isFollowed = repaired && !ingestion.log.readOnly && (await endGeneration(ingestion, path, sessionId, warn))
      // Otherwise the bytes that were replaced would now be "the file as last synced".
      if (isFollowed || (replaced && !replaced.detail.displaced)) await ingest()
    },
  }
}

/**
 * Ends the original's generation, and says whether the journal follows the path at all. A repair that only adds to
 * the end of a file would otherwise pass for its growth, and the original could no longer be had by itself.
 */
async function endGeneration({ log, known }: Ingestion, path: string, sessionId: string, warn: Warn): Promise<boolean> {
  const source = await known.fileAt(path, sessionId)
  if (!source) return false
  const { format, mode, next, generation } = source.detail
  const extents = await new FileHistories(log.db).extentsOf(source)
  if (!(await SourceFile.use(path, (file) => findDivergence(log, file, extents, 'bytes'))))
    await SourceWriter.write(log, source, (writer) => writer.open({ format, mode }, next))
  warn({ kind: 'rewritten', message: `The file was repaired. The version before is kept as generation ${generation}.` })
  return true
}

/** Nobody asked to follow a copy: it would be missed when it is removed, and put back by a restore of what is missing. */
async function stopFollowing({ log }: Ingestion, displaced: SourceWatermark, warn: Warn): Promise<void> {
  const { sessionId, detail } = displaced
  const message = `The file that was here is kept as source ${detail.source} of "${sessionId}", which can be restored to another folder.`
  if (await SourceWriter.write(log, displaced, (writer) => writer.retire())) warn({ kind: 'displaced', message })
}

/** Equal for copies that were cut alike, which needs no file to compare with. */
function contentDigest(extents: readonly Extent[]): string {
  return digestOf(extents.map(({ payloadHash, length }) => `${payloadHash} ${length}`).join())
}

function describeCollision(loser: SourceWatermark, winner: SourceWatermark): string {
  const name = ({ path, sessionId, detail }: SourceWatermark): string =>
    `${path} (source ${detail.source} of "${sessionId}")`
  return `Two sources collide here. ${name(winner)} has the latest content, and goes before ${name(loser)}. Restore that source to another folder.`
}
