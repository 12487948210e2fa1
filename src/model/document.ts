import type { MessageState } from './message.js'
import type { Parent } from './session-info.js'

/** What one store says of a message. `held` is the word of a store that knows nothing of rewinds. */
export type ItemState = MessageState | 'held'

/** One record of a document, as the log describes it. Its value is in an earlier event of the same commit. */
export interface ItemChange {
  key: string
  /** Of its value. */
  hash: string
  /** Its index, in a list whose order is not in the values. */
  at?: number
  /** How many events back its value is, and on which line. Absent when the value is as it was. */
  value?: [back: number, line: number]
  message?: ItemMessage
}

/** The name under which events store that field, which their ids depend on. */
export const FINGERPRINT = 'print'

export interface ItemMessage {
  /** Equal in every store that holds the message. */
  id: string
  state: ItemState
  /** A digest of its role, content and tool calls, by which another store's copy is found. */
  [FINGERPRINT]: string
  time?: number
  /** Names its place in its own store, where that outlives a change of its content. */
  slot?: string
  /** The transcript shows this store's copy. */
  shown?: true
}

/** Of `document.changed`. */
export interface DocumentHeader {
  /** Its kind, its file's name and, for a further copy, a number. They stay the same when it moves. */
  document: string
  path: string
  format: string
  /** Counts from 1, and rises whenever the document loses a message. */
  generation: number
  parent?: Parent
  cwd?: string
  /** On the first pulled change of a document that began in another backup: the name under which its items are here. */
  inherits?: string
  /** Likewise, where no document here has the items that it changes. */
  lacksStart?: true
}

/** The body of `document.changed`. */
export interface DocumentChange {
  items?: ItemChange[]
  removed?: string[]
  states?: [id: string, state: MessageState][]
  /** These messages move to the end of the transcript, in this order. */
  order?: string[]
  /** Of all its items, on the last event of a change. */
  digest?: string
  /** The file no longer has the session. What it had stands. */
  absent?: true
  /** A recovery lost some of its items. That stands until the next digest. */
  broken?: true
}
