import type { DocumentChange, DocumentHeader } from './document.js'
import type { JsonObject } from './json.js'
import type { Pins, PlannedMask, ReplacementHeader } from './mask.js'
import type { MessagePointer, MessageState, Role, Usage } from './message.js'
import type { Payload, SharedText } from './payload.js'
import type { ApiCall, DecodedSlice, ReaderState } from './reading.js'
import type { Parent, SessionChange } from './session-info.js'

/** An event as programs see it. */
export interface JournalEvent {
  id: string
  /** The slice id, when the event holds records. */
  slice?: string
  /** Its place in the whole log. */
  position: number
  stream: string
  sessionId?: string
  /** Its place in its stream. */
  sequence: number
  type: string
  /** `null` once its session is purged. */
  data: unknown
  recordedAt: string
  hash: string
  /** The machine that it was pulled from. An event that this journal wrote has none. */
  machine?: string
}

/** Names an event on every machine: as it is in the journal that wrote it. Only the hash is unique, since a file can be copied. */
export interface EventRef {
  journalId: string
  position: number
  hash: string
}

/** Where a pulled event comes from, and how it met those that were here. */
export interface Origin extends EventRef {
  sequence: number
  machine: string
  /** The name of the backup that brought it. */
  from: string
  /** By this journal's clock. The event's `recordedAt` is its writer's. */
  pulledAt: number
  /** The heads of its session that its writer had not seen. */
  beside?: string[]
  /** A later event of its route was here first. */
  outdated?: true
}

/** Circumstances of an event. They are hashed, but take no part in its id. */
export interface Meta {
  /** On every event of a tenant's session or route. It comes first, where the index finds it. */
  tenant?: string
  host?: string
  /** The synced folder, which the path in the header is relative to. */
  root?: string
  /** The file's `stat`, on the event that reached its end. */
  stat?: string
  /** On `source.moved`, the key of the watermark at the old place. */
  movedFrom?: string
  /** With `inherits` in the header, the key of that source's watermark. */
  inheritsFrom?: string
  receipt?: Receipt
  /** On `messages.appended`, the run that wrote it. */
  runId?: string
  /** On `journal.recovered`, the backups and journals that it was made from. No purge reaches them. */
  inputs?: string[]
  /** Where the record is of the message whose key the header has. The key depends on the reader, and this does not. */
  place?: RecordAddress
  /** Marks a payload that has media. It counts the bytes that were left out, because the session has them already. */
  mediaBytes?: number
  /** Makes the event a row of the ledger. */
  charge?: Charge
  /** The digests by which the calls that the event's records report are known again. */
  reports?: string[]
  /** The file had an erased text where this payload has masks. */
  masked?: true
  origin?: Origin
  /** The events of its session that it follows, by their origin's hash, where `previousHash` does not say so. */
  after?: string[]
  /** In a session that machines share, the journal's id. It keeps apart the ids that messages get from their place. */
  writer?: string
}

/** What one call to a model cost. */
export interface Charge {
  runId?: string
  model?: string
  usage: Usage
  /** The digest in `reports` that it is for, by which another machine's charge for the same call is known. */
  report?: string
}

/** An event's position, the index of a record in it, and for a compaction the index of the message in that record. */
export type RecordAddress = [position: number, entry: number, item?: number]

/** What a write with an idempotency key leaves on its events. */
export interface Receipt {
  /** The session that the call was made on, or `''`. */
  scope: string
  key: string
  fingerprint: string
}

/** Names a file, in the header of each event about it. */
export interface SourceRef {
  /** Counts the session's sources from 1, and stays the same when the file moves. */
  source: number
  /** Relative to the synced folder, with forward slashes. */
  path: string
  /** On a pulled event, the source's number in the journal that wrote it. */
  sourceThere?: number
  /** On the first pulled event of a source that began in another backup: the source that has its earlier events here. */
  inherits?: number
}

/** Where a payload's bytes stand in their file. */
export interface FileOffset extends SourceRef {
  generation: number
  offset: number
  line: number
  /** How many of the first bytes the slice before holds too: a last line that was then unfinished. */
  repeats?: number
  /** The reader's state before these bytes. */
  state?: ReaderState
  /** The bytes and their place are those of the file's decoded text. */
  inText?: true
}

/** Of `messages.appended`. */
export interface SliceHeader extends Partial<FileOffset> {
  format: string
  usage?: Usage
  model?: string
  /** The records sum up a compaction, and go before the message with this key, or with `true` at the end. */
  summary?: string | true
  /** The records are a partial answer that was stored late. It goes before the message with this key, and is only shown. */
  before?: string
  /** The indexes of a summary's records that repeat a message, and were not paid for again. */
  copies?: number[]
  /** For a document's records: each message's id, and the indexes of those that only the model sees. */
  ids?: (string | null)[]
  contextOnly?: number[]
  /** For a file's lines that an erasure has masked: by their index, the keys that those messages have had since before. */
  keys?: Pins['keys']
}

