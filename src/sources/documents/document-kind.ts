import type { ItemState } from '../../model/document.js'
import type { JsonObject } from '../../model/json.js'
import type { Parent } from '../../model/session-info.js'
import type { Warning } from '../report.js'

/** One record of a document. */
export interface Item {
  /** Unique in its part. */
  key: string
  value: unknown
  at?: number
  /** How it is read. An item without this is only kept. */
  as?: 'message' | 'context' | 'session'
  state?: ItemState
  /** Names its place, where that outlives a change of its content. */
  slot?: string
  /** A later item with the same `twin` is this message again, copied forward. */
  twin?: string
  /** It can only be a copy of a message from its own time on. */
  recent?: true
}

/** All that a document says about one session, or with the id `''`, about none. */
export interface Part {
  sessionId: string
  items: Item[]
  parent?: Parent
  /** By item, the chats whose current session this is. */
  routes?: Map<string, string>
}

export interface DocumentFile {
  /** The full path, with forward slashes. */
  path: string
  bytes(): Buffer
  /** Throws if it does not parse. */
  json(): unknown
  warn(warning: Omit<Warning, 'path'>): void
}

export type Stored = Pick<Item, 'key' | 'value' | 'at'>

/** A kind of file that is saved whole, or a database. */
export interface DocumentKind {
  name: string
  format: string
  /** It lists sessions, and holds none: a session that leaves it takes its entry along. */
  isIndex?: true
  considers(path: string): boolean
  /** Hands over each part in turn. Says false, before it hands over any, if the file is of another kind. */
  read(file: DocumentFile, take: (part: Part) => Promise<void>): Promise<boolean>
  /** The file again. A kind without this has its bytes kept elsewhere. */
  write?(parts: AsyncIterable<Stored[]>): AsyncIterable<Buffer>
}

export function asJsonFile(value: JsonObject | unknown[]): Buffer {
  return Buffer.from(JSON.stringify(value, null, 2))
}

export async function allItems(parts: AsyncIterable<Stored[]>): Promise<Stored[]> {
  const all: Stored[][] = []
  for await (const part of parts) all.push(part)
  return all.flat().sort((a, b) => (a.at ?? 0) - (b.at ?? 0))
}
