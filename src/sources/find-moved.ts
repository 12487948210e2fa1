import { existsSync } from 'node:fs'
import { basename, dirname } from 'node:path'
import type { SourceState, SourceWatermark } from '../../projections/sources.js'
import { listWatermarks } from '../../projections/watermarks.js'
import type { Log } from '../log/log.js'
import { inodeOf } from '../model/source.js'
import { findDivergence, readExtents } from './extents.js'
import type { Claim } from './layouts/layout.js'
import type { SourceFile } from './source-file.js'

/** Finds the known source that a file at a new path continues. */
export class MoveFinder {
  readonly #log: Log
  #byInode: Map<string | undefined, SourceWatermark> | undefined

  constructor(log: Log) {
    this.#log = log
  }

  async find(path: string, file: SourceFile, claim: Claim): Promise<SourceWatermark | undefined> {
    const { db, hostScope: host } = this.#log
    if (!claim.byPath) {
      const siblings = await listWatermarks<SourceState>(db, 'source', { host, sessionIds: [claim.sessionId] })
      const left = siblings.filter((source) => basename(source.path as string) === basename(path) && isGone(source))
      // Side files can share a name, so there the folder must match too.
      return left.find((source) => claim.mode === 'lines' || folderName(source.path as string) === folderName(path))
    }
    this.#byInode ??= new Map(
      (await listWatermarks<SourceState>(db, 'source', { host })).map((source) => [
        inodeOf(source.detail.stat),
        source,
      ]),
    )
    const source = this.#byInode.get(inodeOf(file.stamp))
    if (!source || source.detail.size === 0 || !isGone(source)) return undefined
    // Inodes are reused, so the bytes must agree as well.
    const extents = (await readExtents(db, source.sessionId)).get(source.detail.source) ?? []
    return (await findDivergence(db, file, extents, 'bytes')) ? undefined : source
  }
}

function isGone({ path }: SourceWatermark): boolean {
  return !existsSync(path as string)
}

function folderName(path: string): string {
  return basename(dirname(path))
}
