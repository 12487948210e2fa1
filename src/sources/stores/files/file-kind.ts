import { isPurged } from '../../../../projections/session-queries.js'
import type { SourceWatermark } from '../../../../projections/sources.js'
import { fullPath, stampOf } from '../../../model/source.js'
import { type KnownRoot, latestSource } from '../../known-sources.js'
import type { Seen, StoreKind } from '../store-kind.js'
import { isBesidePlainForm, wasLeftUnread } from './bind-file.js'
import { readHead } from './decoded-text.js'
import { whyPrivate } from './file-head.js'
import { ingestFiles } from './ingest-files.js'
import { isAsStored } from './masked-files.js'
import { purgedFiles } from './purged-files.js'
import { planFiles } from './restore-files.js'

/** Files of lines and files that are kept as bytes. The journal follows them by offset, and holds their exact bytes. */
export const fileKind: StoreKind = {
  matches: (stores, path, root) => root?.isFile || stores.matches(path),
  stampOf: (_, stats) => stampOf(stats),
  ingest: ingestFiles,
  planRestore: planFiles,

  async lastSeen({ log, known, stores }, only) {
    const byPath = new Map<string, SourceWatermark[]>()
    const alsoPacked = new Set<string>()
    for (const source of await known.files({ path: only })) {
      const path = source.path as string
      // Nearly every path has one source, and a list that is pushed to takes room for seventeen.
      byPath.set(path, byPath.get(path)?.concat(source) ?? [source])
      if (path.endsWith('.zst')) alsoPacked.add(path.slice(0, -'.zst'.length))
    }
    const mustBeReadAgain = (source: SourceWatermark): boolean =>
      wasLeftUnread(stores, source) ||
      (alsoPacked.has(source.path as string) && !stores.claimByPath(source.path as string))
    const seen = (await purgedFiles(log, only)).filter(([path]) => !byPath.has(path))
    for (const [path, sources] of byPath) seen.push([path, (root) => seenAs(sources, root, mustBeReadAgain)])
    return seen
  },

  async preview({ log, stores }, { location, known, root }, { signal, histories }) {
    const path = fullPath(location)
    if (isBesidePlainForm(stores, path)) return []
    if (known)
      return !wasLeftUnread(stores, known) && (await isAsStored(log, histories, known, signal)) ? [] : [known.sessionId]
    const claim =
      stores.claimByPath(path) ??
      (await readHead(path, log.limits, signal, (head) =>
        whyPrivate(path, head, log) ? undefined : stores.claim(path, head, root),
      ))
    if (!claim || (await isPurged(log.db, claim)) || (await histories.isLeftByPurged(claim, path))) return []
    return [claim.sessionId]
  },

  async heldFiles({ known }) {
    return (await known.files()).map((source) => ({ sessionId: source.sessionId, location: source.detail, source }))
  },
}

/** A file gets no stamp, and so is read again, also when the caller names another format for it. */
function seenAs(
  sources: readonly SourceWatermark[],
  root: KnownRoot | undefined,
  mustBeReadAgain: (source: SourceWatermark) => boolean,
): Seen {
  const known = latestSource(sources, root?.sessionId)
  const { mode, format, stat } = known?.detail ?? {}
  const isSameFormat = root?.format === undefined || mode !== 'lines' || root.format === format
  return {
    known,
    isSource: known !== undefined,
    stamp: isSameFormat && known && !mustBeReadAgain(known) ? stat : undefined,
  }
}
