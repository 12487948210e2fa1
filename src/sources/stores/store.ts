// What names the driver's types is marked internal, since a user's project does not have them.
import type Sqlite from 'better-sqlite3'
import type { ItemState } from '../../model/document.js'
import type { SourceMode } from '../../model/event.js'
import type { JsonObject } from '../../model/json.js'
import type { Parent } from '../../model/session-info.js'
import type { Warn } from '../report.js'

// What an agent says about its files. Every path here is a full one, with forward slashes.

export const UUID = '[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}'

export type Store = LinesStore | BytesStore | WholeFileStore | SqliteStore | IgnoredFiles

/** A file with one record on each line, which mostly grows. It comes back byte for byte. */
export interface LinesStore {
  kind: 'lines'
  /** Whether a file at this path is worth opening. */
  matches(path: string): boolean
  /** Gives `undefined` for a file that is not of this store. */
  ownerOf(file: Candidate): Owner | undefined
  /** The session that the path alone names. A session's files are taken together, so that its events have one order. */
  sessionOf?(path: string): string | undefined
  archive?: Archive
}

interface Receiving {
  /** Whether another machine's file may be put at this path, where a store knows its own by their content or their neighbours. */
  receives?(path: string): boolean
}

/** A file that is kept and restored, but not read. */
export interface BytesStore extends Receiving {
  kind: 'bytes'
  sessionOf(path: string): string | undefined
  /** Whether its agent removes such a file in the ordinary course of things. */
  mayVanish?(path: string): boolean
  /** The folders outside a synced one that are synced with it. These paths and the next are the system's own. */
  foldersBeside?(root: string): string[]
  /** What a hook takes with a transcript that lies below `root`. */
  filesWith?(root: string, transcript: string, sessionId: string): string[]
}

/** Files that may pass for transcripts, and are not to be journaled. */
export interface IgnoredFiles {
  kind: 'ignored'
  matches?(path: string): boolean
  /** A folder that a sync or a watch does not even enter. */
  matchesFolder?(path: string): boolean
}

export interface Candidate {
  /** With the ending that an agent would give it, also where a person has compressed it. */
  path: string
  /** Its first records, and the format that the caller named or that recognises them. Both are read on first use. */
  records(): JsonObject[]
  format(): string | undefined
  /** Whether its first line is sound. */
  startsWhole(): boolean
}

/** The session that a file belongs to. */
export interface Owner {
  sessionId: string
  parent?: Parent
  /** Where its records do not say, or no longer say rightly. */
  cwd?: string
  /** The session is named after the file's path, so only the inode can show that the file moved. */
  byPath?: boolean
  /** A person chose the id, so a file of another name that has it too is likely another conversation. */
  isChosen?: boolean
}

/** For an agent that archives a session by moving its file. A crash can leave it in both places. */
export interface Archive {
  /** Matches the part of a path that archiving changes. In the archive, that part has the word `archive`. */
  folders: RegExp
  /** Where the other copy would be. With these, the active copy is shown and the archived one only kept. */
  activePathOf?(path: string): string | undefined
  archivedPathOf?(path: string): string | undefined
}

/** A document is journaled record by record, so that a save adds only what changed. It comes back equal in content. */
interface DocumentTraits extends Receiving {
  /** It is stored in events, and never changes. */
  name: string
  matches(path: string): boolean
  /** It tells its files by their content, where another agent's store would take them by their place. */
  isAskedFirst?: true
  /** It lists sessions, and holds none: a session that leaves it takes its entry along. */
  isIndex?: true
  /** An index whose entries `write` lists. A session keeps its entry after all, and a restore adds it to the file. */
  isAppended?: true
  /** It repeats what a session's main store has, and its agent removes it in the ordinary course of things. */
  isTransient?: true
  /** The name of the store in the same folder that lists deleted sessions. Only a restore by id brings those back. */
  tombstones?: string
  /** Its agent can do without it, so `offload` may journal its exact bytes and remove it. */
  mayOffload?: true
  /** The name of the store that has taken over from this one. Of a session that is in both, this one is only kept. */
  yieldsTo?: string
  /** Its agent removes only the messages that a person takes back, so these are rewound, and not dropped. */
  rewindsByRemoval?: true
  /** One session's items as its agent needs them after a restore with a map. */
  move?(items: StoredItem[], to: NewPaths): StoredItem[]
}

/** These paths are the system's own. */
export interface NewPaths {
  /** Where the document goes. */
  path: string
  /** The new path, if the map has one for this. */
  pathOf(old: string): string | undefined
}

