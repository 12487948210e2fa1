import type { Rows } from '../src/model/projection.js'
import type { Entry, Reading } from '../src/model/reading.js'
import { addUsage } from '../src/model/usage.js'
import { adoptParent, entitle, getSession, type SessionRow } from './sessions.js'
import { counts, transcript } from './transcript.js'
import { fallBack } from './transcript-revisions.js'
import { callKey, usage } from './usage.js'

/** Enough of a title or a path to know it again. */
const LABEL_LENGTH = 500

/** What the lines of one file say about their session. */
export type SourceLabels = Pick<Reading, 'title' | 'cwd' | 'parent'>

export function labelsAfter(known: SourceLabels | undefined, entries: readonly Entry[]): SourceLabels {
  const labels = { ...known }
  for (const { title, cwd, parent } of entries) {
    if (title && (title.source === 'manual' || labels.title?.source !== 'manual')) {
      labels.title = { text: title.text.slice(0, LABEL_LENGTH), source: title.source }
    }
    if (cwd) labels.cwd ??= cwd.slice(0, LABEL_LENGTH)
    if (parent && parent.id.length <= LABEL_LENGTH) labels.parent ??= parent
  }
  return labels
}

/**
 * Takes back all that a source gave its session, now that another copy wins over it. What a person set stays.
 * `winner` is what that copy has said, if it was read already.
 */
export async function forgetShadowed(
  rows: Rows,
  sessionId: string,
  { source, labels = {} }: { source: number; labels?: SourceLabels },
  winner: SourceLabels | undefined,
): Promise<void> {
  const session = await getSession(rows, sessionId)
  if (!session) return
  await forgetMessages(rows, session, source)
  const isItsTitle = session.titleSource === 'prompt' ? !winner : says(session.title, labels.title?.text)
  if (isItsTitle) Object.assign(session, { title: null, titleSource: null })
  if (isItsTitle && winner?.title) entitle(session, winner.title.text, winner.title.source)
  if (says(session.cwd, labels.cwd)) session.cwd = winner?.cwd ?? null
  if (says(session.parentId, labels.parent?.id)) Object.assign(session, { parentId: null, relation: null })
  adoptParent(session, winner?.parent)
  if (session.messageCount === 0) session.timed = false
}

function says(value: string | null, label: string | undefined): boolean {
  return value !== null && value.slice(0, LABEL_LENGTH) === label
}

async function forgetMessages(rows: Rows, session: SessionRow, source: number): Promise<void> {
  const { sessionId } = session
  await fallBack(rows, session, source, 1)
  for (const row of await rows.find(transcript, (eb) => eb('sessionId', '=', sessionId).and('source', '=', source))) {
    session.messageCount -= counts(row)
    rows.delete(transcript, sessionId, row.key)
    const call = await rows.get(usage, sessionId, callKey({ key: row.key } as Entry, row.predecessors))
    if (!call) continue
    Object.assign(session, addUsage(session, call, -1))
    rows.delete(usage, sessionId, call.key)
  }
}
