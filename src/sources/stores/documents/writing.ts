import { lstatSync } from 'node:fs'
import type { DocumentWatermark } from '../../../../projections/documents.js'
import { throwIfAborted } from '../../../model/journal-error.js'
import { fullPath } from '../../../model/source.js'
import { emptyReport } from '../../report.js'
import type { Restoration, Target } from '../../restore/restoration.js'
import type { StoredItem } from '../store.js'
import type { Ingestion } from '../store-kind.js'
import { ingestDocuments } from './ingest-documents.js'
import type { Mover } from './restore-appended.js'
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

/** Before any move. */
export function itemsToWrite({ ingestion, restoration }: Writing, part: DocumentWatermark): Promise<StoredItem[]> {
  const { generation, signal } = restoration.options
  throwIfAborted(signal)
  const store = ingestion.stores.ofDocument(part.detail.document)
  const hasLeft = store.kind === 'sqlite' && store.remains && part.detail.absent && generation === undefined
  return hasLeft ? remainsOf(ingestion.log, store, part) : storedItems(ingestion.log, part, generation)
}

/** Journals what is in the document's place. */
export function ingestTarget({ ingestion, restoration, location }: Writing): Promise<unknown> {
  const found = { location, stats: lstatSync(fullPath(location)), said: {} }
  return ingestDocuments(ingestion, [found], { report: emptyReport(), signal: restoration.options.signal })
}
