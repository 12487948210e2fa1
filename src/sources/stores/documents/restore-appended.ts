import { lstatSync } from 'node:fs'
import type { DocumentWatermark } from '../../../../projections/documents.js'
import { asArray } from '../../../model/json.js'
import { stampOf } from '../../../model/source.js'
import { checkReplaceable } from '../../offload/open-files.js'
import { holdsLines } from '../../paths.js'
import { CHANGED_MEANWHILE, LEFT_AS_IT_IS, type Outcome, type Restoration } from '../../restore/restoration.js'
import { writeFileSafely } from '../../write-file.js'
import type { DocumentPart, Registered, StoredItem, WholeFileStore } from '../store.js'
import type { Ingestion } from '../store-kind.js'
import { digestOfItems } from './plan-change.js'
import { noneIfUnreadable, readDocument } from './read-document.js'
import { storedItems } from './stored-items.js'
import { asJsonFile, byIndex, packedFor, plainBytesOf } from './whole-file.js'

/** A session's items as they are to be written, which is as they are unless a map moves it. */
export type Mover = (sessionId: string, items: StoredItem[]) => StoredItem[]

/**
 * Gives an index those of the sessions that it lacks. All its own entries stay. In a file of lines they keep their bytes
 * and come last, since a later line wins: a name that another session has taken meanwhile remains that one's.
 */
export async function restoreAppended(
  { log }: Ingestion,
  { dryRun, missing, onlyCreates }: Restoration['options'],
  store: Registered<WholeFileStore>,
  parts: readonly DocumentWatermark[],
  path: string,
  move: Mover,
): Promise<Outcome | undefined> {
  const stats = lstatSync(path, { throwIfNoEntry: false })
  const own: DocumentPart[] = []
  const note = async (part: DocumentPart): Promise<void> => void own.push(part)
  const isReadable = (): Promise<unknown> => readDocument(path, [store], log, note).catch(noneIfUnreadable)
  if (stats && !(stats.isFile() && (await isReadable())))
    return { conflict: 'Something that is not this index is in its place. Move that away.' }

  const listed = new Set(own.map(({ sessionId }) => sessionId))
  const added: StoredItem[] = []
  for (const part of parts) {
    if (listed.has(part.sessionId) || part.detail.broken) continue
    listed.add(part.sessionId)
    added.push(...move(part.sessionId, await storedItems(log, part)))
  }
  const kept = own.flatMap(({ sessionId, items }) => move(sessionId, items)).sort(byIndex)
  const isMoved = digestOfItems(kept) !== digestOfItems(own.flatMap(({ items }) => items))
  if (added.length === 0 && !isMoved) return stats && !missing ? 'unchanged' : undefined
  if (stats && onlyCreates) return LEFT_AS_IT_IS
  if (stats) await checkReplaceable(path)
  if (dryRun) return 'restored'
  added.sort(byIndex)
  const content = holdsLines(path)
    ? Buffer.concat([asLines(store.write?.(added)), ...(stats ? [plainBytesOf(path, log.limits)] : [])])
    : asJsonFile(store.write?.([...kept, ...added]))
  const isWritten = await writeFileSafely(
    path,
    [await packedFor(path, content)],
    stats && stampOf(stats),
    stats && checkReplaceable,
  )
  return isWritten ? 'restored' : CHANGED_MEANWHILE
}

function asLines(records: unknown): Buffer {
  const lines = asArray(records).map((record) => `${JSON.stringify(record)}\n`)
  return Buffer.from(lines.join(''))
}
