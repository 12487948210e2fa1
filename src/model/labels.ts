import type { LogEvent } from './event.js'
import type { JsonObject } from './json.js'
import type { Parent } from './session-info.js'

/** The body of `session.created`, `session.updated` and `session.fork_started`. */
export interface SessionChange {
  title?: string
  titleSource?: 'prompt' | 'auto' | 'manual'
  tags?: string[]
  addTags?: string[]
  removeTags?: string[]
  pinned?: boolean
  private?: boolean
  cwd?: string
  metadata?: JsonObject
  parent?: Parent
  format?: string
}

/** What a program files a session under. */
export interface Labels {
  tags: string[]
  metadata: JsonObject
}

const CHANGES = new Set(['session.created', 'session.updated', 'session.fork_started'])

export function changeOf({ type, body }: LogEvent): SessionChange | undefined {
  return CHANGES.has(type) ? (body as SessionChange) : undefined
}

/** Metadata merges by top-level key, and a key keeps its place. */
export function relabel({ tags, metadata }: Labels, change: SessionChange): Labels {
  const added = new Set([...tags, ...(change.tags ?? []), ...(change.addTags ?? [])])
  for (const tag of change.removeTags ?? []) added.delete(tag)
  return { tags: [...added], metadata: { ...metadata, ...change.metadata } }
}
