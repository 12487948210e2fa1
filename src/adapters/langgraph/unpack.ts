import { isObject, type JsonObject, LINK, type ListRecord, type MessageRecord, type VariantRecord } from './records.js'
import { withWordsOf } from './state-message.js'
import type { Thread } from './thread.js'

/** Undoes `pack`: puts each link's piece in its place. */
export async function unpack(packed: unknown, thread: Thread): Promise<unknown> {
  if (Array.isArray(packed)) {
    const items: unknown[] = []
    for (const item of packed) items.push(await unpack(item, thread))
    return items
  }
  if (!isObject(packed)) return packed
  const link = packed[LINK]
  if (typeof link !== 'string')
    return Object.fromEntries((await unpack(link ?? Object.entries(packed), thread)) as [string, unknown][])

  const piece = await thread.piece(link)
  if (piece.type === 'value') return unpack(piece.value, thread)
  return piece.type === 'list' ? unpack(await itemsOf(piece, thread), thread) : messageOf(piece, thread)
}

async function itemsOf(last: ListRecord, thread: Thread): Promise<unknown[]> {
  const deltas = [last.items]
  for (let list = last; list.base !== undefined; deltas.push(list.items)) list = await thread.piece(list.base)
  return deltas.reverse().flat()
}

async function messageOf(piece: MessageRecord | VariantRecord, thread: Thread): Promise<JsonObject> {
  if (piece.type === 'message') return piece.message
  return withWordsOf(await messageOf(await thread.piece(piece.of), thread), piece.message)
}
