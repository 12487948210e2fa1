import { createReadStream, lstatSync } from 'node:fs'
import type { SourceWatermark } from '../../../../projections/sources.js'
import { digestOf } from '../../../model/ids.js'
import { fullPath, isShared } from '../../../model/source.js'
import type { Warn } from '../../report.js'
import { moveBack, movedContent, movedSideFile } from '../../restore/moved-files.js'
import type { Copy, Outcome, PlannedFile, Restoration } from '../../restore/restoration.js'
import type { Ingestion } from '../store-kind.js'
import { describeParting, endNotIn } from '../versions.js'
import { type Chosen, chooseFiles } from './choose-files.js'
import { bytesAfter, findDivergence, holdsExactly } from './compare-file.js'
import { type Extent, FileHistories } from './file-histories.js'
import { ingestFile } from './ingest-files.js'
import { contentAt, isStoredAt, storedFile } from './masked-files.js'
import { recordReturns } from './offload-marks.js'
import { SourceFile } from './source-file.js'
import { SourceWriter } from './source-writer.js'
import { joinedContent } from './split-files.js'

const BLANKED = 'It was compressed and had an erased text, so its bytes are no longer kept.'
const NOT_PACKED = {
  conflict: 'It differs, and after an erasure it cannot be compressed again. Restore it to a folder.',
}

/** How each chosen file is written. Of those that meet at one path, the one that gets it comes first. */
export async function planFiles(ingestion: Ingestion, restoration: Restoration): Promise<PlannedFile[]> {
  const { log } = ingestion
  const { generation, signal } = restoration.options
  const histories = new FileHistories(log.db)
  const { chosen, winners, markers } = await chooseFiles(ingestion, histories, restoration)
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
  return [...files, ...markers]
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
