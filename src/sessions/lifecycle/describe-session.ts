import { labelsOf } from '../../../projections/labels.js'
import { maySetTitle, type SessionRow } from '../../../projections/sessions.js'
import { bodyOf } from '../../log/event-row.js'
import { check, checkName, checkOptions, is } from '../../model/check.js'
import type { Family } from '../../model/event.js'
import { eventDigest, sessionStream } from '../../model/ids.js'
import { JournalError } from '../../model/journal-error.js'
import { defined } from '../../model/json.js'
import type { Limits } from '../../model/limits.js'
import { take } from '../../model/page.js'
import { type Labels, type Parent, RELATIONS, relabel, type SessionChange } from '../../model/session-info.js'
import { snapshot } from '../../model/snapshot.js'
import { type SessionDecision, type SessionState, sessionExists, singleEvent } from '../session-command.js'
import { WRITE_RULES, type WriteOptions, type WriteResult } from '../session-write.js'

/** The title, cwd and tags are in the session's row, which every append rewrites. */
const SHORT_FIELDS_BYTES = 64 * 1024

const KEPT: SessionState[] = ['active', 'archived']

export interface CreateOptions extends WriteOptions {
  title?: string
  tags?: string[]
  metadata?: object
  cwd?: string
  parent?: Parent
}

export interface UpdateOptions extends WriteOptions {
  title?: string
  /** `manual` by default. An automatic title never replaces a manual one. */
  titleSource?: 'manual' | 'auto'
  addTags?: string[]
  removeTags?: string[]
  pinned?: boolean
  /** What is appended while this is on goes to no sink, and hides the session from `mcp`. */
  private?: boolean
  cwd?: string
  /** Merges by top-level key, and keeps its key order. No rewind, compaction or fork changes it. */
  metadata?: object
}

const SHARED_RULES = { ...WRITE_RULES, title: is.string, cwd: is.text, metadata: is.object }

function toChange(
  { expectedSequence: _, idempotencyKey: __, ...given }: CreateOptions & UpdateOptions,
  limits: Limits,
): SessionChange {
  const { value } = snapshot(given, 'options', limits)
  if (Buffer.byteLength(JSON.stringify({ ...value, metadata: undefined })) > SHORT_FIELDS_BYTES) {
    throw new JournalError(
      'limit_exceeded',
      `A title, cwd and tags take ${SHORT_FIELDS_BYTES} bytes at most. Put long text in metadata.`,
    )
  }
  return value as SessionChange
}

export function createdChange(options: CreateOptions, limits: Limits): SessionChange {
  checkOptions(options, { ...SHARED_RULES, tags: is.texts, parent: is.object })
  if (options.parent) {
    checkName('parent.id', options.parent.id, limits)
    check('parent.relation', options.parent.relation, is.oneOf(...RELATIONS))
  }
  return toChange(options, limits)
}

export function create(options: CreateOptions, limits: Limits): SessionDecision<WriteResult> {
  const content = bodyOf(createdChange(options, limits))
  const type = 'session.created'
  return singleEvent(['new', ...KEPT], { type, ...content }, async ({ commit, session, sessionId }) => {
    if (!session) return true
    // The very same call again is a retry.
    const stream = sessionStream(sessionId)
    const [first] = await take(commit.eventsAfter(stream, 0), 1)
    if (first?.digest === eventDigest(stream, 1, type, undefined, content.payload.canonicalHash)) return false
    throw sessionExists(sessionId)
  })
}

export function update(options: UpdateOptions, limits: Limits): SessionDecision<WriteResult> {
  const flags = { pinned: is.boolean, private: is.boolean, titleSource: is.oneOf('manual', 'auto') }
  checkOptions(options, { ...SHARED_RULES, ...flags, addTags: is.texts, removeTags: is.texts })
  const change = toChange(options, limits)
  return singleEvent(['new', ...KEPT], { type: 'session.updated', ...bodyOf(change) }, async ({ commit, session }) => {
    return !session || changes(session, await labelsOf(commit.rows, session), change)
  })
}

function changes(session: SessionRow, labels: Labels, change: SessionChange): boolean {
  const { title, titleSource = 'manual', cwd, pinned } = change
  const naming = title !== undefined && maySetTitle(session, titleSource) ? { title, titleSource } : {}
  const fields = Object.entries(defined({ ...naming, cwd, pinned, private: change.private }))
  return (
    fields.some(([name, value]) => session[name as keyof SessionRow] !== value) ||
    JSON.stringify(relabel(labels, change)) !== JSON.stringify(labels)
  )
}

interface Transition {
  type: Family<'session'>
  when: SessionState[]
  /** A repeat does nothing. */
  isDone(session: SessionRow): boolean
}

const TRANSITIONS = {
  end: { type: 'session.ended', when: KEPT, isDone: ({ ended }) => ended },
  archive: { type: 'session.archived', when: KEPT, isDone: ({ archived }) => archived },
  unarchive: { type: 'session.unarchived', when: KEPT, isDone: ({ archived }) => !archived },
  delete: {
    type: 'session.deleted',
    when: [...KEPT, 'deleted', 'purged'],
    isDone: ({ status }) => !KEPT.includes(status),
  },
  undelete: { type: 'session.undeleted', when: [...KEPT, 'deleted'], isDone: ({ status }) => status !== 'deleted' },
} satisfies Record<string, Transition>

export type StatusChange = keyof typeof TRANSITIONS

export function changeStatus(name: StatusChange, reason?: string): SessionDecision<WriteResult> {
  const { type, when, isDone } = TRANSITIONS[name]
  const content = bodyOf(defined({ reason }))
  return singleEvent(when, { type, ...content }, ({ session }) => !isDone(session as SessionRow))
}
