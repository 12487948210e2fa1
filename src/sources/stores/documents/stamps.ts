import type { Stats } from 'node:fs'
import { dirname, join } from 'node:path'
import manifest from '../../../../package.json' with { type: 'json' }
import { cache, listCached } from '../../../log/cache.js'
import type { HostReader, LogReader, LogStorage } from '../../../log/event-queries.js'
import type { Log } from '../../../log/log.js'
import { digestOf } from '../../../model/ids.js'
import type { Formats } from '../../../model/reading.js'
import { stampOf, withOtherStamps } from '../../../model/source.js'
import { statsOf, withSlashes } from '../../paths.js'
import type { Ingestion } from '../store-kind.js'
import type { Stores } from '../stores.js'
import { stampWithWal } from './sqlite.js'

/** Changes whenever the file does, or its WAL, or another of the files that its document is spread over. */
export function stampOfFiles(path: string, stats: Stats, stores: Stores): string {
  const stamp = stampWithWal(path, stats)
  const others = stores.spreadAt(path)?.filesOf(withSlashes(path))
  const stamps = others?.flatMap((name) => statsOf(join(dirname(path), name)) ?? []).map(stampOf)
  return stamps ? withOtherStamps(stamp, stamps) : stamp
}

/** A file as it was when it was last read whole. It is no event: without it, the file is only read again. */
export interface Stamp {
  stamp: string
  recognised: boolean
}

/** A stamp that no file has. */
export const READ_AGAIN = ''

interface CachedStamp extends Stamp {
  /** The versions of the package and of the readers that looked at the file. */
  readBy?: string
}

/** Raise it when a store takes more from a file than it did: each document is then read once more. */
const STORES_VERSION = 2

export function currentVersions({ all }: Formats): string {
  return digestOf(
    JSON.stringify([manifest.version, STORES_VERSION, all.map(({ name, version = 1 }) => [name, version])]),
  )
}

/** A file that other versions looked at counts as changed, since this one may recognise it, or take more from it. */
export async function knownStamps(
  log: LogStorage & HostReader & LogReader,
  path?: string | readonly string[],
): Promise<Map<string, Stamp>> {
  const rows = await listCached<CachedStamp>(log, { kind: 'stamp', host: log.hostScope, path })
  const readBy = currentVersions(log.formats)
  const valid = rows.filter(({ detail }) => detail.recognised || detail.readBy === readBy)
  return new Map(
    valid.map(({ path, detail }) => [
      path as string,
      detail.readBy === readBy ? detail : { ...detail, stamp: READ_AGAIN },
    ]),
  )
}

export function saveStamp(
  log: Pick<Log, 'submit' | 'formats' | 'host' | 'hostScope'>,
  path: string,
  stamp: Stamp,
): Promise<void> {
  const key = `stamp:${digestOf(`${log.hostScope}\n${path}`)}`
  const detail: CachedStamp = { ...stamp, readBy: currentVersions(log.formats) }
  return log.submit({
    bytes: 0,
    decide: async ({ rows }) => rows.put(cache(), { sessionId: '', key, kind: 'stamp', host: log.host, path, detail }),
  })
}

/**
 * For each session of a database, the mark that it had when it was last read, paired with the digest of what was read.
 * So a mark counts only while the journal holds just that. Like a stamp, it only saves work.
 */
export class Marks {
  readonly #log: Ingestion['log']
  readonly #key: string
  readonly #marks = new Map<string, string>()
  readonly #pairs: string[] = []
  #last: Promise<Set<string>> | undefined

  constructor(log: Ingestion['log'], path: string) {
    this.#log = log
    this.#key = `marks:${digestOf(`${log.hostScope}\n${path}`)}`
  }

  /** Notes a session's mark, and says whether the journal's digest is that of what the database had under it. */
  async isCurrent(sessionId: string, mark: string, digest: string | undefined): Promise<boolean> {
    this.#marks.set(sessionId, digestOf(mark))
    this.#last ??= this.#load()
    const pair = this.#pairOf(sessionId, digest)
    const isCurrent = (await this.#last).has(pair)
    if (isCurrent) this.#pairs.push(pair)
    return isCurrent
  }

  /** Whether syncs go by marks in this file. */
  async areKept(): Promise<boolean> {
    return (await this.#load()).size > 0
  }

  noteRead(sessionId: string, digest: string): void {
    if (this.#marks.has(sessionId)) this.#pairs.push(this.#pairOf(sessionId, digest))
  }

  async save(): Promise<void> {
    if (this.#marks.size === 0) return
    const detail = { readBy: currentVersions(this.#log.formats), pairs: this.#pairs }
    const row = { sessionId: '', key: this.#key, kind: 'marks', host: this.#log.host, path: null, detail } as const
    await this.#log.submit({ bytes: 0, decide: async ({ rows }) => rows.put(cache(), row) })
  }

  async #load(): Promise<Set<string>> {
    const [row] = await listCached<{ readBy: string; pairs: string[] }>(this.#log, { kind: 'marks', key: this.#key })
    return new Set(row?.detail.readBy === currentVersions(this.#log.formats) ? row.detail.pairs : [])
  }

  #pairOf(sessionId: string, digest: string | undefined): string {
    return digestOf(`${this.#marks.get(sessionId)} ${digest}`).slice(0, 16)
  }
}
