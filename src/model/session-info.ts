import { is } from './check.js'
import type { JsonObject } from './json.js'
import type { Usage } from './message.js'

export const STATUSES = ['active', 'archived', 'deleted', 'purged'] as const
export const RELATIONS = ['fork', 'subagent', 'continuation', 'reset'] as const

export type SessionStatus = (typeof STATUSES)[number]

export interface Parent {
  id: string
  relation: (typeof RELATIONS)[number]
}

export interface SessionInfo {
  id: string
  /** Whose it is. Its first event settles that, for good. */
  tenant?: string
  status: SessionStatus
  /** `native`, or the format of the agent or framework that wrote it. */
  format: string
  title?: string
  cwd?: string
  tags: string[]
  pinned: boolean
  metadata: Record<string, unknown>
  route?: string
  parent?: Parent
  /** `machine` is the name of the host that has the file. Only this machine's can be `missing`. */
  sources: { path: string; machine: string; missing: boolean }[]
  /** The length of `transcript()`. */
  messageCount: number
  usage: Usage
  /** From `sessions({ costs: true })`: what it and its subagents cost in US dollars, at list prices. */
  costUsd?: number
  /** The models that `costUsd` leaves out, since they have no price. */
  unpriced?: string[]
  /** `createdAt` and `updatedAt` come from the messages' own times, where they have them. */
  createdAt: string
  updatedAt: string
  /** By the journal's own clock. */
  lastRecordedAt: string
  /** What `expectedSequence` is compared with. */
  sequence: number
}

export interface SessionFilters {
  tenant?: string
  /** `kept` is active or archived. */
  status?: SessionStatus | 'kept' | 'all'
  /** That of the agent or framework that wrote them. */
  format?: string
  /** The whole path of the folder that they ran in. */
  cwd?: string
  /** A part of the path of `cwd`, in any case. It is text, not a pattern. */
  project?: string
  /** Every tag must match. */
  tags?: string[]
  /** The id of the parent. Its subagents are included. */
  parent?: string
  /** With `until`, bounds on `updatedAt`: ISO 8601 dates or times. */
  since?: string | Date
  until?: string | Date
  /** Whether one of the session's source files is gone. */
  missing?: boolean
  /** The name of a machine that has one of the session's source files. */
  machine?: string
  includeSubagents?: boolean
}

export const FILTER_RULES = {
  tenant: is.name,
  status: is.oneOf(...STATUSES, 'kept', 'all'),
  format: is.text,
  cwd: is.text,
  project: is.text,
  tags: is.texts,
  parent: is.text,
  since: is.time,
  until: is.time,
  missing: is.boolean,
  machine: is.text,
  includeSubagents: is.boolean,
}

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

/** Metadata merges by top-level key, and a key keeps its place. */
export function relabel({ tags, metadata }: Labels, change: SessionChange): Labels {
  const added = new Set([...tags, ...(change.tags ?? []), ...(change.addTags ?? [])])
  for (const tag of change.removeTags ?? []) added.delete(tag)
  return { tags: [...added], metadata: { ...metadata, ...change.metadata } }
}
