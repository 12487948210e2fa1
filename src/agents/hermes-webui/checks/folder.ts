import { readdirSync, readFileSync, statSync } from 'node:fs'
import { join, posix } from 'node:path'
import { isDeleted } from '../../../../projections/session-queries.js'
import { stringifyExact } from '../../../model/exact-json.js'
import { JournalError } from '../../../model/journal-error.js'
import { asArray, asObject, defined, type JsonObject, toNumber, tryParse } from '../../../model/json.js'
import { orNothing } from '../../../model/or-nothing.js'
import { fullPath, type Location } from '../../../model/source.js'
import { type Check, type Finding, guarded, type Inspection } from '../../../recovery/audit/finding.js'
import { isOffloaded, syncedFiles } from '../../../recovery/audit/look-ups.js'
import { checkReplaceable } from '../../../sources/offload/open-files.js'
import { emptyReport } from '../../../sources/report.js'
import { fingerprintOf } from '../../../sources/stores/documents/identify.js'
import { ingestDocuments } from '../../../sources/stores/documents/ingest-documents.js'
import { isUnreadable } from '../../../sources/stores/documents/read-document.js'
import { joinObject } from '../../../sources/stores/documents/split-object.js'
import { knownStamps } from '../../../sources/stores/documents/stamps.js'
import { storedItems } from '../../../sources/stores/documents/stored-items.js'
import { asJsonFile, byIndex, openWholeFile } from '../../../sources/stores/documents/whole-file.js'
import { ingestFile } from '../../../sources/stores/files/ingest-files.js'
import { SourceWriter } from '../../../sources/stores/files/source-writer.js'
import type { WholeFile } from '../../../sources/stores/store.js'
import type { Ingestion } from '../../../sources/stores/store-kind.js'
import { currentStamp, writeFileSafely } from '../../../sources/write-file.js'
import { TOMBSTONES, webuiReader } from '../stores.js'

/** A file as it was read, and the one way to change it. */
export interface Opened {
  /** `undefined` if there is no file. */
  value: unknown
  replace(value: JsonObject | unknown[]): Promise<void>
}

