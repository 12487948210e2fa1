import { labelsOf } from '../../../projections/lifecycle.js'
import { mayEntitle, type SessionRow } from '../../../projections/sessions.js'
import { bodyOf } from '../../log/payload.js'
import { check, checkName, checkOptions, is } from '../../model/check.js'
import { eventDigest, sessionStream } from '../../model/ids.js'
import { JournalError } from '../../model/journal-error.js'
import { defined } from '../../model/json.js'
import { type Labels, relabel, type SessionChange } from '../../model/labels.js'
import type { Limits } from '../../model/limits.js'
import { take } from '../../model/page.js'
import { type Parent, RELATIONS } from '../../model/session-info.js'
import { snapshot } from '../../model/snapshot.js'
import { asWritten, type SessionDecision, sessionExists } from '../session-command.js'
import type { SessionWrite, WriteResult } from '../session-write.js'
import { WRITE_RULES, type WriteOptions } from '../write-guard.js'

/** These are in the row that every append rewrites. */
const SHORT_FIELDS_BYTES = 64 * 1024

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
  /** What is appended while this is on goes to no sink. */
  private?: boolean
  cwd?: string
  /** Merges by top-level key. */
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
  return {
    when: ['new', 'active', 'archived'],
    bytes: content.payload.size,
    describe: () => `${type} ${content.payload.canonicalHash}`,
    repeated: asWritten,
    async decide({ commit, session, sessionId, emit, result }): Promise<WriteResult> {
      const stream = sessionStream(sessionId)
      if (!session) await emit({ type, ...content })
      else {
        // The very same call again is a retry.
        const [first] = await take(commit.eventsAfter(stream, 0), 1)
        if (first?.digest !== eventDigest(stream, 1, type, undefined, content.payload.canonicalHash))
          throw sessionExists(sessionId)
      }
      return result()
    },
  }
}

export function update(options: UpdateOptions, limits: Limits): SessionDecision<WriteResult> {
  const flags = { pinned: is.boolean, private: is.boolean, titleSource: is.oneOf('manual', 'auto') }
  checkOptions(options, { ...SHARED_RULES, ...flags, addTags: is.texts, removeTags: is.texts })
  const change = toChange(options, limits)
  const content = bodyOf(change)
  return {
    when: ['new', 'active', 'archived'],
    bytes: content.payload.size,
    describe: () => `session.updated ${content.payload.canonicalHash}`,
    repeated: asWritten,
    async decide({ commit, session, emit, result }: SessionWrite): Promise<WriteResult> {
      if (!session || changes(session, await labelsOf(commit.rows, session), change))
        await emit({ type: 'session.updated', ...content })
      return result()
    },
  }
}

function changes(session: SessionRow, labels: Labels, change: SessionChange): boolean {
  const { title, titleSource = 'manual', cwd, pinned } = change
  const naming = title !== undefined && mayEntitle(session, titleSource) ? { title, titleSource } : {}
  const fields = Object.entries(defined({ ...naming, cwd, pinned, private: change.private }))
  return (
    fields.some(([name, value]) => session[name as keyof SessionRow] !== value) ||
    JSON.stringify(relabel(labels, change)) !== JSON.stringify(labels)
  )
}
