import type { Stats } from 'node:fs'
import type { SourceWatermark } from '../../../projections/sources.js'
import type { Log } from '../../log/log.js'
import type { Root } from '../../model/event.js'
import type { WorkOptions } from '../../model/progress.js'
import type { Location } from '../../model/source.js'
import type { KnownRoot, KnownSources } from '../known-sources.js'
import type { SyncReport } from '../report.js'
import type { PlannedFile, Restoration } from '../restore/restoration.js'
import type { FileHistories } from './files/file-histories.js'
import type { Claim } from './store.js'
import type { Stores } from './stores.js'

/** What it takes to journal a file. */
export interface Ingestion {
  log: Pick<Log, 'db' | 'engine' | 'formats' | 'limits' | 'readOnly' | 'submit' | 'host' | 'hostScope'>
  known: KnownSources
  stores: Stores
}

/**
 * How stores are turned into events, and events back into files. Lines and bytes are followed by offset, and whole
 * files and databases record by record. Scanning, ingesting, restoring, offloading and watching know only this.
 */
export interface StoreKind {
  /** Whether a file at this path may be of this kind. */
  matches(stores: Stores, path: string, root?: KnownRoot): boolean
  /** Changes whenever the file's content does. */
  stampOf(path: string, stats: Stats, stores: Stores): string
  /** The file whose content changes when this one is written, where that is another. */
  fileBehind?(path: string): string | undefined
  /** By path, what the last sync saw of each file, or only of those that are asked for. */
  lastSeen(ingestion: Ingestion, only?: readonly string[]): Promise<[path: string, seen: (root?: KnownRoot) => Seen][]>
  /** Journals what the files have gained or changed. Gives the paths that no other kind need look at. */
  ingest(ingestion: Ingestion, files: readonly FoundFile[], run: IngestRun): Promise<ReadonlySet<string>>
  /** The sessions that `ingest` would add to. It changes nothing. */
  preview(
    ingestion: Ingestion,
    file: FoundFile,
    run: { signal: AbortSignal; histories: FileHistories },
  ): Promise<string[]>
  planRestore(ingestion: Ingestion, restoration: Restoration): Promise<PlannedFile[]>
  /** One for each session in each of this machine's files. */
  heldFiles(ingestion: Ingestion): Promise<HeldFile[]>
}

export interface Seen {
  stamp?: string
  /** Whether this kind answers for the file, and counts it as found or missing. */
  isSource: boolean
  known?: SourceWatermark
  /** Where it was synced from, for a file without `known` that lies in no registered folder. */
  locate?(): Promise<Location | undefined>
}

/** A file that may hold something new. */
export interface FoundFile {
  location: Location
  stats: Pick<Stats, 'ino' | 'size' | 'mtimeMs' | 'ctimeMs'>
  known?: SourceWatermark
  /** The registered file or folder that it was found under, with any session or format that the caller gave. */
  root: Root
  /** Whose it is, when that is not for the file to say. */
  claim?: Claim
  /** Verifies only the last slice of what is known, and leaves the rest to the next sync. */
  quick?: boolean
}

export interface IngestRun extends WorkOptions {
  signal: AbortSignal
  /** It is added to as the work goes on. */
  report: SyncReport
  /** Also reads the sessions of a database whose marks have not changed. */
  ignoresMarks?: boolean
  /** Hears how many of the files are not yet in the journal. */
  onPending?(files: number): void
}

export interface HeldFile {
  sessionId: string
  location: Location
  /** Why it is no one session's. */
  whyShared?: string
  /** The source that has its exact bytes. */
  source?: SourceWatermark
  /** Makes such a source, for a file that is held only in content. */
  keepBytes?(signal: AbortSignal): Promise<SourceWatermark | undefined>
}