/** Of `source.stored`: bytes that are kept for restore, but not read. */
export interface ChunkHeader extends FileOffset {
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
  /** The session's, where the file's place tells it. */
  cwd?: string
  /** For an encoded file, how much of its text still stands. `line` and `state` are the reader's place there. */
  keepsText?: number
  /** The kept bytes are those of another machine's source, as of its event with this hash at its origin. */
  borrows?: string
  /** It is a file that a forced restore replaced in another folder. */
  displaced?: boolean
  /** It is only kept, because another copy of it wins. */
  shadowed?: boolean
}

/** A file or folder that was given to `sync`. The body of `source.registered`. */
export interface Root {
  format?: string
  sessionId?: string
  isFile?: boolean
}

/** The header of `session.fork_started`. */
export interface ForkPlan {
  /** The ordinal of the last message to copy. */
  upTo: number
  /** The state of that message, where the caller named it. */
  lastState?: MessageState
  /** Stands for the idempotency key and the arguments, so that a repeat of the call finds this copy and joins in. */
  call?: string
}

export interface Chunk {
  chunk: unknown
  text?: string
}

export function textOfChunk({ chunk, text }: Chunk): string {
  return text ?? (typeof chunk === 'string' ? chunk : '')
}

/** The body of `run.written`: one chunk, or several that arrived together. */
export type Written = Chunk | { chunks: Chunk[] }

/** The body of `sink.cut`. It pins its messages, so that every attempt sends the same documents under the same ids. */
export interface Cut {
  slice: string
  /** It takes the messages whose `firstSeenAt` is at most this. The next cut repeats those from `overlapFrom` on. */
  through: number
  overlapFrom?: number
  messages: MessagePointer[]
  /** The settings that decide how many parts it has. */
  shape: { roles: Role[]; toolCalls: boolean }
}

/** The body of `sink.added`. */
export interface Registration {
  options: JsonObject
  /** Messages that were first seen up to here are not sent. */
  from: number
}

/** Positions that no input of a recovery had, both ends included. */
export interface LostRange {
  from: number
  to: number
  /** The sessions that are known to lack an event from about here. Others may, too. */
  sessions: string[]
}

/** Of `journal.recovered`. */
export interface RecoveredHeader {
  /** The id of the journal that wrote the last event that was recovered. */
  parent?: string
  lost: LostRange[]
  until?: number
}

/** The body of the event that ends a run. */
export interface RunEnd {
  /** Another handle held the lease, so the run's text waits for a write that may change the transcript. */
  textWaits?: true
  /** `stop()` ended it for want of an answer from its owner, who so never acted on the cancel. */
  unanswered?: true
  error?: string
  /** Usage that no message carries. */
  call?: ApiCall
}

/** Names a slice that was cut for a sink, by the id of its `sink.cut`. */
interface CutRef {
  cut: string
  slice: string
}

