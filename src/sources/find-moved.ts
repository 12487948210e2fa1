import { basename, dirname } from 'node:path'
import type { SourceState, SourceWatermark } from '../../projections/sources.js'
import { listWatermarks } from '../../projections/watermarks.js'
import type { Log } from '../log/log.js'
import { ensure } from '../model/ensure.js'
import { inodeOf } from '../model/source.js'
import { findDivergence } from './extents.js'
import type { FileHistories } from './file-histories.js'
import type { Intake } from './intake.js'
import type { Claim } from './layouts/layout.js'
import type { SourceFile } from './source-file.js'

/** Finds the known source that a file at a new path continues. It gives each source away once. */
export class MoveFinder {
  readonly #log: Log
  readonly #histories: FileHistories
  /** For each session, its sources by file name. */
  readonly #byName = new Map<string, Map<string, SourceWatermark[]>>()
  /** The names that were looked for, of files that are named after their session. */
  readonly #sought = new Set<string>()
  #byInode: Map<string | undefined, SourceWatermark> | undefined

  constructor(log: Log, histories: FileHistories) {
    this.#log = log
    this.#histories = histories
  }

  /** `intake` has what this sync has yet to commit. */
  find(path: string, file: SourceFile, claim: Claim, intake: Intake): Promise<SourceWatermark | undefined> {
    return claim.byPath ? this.#withInode(file) : this.#withName(path, file, claim, intake)
  }

  async #withName(path: string, file: SourceFile, claim: Claim, intake: Intake): Promise<SourceWatermark | undefined> {
    const { sessionId, mode } = claim
    const name = basename(path)
    const isUnique = mode === 'lines' || name.includes(sessionId)
    // A file that is renamed during a sync can be met twice, the second time before its source is committed.
    if (isUnique && this.#sought.has(`${sessionId}/${name}`)) {
      await intake.flush()
      this.#byName.delete(sessionId)
    }
    this.#sought.add(`${sessionId}/${name}`)
    const namesakes = (await this.#sourcesOf(sessionId)).get(name) ?? []
    // Other side files can share a name, so there the folder must match too.
    const index = namesakes.findIndex(
      (source) => (isUnique || folderName(source.path as string) === folderName(path)) && isGone(source, file),
    )
    return index < 0 ? undefined : namesakes.splice(index, 1)[0]
  }

  async #withInode(file: SourceFile): Promise<SourceWatermark | undefined> {
    this.#byInode ??= new Map((await this.#list()).map((source) => [source.detail.inode, source]))
    const source = this.#byInode.get(inodeOf(file.stamp))
    if (!source || !isGone(source, file) || !(await continues(this.#log, this.#histories, file, source)))
      return undefined
    this.#byInode.delete(inodeOf(file.stamp))
    return source
  }

  async #sourcesOf(sessionId: string): Promise<Map<string, SourceWatermark[]>> {
    const known = this.#byName.get(sessionId)
    if (known) return known
    const byName = new Map<string, SourceWatermark[]>()
    for (const source of await this.#list([sessionId])) {
      ensure(byName, basename(source.path as string), () => []).push(source)
    }
    this.#byName.set(sessionId, byName)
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

/** The open file itself may be back at the source's path by now. */
function isGone({ path }: SourceWatermark, file: SourceFile): boolean {
  return !file.differsFromFileAt(path as string)
}

function folderName(path: string): string {
  return basename(dirname(path))
}
