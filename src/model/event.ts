import type { DecodedSlice, ReaderState } from './reading.js'
import type { Parent } from './session-info.js'
import type { Usage } from './usage.js'

/** An event as programs see it. */
export interface JournalEvent {
  id: string
  /** The slice id, when the event holds records. */
  slice?: string
  position: number
  stream: string
  sessionId?: string
  sequence: number
  type: string
  /** `null` once its session is purged. */
  data: unknown
  recordedAt: string
  hash: string
}

/** Circumstances of an event. They are hashed, but take no part in its id. */
export interface Meta {
  host?: string
  /** The synced folder, which the path in the header is relative to. */
  root?: string
  /** The file's `stat`, on the event that reached its end. */
  stat?: string
  /** On `source.moved`, the key of the watermark at the old place. */
  movedFrom?: string
  receipt?: Receipt
}

/** What a write with an idempotency key leaves on its events. */
export interface Receipt {
  /** The session that the call was made on, or `''`. */
  scope: string
  key: string
  fingerprint: string
}

/** The part of an event that a command chooses. */
export interface Draft {
  stream: string
  sessionId?: string
  type: string
  slice?: string
  /** The part of the data that says where and how. It holds no content, so it outlives a purge. */
  header?: object
  meta?: Meta
  payload: Payload
  /** The payload, when it is one JSON value. */
  body?: unknown
  /** The payload, when it holds records. */
  decoded?: DecodedSlice
}

export type Codec = 'plain' | 'brotli' | 'erased'

/** Content that is ready to store. Hashing and compressing it need no lock, so they come first. */
export interface Payload {
  codec: Codec
  stored: Buffer
  /** The length and SHA-256 of the exact, uncompressed bytes. */
  size: number
  hash: string
  /** The SHA-256 that goes into the event's id: of canonical JSON, or of a file's bytes as they are. */
  canonicalHash: string
}

/** An event as projections see it. */
export interface LogEvent extends Omit<Draft, 'payload'> {
  position: number
  sequence: number
  digest: string
  recordedAt: number
  size: number
  erased?: boolean
  /** Known once it is stored. */
  hash?: string
}

/** Names a file, in the header of each event about it. */
export interface SourceRef {
  /** Counts the session's sources from 1, and stays the same when the file moves. */
  source: number
  /** Relative to the synced folder, with forward slashes. */
  path: string
}

/** Where a payload's bytes stand in their file. */
export interface FilePlace extends SourceRef {
  generation: number
  offset: number
  line: number
  /** How many of the first bytes the slice before holds too: a last line that was then unfinished. */
  repeats?: number
  /** The reader's state before these bytes. */
  state?: ReaderState
}

/** Of `messages.appended`. */
export interface SliceHeader extends Partial<FilePlace> {
  format: string
  usage?: Usage
  model?: string
  /** The records sum up a compaction, and go before the message with this key, or with `true` at the end. */
  summary?: string | true
  /** The indexes of a summary's records that repeat a message, and were not paid for again. */
  copies?: number[]
  /** For a document's records: each message's id, and the indexes of those that only the model sees. */
  ids?: (string | null)[]
  contextOnly?: number[]
}

/** Of `source.stored`: bytes that are kept for restore, but not read. */
export interface ChunkHeader extends FilePlace {
  /** In a file of lines, whether the chunk ends the line that is over the record limit. */
  endsLine?: boolean
}

/** `lines` are read as records; `bytes` are only kept. */
export type SourceMode = 'lines' | 'bytes'

/** Of `source.opened`: a file was first seen, or its earlier bytes changed. */
export interface OpenedHeader extends SourceRef {
  format: string
  mode: SourceMode
  generation: number
  /** How many bytes of the generation before still stand, and the reader's place there. */
  keeps: number
  line: number
  state?: ReaderState
  parent?: Parent
}

export function eventId(event: { stream: string; slice?: string | null; digest: string }): string {
  return `${event.slice ?? event.stream}.${event.digest}`
}