/** A file that is written anew at each save. */
export interface WholeFileStore extends DocumentTraits {
  kind: 'whole'
  /** Gives `undefined` for a file that is not of this store. */
  read(file: WholeFile, warn: Warn): DocumentPart[] | undefined
  /** The file's JSON again, from the items in their order. A store has either this or `keepsBytesFor`. */
  write?(items: StoredItem[]): unknown
  /** The session for which the file's bytes are kept too. */
  keepsBytesFor?(path: string): string | undefined
  /** Whether the path alone proves a file to be of this store. It may then be a list, and is no other's when damaged. */
  owns?(path: string): boolean
  /** The relative path of a file that reads this one `beside` itself, and so is read again when this one changes. */
  informs?(path: string): string | undefined
  spread?: Spread
}

/** For a session of many small files, of which the store matches only the first. The others' paths count from its folder. */
export interface Spread {
  /** Those that exist. A change in any of them is a change of the document. */
  filesOf(path: string): string[]
  /** Whether one of them could have this path. */
  mayHave(name: string): boolean
  /** The JSON of each. */
  write(items: StoredItem[], path: string): Map<string, unknown>
}

export interface SqliteStore extends DocumentTraits {
  kind: 'sqlite'
  /** @internal Gives `undefined` for a database that is not of this store. */
  read(db: Sqlite.Database, warn: Warn): Parts | Promise<Parts>
  /** @internal Adds one session to a new database. The one that changed last comes first. `common` is the part about none. */
  write?(db: Sqlite.Database, items: StoredItem[], common: StoredItem[]): void
  /** Without this, a database that exists is a conflict. It is loaded on first use. */
  importer?(): Promise<Importer>
  /** Which of a session's last items stay once it has left the database, and how they are read. */
  remains?(items: StoredItem[]): Item[]
}

export type Parts = Iterable<DocumentPart | LazyPart> | undefined

/** A session of a database, whose rows are read only if they may have changed. */
export interface LazyPart {
  sessionId: string
  /** Changes whenever the rows do, and costs much less than reading them. */
  mark(): string
  /** Gives `undefined` if the session has gone meanwhile. */
  read(): DocumentPart | undefined
}

/** Has the agent's own program add sessions to a database that may be in use. Gives, by session, why that failed. */
export type Importer = (
  database: string,
  sessions: AsyncIterable<ImportedSession>,
  signal: AbortSignal,
) => Promise<Map<string, string>>

export interface ImportedSession {
  sessionId: string
  items: StoredItem[]
  /** The database has the session, perhaps in a later state, and is only to learn of its new folder. */
  isOnlyMoved: boolean
}

export interface WholeFile {
  path: string
  text(): string
  /** Throws if it does not parse. */
  json(): unknown
  /** For a file of lines. It warns of those that are damaged. */
  records(): JsonObject[]
  /** The JSON of another file, by its path from this one's folder. `undefined` if it is absent, a link or unreadable. */
  beside(path: string): unknown
}

/** All that a document says about one session, or with the id `''`, about none. */
export interface DocumentPart {
  sessionId: string
  items: Item[]
  parent?: Parent
  /** Where its items do not say. */
  cwd?: string
  /** By item, the chats whose current session this is. */
  routes?: Map<string, string>
  /** The document only names the session. If it had more of it before, the session has left. */
  isMention?: boolean
}

export interface StoredItem {
  /** Unique in its part. */
  key: string
  value: unknown
  /** Its index, in a list whose order is not in the values. */
  at?: number
}

/** One record of a document. */
export interface Item extends StoredItem {
  /** How it is read. An item without this is only kept. So is a copy's `session`, but not its `call`, which has a key. */
  as?: 'message' | 'context' | 'session' | 'call'
  state?: ItemState
  /** For a store whose messages all keep their ids, in every copy. They are known by these, and stay in its order. */
  id?: string
  /** Names its place, where that outlives a change of its content. */
  slot?: string
  /** A later item with the same `twin` is this message again, copied forward. */
  twin?: string
  /** It can only be a copy of a message from its own time on. */
  recent?: true
  /** Its time is only a guess, so it may be a copy of a message of any time. */
  untimed?: boolean
}

/** A store with the name of its agent. */
export type Registered<S extends Store> = S & { format: string }

export type DocumentStore = Registered<WholeFileStore | SqliteStore>

/** Whose a file of lines or bytes is, and how to read it. */
export interface Claim extends Owner {
  format: string
  mode: SourceMode
  /** The file is about to be replaced by a restore, and is journaled only so that nothing is lost. */
  displaced?: boolean
}
