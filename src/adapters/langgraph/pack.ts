import { isObject, LINK, mapValues, type Piece, refOf, type Serialised } from './records.js'
import { StateMessage } from './state-message.js'

/** Anything shorter costs less to repeat than to link to. */
const LINKED_FROM_CHARACTERS = 200
const LINKED_FROM_ITEMS = 4

export interface Pieces {
  has(ref: string): boolean
  addPiece(piece: Piece): void
  addMessage(message: StateMessage): void
}

/** Replaces a value's messages, its lists, and all of it if it is long, by links. Adds the pieces that are new. */
export function pack([type, data]: Serialised, pieces: Pieces): Serialised {
  const value = Array.isArray(data) ? packList(data, pieces, true) : packJson(data, pieces)
  if (JSON.stringify(value).length < LINKED_FROM_CHARACTERS) return [type, value]
  const ref = refOf('value', value)
  if (!pieces.has(ref)) pieces.addPiece({ type: 'value', ref, value })
  return [type, { [LINK]: ref }]
}

function packJson(json: unknown, pieces: Pieces): unknown {
  if (Array.isArray(json)) return packList(json, pieces, false)
  if (!isObject(json)) return json
  const message = StateMessage.from(json)
  if (message) {
    if (!pieces.has(message.ref)) pieces.addMessage(message)
    return { [LINK]: message.ref }
  }
  const packed = mapValues(json, (value) => packJson(value, pieces))
  return LINK in json ? { [LINK]: Object.entries(packed) } : packed
}

/** A list is named by a chain of hashes over its items, so the longest stored list that it begins with is its base. */
function packList(list: unknown[], pieces: Pieces, isChannel: boolean): unknown {
  const items = list.map((item) => packJson(item, pieces))
  const mayGrow = isChannel || items.some((item) => isObject(item) && LINK in item)
  if (!mayGrow || items.length < LINKED_FROM_ITEMS) return items

  let ref = ''
  let base: { ref: string; length: number } | undefined
  for (const [index, item] of items.entries()) {
    ref = refOf('list', ref, item)
    if (pieces.has(ref)) base = { ref, length: index + 1 }
  }
  if (base?.ref !== ref) pieces.addPiece({ type: 'list', ref, base: base?.ref, items: items.slice(base?.length) })
  return { [LINK]: ref }
}
