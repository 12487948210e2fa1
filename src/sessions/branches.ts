import { HistoryTree } from '../../projections/history-tree.js'
import { findSession } from '../../projections/session-queries.js'
import { identityOf, type TranscriptRow, transcript } from '../../projections/transcript.js'
import { type LogReader, scanEnvelopes } from '../log/event-queries.js'
import { openEnvelope } from '../log/event-row.js'
import { check, is } from '../model/check.js'
import { sessionStream } from '../model/ids.js'
import { JournalError } from '../model/journal-error.js'
import { asObject } from '../model/json.js'
import type { Message, MessagePointer } from '../model/message.js'
import { derivedKey, givenKey, keysForId } from '../model/message-key.js'
import { decodeRow } from '../model/projection.js'
import { type Resolved, resolveAll } from './read-messages.js'

/** A message whose id another has taken is named by that id and its ordinal, as in `q1~3`. */
const QUALIFIED_ID = /^(.+)~([\d.]+)$/s

export function messageNotFound(sessionId: string, id: string): JournalError {
  return new JournalError(
    'message_not_found',
    `The session "${sessionId}" has no message "${id}". Take an id from its transcript.`,
  )
}

/** Tells the rows that have one of some ids, or had it before another took it. */
export function isNamedBy(ids: readonly string[]): (row: TranscriptRow) => boolean {
  const names = new Set(
    ids.flatMap((id) => {
      const [, sharedId, ordinal] = QUALIFIED_ID.exec(id) ?? []
      return [...keysForId(id), ...(sharedId ? keysForId(sharedId).map((key) => `${ordinal} ${key}`) : [])]
    }),
  )
  return ({ key, ordinal }) => names.has(identityOf(key)) || names.has(`${ordinal} ${identityOf(key)}`)
}

/** Finds a message on any branch. */
export function messageIn({ rows }: HistoryTree, sessionId: string, id: string): TranscriptRow {
  const messages = rows.filter(({ kind }) => kind !== 'anchor')
  const holders = keysForId(id).flatMap((key) => messages.find((row) => row.key === key) ?? [])
  const found = holders[0] ?? messages.find(isNamedBy([id]))
  if (!found) throw messageNotFound(sessionId, id)
  return found
}

export async function readAlternatives(log: LogReader, sessionId: string, messageId: string): Promise<Message[]> {
  check('messageId', messageId, is.text)
  const tree = await readTree(log, sessionId)
  if (!tree) return []
  const row = messageIn(tree, sessionId, messageId)
  const siblings = tree.alternatives().find((rows) => rows.includes(row)) ?? [row]
  return (await resolveDistinct(log, sessionId, siblings)).map(({ message }) => message)
}

/**
 * A place at which several messages have stood. Each rewind or clear leaves a branch, and the message that comes next
 * is an alternative to the first one that left. All but the one in the history are `rewound`.
 *
 * - A message whose id a later alternative has taken is listed with a suffix, such as `q1~3`. The calls about branches
 *   take that, and it has its plain id again after a switch to it.
 * - A summary leaves and returns with its branch, and is no alternative to anything. One that is before the parting
 *   stays on both sides.
 * - The branches that an agent left in its files are alternatives too. A switch does not change those files, and the
 *   agent does not see it.
 * - The calls about branches read one small row for each message of the session, on every branch.
 */
export interface BranchPoint {
  /** Oldest first, as `alternatives` gives them. */
  messageIds: string[]
}

export async function readBranchPoints(log: LogReader, sessionId: string): Promise<BranchPoint[]> {
  const rewound = log.db.selectFrom('transcript').where('sessionId', '=', sessionId).where('state', '=', 'rewound')
  const tree = (await rewound.select('key').limit(1).executeTakeFirst()) && (await readTree(log, sessionId))
  const points: BranchPoint[] = []
  for (const rows of tree?.alternatives() ?? []) {
    if (rows.length < 2) continue
    points.push({ messageIds: (await resolveDistinct(log, sessionId, rows)).map(({ message }) => message.id) })
  }
  return points
}

/** The messages that would be the transcript after a switch to one of them. */
export async function branchThrough(log: LogReader, sessionId: string, messageId: string): Promise<TranscriptRow[]> {
  const tree = await readTree(log, sessionId)
  return tree?.historyThrough(messageIn(tree, sessionId, messageId)).filter(({ kind }) => kind === 'message') ?? []
}

/** Each message gets an id that names it alone. */
export async function resolveDistinct(log: LogReader, sessionId: string, rows: MessagePointer[]): Promise<Resolved[]> {
  const keys = new Set(rows.map(({ key }) => key))
  return (await resolveAll(log, sessionId, rows)).map((resolved) => {
    const { pointer, message } = resolved
    const isShadowed = pointer.key === derivedKey(message.id) && keys.has(givenKey(message.id))
    if (identityOf(pointer.key) === pointer.key && !isShadowed) return resolved
    return { ...resolved, message: { ...message, id: `${message.id}~${pointer.ordinal}` } }
  })
}

async function readTree(log: LogReader, sessionId: string): Promise<HistoryTree | undefined> {
  const session = await findSession(log.db, sessionId)
  if (!session || session.status === 'purged') return undefined
  const stored = await log.db.selectFrom('transcript').selectAll().where('sessionId', '=', sessionId).execute()
  const rows = stored.map((row) => decodeRow(transcript, row)).sort((a, b) => a.ordinal - b.ordinal)
  if (rows.some(lacksDeparture)) await addDepartures(log, sessionId, rows)
  return new HistoryTree(rows)
}

function lacksDeparture({ state, departure, hiddenAtLine }: TranscriptRow): boolean {
  return state === 'rewound' && !departure && hiddenAtLine === null
}

/** Until a writer opens a journal of format 1, its rows do not say which of them left together. Its events do. */
async function addDepartures({ db }: LogReader, sessionId: string, rows: TranscriptRow[]): Promise<void> {
  const type = ['messages.appended', 'session.rewound', 'session.cleared']
  const summaries = new Set<number>()
  for await (const envelope of scanEnvelopes(db, { stream: sessionStream(sessionId), type })) {
    const { position } = envelope
    const { key, summary } = asObject(openEnvelope(envelope).header)
    if (summary) summaries.add(position)
    if (envelope.type === 'messages.appended') continue
    const mayLeave = (row: TranscriptRow): boolean => lacksDeparture(row) && row.position < position
    const from = key === undefined ? 0 : rows.findLastIndex((row) => mayLeave(row) && identityOf(row.key) === key)
    if (from < 0) continue
    let follows = rows.slice(0, from).findLast((row) => row.state !== 'rewound' || lacksDeparture(row))?.ordinal ?? 0
    for (const [index, row] of rows.slice(from).filter(mayLeave).entries()) {
      row.departure = index === 0 ? { follows, startsBranch: true } : { follows }
      follows = row.ordinal
    }
  }
  for (const row of rows) row.isSummary ||= summaries.has(row.position)
}
