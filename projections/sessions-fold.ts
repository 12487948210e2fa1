import { spokenParts } from '../src/model/boilerplate.js'
import type { Family, LogEvent } from '../src/model/event.js'
import type { Content } from '../src/model/message.js'
import type { Entry } from '../src/model/reading.js'
import type { SessionChange } from '../src/model/session-info.js'
import { modifiedAt } from '../src/model/source.js'
import { moveHeads } from './origins.js'
import type { CorePart, Fold, HistoryEdit, SessionFolding } from './part.js'
import { adoptParent, type SessionRow, sessions, setTitle } from './sessions.js'

const PROMPT_TITLE_LENGTH = 200
const TITLE_LENGTH = 1000
const CWD_LENGTH = 4096
/** Such as `/clear`, which begins many sessions and tells none from the others. */
const BARE_COMMAND = /^\/[\w:-]+$/

function noteEvent(session: SessionRow, event: LogEvent): void {
  session.sequence = event.sequence
  session.lastRecordedAt = event.recordedAt
  if (session.timed) return
  // A sync, or a new tag, says nothing about when an agent last used its session.
  const time = modifiedAt(event.meta?.stat) ?? (isSynced(session, event) ? undefined : event.recordedAt)
  if (time !== undefined) dateUntimed(session, time, event)
}

/** Whether a sync brought the session. A document's records come ahead of the event that counts it as a source. */
function isSynced({ sourceCount }: SessionRow, event: LogEvent): boolean {
  if (sourceCount > 0 || event.type === 'document.stored' || event.type === 'document.changed') return true
  return event.type === 'messages.appended' && event.header.ids !== undefined
}

function dateUntimed(session: SessionRow, time: number, { position }: LogEvent): void {
  session.updatedAt = time
  session.createdAt = Math.min(session.createdAt, time)
  session.updatedBy = position
}

type Followed = Exclude<Family<'messages' | 'session'>, HistoryEdit> | 'source.opened' | 'document.changed'

/** One status column, moved by one event at a time: a session cannot be in two states, or in none. */
const fold: Fold<Followed, SessionFolding> = {
  'messages.appended'({ session, current, precedence }, event) {
    adoptFormat(session, event.header.format)
    session.ended = false
    if (event.header.source === undefined) session.readerState = event.decoded.next.state ?? null
    for (const entry of current ?? event.decoded.entries) {
      foldEntry(session, entry, event)
      // A later copy of the file has made this move already, and perhaps others since.
      if (entry.movedTo && entry.movedTo.length <= CWD_LENGTH && !precedence?.behind.length) session.cwd = entry.movedTo
    }
  },
  'source.opened'({ session }, { header: { format, parent, cwd, source } }) {
    adoptFormat(session, format)
    adoptCwd(session, cwd)
    adoptParent(session, parent)
    session.sourceCount = Math.max(session.sourceCount, source)
  },
  'document.changed'({ session, formats }, { header: { format, parent, cwd } }) {
    adoptFormat(session, format)
    adoptCwd(session, cwd)
    if (formats.all.find(({ name }) => name === format)?.supersedes === session.format) session.format = format
    adoptParent(session, parent)
  },
  'session.created': ({ session }, { body }) => describe(session, body),
  'session.updated': ({ session }, { body }) => describe(session, body),
  'session.fork_started'({ session }, { body, position }) {
    describe(session, body)
    if (session.origin === position) session.status = 'forking'
  },
  'session.forked'({ session }, event) {
    if (session.status === 'forking') session.status = 'active'
    touch(session, event.recordedAt, event)
  },
  'session.ended': ({ session }) => Object.assign(session, { ended: true }),
  'session.archived': ({ session }) => setArchived(session, true),
  'session.unarchived': ({ session }) => setArchived(session, false),
  'session.deleted': ({ session }) => Object.assign(session, { status: 'deleted' }),
  'session.undeleted': ({ session }) => Object.assign(session, { status: session.archived ? 'archived' : 'active' }),
  'session.purged'({ session }, { header }) {
    session.status = 'purged'
    adoptParent(session, header?.parent)
  },
}

