import type { LogEvent } from '../src/model/event.js'
import { keyFor } from '../src/model/ids.js'
import type { JsonObject } from '../src/model/json.js'
import { changeOf, type Labels, relabel, type SessionChange } from '../src/model/labels.js'
import type { Database, Rows } from '../src/model/projection.js'
import type { Row, Table } from '../src/model/table.js'
import { adoptParent, entitle, type SessionRow, touch } from './sessions.js'

/** Apart from the session's row, which every append rewrites: a pinned prompt can be large. */
export const metadata: Table<Row & { value: JsonObject }> = { name: 'metadata', columns: { value: 'json' } }

/** One row for each tag of each session, for filtering. */
export const tags: Table<Row & { tag: string }> = { name: 'tags', columns: { tag: 'text' } }

export async function labelsOf(rows: Rows, session: SessionRow): Promise<Labels> {
  const stored = session.hasMetadata ? await rows.get(metadata, session.sessionId, '') : undefined
  return { tags: session.tags, metadata: stored?.value ?? {} }
}

export async function metadataOf(
  db: Database,
  sessions: readonly Pick<SessionRow, 'sessionId' | 'hasMetadata'>[],
): Promise<Map<string, JsonObject>> {
  const ids = sessions.filter((session) => session.hasMetadata).map((session) => session.sessionId)
  const rows = ids.length > 0 ? await db.selectFrom('metadata').selectAll().where('sessionId', 'in', ids).execute() : []
  return new Map(rows.map(({ sessionId, value }) => [sessionId, JSON.parse(value)]))
}

/** One status column, moved by one event at a time: a session cannot be in two states, or in none. */
export async function foldLifecycle(rows: Rows, session: SessionRow, event: LogEvent): Promise<void> {
  const change = changeOf(event)
  if (change) await apply(rows, session, change)
  switch (event.type) {
    case 'session.ended':
      session.ended = true
      break
    case 'session.archived':
    case 'session.unarchived':
      session.archived = event.type === 'session.archived'
      session.status = session.archived ? 'archived' : 'active'
      break
    case 'session.undeleted':
      session.status = session.archived ? 'archived' : 'active'
      break
    case 'session.deleted':
      session.status = 'deleted'
      break
    case 'session.purged':
      session.status = 'purged'
      adoptParent(session, (event.header as SessionChange | undefined)?.parent)
      break
    case 'session.fork_started':
      session.status = 'forking'
      break
    case 'session.forked':
      session.status = 'active'
      touch(session, event.recordedAt, event)
      break
  }
}

async function apply(rows: Rows, session: SessionRow, change: SessionChange): Promise<void> {
  const { sessionId } = session
  if (change.title !== undefined) entitle(session, change.title, change.titleSource ?? 'manual')
  adoptParent(session, change.parent)
  session.cwd = change.cwd ?? session.cwd
  session.format = change.format ?? session.format
  session.pinned = change.pinned ?? session.pinned
  session.private = change.private ?? session.private

  const labels = relabel(await labelsOf(rows, session), change)
  for (const tag of session.tags) if (!labels.tags.includes(tag)) rows.delete(tags, sessionId, keyFor(tag))
  for (const tag of labels.tags) if (!session.tags.includes(tag)) rows.put(tags, { sessionId, key: keyFor(tag), tag })
  session.tags = labels.tags
  if (!change.metadata) return
  rows.put(metadata, { sessionId, key: '', value: labels.metadata })
  session.hasMetadata = true
}
