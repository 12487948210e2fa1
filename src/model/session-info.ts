import { is } from './check.js'
import type { Usage } from './usage.js'

export const STATUSES = ['active', 'archived', 'deleted', 'purged'] as const
export const RELATIONS = ['fork', 'subagent', 'continuation', 'reset'] as const

export type SessionStatus = (typeof STATUSES)[number]

export interface Parent {
  id: string
  relation: (typeof RELATIONS)[number]
}

export interface SessionInfo {
  id: string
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
  sources: { path: string; missing: boolean }[]
  /** The length of `transcript()`. */
  messageCount: number
  usage: Usage
  /** `createdAt` and `updatedAt` come from the messages' own times, where they have them. */
  createdAt: string
  updatedAt: string
  lastRecordedAt: string
  sequence: number
}

export interface SessionFilters {
  status?: SessionStatus | 'all'
  format?: string
  cwd?: string
  /** Every tag must match. */
  tags?: string[]
  /** The id of the parent. Its subagents are included. */
  parent?: string
  since?: string | Date
  until?: string | Date
  /** Whether one of the session's source files is gone. */
  missing?: boolean
  includeSubagents?: boolean
}

export const FILTER_RULES = {
  status: is.oneOf(...STATUSES, 'all'),
  format: is.text,
  cwd: is.text,
  tags: is.texts,
  parent: is.text,
  since: is.time,
  until: is.time,
  missing: is.boolean,
  includeSubagents: is.boolean,
}
