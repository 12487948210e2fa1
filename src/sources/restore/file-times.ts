import { basename, dirname, join } from 'node:path'
import type { SourceWatermark } from '../../../projections/sources.js'
import type { Agent } from '../../agents/agent.js'
import { scanEnvelopes } from '../../log/event-queries.js'
import { openEnvelope } from '../../log/event-row.js'
import { DAY_MS } from '../../model/check.js'
import { ensure } from '../../model/ensure.js'
import { sessionStream } from '../../model/ids.js'
import { fullPath, modifiedAt } from '../../model/source.js'
import { namesIn, statsOf, withSlashes } from '../paths.js'
import { faultOfFile } from '../report.js'
import type { Ingestion } from '../stores/store-kind.js'
import type { PlannedFile } from './restoration.js'

/** How long a file that is due for its agent's clean-up is spared. */
const GRACE_MS = DAY_MS
const LONGEST_STEP_MS = 10_000

interface Dated {
  path: string
  source: SourceWatermark
  time: number
}

/** A file's time on the disk, and when its agent wrote it. They differ once a restore has spared it. */
interface Ranked {
  time: number
  writtenAt: number
}

/**
 * By path, the modification time that each file gets. Agents continue the session with the newest, so it is the
 * original one. A file that its agent would then remove gets the oldest time that spares it, in its place in the order.
 */
export async function chooseTimes(
  ingestion: Ingestion,
  agents: readonly Agent[],
  files: readonly PlannedFile[],
): Promise<Map<string, number>> {
  const now = Date.now()
  const times = new Map<string, number>()
  const byFolder = new Map<string, Dated[]>()
  for (const { target, source, session } of files) {
    const path = fullPath(target)
    if (!source || times.has(path)) continue
    // A hook leaves no stamp. Another machine's clock may have been ahead.
    const time = Math.min(modifiedAt(source.detail.stat) ?? source.detail.latest ?? session?.lastRecordedAt ?? now, now)
    times.set(path, time)
    ensure(byFolder, dirname(path), () => []).push({ path, source, time })
  }

  const writes = new WriteTimes(ingestion.log)
  for (const [folder, dated] of byFolder) {
    const [{ path, source }] = dated as [Dated]
    const retention = agents.find(({ name }) => name === source.detail.format)?.retention?.(withSlashes(path))
    if (retention === undefined) continue
    const grace = Math.min(GRACE_MS, retention / 2)
    const [oldest, newest] = [now - retention + grace / 4, now - retention + grace]
    const due: (Dated & Ranked)[] = []
    for (const file of dated) if (file.time < newest) due.push({ ...file, writtenAt: await writes.of(file) })
    if (due.length === 0) continue

    const others: Ranked[] = []
    for (const name of namesIn(folder)) {
      const stats = statsOf(join(folder, name))
      if (!stats?.isFile() || stats.mtimeMs <= oldest || stats.mtimeMs > newest) continue
      const [source, time] = [await ingestion.known.fileAt(join(folder, name)), stats.mtimeMs]
      others.push({ time, writtenAt: source ? await writes.of({ source, time }) : time })
    }
    due.sort((a, b) => b.writtenAt - a.writtenAt)
    let before = newest
    for (const [index, { path, writtenAt }] of due.entries()) {
      for (const other of others) if (other.writtenAt > writtenAt) before = Math.min(before, other.time)
      const after = others.reduce((most, { time }) => (time < before ? Math.max(most, time) : most), oldest)
      before -= Math.min(LONGEST_STEP_MS, (before - after) / (due.length - index + 1))
      times.set(path, before)
    }
  }
  return times
}

/** Finds a file's time when the journal first had all of it. The last sync may have seen one that a restore gave. */
class WriteTimes {
  readonly #log: Ingestion['log']
  /** By session, and then by a file's name and size. */
  readonly #first = new Map<string, Promise<Map<string, number | undefined>>>()

  constructor(log: Ingestion['log']) {
    this.#log = log
  }

  async of({ source: { sessionId, detail }, time }: Pick<Dated, 'source' | 'time'>): Promise<number> {
    const first = await ensure(this.#first, sessionId, () => this.#read(sessionId))
    return Math.min(first.get(`${basename(detail.path)} ${detail.size}`) ?? detail.latest ?? time, time)
  }

  async #read(sessionId: string): Promise<Map<string, number | undefined>> {
    const first = new Map<string, number | undefined>()
    try {
      for await (const row of scanEnvelopes(this.#log.db, { stream: sessionStream(sessionId) })) {
        const { header, meta } = openEnvelope(row)
        const { path, offset } = (header ?? {}) as { path?: string; offset?: number }
        const key = `${basename(path ?? '')} ${(offset ?? 0) + row.size}`
        if (offset !== undefined && !first.has(key)) first.set(key, modifiedAt(meta?.stat))
      }
    } catch (error) {
      // The file's own turn meets the same damage, and reports it.
      faultOfFile(error)
    }
    return first
  }
}
