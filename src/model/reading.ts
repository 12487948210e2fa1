import type { JsonObject } from './json.js'
import type { Content, MessageState, Usage } from './message.js'
import type { Parent } from './session-info.js'

/** Weakest first. A title never replaces one from a stronger source. */
export const TITLE_SOURCES = ['prompt', 'auto', 'manual'] as const
export type TitleSource = (typeof TITLE_SOURCES)[number]

/** One call to a model's API. */
export interface ApiCall {
  /** Names the call within its session: the last report under a key counts. By default, the record's message. */
  key?: string
  /** Names the call across sessions, where agents copy history from one to the next. */
  sharedKey?: string
  /** A second such name, for a copy that keeps the record's id and not the call's. */
  recordKey?: string
  /** Calls of one session can have this `sharedKey`. The nth of them is the nth in each other session. */
  numbered?: true
  /** It is reported ahead of its answer, and counts until a call with the same usage confirms it. */
  provisional?: true
  /** It takes the place of such a report: most likely that of the record with this id. */
  confirms?: string
  /** It is the sum of the calls between this time and its own, and counts for those that the session lacks. */
  sumsSince?: string
  /** It adds up several calls, so its tokens are not the size of one prompt. */
  summed?: boolean
  /** How many of its cache writes are kept for an hour, which costs more. */
  hourCacheWriteTokens?: number
  model?: string
  usage: Usage
}

/** Where a record stands in a file whose records name their parent. */
export interface Link {
  parent: string | null
  /**
   * What it means if the parent is not the record before. A `prompt` takes back the turns in between. A `preamble` does
   * so once a prompt follows it, perhaps after some `aside`s. An aside that is a message, and whose parent is no user
   * message, counts as a preamble. A `step` takes nothing back.
   */
  as: 'prompt' | 'preamble' | 'aside' | 'step'
}

/** Where a record stands in a file that is a tree: the conversation is the path from the last node to its root. */
export interface TreeLink {
  as: 'node'
  /** Absent where it is the node before, and `null` for a root. */
  parent?: string | null
  /** For a compaction: the id or line of the first record of the path that stays in the context, behind the summary. */
  keepsFrom?: string | { line: number }
  /** So another copy of its file may have it under another id, or none. Its format's `formerKey` is the same in all. */
  beganWithoutId?: boolean
}

/** The earlier records that a compaction leaves in the context. */
export interface Kept {
  /** The record that they follow there: the compaction's own, or one that is still to come. */
  after: string
  ids: string[]
  /** The ids are only the first and the last. */
  isRange?: boolean
}

/** What a format's reader makes of one record. A record that it does not know gives `{}`. */
export interface Reading {
  /** The id that the record's writer gave it. */
  id?: string
  /** The identity of its message within the session. Unless the reader says, it follows from the id, time or place. */
  key?: string
  /** A tool's call and its result may be parts of one assistant message. */
  message?: Content
  /** For a record that holds several messages: each as a record. They are read too, and take effect before it. */
  holds?: JsonObject[]
  /** The message is a prompt that a person wrote. */
  humanTurn?: boolean
  /** It came in while a turn was under way, so no slice is cut before it. */
  midTurn?: boolean
  /** The title that a prompt gives, in place of its first text. A stand-in serves only until one gives a `text`. */
  promptTitle?: { text?: string; standIn?: string }
  /** A node that is no message needs `anchor` too. */
  link?: Link | TreeLink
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
  kept?: Kept
  /** The messages after the record with this id are rewound; with `null`, all of them. */
  rewindAfter?: string | null
  /** For an agent that rewinds by cutting its file: the messages that the file has lost are rewound, and not dropped. */
  rewindsDropped?: true
  /** That message and those after it are rewound; all of them, if the session lacks it. */
  rewindFrom?: string
  /** The ids of the only messages that stay in the context, in their order. Those with a derived key are left alone. */
  keeps?: string[]
  /** Or the ids of those that leave it. */
  removes?: string[]
  /** If its source has given the message before, it is no revision of that. */
  repeats?: boolean
  /** In the session that it was copied from, what came before the message had changed since it was written. */
  unbound?: boolean
  /** Only the model sees the message. */
  contextOnly?: boolean
  /**
   * While it is in the context, its message's parts stand there for those of the message with this id, and `output` for
   * that of a tool's result. Without an `output`, that message is left out. It needs `contextOnly`.
   */
  edits?: { id: string; output?: unknown }
  /** The record is a copy that a fork made, so it was not paid for again. */
  copied?: boolean
  /** For a record that wraps another: that one, its format, and which message of its compaction is meant. */
  record?: JsonObject
  format?: string
  item?: number
  /** A rewind may name this record although it is not a message. */
  anchor?: boolean
  call?: ApiCall
  /** Further calls that the record reports, each with a key. */
  otherCalls?: ApiCall[]
  /** Where a file numbers its records, the number of this one. */
  number?: number
  timestamp?: string
  title?: { text: string; source: TitleSource }
  cwd?: string
  /** The session's cwd from here on. Of the `cwd`s, only the first counts. */
  movedTo?: string
  parent?: Parent
  /** The record gives its file a version that the reader does not know. A sync warns of it, and reads on. */
  unknownVersion?: string
}

/** What a reader carries from one record to the next. It is stored with each slice, so keep it small and free of text. */
export type ReaderState = JsonObject

/** One of the files that a session's history runs through. The latest, with what it builds on, is what the model sees. */
export type Segment = {
  id: string
  startedAt: number
  /** The segment that it goes on from, and the `number` of the first record there that it does not keep. */
  base?: { id: string; end: number }
}

/** What the folds remember of a file for its reader. No event holds it, so a new reader has it for old slices too. */
export type FileMemory = { segment?: Segment }

/** A pure reader of one kind of record. */
export interface Format {
  name: string
  /** 1 when absent. Raise it when `read` makes something else of old records: their sessions are folded again. */
  version?: number
  /** A session that has records of both this format and the named one counts as this format's. */
  supersedes?: string
  /** Whether a file that holds this record is of this format. */
  recognises(record: JsonObject): boolean
  /** May set properties of `state`. Never throws, whatever the record holds. */
  read(record: JsonObject, state: ReaderState): Reading
  /** The key that a node had in an older version of its file, before its agent rewrote that with ids. */
  formerKey?(record: JsonObject): string
  /** Corrects the `call` of a file's record by what came before it. May set properties of `memory`, and never throws. */
  revise?(entry: Entry, memory: FileMemory, path: string): Entry
}

/** The readers that a journal is opened with. */
export interface Formats {
  /** The most particular first: the first to recognise a record has it. */
  all: readonly Format[]
  /** For a name that a caller gave. */
  named(name: string): Format
  /** For the name of a slice that is in the log. */
  stored(name: string): Format
  recognise(records: readonly JsonObject[]): Format | undefined
}

/** A record of a slice, with its reading. */
export interface Entry extends Reading {
  record: JsonObject
  format: string
  /** Its line in its file, from 1; 0 when it was appended. */
  line: number
  /** The next entry that is not held `holds` it. */
  isHeld?: true
  /** If an erasure has masked the record, the digests of what it was before. */
  formerDigests?: string[]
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