/** Every type of event, with its header and its body. A header holds no content, so it outlives a purge. */
interface EventTypes {
  'messages.appended': { header: SliceHeader; decoded: DecodedSlice }
  'session.created': { body: SessionChange }
  'session.updated': { body: SessionChange }
  'session.fork_started': { header: ForkPlan; body: SessionChange }
  'session.forked': { body: { parentId?: string; at?: string } }
  'session.ended': { body: { reason?: string } }
  'session.archived': { body: object }
  'session.unarchived': { body: object }
  'session.deleted': { body: object }
  'session.undeleted': { body: object }
  'session.purged': { header?: { parent: Parent } }
  /** The key is that of the first message that is removed. */
  'session.rewound': { header: { key: string }; body: { from: string } }
  /** The key is that of the first message that is kept. */
  'session.compacted': { header: { key?: string }; body: { keepFrom?: string } }
  'session.cleared': { body: object }
  /** The key is that of the message whose branch becomes the history. */
  'session.switched': { header: { key: string }; body: { to: string } }
  'source.opened': { header: OpenedHeader }
  'source.stored': { header: ChunkHeader }
  'source.moved': { header: SourceRef }
  'source.released': { header: SourceRef }
  'source.retired': { header: SourceRef & { broken?: boolean } }
  'source.registered': { body: Root }
  'source.offloaded': { header: SourceRef }
  'source.returned': { header: SourceRef }
  'document.stored': { header?: undefined }
  'document.changed': { header: DocumentHeader; body: DocumentChange }
  'run.started': { body: object }
  /** The index is that of its first chunk. It has a `count` when it has more than one. */
  'run.written': { header: { index: number; count?: number }; body: Written }
  'run.superseded': { body: object }
  /** The text of a run that ended under another's lease is now a message. */
  'run.text_kept': { body: object }
  'run.phase_set': { body: { phase: string } }
  /** `rewound` says that its input was, so none of its output belongs in the transcript. */
  'run.cancelled': { body: { rewound?: true } }
  'run.finished': { body: RunEnd }
  'run.failed': { body: RunEnd }
  'run.interrupted': { body: RunEnd }
  'route.switched': { body: { key: string; sessionId: string } }
  'route.cleared': { header?: undefined }
  'sink.added': { body: Registration }
  'sink.removed': { header?: undefined }
  'sink.cut': { body: Cut }
  'sink.confirmed': { body: CutRef }
  'sink.refused': { body: CutRef & { reason: string } }
  'sink.retried': { body: CutRef }
  /** Carries the receipt of a call that changed nothing, with the sequence that the call saw. */
  'journal.key_used': { header: { sequence: number } }
  /** Carries a charge that no other event has room for. It is not its session's, which may be purged. */
  'journal.charged': { header: { sessionId: string } }
  'journal.recovered': { header: RecoveredHeader }
  /** Gives `meta.place` to the earlier events at these positions, which were written without it. */
  'journal.places_pinned': { header: { places: Record<number, RecordAddress> } }
  /** Its session is folded again, in the order that all machines give its events. */
  'journal.merged': { header?: undefined }
  /** Stands for a pulled event that was not stored. */
  'journal.passed': { header?: undefined }
  /** All that one erasure masks, and none of the text. Any process can finish it from this. */
  'journal.erasure_planned': { body: { masks: PlannedMask[] } }
  /** Its payload is read in place of the original's. */
  'journal.replaced': { header: ReplacementHeader }
  /** Any type of an application's own. */
  custom: { storedType: string; body: unknown }
  /** Any event whose payload a purge has removed. */
  erased: { storedType: string; header?: object }
}

export type EventType = keyof EventTypes

/** The types that start with a word. */
export type Family<Word extends string> = Extract<EventType, `${Word}.${string}`>

type Absent<Present> = { [Field in Exclude<'header' | 'body' | 'decoded' | 'storedType', keyof Present>]?: undefined }

/** What an event says: a union that `type` tells apart. */
export type EventData<Type extends EventType = EventType> = {
  [T in Type]: { type: T } & EventTypes[T] & Absent<EventTypes[T]>
}[Type]

export type HeaderOf<Type extends EventType> = EventTypes[Type] extends { header: infer Header } ? Header : undefined

/** Where an event stands in the log. */
export interface EventFacts {
  position: number
  stream: string
  sessionId?: string
  sequence: number
  slice?: string
  digest: string
  recordedAt: number
  /** Of its content, with the media that other events store. */
  size: number
  meta?: Meta
  /** The hashes of the media that it stores. */
  carried?: string[]
  /** The media in its content, once it is read from the log. */
  sharedTexts?: SharedText[]
  /** If its payload is masked, the position and the header of the event that has it. */
  replacement?: { position: number; header: ReplacementHeader }
  /** For `journal.merged`: reads its session's earlier events in that order, a page at a time. */
  history?: () => AsyncIterable<LogEvent[]>
  /** Known once it is stored. */
  hash?: string
}

/** An event as projections see it. */
export type LogEvent<Type extends EventType = EventType> = EventFacts & EventData<Type>

/** The part of an event that a command chooses, but for its stream. */
export type DraftContent = EventData<Exclude<EventType, 'erased'>> & { slice?: string; meta?: Meta; payload: Payload }
/** Only a pulled event comes with its time and its media settled. */
export type Draft = DraftContent &
  Pick<EventFacts, 'stream' | 'sessionId' | 'carried' | 'history'> &
  Partial<Pick<EventFacts, 'recordedAt'>>

/** Whether a type is the journal's, and not an application's. */
export function isOwnType(type: string): boolean {
  return /^(messages|session|source|document|run|route|sink|journal)\./.test(type)
}

export function changeOf({ type, body }: LogEvent): SessionChange | undefined {
  return type === 'session.created' || type === 'session.updated' || type === 'session.fork_started' ? body : undefined
}

/** The parent that an event gives its session, if that has none yet. */
export function parentNamedBy({ type, header, body, decoded }: EventData): Parent | undefined {
  if (decoded) return decoded.entries.find(({ parent }) => parent)?.parent
  if (type === 'session.created' || type === 'session.fork_started') return body.parent
  return type === 'source.opened' || type === 'document.changed' || type === 'session.purged'
    ? header?.parent
    : undefined
}

export function eventId(event: { stream: string; slice?: string | null; digest: string }): string {
  return `${event.slice ?? event.stream}.${event.digest}`
}
