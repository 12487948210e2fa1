import { existsSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'
import type { SessionRow } from '../../../../projections/sessions.js'
import { isLater, type SourceWatermark } from '../../../../projections/sources.js'
import { ensure } from '../../../model/ensure.js'
import { fullPath, isPulled, isShared, modifiedAt } from '../../../model/source.js'
import { isMissing } from '../../../sessions/list-sessions.js'
import type { KnownSources } from '../../known-sources.js'
import { existsInOtherForm, otherFormOf, plainFormOf, withSlashes } from '../../paths.js'
import { faultOfFile } from '../../report.js'
import { planMarker } from '../../restore/moved-files.js'
import { isChosenByMap, type Move, type PlannedFile, type Restoration, type Target } from '../../restore/restoration.js'
import type { Ingestion } from '../store-kind.js'
import { areOfSeveralMachines, newestFiles } from '../versions.js'
import type { FileHistories } from './file-histories.js'
import { storedFile } from './masked-files.js'

/** A source, and where it is to go. */
export interface Chosen {
  session: SessionRow
  source: SourceWatermark
  target: Target
  move?: Move
  isNeeded?: boolean
  /** This machine's version, where another machine's has gone on from it. */
  outdates?: SourceWatermark
  /** Where several machines have the file: the versions that none has gone on from. */
  rivals?: SourceWatermark[]
}

interface Choice {
  chosen: Chosen[]
  /** By path, the file that gets it. Files from two synced folders can meet at one, and the latest content wins. */
  winners: Map<string, Chosen>
  /** The files that tell an agent of a move. They take the place of any stored ones. */
  markers: PlannedFile[]
}

/** Decides which sources of lines and bytes a restore writes, and where. It writes nothing. */
export async function chooseFiles(
  ingestion: Ingestion,
  histories: FileHistories,
  restoration: Restoration,
): Promise<Choice> {
  const { signal } = restoration.options
  const all = await inOneForm(withTargets(ingestion, restoration), histories, ingestion, restoration)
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
  return { chosen, winners, markers: [...markerAt.values()] }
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

function withTargets({ log, known }: Ingestion, restoration: Restoration): Chosen[] {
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
