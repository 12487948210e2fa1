import {
  countBetween,
  identityOf,
  listPointers,
  recordPointersOf,
  type Selection,
} from '../../projections/transcript.js'
import { MESSAGE_LINE, type MessageSnapshot } from '../formats/snapshot.js'
import { hasThinking } from '../formats/writers/blocks.js'
import { entriesAt, type LogReader } from '../log/event-queries.js'
import { Freshness } from '../log/freshness.js'
import type { Log } from '../log/log.js'
import { yieldWhenDue } from '../log/yield-when-due.js'
import { JournalError } from '../model/journal-error.js'
import { defined } from '../model/json.js'
import { MIB } from '../model/limits.js'
import { type Content, type Message, type MessagePointer, toMessage } from '../model/message.js'
import { givenKey, messageId } from '../model/message-key.js'
import type { Entry, Formats } from '../model/reading.js'
import { lastUnboundOrdinal } from './unbound-thinking.js'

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
  log: LogReader,
  sessionId: string,
  selection: Selection,
  limit: number = Number.POSITIVE_INFINITY,
): AsyncGenerator<Resolved[]> {
  // A fork that is not finished has rows already.
  const status = await statusOf(log, sessionId)
  if (status === undefined || status === 'forking' || status === 'purged') return
  for (let { after } = selection, left = limit; left > 0; left -= PAGE_POINTERS) {
    const pointers = await listPointers(log.db, sessionId, { ...selection, after }, Math.min(left, PAGE_POINTERS))
    for (const [number, group] of groupsOf(pointers).entries()) {
      if (number > 0 || left < limit) await yieldWhenDue()
      yield await resolvePointers(log, group)
    }
    if (pointers.length < PAGE_POINTERS) break
    after = pointers.at(-1)?.ordinal
  }
  await checkNotPurged(log, sessionId)
}

/** One message at a time, for a consumer that may take long enough for a purge to come between two. */
export async function* eachMessage(log: LogReader, sessionId: string, selection: Selection): AsyncGenerator<Message> {
  for await (const group of readMessages(log, sessionId, selection)) {
    let freshness = new Freshness()
    for (const { message } of group) {
      if (freshness.hasExpired) {
        await checkNotPurged(log, sessionId)
        freshness = new Freshness()
      }
      yield message
    }
  }
}

/** A purge in the meantime must not pass for the end of the transcript. */
async function checkNotPurged(log: LogReader, sessionId: string): Promise<void> {
  if ((await statusOf(log, sessionId)) !== 'purged') return
  throw new JournalError(
    'session_deleted',
    `The session "${sessionId}" was purged while it was read. Drop what you have of it.`,
  )
}

/** Also drops a purged session from the cache, which hears of another process's purge in no other way. */
async function statusOf(log: LogReader & Partial<Pick<Log, 'slices'>>, sessionId: string): Promise<string | undefined> {
  const session = log.db.selectFrom('sessions').select('status').where('sessionId', '=', sessionId)
  const { status } = (await session.executeTakeFirst()) ?? {}
  if (status === 'purged') (log.cached ?? log.slices)?.forget(sessionId)
  return status
}

export async function allMessages(
  log: LogReader,
  sessionId: string,
  selection: Selection,
  limit?: number,
): Promise<Resolved[]> {
  const all: Resolved[] = []
  for await (const group of readMessages(log, sessionId, selection, limit)) all.push(...group)
  return all
}

