import { addUsage } from '../src/model/message.js'
import type { Rows } from '../src/model/projection.js'
import type { Entry } from '../src/model/reading.js'
import type { CorePart, Precedence, SessionFolding, SessionRows } from './part.js'
import { adoptParent, setTitle } from './sessions.js'
import { asRead, isLater, LABEL_LENGTH, type SourceLabels, type SourceState, sources } from './sources.js'
import { messageCountOf, type TranscriptRow, transcript } from './transcript.js'
import { fallBack, isHeldByLater } from './transcript-revisions.js'
import { callKey, usage } from './usage.js'

/** Decides between a session's copies of one file, before the other parts see what a copy says. */
export const copiesPart: CorePart = {
  name: 'copies',
  version: 1,
  tables: [],
  sessionEvents: {
    async 'messages.appended'(folding, { decoded }) {
      const { rows, session, sourceBefore: before } = folding
      if (!before || Object.keys(session.placed ?? {}).every((other) => Number(other) === before.source)) return
      const precedence = await precedenceOf(rows, session.sessionId, before)
      folding.precedence = precedence
      if (precedence.behind.length > 0) folding.current = await withoutOutdated(folding, decoded.entries)
    },
    async 'source.opened'(folding, { header }) {
      const { rows, session, sourceBefore: before } = folding
      if (!header.shadowed || !before || before.shadowed) return
      const all = await rows.find(sources, (eb) => eb('sessionId', '=', session.sessionId))
      await forgetShadowed(folding, before, all.find((other) => other.detail?.labels)?.detail.labels)
    },
  },
}

/** For a slice that its source's watermark already holds. `before` is that watermark's state without it. */
async function precedenceOf(rows: Rows, sessionId: string, before: SourceState): Promise<Precedence> {
  const watermarks = await rows.find(sources, (eb) => eb('sessionId', '=', sessionId))
  const states = watermarks.map(({ detail }) => detail).filter((state) => state && asRead(state).mode === 'lines')
  const own = states.find(({ source }) => source === before.source) ?? before
  const others = states.filter(({ source, borrowed }) => source !== own.source && !borrowed)
  return {
    behind: others.filter((other) => !isLater(own, other)).map(({ source }) => source),
    overtaken: others.filter((other) => isLater(own, other) && !isLater(before, other)).map(({ source }) => source),
  }
}

/** The records without what a later copy has said since: they must not turn the session's title or usage back. */
async function withoutOutdated({ rows, session, precedence }: SessionFolding, all: Entry[]): Promise<Entry[]> {
  const entries: Entry[] = []
  for (const entry of all) {
    const row = entry.key && entry.message ? await rows.get(transcript, session.sessionId, entry.key) : undefined
    const isOutdated = row && isHeldByLater(row, precedence) && !(await reportsMore(rows, row, entry))
    if (!isOutdated) entries.push({ ...entry, title: undefined })
  }
  return entries.length === all.length ? all : entries
}

/** A call's output only grows. So a higher count is the later one, even from a copy that is not yet read to its end. */
async function reportsMore(rows: Rows, { sessionId, predecessors }: TranscriptRow, entry: Entry): Promise<boolean> {
  if (!entry.call) return false
  const known = await rows.get(usage, sessionId, callKey(entry, predecessors))
  return !known || entry.call.usage.outputTokens > known.outputTokens
}

/**
 * Takes back all that a source gave its session, now that another copy wins over it. What a person set stays.
 * `winner` is what that copy has said, if it was read already.
 */
async function forgetShadowed(
  folding: SessionRows,
  { source, labels = {} }: { source: number; labels?: SourceLabels },
  winner: SourceLabels | undefined,
): Promise<void> {
  const { session } = folding
  await forgetMessages(folding, source)
  const isItsTitle = session.titleSource === 'prompt' ? !winner : matchesLabel(session.title, labels.title?.text)
  if (isItsTitle) Object.assign(session, { title: null, titleSource: null })
  if (isItsTitle && winner?.title) setTitle(session, winner.title.text, winner.title.source)
  if (matchesLabel(session.cwd, labels.cwd)) session.cwd = winner?.cwd ?? null
  if (matchesLabel(session.parentId, labels.parent?.id)) Object.assign(session, { parentId: null, relation: null })
  adoptParent(session, winner?.parent)
  if (session.messageCount === 0) session.timed = false
}

function matchesLabel(value: string | null, label: string | undefined): boolean {
  return value !== null && value.slice(0, LABEL_LENGTH) === label
}

async function forgetMessages(folding: SessionRows, source: number): Promise<void> {
  const { rows, session } = folding
  const { sessionId } = session
  await fallBack(folding, source, 1)
  for (const row of await rows.find(transcript, (eb) => eb('sessionId', '=', sessionId).and('source', '=', source))) {
    session.messageCount -= messageCountOf(row)
    rows.delete(transcript, sessionId, row.key)
    const call = await rows.get(usage, sessionId, callKey({ key: row.key }, row.predecessors))
    if (!call) continue
    Object.assign(session, addUsage(session, call, -1))
    rows.delete(usage, sessionId, call.key)
  }
}
