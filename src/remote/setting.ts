import { findWatermark, type Watermark, watermarks } from '../../projections/watermarks.js'
import type { Commit } from '../log/commit.js'
import { invalidInput } from '../model/journal-error.js'
import type { Database } from '../model/projection.js'

const KEY = 'remote'

/** An event of a log, by which a later reader knows that it still has the same log before it. */
export interface Point {
  position: number
  hash: string | null
}

export const START: Point = { position: 0, hash: null }

export interface SyncState {
  /** The name that this journal's backup goes under, if that is not its id. */
  writer?: string
  /** When it took that name, since another copy of the journal wrote to its backup. */
  copiedAt?: number
  /** Where the last push left that backup. */
  pushed: Point
  /** By a journal's id, up to where its events are not pushed from here, since other backups have them. */
  relied: Record<string, number>
  /** By a backup's name, up to where its events are pushed from here all the same, since it has lost some of them. */
  carried?: Record<string, number>
  /** When a sync last had something to do, and did it. */
  syncedAt?: number
  /** Why the last sync failed, if it did. */
  error?: string
}

/**
 * The journal's remote. `path` is its place, and `position` says how far the log needs no push. It is no event, since
 * it means nothing on another machine, and it holds neither the key nor a credential.
 */
export type RemoteSetting = Watermark<SyncState> & { path: string }

export function findRemote(db: Database): Promise<RemoteSetting | undefined> {
  return findWatermark(db, '', KEY) as Promise<RemoteSetting | undefined>
}

export async function requireRemote(db: Database): Promise<RemoteSetting> {
  const setting = await findRemote(db)
  if (!setting) throw invalidInput('The journal has no remote. Run: session-journal remote add <place>')
  return setting
}

export function writerOf({ journalId }: { journalId: string }, setting: RemoteSetting | undefined): string {
  return setting?.detail.writer ?? journalId
}

export function newRemote(path: string): RemoteSetting {
  return {
    sessionId: '',
    key: KEY,
    kind: 'remote',
    position: 0,
    host: null,
    path,
    detail: { pushed: START, relied: {} },
  }
}

export function putRemote({ rows }: Commit, setting: RemoteSetting): void {
  rows.put(watermarks<SyncState>(), setting)
}

export function deleteRemote({ rows }: Commit): void {
  rows.delete(watermarks(), '', KEY)
}

/** Changes the setting as it is under the lock, unless the remote has been removed or moved. */
export async function noteRemote(
  commit: Commit,
  path: string,
  { position, ...state }: Partial<SyncState> & { position?: number },
): Promise<void> {
  const setting = await commit.rows.get(watermarks<SyncState>(), '', KEY)
  if (setting?.path !== path) return
  putRemote(commit, {
    ...setting,
    path,
    position: position ?? setting.position,
    detail: { ...setting.detail, ...state },
  })
}
