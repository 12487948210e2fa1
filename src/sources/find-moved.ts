import { existsSync } from 'node:fs'
import { basename, dirname } from 'node:path'
import type { SourceState, SourceWatermark } from '../../projections/sources.js'
import { listWatermarks } from '../../projections/watermarks.js'
import type { Log } from '../log/log.js'
import { ensure } from '../model/ensure.js'
import { inodeOf } from '../model/source.js'
import { findDivergence } from './extents.js'
import type { FileHistories } from './file-histories.js'
import type { Claim } from './layouts/layout.js'
import type { SourceFile } from './source-file.js'

/** Finds the known source that a file at a new path continues. It gives each source away once. */
export class MoveFinder {
  readonly #log: Log
  readonly #histories: FileHistories
  /** For each session, its sources that are gone, by file name. */
  readonly #gone = new Map<string, Map<string, SourceWatermark[]>>()
  #byInode: Map<string | undefined, SourceWatermark> | undefined

  constructor(log: Log, histories: FileHistories) {
    this.#log = log
    this.#histories = histories
  }

  find(path: string, file: SourceFile, claim: Claim): Promise<SourceWatermark | undefined> {
    return claim.byPath ? this.#withInode(file) : this.#withName(path, claim)
  }

  async #withName(path: string, { sessionId, mode }: Claim): Promise<SourceWatermark | undefined> {
    const namesakes = (await this.#goneFrom(sessionId)).get(basename(path)) ?? []
    // Side files can share a name, so there the folder must match too.
    const index = namesakes.findIndex(
      (gone) => mode === 'lines' || folderName(gone.path as string) === folderName(path),
    )
    return index < 0 ? undefined : namesakes.splice(index, 1)[0]
  }

  async #withInode(file: SourceFile): Promise<SourceWatermark | undefined> {
    this.#byInode ??= new Map((await this.#list()).map((source) => [inodeOf(source.detail.stat), source]))
    const source = this.#byInode.get(inodeOf(file.stamp))
    if (!source || !isGone(source) || !(await continues(this.#log, this.#histories, file, source))) return undefined
    this.#byInode.delete(inodeOf(file.stamp))
    return source
  }

  async #goneFrom(sessionId: string): Promise<Map<string, SourceWatermark[]>> {
    const known = this.#gone.get(sessionId)
    if (known) return known
    const byName = new Map<string, SourceWatermark[]>()
    for (const source of (await this.#list([sessionId])).filter(isGone)) {
      ensure(byName, basename(source.path as string), () => []).push(source)
    }
    this.#gone.set(sessionId, byName)
    return byName
  }

  #list(sessionIds?: string[]): Promise<SourceWatermark[]> {
    return listWatermarks<SourceState>(this.#log.db, 'source', { host: this.#log.hostScope, sessionIds })
  }
}

/** Whether a file starts with all that a source holds. Inodes are reused, so an equal one proves no move without this. */
export async function continues(
  { db }: Log,
  histories: FileHistories,
  file: SourceFile,
  source: SourceWatermark,
): Promise<boolean> {
  return source.detail.size > 0 && !(await findDivergence(db, file, await histories.extentsOf(source), 'bytes'))
}

function isGone({ path }: SourceWatermark): boolean {
  return !existsSync(path as string)
}

function folderName(path: string): string {
  return basename(dirname(path))
}
