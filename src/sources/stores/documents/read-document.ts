import { basename, dirname } from 'node:path'
import { isUsableName } from '../../../model/check.js'
import { codeOf, isSystemError } from '../../../model/journal-error.js'
import { loadZstd } from '../files/zstd.js'
import type { DocumentPart, DocumentStore, LazyPart, Parts } from '../store.js'
import { openDatabase } from './sqlite.js'
import { type DocumentReading, openWholeFile, owns } from './whole-file.js'

/** Hands each part of a file to `take`, and gives the store that recognised it. Throws if the file does not parse. */
export async function readDocument(
  path: string,
  stores: readonly DocumentStore[],
  { limits, warn = () => {}, canWait, skips }: DocumentReading & { skips?(part: LazyPart): Promise<boolean> },
  take: (part: DocumentPart, store: DocumentStore) => Promise<void>,
): Promise<DocumentStore | undefined> {
  async function takeParts(store: DocumentStore, parts: Parts): Promise<boolean> {
    let damage: unknown
    // A damaged page costs only the sessions that have a row on it. The error follows the others.
    async function load(part: LazyPart): Promise<DocumentPart | undefined> {
      try {
        return (await skips?.(part)) ? undefined : part.read()
      } catch (error) {
        if (!isDamagedDatabase(error)) throw error
        damage ??= error
        return undefined
      }
    }
    for (const given of parts ?? []) {
      const part = 'read' in given ? await load(given) : given
      if (!part) continue
      const parent = part.parent && isUsableName(part.parent.id, limits) ? part.parent : undefined
      const isCommon = store.kind === 'sqlite' && part.items.every(({ as }) => !as)
      const isUsable = isUsableName(part.sessionId, limits) || (part.sessionId === '' && (store.isIndex || isCommon))
      if (isUsable) await take({ ...part, parent }, store)
      else warn({ kind: 'unreadable', message: unusableId(part.sessionId) })
    }
    if (damage) throw damage
    return parts !== undefined
  }

  const file = openWholeFile(path, { limits, warn, canWait }, path.endsWith('.zst') ? await loadZstd() : undefined)
  for (const store of stores) {
    const recognised =
      store.kind === 'sqlite'
        ? openDatabase(path, async (db) => takeParts(store, await store.read(db, warn)))
        : takeParts(store, store.read(file, warn))
    if (await recognised) return store
  }
  return undefined
}

function unusableId(id: string): string {
  return `${JSON.stringify(id.slice(0, 80))} cannot be a session's id, so that session is left out.`
}

/** Whether a file, rather than the program, is the cause of an error. */
export function isUnreadable(error: unknown): boolean {
  return error instanceof SyntaxError || codeOf(error)?.startsWith('SQLITE_') === true || isSystemError(error)
}

/** For `catch`: gives nothing where the file is the cause, and throws any other error. */
export function noneIfUnreadable(error: unknown): undefined {
  if (!isUnreadable(error)) throw error
}

/** Whether SQLite refuses a file's pages, from which `salvage` may still get rows. */
export function isDamagedDatabase(error: unknown): boolean {
  return /^SQLITE_(CORRUPT|NOTADB)/.test(codeOf(error) ?? '')
}

/** Folders hold all sorts of JSON. Only a file that is, or is among, an agent's sessions gets a warning if unreadable. */
export function deservesWarning(path: string, stores: readonly DocumentStore[], isKnown: boolean): boolean {
  const isAmongSessions = stores.some(({ kind }) => kind === 'sqlite') || basename(dirname(path)) === 'sessions'
  return isKnown || isAmongSessions || stores.some((store) => owns(store, path))
}
