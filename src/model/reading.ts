import type { JsonObject } from './json.js'
import type { Content, MessageState } from './message.js'
import type { Parent } from './session-info.js'
import type { Usage } from './usage.js'

/** Weakest first. A title never replaces one from a stronger source. */
export const TITLE_SOURCES = ['prompt', 'auto', 'manual'] as const
export type TitleSource = (typeof TITLE_SOURCES)[number]

/** One call to a model's API. */
export interface ApiCall {
  /** Names the call within its session: the last report under a key counts. By default, the record's message. */
  key?: string
  /** Names the call across sessions, where agents copy history from one to the next. */
  sharedKey?: string
  model?: string
  usage: Usage
}

/** What a format's reader makes of one record. A record that it does not know gives `{}`. */
export interface Reading {
  /** The id that the record's writer gave it. */
  id?: string
  /** The identity of its message within the session. Unless the reader says, it follows from the id, time or place. */
  key?: string
  message?: Content
  /** The message is a prompt that a person wrote. */
  humanTurn?: boolean
  /** The message continues an earlier one with the same id, instead of revising it. */
  fragment?: boolean
  /** For stores that keep the state with the message. */
  state?: MessageState
  /** For a compacted message: how many messages further on the summary is that stands for it. */
  summaryAhead?: number
  /** An earlier message with its identity is another one, and not a revision. */
  reusesId?: boolean
  /** The messages so far leave the context, and these take their place there. They are not in the transcript. */
  compaction?: Content[]
  /** The messages after the record with this id are rewound; with `null`, all of them. */
  rewindAfter?: string | null
  /** Only the model sees the message. */
  contextOnly?: boolean
  /** The record is a copy that a fork made, so it was not paid for again. */
  copied?: boolean
  /** For a record that wraps another: that one, its format, and which message of its compaction is meant. */
  record?: JsonObject
  format?: string
  item?: number
  /** A rewind may name this record although it is not a message. */
  anchor?: boolean
  call?: ApiCall
  timestamp?: string
  title?: { text: string; source: TitleSource }
  cwd?: string
  parent?: Parent
}

/** What a reader carries from one record to the next. It is stored with each slice, so keep it small and free of text. */
export type ReaderState = JsonObject

/** A pure reader of one kind of record. */
export interface Format {
  name: string
  /** Whether a file that holds this record is of this format. */
  recognises(record: JsonObject): boolean
  /** May set properties of `state`. Never throws, whatever the record holds. */
  read(record: JsonObject, state: ReaderState): Reading
}

/** A record of a slice, with its reading. */
export interface Entry extends Reading {
  record: JsonObject
  format: string
  /** Its line in its file, from 1; 0 when it was appended. */
  line: number
}

export interface Damage {
  kind: 'damaged_line' | 'torn_line' | 'oversized_line'
  line: number
  message: string
}

/** How far a file has been read: always the start of a line, unless a line is over the record limit. */
export interface ReadPoint {
  offset: number
  line: number
  state?: ReaderState
}

export interface DecodedSlice {
  entries: Entry[]
  damage: Damage[]
  /** Where the next slice starts. */
  next: ReadPoint
}
