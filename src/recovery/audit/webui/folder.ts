import { readdirSync, statSync } from 'node:fs'
import { join, posix } from 'node:path'
import type { Log } from '../../../log/log.js'
import { JournalError } from '../../../model/journal-error.js'
import type { JsonObject } from '../../../model/json.js'
import { fullPath, type Location } from '../../../model/source.js'
import { asJsonFile } from '../../../sources/documents/document-kind.js'
import { TOMBSTONES } from '../../../sources/documents/hermes-webui.js'
import { knownStamps } from '../../../sources/documents/stamps.js'
import { syncDocuments } from '../../../sources/documents/sync-documents.js'
import { emptyReport } from '../../../sources/report.js'
import { currentStamp, writeFileSafely } from '../../../sources/write-file.js'
import { isDeleted, isOffloaded, tombstonesIn } from '../deletions.js'
import { guarded } from '../failures.js'
import type { Check, Finding, Inspection } from '../finding.js'
import { isUnreadable, readJson } from '../read-json.js'
import { syncedFiles } from '../synced-files.js'
import { asSaved, type Saved } from './saved-session.js'

/** A file as it was read, and the one way to change it. */
export interface Opened {
  /** `undefined` if there is no file. */
  value: unknown
  replace(value: JsonObject | unknown[]): Promise<void>
}

/** A check of each of hermes-webui's folders that has a file of some kind. `mark` matches the end of its path. */
export function inWebuiFolders(mark: RegExp, examine: (folder: WebuiFolder) => AsyncIterable<Finding>): Check {
  async function* enter(inspection: Inspection, location: Location): AsyncGenerator<Finding> {
    const folder = new WebuiFolder(inspection, location, await tombstonesIn(inspection.log, fullPath(location)))
    yield* guarded({ path: folder.path }, examine(folder))
  }
  return async function* (inspection) {
    const seen = new Set<string>()
    for await (const file of syncedFiles(inspection, mark)) {
      const location = { ...file, path: `/${file.path}`.replace(mark, '').slice(1) }
      const path = fullPath(location)
      if (!seen.has(path)) yield* guarded({ path: join(path, TOMBSTONES) }, enter(inspection, location))
      seen.add(path)
    }
  }
}

export class WebuiFolder {
  readonly log: Log
  readonly path: string
  readonly #inspection: Inspection
  readonly #location: Location
  readonly #tombstones: ReadonlySet<unknown>

  constructor(inspection: Inspection, location: Location, tombstones: ReadonlySet<unknown>) {
    this.log = inspection.log
    this.path = fullPath(location)
    this.#inspection = inspection
    this.#location = location
    this.#tombstones = tombstones
  }

  pathOf(name: string): string {
    return join(this.path, name)
  }

  /** The sessions that have a file with this ending. */
  idsWith(suffix: string): string[] {
    const names = readdirSync(this.path).filter((name) => name.endsWith(suffix) && !name.startsWith('_'))
    return names.map((name) => name.slice(0, -suffix.length)).sort()
  }

  /** Whether somebody meant the session to be gone. */
  async isDismissed(id: string): Promise<boolean> {
    return this.#tombstones.has(id) || (await isDeleted(this.log, id))
  }

  isOffloaded(id: string): Promise<boolean> {
    const path = this.pathOf(`${id}.json`)
    return currentStamp(path) ? Promise.resolve(false) : isOffloaded(this.log, path)
  }

  /** `undefined` if the file cannot be read, or is not that session's. */
  async saved(id: string, suffix: string): Promise<Saved | undefined> {
    try {
      return asSaved((await this.open(id + suffix)).value, id)
    } catch (error) {
      if (isUnreadable(error)) return undefined
      throw error
    }
  }

  /** Throws if the file does not parse. */
  async open(name: string): Promise<Opened> {
    await this.#inspection.pause()
    const stamp = currentStamp(this.pathOf(name))
    return { value: await readJson(this.log, this.pathOf(name)), replace: (value) => this.#replace(name, stamp, value) }
  }

  async #replace(name: string, stamp: string | undefined, value: JsonObject | unknown[]): Promise<void> {
    const path = this.pathOf(name)
    const isKept = stamp === undefined || (await this.#journal(name)) === stamp
    if (!isKept || !(await writeFileSafely(path, [asJsonFile(value)], stamp)))
      throw new JournalError(
        'io_error',
        `${path} changed meanwhile or could not be journaled, so it was left as it is. Repair again.`,
      )
    await this.#journal(name)
  }

  /** Gives the stamp of the version that the journal now holds, if it holds all of it. */
  async #journal(name: string): Promise<string | undefined> {
    const path = this.pathOf(name)
    const location = { ...this.#location, path: posix.join(this.#location.path, name) }
    const report = emptyReport()
    await syncDocuments(this.log, [{ location, stats: statSync(path), said: {} }], report, this.#inspection.signal)
    const known = (await knownStamps(this.log, path)).get(path)
    return known?.recognised && report.warnings.length === 0 ? known.stamp : undefined
  }
}
