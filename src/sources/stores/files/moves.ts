import { basename, dirname } from 'node:path'
import type { SourceWatermark } from '../../../../projections/sources.js'
import { ensure } from '../../../model/ensure.js'
import { fullPath, inodeOf } from '../../../model/source.js'
import { plainFormOf } from '../../paths.js'
import { faultOfFile } from '../../report.js'
import type { Claim } from '../store.js'
import type { FoundFile, Ingestion } from '../store-kind.js'
import { continues } from './compare-file.js'
import { FileHistories } from './file-histories.js'
import { SourceFile } from './source-file.js'
import { Intake, SourceWriter } from './source-writer.js'

/** Finds the known source that a file at a new path continues. It gives each source away once. */
export class MoveFinder {
  readonly #ingestion: Ingestion
  readonly #histories: FileHistories
  /** For each session, its sources by file name. */
  readonly #byName = new Map<string, Map<string, SourceWatermark[]>>()
  /** The names that were looked for, of files that are named after their session. */
  readonly #sought = new Set<string>()
  #byInode: Map<string | undefined, SourceWatermark> | undefined

  constructor(ingestion: Ingestion, histories: FileHistories) {
    this.#ingestion = ingestion
    this.#histories = histories
  }

  /** `intake` has what this sync has yet to commit. */
  find(path: string, file: SourceFile, claim: Claim, intake: Intake): Promise<SourceWatermark | undefined> {
    return claim.byPath ? this.#withInode(file) : this.#withName(path, file, claim, intake)
  }

  async #withName(path: string, file: SourceFile, claim: Claim, intake: Intake): Promise<SourceWatermark | undefined> {
    const { sessionId, mode } = claim
    const name = plainFormOf(basename(path))
    const isUnique = mode === 'lines' || name.includes(sessionId)
    // A file that is renamed during a sync can be met twice, the second time before its source is committed.
    if (isUnique && this.#sought.has(`${sessionId}/${name}`)) {
      await intake.flush()
      this.#byName.delete(sessionId)
    }
    this.#sought.add(`${sessionId}/${name}`)
    const namesakes = (await this.#sourcesOf(sessionId)).get(name) ?? []
    // Other side files can share a name, so there the folder must match too.
    const isReplaced = (source: SourceWatermark): boolean => mode === 'lines' && source.path === `${path}.zst`
    const index = namesakes.findIndex(
      (source) =>
        (isUnique || folderName(source.path as string) === folderName(path)) &&
        (isGone(source, file) || isReplaced(source)),
    )
    return index < 0 ? undefined : namesakes.splice(index, 1)[0]
  }

  async #withInode(file: SourceFile): Promise<SourceWatermark | undefined> {
    this.#byInode ??= new Map((await this.#list()).map((source) => [source.detail.inode, source]))
    const source = this.#byInode.get(inodeOf(file.stamp))
    if (!source || !isGone(source, file) || !(await continues(this.#ingestion.log, this.#histories, file, source)))
      return undefined
    this.#byInode.delete(inodeOf(file.stamp))
    return source
  }

  async #sourcesOf(sessionId: string): Promise<Map<string, SourceWatermark[]>> {
    const known = this.#byName.get(sessionId)
    if (known) return known
    const byName = new Map<string, SourceWatermark[]>()
    for (const source of await this.#list([sessionId])) {
      ensure(byName, plainFormOf(basename(source.path as string)), () => []).push(source)
    }
    this.#byName.set(sessionId, byName)
    return byName
  }

  #list(sessionIds?: string[]): Promise<SourceWatermark[]> {
    return this.#ingestion.known.files({ sessionIds })
  }
}

/** The open file itself may be back at the source's path by now. */
function isGone({ path }: SourceWatermark, file: SourceFile): boolean {
  return !file.differsFromFileAt(path as string)
}

function folderName(path: string): string {
  return basename(dirname(path))
}

export interface RotatedFile {
  found: FoundFile
  countEvent(): void
}

/**
 * Moves each source whose file was renamed while another took its place, and brings the files' `known` up to date.
 * Taken one by one, such files would look like a rewrite and a new source.
 */
export async function followRotations(ingestion: Ingestion, files: readonly RotatedFile[]): Promise<void> {
  const { log, known } = ingestion
  const byInode = new Map(files.map((file) => [String(file.found.stats.ino), file]))
  const histories = new FileHistories(log.db)
  const seen = new Set<RotatedFile>()

  async function follow(from: RotatedFile): Promise<void> {
    const source = from.found.known
    const inode = source?.detail.inode
    const to = inode === undefined || inode === String(from.found.stats.ino) ? undefined : byInode.get(inode)
    if (seen.has(from) || !source || !to) return
    seen.add(from)
    if (!(await hasMoved(ingestion, histories, source, to.found).catch(leaveToSync))) return
    // In a chain of renames, the last makes room for the one before.
    await follow(to)

    const intake = new Intake(log)
    const writerOf = (source: SourceWatermark): SourceWriter => SourceWriter.of(intake, source, () => to.countEvent())
    if (to.found.known) writerOf(to.found.known).retire()
    writerOf(source).move(to.found.location)
    await intake.flush()
    for (const file of [from, to]) {
      file.found = {
        ...file.found,
        known: await known.fileAt(fullPath(file.found.location), file.found.root.sessionId),
      }
    }
  }

  for (const file of files) await follow(file)
}

async function hasMoved(
  { log, stores }: Ingestion,
  histories: FileHistories,
  source: SourceWatermark,
  to: FoundFile,
): Promise<boolean> {
  const path = fullPath(to.location)
  const isThere = async (file: SourceFile): Promise<boolean> => {
    const claim = stores.claim(path, file, to.root)
    const mayBeIts = claim?.mode === 'lines' && (claim.byPath || claim.sessionId === source.sessionId)
    return mayBeIts && continues(log, histories, file, source)
  }
  const isStillHere = (file: SourceFile): Promise<boolean> => continues(log, histories, file, source)
  return (
    source.detail.mode === 'lines' &&
    (await SourceFile.use(path, isThere)) &&
    !(await SourceFile.use(source.path as string, isStillHere))
  )
}

/** The file's own turn meets the same fault, and reports it. */
function leaveToSync(error: unknown): false {
  faultOfFile(error)
  return false
}
