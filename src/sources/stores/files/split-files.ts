import { createReadStream, lstatSync } from 'node:fs'
import type { SourceWatermark } from '../../../../projections/sources.js'
import { scanEnvelopes } from '../../../log/event-queries.js'
import { openEnvelope } from '../../../log/event-row.js'
import type { OpenedHeader } from '../../../model/event.js'
import { MIB } from '../../../model/limits.js'
import type { Database } from '../../../model/projection.js'
import { shellWord } from '../../../model/shell-word.js'
import type { Ingestion } from '../store-kind.js'
import { findDivergence } from './compare-file.js'
import { contentOf, type FileHistories } from './file-histories.js'
import { SourceFile } from './source-file.js'

export function howToJoin({ sessionId }: SourceWatermark): string {
  return `To join the parts: Run: session-journal restore ${shellWord(sessionId)} --repaired --force`
}

/**
 * An agent that appends to a transcript after its offload makes a new file, with only the later lines. For such a
 * source this gives all its parts as one content. The last is read from the disk, where it may still be growing.
 */
export async function joinedContent(
  { log, known }: Ingestion,
  histories: FileHistories,
  source: SourceWatermark,
  signal: AbortSignal,
): Promise<(() => AsyncIterable<Buffer>) | undefined> {
  const { mode, text, generation, offloaded } = source.detail
  if (source.kind !== 'source' || mode !== 'lines' || text) return undefined
  const generations = generation > 1 ? await earlierParts(log.db, source) : []
  if (generations.length === 0 && !offloaded) return undefined

  const path = source.path as string
  const isOnDisk = known.isThisHost(source.host) && lstatSync(path, { throwIfNoEntry: false })?.isFile()
  const extents = await histories.extentsOf(source)
  const change = isOnDisk ? await SourceFile.use(path, (file) => findDivergence(log, file, extents, mode)) : undefined
  const isLastPart = isOnDisk && !change
  const isNewPart = offloaded && change?.offset === 0
  if (generations.length === 0 && !isNewPart) return undefined
  if (!isLastPart) generations.push(generation)
  return async function* () {
    for (const part of generations) yield* contentOf(log.db, await histories.extentsOf(source, part), signal)
    if (isLastPart || isNewPart) yield* createReadStream(path, { highWaterMark: MIB })
  }
}

/** The generations that an offload ended and a new file followed, since the file was last written whole. */
async function earlierParts(db: Database, { sessionId, detail, position }: SourceWatermark): Promise<number[]> {
  let [parts, isGone]: [number[], boolean] = [[], false]
  let last = 0
  for await (const row of scanEnvelopes(db, { sessionId, before: position + 1 })) {
    const { source, keeps, generation = 0 }: Partial<OpenedHeader> = openEnvelope(row).header ?? {}
    if (source !== detail.source) continue
    if (row.type === 'source.opened' && keeps === 0 && generation > last)
      parts = isGone ? [...parts, generation - 1] : []
    last = Math.max(last, generation)
    isGone = row.type === 'source.offloaded'
  }
  return parts
}
