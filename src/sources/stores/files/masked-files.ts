import { Readable } from 'node:stream'
import { createGzip } from 'node:zlib'
import type { SourceWatermark } from '../../../../projections/sources.js'
import { throwIfAborted } from '../../../model/journal-error.js'
import type { Database } from '../../../model/projection.js'
import type { Ingestion } from '../store-kind.js'
import { findDivergence } from './compare-file.js'
import { DecodedText, isCompressed } from './decoded-text.js'
import { bytesOf, contentOf, type Extent, type FileHistories, sizeOfExtents } from './file-histories.js'
import { firstChange, MASK } from './masked-extent.js'
import { SourceFile } from './source-file.js'

/** What the journal can give back of a file. */
export interface StoredFile {
  extents: Extent[]
  /** The extents are of its text. It was compressed, and an erasure has blanked its own bytes, which cannot be masked. */
  isUnpacked: boolean
  /** Likewise blanked, but it was never read, so nothing is left of it. */
  isLost?: true
}

export async function storedFile(
  db: Database,
  histories: FileHistories,
  source: SourceWatermark,
  generation?: number,
): Promise<StoredFile> {
  const extents = await histories.extentsOf(source, generation)
  for (const extent of extents) {
    if (!extent.masked || 'format' in extent.place || !isBlank(await bytesOf(db, extent))) continue
    const text = await histories.textExtentsOf(source, generation)
    if (text.length > 0) return { extents: text, isUnpacked: true }
    if (/\.(gz|zst)$/.test(extent.place.path ?? '')) return { extents, isUnpacked: false, isLost: true }
  }
  return { extents, isUnpacked: false }
}

const isBlank = (bytes: Buffer): boolean => bytes.every((byte) => byte === MASK)

/** The bytes for a file at a path. */
export function contentAt(
  db: Database,
  { extents, isUnpacked }: StoredFile,
  path: string,
  signal: AbortSignal,
): AsyncIterable<Buffer> {
  const content = contentOf(db, extents, signal)
  return isUnpacked && path.endsWith('.gz') ? Readable.from(content).compose(createGzip()) : content
}

/** Whether a file is the stored one, with or without its masks. It reads the payloads, and takes no hash at its word. */
export function isStoredAt(
  { db, limits }: Ingestion['log'],
  { extents, isUnpacked }: StoredFile,
  path: string,
  signal: AbortSignal,
): Promise<boolean> {
  return SourceFile.use(path, async (bytes) => {
    const text = isUnpacked ? await DecodedText.open(bytes, limits, signal) : undefined
    try {
      const file = (await text?.whole()) ?? bytes
      if (file.size !== sizeOfExtents(extents) || text?.fault) return false
      const mayBeMasked = isUnpacked || !isCompressed(bytes)
      for (const extent of extents) {
        throwIfAborted(signal)
        const [stored, found] = [await bytesOf(db, extent), file.read(extent.place.offset, extent.length)]
        if (mayBeMasked ? (await firstChange(db, extent, stored, found)) >= 0 : !found.equals(stored)) return false
      }
      return true
    } finally {
      await text?.close()
    }
  })
}

/** Whether a source's own file is as it was last synced. Only what differs by its hash is read from the log. */
export async function isAsStored(
  log: Ingestion['log'],
  histories: FileHistories,
  source: SourceWatermark,
  signal: AbortSignal,
): Promise<boolean> {
  const [path, stored] = [source.path as string, await storedFile(log.db, histories, source)]
  if (stored.isUnpacked) return isStoredAt(log, stored, path, signal)
  return SourceFile.use(
    path,
    async (file) => file.size === source.detail.size && !(await findDivergence(log, file, stored.extents, 'bytes')),
  )
}
