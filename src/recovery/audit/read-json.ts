import { statSync } from 'node:fs'
import type { DocumentState } from '../../../projections/documents.js'
import { listWatermarks } from '../../../projections/watermarks.js'
import type { Log } from '../../log/log.js'
import { codeOf, isSystemError } from '../../model/journal-error.js'
import type { JsonObject } from '../../model/json.js'
import type { DocumentFile, DocumentKind } from '../../sources/documents/document-kind.js'
import { readDocument } from '../../sources/documents/read-document.js'
import { joinObject } from '../../sources/documents/split-object.js'
import { storedItems } from '../../sources/documents/stored-items.js'

/** Whether a file, rather than the program, is the cause of an error. */
export function isUnreadable(error: unknown): boolean {
  return error instanceof SyntaxError || codeOf(error)?.startsWith('SQLITE_') === true || isSystemError(error)
}

/** Reads a file as a sync would, with its encodings and limits. `undefined` if there is none. */
export async function readWith<T>(
  { limits }: Log,
  path: string,
  parse: (file: DocumentFile) => T,
): Promise<T | undefined> {
  if (!statSync(path, { throwIfNoEntry: false })) return undefined
  let value: T | undefined
  const anything: DocumentKind = {
    name: '',
    format: '',
    considers: () => true,
    async read(file): Promise<boolean> {
      value = parse(file)
      return true
    },
  }
  await readDocument(path, [anything], { limits, warn: () => undefined }, async () => undefined)
  return value
}

export function readJson(log: Log, path: string): Promise<unknown> {
  return readWith(log, path, (file) => file.json())
}

/** The journal's copy of a file that holds one object. */
export async function lastSynced({ db, hostScope: host }: Log, path: string): Promise<JsonObject | undefined> {
  const known = (await listWatermarks<DocumentState>(db, 'document', { host, path })).at(-1)
  if (!known) return undefined
  return joinObject((await storedItems(db, known)).sort((a, b) => (a.at ?? 0) - (b.at ?? 0)))
}
