import { lstatSync } from 'node:fs'
import type { DocumentWatermark } from '../../../../projections/documents.js'
import { JournalError, throwIfAborted } from '../../../model/journal-error.js'
import { fullPath } from '../../../model/source.js'
import { emptyReport } from '../../report.js'
import { CHANGED_MEANWHILE, type Restoration, type Target } from '../../restore/restoration.js'
import type { StoredItem } from '../store.js'
import type { Ingestion } from '../store-kind.js'
import { ingestDocuments } from './ingest-documents.js'
import type { Mover } from './restore-appended.js'
import { knownStamps, stampOfFiles } from './stamps.js'
import { remainsOf, storedItems } from './stored-items.js'

/** The restore of one document. */
export interface Writing {
  ingestion: Ingestion
  restoration: Restoration
  location: Target
  move: Mover
  /** This machine's parts that another machine's have gone on from. */
  outdated: readonly DocumentWatermark[]
}

/** A part's items as they are stored, before a map changes them. */
export function itemsToWrite({ ingestion, restoration }: Writing, part: DocumentWatermark): Promise<StoredItem[]> {
  const { generation, signal } = restoration.options
  throwIfAborted(signal)
  const store = ingestion.stores.ofDocument(part.detail.document)
  const hasLeft = store.kind === 'sqlite' && store.remains && part.detail.absent && generation === undefined
  return hasLeft ? remainsOf(ingestion.log, store, part) : storedItems(ingestion.log, part, generation)
}

/** Journals what is in the document's place. */
export function ingestTarget({ ingestion, restoration, location }: Writing): Promise<unknown> {
  const found = { location, stats: lstatSync(fullPath(location)), root: {} }
  return ingestDocuments(ingestion, [found], { report: emptyReport(), signal: restoration.options.signal })
}

export const CANNOT_BE_KEPT = {
  conflict: 'It cannot be journaled as this document, so it was not replaced. Move it away.',
}

/** Journals what a restore is about to replace. Throws unless all of it was read, as it is now. */
export async function keepTarget(writing: Writing): Promise<void> {
  const { log, stores } = writing.ingestion
  const path = fullPath(writing.location)
  const before = stampOfFiles(path, lstatSync(path), stores)
  await ingestTarget(writing)
  const read = (await knownStamps(log, path)).get(path)
  if (read?.recognised && read.stamp === before) return
  const hasChanged = stampOfFiles(path, lstatSync(path), stores) !== before
  throw new JournalError('io_error', (hasChanged ? CHANGED_MEANWHILE : CANNOT_BE_KEPT).conflict)
}
