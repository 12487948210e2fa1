import { cache, listCached } from '../../../log/cache.js'
import { digestOf } from '../../../model/ids.js'
import { fullPath, stampOf } from '../../../model/source.js'
import type { KnownRoot } from '../../known-sources.js'
import { currentVersions } from '../documents/stamps.js'
import type { FoundFile, Ingestion, Seen } from '../store-kind.js'

// A purge takes a session's watermarks, and often leaves its files. Without a note of them, every sync would open each
// one again to learn whose it is.

const ROWS_PER_COMMIT = 1000

/** What decides whose a file is, beside its bytes: what its root says of it, and the readers. */
type Note = [stamp: string, readBy: string, sessionId: string | null, format: string | null]

export async function notePurgedFiles(log: Ingestion['log'], files: readonly FoundFile[]): Promise<void> {
  const readBy = files.length > 0 ? currentVersions(log.formats) : ''
  const notes = files.map(({ location, stats, root }) => {
    const path = fullPath(location)
    const detail: Note = [stampOf(stats), readBy, root.sessionId ?? null, root.format ?? null]
    const key = `purged:${digestOf(`${log.hostScope}\n${path}`)}`
    return { sessionId: '', key, kind: 'purged', host: log.host, path, detail } as const
  })
  while (notes.length > 0) {
    const batch = notes.splice(0, ROWS_PER_COMMIT)
    await log.submit({
      bytes: 0,
      async decide({ rows }): Promise<void> {
        for (const note of batch) rows.put(cache(), note)
      },
    })
  }
}

/** The files that were last found to be a purged session's, by path. */
export async function purgedFiles(
  log: Ingestion['log'],
  only: readonly string[] | undefined,
): Promise<[string, (root?: KnownRoot) => Seen][]> {
  const notes = await listCached<Note>(log, { kind: 'purged', host: log.hostScope, path: only })
  const versions = notes.length > 0 ? currentVersions(log.formats) : ''
  return notes.map(({ path, detail: [stamp, readBy, sessionId, format] }) => [
    path as string,
    (root) => {
      const holds = readBy === versions && (root?.sessionId ?? null) === sessionId && (root?.format ?? null) === format
      return { isSource: false, stamp: holds ? stamp : undefined }
    },
  ])
}
