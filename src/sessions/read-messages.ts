import { setImmediate as yieldToEventLoop } from 'node:timers/promises'
import { findSession } from '../../projections/session-queries.js'
import { listPointers, type MessagePointer, placesOf, type Selection } from '../../projections/transcript.js'
import { entriesAt } from '../log/event-queries.js'
import { Moment } from '../log/moment.js'
import { JournalError } from '../model/journal-error.js'
import { MIB } from '../model/limits.js'
import { type Content, type Message, toMessage } from '../model/message.js'
import { messageId } from '../model/message-key.js'
import type { Database } from '../model/projection.js'
import type { Entry } from '../model/reading.js'

const PAGE_POINTERS = 1000
const GROUP_BYTES = MIB

/** A message with what it was made from. */
export interface Resolved {
  pointer: MessagePointer
  /** Its record, or its fragments. */
  entries: Entry[]
  message: Message
}

/** Follows a session's pointers into the log, a bounded group at a time. */
export async function* readMessages(
  db: Database,
  sessionId: string,
  selection: Selection,
  limit: number = Number.POSITIVE_INFINITY,
): AsyncGenerator<Resolved[]> {
  // A fork that is not finished has rows already.
  const session = await findSession(db, sessionId)
  if (!session || session.status === 'purged') return
  for (let { after } = selection, left = limit; left > 0; left -= PAGE_POINTERS) {
    const pointers = await listPointers(db, sessionId, { ...selection, after }, Math.min(left, PAGE_POINTERS))
    for (const [number, group] of groupsOf(pointers).entries()) {
      if (number > 0 || left < limit) await yieldToEventLoop()
      yield await resolvePointers(db, group)
    }
    if (pointers.length < PAGE_POINTERS) break
    after = pointers.at(-1)?.ordinal
  }
  await checkNotPurged(db, sessionId)
}

/** One message at a time, for a consumer that may take long enough for a purge to come between two. */
export async function* eachMessage(db: Database, sessionId: string, selection: Selection): AsyncGenerator<Message> {
  for await (const group of readMessages(db, sessionId, selection)) {
    let moment = new Moment()
    for (const { message } of group) {
      if (moment.isOver) {
        await checkNotPurged(db, sessionId)
        moment = new Moment()
      }
      yield message
    }
  }
}

/** A purge in the meantime must not pass for the end of the transcript. */
async function checkNotPurged(db: Database, sessionId: string): Promise<void> {
  if ((await findSession(db, sessionId))?.status !== 'purged') return
  throw new JournalError(
    'session_deleted',
    `The session "${sessionId}" was purged while it was read. Drop what you have of it.`,
  )
}

export async function allMessages(
  db: Database,
  sessionId: string,
  selection: Selection,
  limit?: number,
): Promise<Resolved[]> {
  const all: Resolved[] = []
  for await (const group of readMessages(db, sessionId, selection, limit)) all.push(...group)
  return all
}

function groupsOf(pointers: MessagePointer[]): MessagePointer[][] {
  const groups: MessagePointer[][] = []
  let bytes = GROUP_BYTES
  let position = 0
  for (const pointer of pointers) {
    if (pointer.position !== position) {
      if (bytes >= GROUP_BYTES) {
        groups.push([])
        bytes = 0
      }
      bytes += pointer.bytes
      position = pointer.position
    }
    groups.at(-1)?.push(pointer)
  }
  return groups
}

export async function resolvePointers(db: Database, pointers: MessagePointer[]): Promise<Resolved[]> {
  const positions = new Set<number>()
  for (const pointer of pointers) for (const [position] of placesOf(pointer)) positions.add(position)
  const slices = await entriesAt(db, [...positions])
  const resolved: Resolved[] = []
  for (const pointer of pointers) {
    // The session was purged after its pointers were read.
    if (slices.get(pointer.position)?.length === 0) continue
    const entries = placesOf(pointer).map(([position, index]) => slices.get(position)?.[index] ?? misplaced(pointer))
    resolved.push({ pointer, entries, message: assemble(pointer, entries) })
  }
  return resolved
}

function assemble(pointer: MessagePointer, entries: Entry[]): Message {
  const first = entries[0] as Entry
  const id = messageId(first)
  if (pointer.item !== null) {
    return toMessage(
      `${id}.${pointer.item}`,
      first.compaction?.[pointer.item] ?? misplaced(pointer),
      pointer.state,
      first.record,
    )
  }
  const content = first.message ?? misplaced(pointer)
  if (entries.length === 1) return toMessage(id, content, pointer.state, first.record)
  const fragments = entries.flatMap((entry) => entry.message ?? [])
  const records = entries.map((entry) => entry.record)
  return toMessage(id, fragments.reduce(join), pointer.state, records)
}

function join(earlier: Content, later: Content): Content {
  const parts = [...earlier.parts, ...later.parts]
  return { ...earlier, parts, model: later.model ?? earlier.model, usage: later.usage ?? earlier.usage }
}

function misplaced({ position }: MessagePointer): never {
  const message = `The transcript points at no message in the event at position ${position}. Run: session-journal rebuild`
  throw new JournalError('projection_stalled', message)
}