/** Follows pointers that were read already. */
export async function resolveAll(log: LogReader, sessionId: string, pointers: MessagePointer[]): Promise<Resolved[]> {
  const all: Resolved[] = []
  for (const group of groupsOf(pointers)) {
    all.push(...(await resolvePointers(log, group)))
    await yieldWhenDue()
  }
  if (all.length < pointers.length) await checkNotPurged(log, sessionId)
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

export async function resolvePointers(log: LogReader, pointers: MessagePointer[]): Promise<Resolved[]> {
  const positions = new Set<number>()
  for (const pointer of pointers) for (const [position] of recordPointersOf(pointer)) positions.add(position)
  const slices = await entriesAt(log, [...positions])
  const resolved: Resolved[] = []
  for (const pointer of pointers) {
    // The session was purged after its pointers were read.
    if (slices.get(pointer.position)?.length === 0) continue
    const entries = recordPointersOf(pointer).map(
      ([position, index]) => slices.get(position)?.[index] ?? misplaced(pointer),
    )
    const message = log.cached ? assembleOnce(pointer, entries) : assemble(pointer, entries)
    if (message) resolved.push({ pointer, entries, message })
    // Until a refold, and in a slice that was cut for a sink, a pointer may be what an older reader made of the record.
    else if (!entries.some((entry) => hasRaisedReader(entry, log.formats))) misplaced(pointer)
  }
  return resolved
}

function hasRaisedReader({ format, record }: Entry, { all }: Formats): boolean {
  return all.some(({ name, version = 1 }) => version > 1 && (name === format || name === record.format))
}

/** A cached record gives the same message each time, so that what a writer has worked out about it is kept too. */
const assembled = new WeakMap<Entry, { pointer: MessagePointer; message: Message | undefined }>()

function assembleOnce(pointer: MessagePointer, entries: Entry[]): Message | undefined {
  const { key, state, item } = pointer
  if (entries.length > 1 || item !== null) return assemble(pointer, entries)
  const known = assembled.get(entries[0] as Entry)
  if (known?.pointer.key === key && known.pointer.state === state) return known.message
  const message = assemble(pointer, entries)
  assembled.set(entries[0] as Entry, { pointer, message })
  return message
}

function assemble(pointer: MessagePointer, entries: Entry[]): Message | undefined {
  const first = entries[0] as Entry
  if (pointer.item !== null) {
    const item = first.compaction?.[pointer.item]
    return item && toMessage(`${messageId(first)}.${pointer.item}`, item, pointer.state, first.record)
  }
  // Commands find a message by its row, so it keeps the id that an older reader derived for as long as the row does.
  const key = pointer.key === first.key ? pointer.key : identityOf(pointer.key)
  const id = messageId(key === first.key || key.includes('#') ? first : { key })
  const content = first.message
  if (!content) return undefined
  if (entries.length === 1) return toMessage(id, content, pointer.state, first.record)
  const fragments = entries.flatMap((entry) => entry.message ?? [])
  const records = entries.map((entry) => entry.record)
  return toMessage(id, fragments.reduce(join), pointer.state, records)
}

function join(earlier: Content, later: Content): Content {
  const parts = [...earlier.parts, ...later.parts]
  const moved = later.boilerplate?.map((span) => ({ ...span, part: span.part + earlier.parts.length }))
  const boilerplate = moved ? [...(earlier.boilerplate ?? []), ...moved] : earlier.boilerplate
  return { ...earlier, parts, boilerplate, model: later.model ?? earlier.model, usage: later.usage ?? earlier.usage }
}

function misplaced({ position }: MessagePointer): never {
  const message = `The transcript points at no message in the event at position ${position}. Run: session-journal rebuild`
  throw new JournalError('projection_stalled', message)
}

/** A message on its way to a copy of its session. */
export interface Copied extends Resolved {
  summaryAhead?: number
  unbound?: boolean
}

/**
 * A copy numbers its messages anew, so each compacted one is told how far ahead its summary is.
 * Nor has it the order in which they were stored, so each is told if its thinking no longer holds.
 */
export async function* readForCopy(log: LogReader, sessionId: string, selection: Selection): AsyncGenerator<Copied[]> {
  const summaryRanks = new Map<number, number>()
  let rank = 0
  let lastUnbound: number | undefined
  for await (const group of readMessages(log, sessionId, selection)) {
    for (const copied of group as Copied[]) {
      const { state, ordinal, hiddenBy } = copied.pointer
      rank++
      if (state === 'active' && hasThinking(copied.message)) {
        lastUnbound ??= await lastUnboundOrdinal(log.db, sessionId)
        copied.unbound = ordinal <= lastUnbound
      }
      if (state !== 'compacted' || hiddenBy === null) continue
      const summaryRank =
        summaryRanks.get(hiddenBy) ?? rank + 1 + (await countBetween(log.db, sessionId, selection, [ordinal, hiddenBy]))
      summaryRanks.set(hiddenBy, summaryRank)
      copied.summaryAhead = summaryRank - rank
    }
    yield group
  }
}

/** One snapshot of a message, or one for each of its fragments. */
export function snapshotsOf({ pointer, entries, message, summaryAhead, unbound }: Copied): MessageSnapshot[] {
  return entries.map((entry, fragment) =>
    defined<MessageSnapshot>({
      type: MESSAGE_LINE,
      id: message.id,
      derived: identityOf(pointer.key) !== givenKey(message.id) || undefined,
      predecessors: fragment === 0 && sharesId(pointer) ? pointer.predecessors : undefined,
      state: message.state,
      summaryAhead,
      format: entry.format,
      record: entry.record,
      item: pointer.item ?? entry.item,
      model: entry.message?.model,
      usage: entry.message?.usage,
      // Only the event of a late partial answer says so. An agent's own record says it again.
      transcriptOnly: (entry.format === 'native' && message.transcriptOnly) || undefined,
      contextOnly: pointer.kind === 'context' || undefined,
      humanTurn: message.role === 'user' && !entry.humanTurn ? false : undefined,
      copied: entry.copied || undefined,
      unbound: unbound || entry.unbound || undefined,
    }),
  )
}

function sharesId({ key, predecessors }: MessagePointer): boolean {
  return predecessors > 0 || identityOf(key) !== key
}
