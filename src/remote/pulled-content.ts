import { media } from '../../projections/media.js'
import type { Commit } from '../log/commit.js'
import { decodeEvent, type LoadedRow, noneIfDamaged, packJson, rowHash } from '../log/event-row.js'
import { valuesAt } from '../log/media.js'
import { decodeMedia, joinMedia } from '../log/media-payload.js'
import type { LogEvent, Meta } from '../model/event.js'
import { invalidInput, JournalError } from '../model/journal-error.js'
import { lostMediaNote } from '../model/lost-media.js'
import type { PackedPayload } from '../model/payload.js'
import { checkMediaReferences } from './check-event.js'

/** By their position, the values that the events of this commit store. */
export type Carriers = Map<number, ReadonlyMap<string, Buffer>>

export interface Content {
  payload: PackedPayload
  /** As it will be read here. */
  event: LogEvent
}

/** The payload that a pulled row gets as the commit's next event. `bytes` are its own, verified. */
export async function contentHere(
  commit: Commit,
  { row, bytes, sessionId, meta }: { row: LoadedRow; bytes: Buffer; sessionId?: string; meta: Meta },
  carriers: Carriers,
): Promise<Content> {
  // The origin's digest stands for the content in the event's id here.
  const canonicalHash = row.digest
  const holder = row.codec === 'replaced' ? (row.replacement as LoadedRow) : row
  const withMedia = meta.mediaBytes === undefined ? undefined : await relinked(commit, sessionId, bytes, carriers)
  const payload = withMedia
    ? packJson(withMedia.bytes, canonicalHash)
    : { codec: holder.codec, stored: holder.payload, size: bytes.length, hash: holder.payloadHash, canonicalHash }
  const plain = { codec: 'plain', payload: bytes, payloadHash: holder.payloadHash } as const
  const readable: LoadedRow = { ...row, ...plain, meta: JSON.stringify(meta), media: withMedia?.media }
  readable.hash = rowHash(readable)
  return { payload, event: parseOrRefuse(() => decodeEvent(readable, commit.formats)) }
}

/** For a `parse` that reads nothing but the pulled bytes. Its own error may quote their text. */
export function parseOrRefuse<T>(parse: () => T): T {
  try {
    return parse()
  } catch (error) {
    // The bytes are as their writer made them, so what passes for damage in this log would stop every later pull.
    if (error instanceof JournalError && error.code !== 'journal_corrupt') throw error
    throw invalidInput('It cannot be read.')
  }
}

/** Points each reference at the event that stores its value here. Only the payload's first line changes, unless a value is lost. */
async function relinked(
  commit: Commit,
  sessionId: string | undefined,
  bytes: Buffer,
  carriers: Carriers,
): Promise<{ bytes: Buffer; media: LoadedRow['media'] }> {
  const { references, stored, json } = parseOrRefuse(() => decodeMedia(bytes))
  checkMediaReferences(references)
  const own = commit.nextPosition
  const texts = []
  for (const reference of references) {
    const { hash } = reference
    const isElsewhere = !stored.has(hash) && sessionId !== undefined
    const position = isElsewhere ? (await commit.rows.get(media, sessionId, hash))?.position : undefined
    const value = position === undefined ? undefined : (await valuesOf(commit, position, carriers)).get(hash)
    if (!value && !stored.has(hash)) stored.set(hash, Buffer.from(lostMediaNote(hash)))
    const content = (value ?? (stored.get(hash) as Buffer)).toString('latin1')
    reference.position = value ? (position as number) : own
    if (content === lostMediaNote(hash)) reference.prefix = ''
    texts.push({ text: reference.prefix + content })
  }
  carriers.set(own, stored)
  return { bytes: joinMedia({ references, stored, json }), media: { json, texts, carried: [...stored.keys()] } }
}

async function valuesOf({ db }: Commit, position: number, carriers: Carriers): Promise<ReadonlyMap<string, Buffer>> {
  const values = carriers.get(position) ?? (await valuesAt(db, position).catch(noneIfDamaged))
  return typeof values === 'object' ? values : new Map()
}