export const sessionsPart: CorePart = {
  name: 'sessions',
  version: 3,
  tables: [sessions],
  everyEvent({ rows, session }, event): void {
    if (!session) return
    noteEvent(session, event)
    moveHeads(rows, session, event)
  },
  sessionEvents: fold,
}

/** Another machine may have deleted it meanwhile, and that stands. */
function setArchived(session: SessionRow, archived: boolean): void {
  session.archived = archived
  if (session.status !== 'deleted') session.status = archived ? 'archived' : 'active'
}

function describe(session: SessionRow, change: SessionChange): void {
  if (change.title !== undefined) setTitle(session, change.title, change.titleSource ?? 'manual')
  adoptParent(session, change.parent)
  session.cwd = change.cwd ?? session.cwd
  session.format = change.format ?? session.format
  session.pinned = change.pinned ?? session.pinned
  session.private = change.private ?? session.private
}

function foldEntry(session: SessionRow, entry: Entry, event: LogEvent): void {
  adoptCwd(session, entry.cwd)
  adoptParent(session, entry.parent)
  if (entry.title) setTitle(session, shorten(entry.title.text, TITLE_LENGTH), entry.title.source)
  if (!entry.message) {
    // A row of a database has no file of its own to be dated by.
    const isRow = entry.line === 0 && isSynced(session, event)
    if (isRow && entry.timestamp && !session.timed) dateUntimed(session, Date.parse(entry.timestamp), event)
    return
  }
  if (session.titleSource === null) titleFrom(session, entry, entry.message, isSynced(session, event))
  // The moment of a sync says nothing about when a line was written.
  if (entry.message.timestamp) touch(session, Date.parse(entry.message.timestamp), event)
  else if (entry.line === 0) touch(session, event.recordedAt, event)
}

/** A stand-in has no source, so any other title replaces it. */
function titleFrom(
  session: SessionRow,
  { humanTurn, promptTitle }: Entry,
  message: Content,
  isFromAgent: boolean,
): void {
  if (humanTurn) {
    const given = promptTitle ?? { text: firstWordsOf(message) }
    const isCommand = isFromAgent && BARE_COMMAND.test(given.text ?? '')
    const { text, standIn } = isCommand ? { standIn: given.text } : given
    if (text) setTitle(session, shorten(text, PROMPT_TITLE_LENGTH), 'prompt')
    else if (standIn && (session.title === null || (BARE_COMMAND.test(session.title) && !BARE_COMMAND.test(standIn))))
      session.title = shorten(standIn, PROMPT_TITLE_LENGTH)
  } else if (message.role === 'assistant' && session.title === null && isFromAgent) {
    // Some agents leave the prompt out of a subagent's file.
    const words = firstWordsOf(message)
    if (words) session.title = shorten(words, PROMPT_TITLE_LENGTH)
  }
}

function firstWordsOf(message: Content): string | undefined {
  const words = spokenParts(message).find((part) => part.type === 'text' && /\S/.test(part.text))
  return words?.type === 'text' ? words.text.trim() : undefined
}

function touch(session: SessionRow, time: number, { position }: LogEvent): void {
  if (!session.timed || time < session.createdAt) session.createdAt = time
  if (!session.timed || time >= session.updatedAt) {
    session.updatedAt = time
    session.updatedBy = position
  }
  session.timed = true
}

function shorten(text: string, length: number): string {
  return text.length <= length ? text : `${text.slice(0, length - 1).replace(/[\ud800-\udbff]$/, '')}…`
}

function adoptCwd(session: SessionRow, cwd: string | undefined): void {
  if (cwd && cwd.length <= CWD_LENGTH) session.cwd ??= cwd
}

function adoptFormat(session: SessionRow, format: string): void {
  if (session.format === 'native' && session.lastOrdinal === 0 && session.status !== 'forking') session.format = format
}
