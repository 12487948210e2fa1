import { metadataOf } from '../../projections/lifecycle.js'
import type { Cut, OpenCut } from '../../projections/outbox.js'
import { findSession } from '../../projections/session-queries.js'
import { eventAt } from '../log/event-queries.js'
import { decodeEvent } from '../log/event-row.js'
import type { Database } from '../model/projection.js'
import { resolvePointers } from '../sessions/read-messages.js'
import { formatSlice, type Slice } from './format-slice.js'
import type { Settings } from './settings.js'
import type { Delivery } from './sink.js'

const SENT_PARTS = ['text', 'tool_call', 'tool_result']

/** The one way from the log to a sink, or to a dry run. Secrets are masked here, before a cut or a split can halve one. */
export async function renderCut(
  db: Database,
  cut: Cut,
  made: Pick<Slice, 'sessionId' | 'eventId' | 'cutAt'>,
  settings: Settings,
): Promise<Delivery[]> {
  const session = await findSession(db, made.sessionId)
  const userId = (await metadataOf(db, session ? [session] : [])).get(made.sessionId)?.user_id
  const messages = (await resolvePointers(db, cut.messages)).map(({ message: { role, parts, timestamp } }) => ({
    role,
    timestamp,
    parts: parts.filter(({ type }) => SENT_PARTS.includes(type)),
  }))
  const { redact } = await import('../formats/redact.js')
  const content = await redact({
    messages,
    userId: /^(string|number)$/.test(typeof userId) ? String(userId) : undefined,
  })
  return formatSlice({ id: cut.slice, ...made, ...content }, { ...settings, ...cut.shape })
}

export async function renderOpen(
  db: Database,
  sessionId: string,
  open: OpenCut,
  settings: Settings,
): Promise<Delivery[]> {
  const { body, recordedAt } = decodeEvent(await eventAt(db, open.position))
  return body
    ? renderCut(
        db,
        body as Cut,
        { sessionId, eventId: open.eventId, cutAt: new Date(recordedAt).toISOString() },
        settings,
      )
    : []
}