/** A check of each of hermes-webui's folders that has a file of some kind. `mark` matches the end of its path. */
export function inWebuiFolders(mark: RegExp, examine: (folder: WebuiFolder) => AsyncIterable<Finding>): Check {
  async function* enter(inspection: Inspection, location: Location): AsyncGenerator<Finding> {
    const folder = new WebuiFolder(inspection, location, await tombstonesIn(inspection.ingestion, fullPath(location)))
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
  readonly ingestion: Ingestion
  readonly path: string
  readonly #inspection: Inspection
  readonly #location: Location
  readonly #tombstones: ReadonlySet<unknown>

  constructor(inspection: Inspection, location: Location, tombstones: ReadonlySet<unknown>) {
    this.ingestion = inspection.ingestion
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
    return this.#tombstones.has(id) || (await isDeleted(this.ingestion.log.db, id))
  }

  isOffloaded(id: string): Promise<boolean> {
    const path = this.pathOf(`${id}.json`)
    return currentStamp(path) ? Promise.resolve(false) : isOffloaded(this.ingestion.known, path)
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
    return {
      value: openIfThere(this.ingestion, this.pathOf(name))?.json(),
      replace: async (value) =>
        this.#replace(name, stamp, stamp === undefined || (await this.#journal(name)) === stamp, value),
    }
  }

  /** Whether hermes-webui cannot read a file either. It can read one that is over a limit here, or that holds NaN. */
  isTorn(name: string): boolean {
    const path = this.pathOf(name)
    const stats = statSync(path, { throwIfNoEntry: false })
    if (!stats?.isFile() || stats.size > this.ingestion.log.limits.writeBytes) return false
    const text = orNothing(() => readFileSync(path, 'utf8'))
    if (text === undefined || tryParse(text.replace(/\b(NaN|Infinity)\b/g, '0')) !== undefined) return false
    return orNothing(() => openIfThere(this.ingestion, path)?.json()) === undefined
  }

  /** The torn bytes may hold a turn that is nowhere else, so they become a source of the session first. */
  async replaceTorn(sessionId: string, stamp: string | undefined, value: Saved): Promise<void> {
    const name = `${sessionId}.json`
    const claim = { sessionId, format: webuiReader.name, mode: 'bytes', displaced: true } as const
    const isSame = (): boolean => currentStamp(this.pathOf(name)) === stamp
    const kept = isSame() && (await ingestFile(this.ingestion, this.#locationOf(name), claim, this.#inspection.signal))
    // The path stays the document's.
    if (kept) await SourceWriter.write(this.ingestion.log, kept, (writer) => writer.retire())
    await this.#replace(name, stamp, kept ? kept.detail.stat === stamp : false, value)
  }

  #locationOf(name: string): Location {
    return { ...this.#location, path: posix.join(this.#location.path, name) }
  }

  async #replace(
    name: string,
    stamp: string | undefined,
    isKept: boolean,
    value: JsonObject | unknown[],
  ): Promise<void> {
    const path = this.pathOf(name)
    if (!isKept || !(await writeFileSafely(path, [asJsonFile(value)], stamp, stamp ? checkReplaceable : undefined)))
      throw new JournalError(
        'io_error',
        `${path} changed meanwhile or could not be journaled, so it was left as it is. Repair again.`,
      )
    await this.#journal(name)
  }

  /** Gives the stamp of the version that the journal now holds, if it holds all of it. */
  async #journal(name: string): Promise<string | undefined> {
    const path = this.pathOf(name)
    const location = this.#locationOf(name)
    const [report, { signal }] = [emptyReport(), this.#inspection]
    await ingestDocuments(this.ingestion, [{ location, stats: statSync(path), root: {} }], { report, signal })
    const known = (await knownStamps(this.ingestion.log, path)).get(path)
    return known?.recognised && report.warnings.length === 0 ? known.stamp : undefined
  }
}

/** The ids that hermes-webui lists as deleted. A list that cannot be read throws, since any session may be on it. */
export async function tombstonesIn(ingestion: Ingestion, folder: string): Promise<Set<unknown>> {
  const path = join(folder, TOMBSTONES)
  const { ids } = asObject(openIfThere(ingestion, path)?.json() ?? (await lastSynced(ingestion, path)) ?? { ids: [] })
  if (!Array.isArray(ids)) throw new SyntaxError('it holds no list of ids')
  return new Set(ids)
}

/** Reads a file as a sync would, with its encodings and limits. */
export function openIfThere({ log }: Ingestion, path: string): WholeFile | undefined {
  return statSync(path, { throwIfNoEntry: false }) && openWholeFile(path, log)
}

/** The journal's copy of a file that holds one object. */
export async function lastSynced({ log, known }: Ingestion, path: string): Promise<JsonObject | undefined> {
  const part = (await known.documents({ path })).at(-1)
  return part && joinObject((await storedItems(log, part)).sort(byIndex))
}

const SHRINK_MARKS = ['intentional_shrink_generation', 'clear_generation']

/** What `<id>.json` and its backup hold. */
export interface Saved extends JsonObject {
  messages: unknown[]
}

export function asSaved(value: unknown, id: string): Saved | undefined {
  const saved = asObject(value)
  return saved.session_id === id && Array.isArray(saved.messages) ? (saved as Saved) : undefined
}

/** Whether an undo or a clear came after an earlier version. One that both have was before both. */
export function wasCutOnPurpose(live: Saved, earlier: JsonObject = {}): boolean {
  return SHRINK_MARKS.some((mark) => live[mark] && stringifyExact(live[mark]) !== stringifyExact(earlier[mark]))
}

export function hasLost(live: Saved, backup: Saved): boolean {
  return backup.messages.length > live.messages.length && !wasCutOnPurpose(live, backup)
}

export function withMessages(saved: Saved, messages: unknown[]): Saved {
  return { ...saved, messages, ...('message_count' in saved ? { message_count: messages.length } : {}) }
}

/** The backup's messages, then those that were said since. The title, pins and sharing stay as they are now. */
export function recovered(live: Saved, backup: Saved): Saved {
  const keyOf = (message: unknown): string =>
    `${fingerprintOf(webuiReader, message)} ${Math.floor(toNumber(asObject(message).timestamp))}`
  const unmatched = new Map<string, number>()
  for (const key of backup.messages.map(keyOf)) unmatched.set(key, (unmatched.get(key) ?? 0) + 1)
  const since = live.messages.filter((message) => {
    const key = keyOf(message)
    const left = unmatched.get(key) ?? 0
    unmatched.set(key, left - 1)
    return left <= 0
  })
  const context = asArray(backup.context_messages)
  const context_messages = context.length > 0 ? [...context, ...since] : backup.context_messages
  return withMessages(defined({ ...live, context_messages }), [...backup.messages, ...since])
}
