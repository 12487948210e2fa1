import { existsSync, linkSync, lstatSync, renameSync, rmSync } from 'node:fs'
import { dirname } from 'node:path'
import type { SourceWatermark } from '../../../projections/sources.js'
import { type CacheRow, cache, listCached } from '../../log/cache.js'
import { newId } from '../../model/ids.js'
import { codeOf } from '../../model/journal-error.js'
import { asideOf, fullPath, type Location } from '../../model/source.js'
import { isAtWork, type ProcessIdentity, thisProcess } from '../../sessions/process-identity.js'
import { namesIn } from '../paths.js'
import { emptyReport, faultOfFile } from '../report.js'
import { FileHistories } from '../stores/files/file-histories.js'
import { ingestFiles } from '../stores/files/ingest-files.js'
import { isAsStored } from '../stores/files/masked-files.js'
import { recordOffloads, recordReturns } from '../stores/files/offload-marks.js'
import type { Ingestion } from '../stores/store-kind.js'
import { currentStamp } from '../write-file.js'
import { checkReplaceable } from './open-files.js'

interface Removal {
  process: ProcessIdentity
  at: number
}

/** Tells other processes to leave alone what `work` sets aside, and to clear up if it is killed. */
export async function whileOffloading({ engine, host }: Ingestion['log'], work: () => Promise<void>): Promise<void> {
  const detail = { process: thisProcess(), at: Date.now() }
  const row: CacheRow<Removal> = { sessionId: '', key: `offload:${newId()}`, kind: 'offload', host, path: null, detail }
  await engine.write(async (transaction) => transaction.putRows(cache(), [row]))
  try {
    await work()
  } finally {
    await engine.write(async (transaction) => transaction.deleteRows(cache(), [row]))
  }
}

/** Settles what killed offloads left. Where there is nothing, that costs a query and a listing of each synced folder. */
export async function settleOffloads(ingestion: Ingestion, signal: AbortSignal): Promise<void> {
  const { log, known } = ingestion
  const folders = new Set((await known.roots()).map(({ path, isFile }) => (isFile ? dirname(path) : path)))
  const hasCopy = [...folders].some((folder) => namesIn(folder).some((name) => name.endsWith('.offloading')))
  const removals = (await listCached<Removal>(log, { kind: 'offload' })).filter(({ host }) => known.isThisHost(host))
  if (removals.some(({ detail }) => isAtWork(detail.process, detail.at)) || (!hasCopy && removals.length === 0)) return

  let isSettled = true
  for (const source of await known.files()) {
    const { detail, path } = source
    try {
      if (existsSync(asideOf(detail))) await settle(ingestion, source, signal)
      else if (detail.offloaded && detail.stat && currentStamp(path as string) === detail.stat)
        await recordReturns(log, [source])
    } catch (error) {
      // The copy stays for the next run.
      faultOfFile(error)
      isSettled = false
    }
  }
  if (isSettled && removals.length > 0)
    await log.engine.write(async (transaction) => transaction.deleteRows(cache(), removals))
}

/**
 * Puts a file that was set aside back. If a new file has its place, says false: the old one then goes into the journal
 * and counts as offloaded, which makes the new one its second part.
 */
export async function settle(ingestion: Ingestion, source: SourceWatermark, signal: AbortSignal): Promise<boolean> {
  const { log, known } = ingestion
  const { sessionId, detail } = source
  if (moveBackFromAside(detail)) {
    await cancelOffload(log, source)
    return true
  }
  const aside = asideOf(detail)
  const current = async (): Promise<SourceWatermark> => (await known.fileAt(fullPath(detail), sessionId)) ?? source
  const isHeld = async (): Promise<boolean> =>
    isAsStored(log, new FileHistories(log.db), { ...(await current()), path: aside }, signal)
  await checkReplaceable(aside)
  if (!(await isHeld())) {
    const location = known.locationOf(aside, { path: detail.root })
    const claim = { sessionId, format: detail.format, mode: detail.mode, displaced: true }
    const found = { location, stats: lstatSync(aside), known: await current(), root: {}, claim }
    await ingestFiles(ingestion, [found], { report: emptyReport(), signal })
    if (!(await isHeld())) return false
  }
  await recordOffloads(log, [source])
  rmSync(aside, { force: true })
  return false
}

/** Records that the file is there after all. `source` was read before its offload was recorded. */
export function cancelOffload(log: Ingestion['log'], source: SourceWatermark): Promise<void> {
  return recordReturns(log, [{ ...source, detail: { ...source.detail, offloaded: true } }])
}

function moveBackFromAside(location: Location): boolean {
  const [aside, path] = [asideOf(location), fullPath(location)]
  try {
    // Unlike a rename, a link never replaces a file.
    linkSync(aside, path)
  } catch (error) {
    // Some file systems have no links.
    if (codeOf(error) !== 'EEXIST' && !existsSync(path)) renameSync(aside, path)
    else if (lstatSync(path).ino !== lstatSync(aside).ino) return false
  }
  rmSync(aside, { force: true })
  return true
}
