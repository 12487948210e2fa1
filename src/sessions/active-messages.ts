import { findSession } from '../../projections/session-queries.js'
import { ACTIVE, activeOutline, nextActivePointers, outlineOf } from '../../projections/transcript.js'
import { hasThinking } from '../formats/writers/blocks.js'
import { Arranger, type Context } from '../formats/writers/turns.js'
import type { LogReader } from '../log/event-queries.js'
import type { KeptContext, SliceCache } from '../log/slice-cache.js'
import { withParts } from '../model/boilerplate.js'
import { type Message, textOf } from '../model/message.js'
import { allMessages, type Resolved, resolvePointers } from './read-messages.js'
import { lastBeforeErasure, lastUnboundOrdinal } from './unbound-thinking.js'

/** What the model sees, with what each message was made from. */
export async function activeMessages(log: LogReader, sessionId: string): Promise<Resolved[]> {
  return asSent(await allMessages(log, sessionId, ACTIVE))
}

/** Finds the summary, the asides and the unbound thinking among a session's `active` messages. */
export async function contextOf({ db }: LogReader, sessionId: string, active: readonly Resolved[]): Promise<Context> {
  const messages = active.map(({ message }) => message)
  const isAsAppended = active.every(({ pointer }, index) => pointer.ordinal === index + 1)
  const summaryOrdinal = isAsAppended ? 0 : ((await findSession(db, sessionId))?.lastCompaction ?? 0)
  const lastUnbound = summaryOrdinal > 0 ? lastUnboundOrdinal : lastBeforeErasure
  const unboundOrdinal = messages.some(hasThinking) ? await lastUnbound(db, sessionId) : 0
  const isUnbound = ({ pointer, entries }: Resolved): boolean =>
    pointer.ordinal <= unboundOrdinal || entries[0]?.unbound === true
  const isSummary = ({ pointer: { kind, ordinal }, entries }: Resolved): boolean =>
    kind === 'context' || ordinal === summaryOrdinal || (!Number.isInteger(ordinal) && entries[0]?.line === 0)
  const afterSummary = active.findIndex((one) => !isSummary(one))
  return {
    messages,
    summaryLength: afterSummary < 0 ? active.length : afterSummary,
    unboundLength: active.findLastIndex(isUnbound) + 1,
    asides: asidesIn(active, summaryOrdinal),
  }
}

function asidesIn(active: readonly Resolved[], summaryOrdinal?: number): Message[] {
  const asides = active.filter(({ message, pointer, entries }) => {
    if (message.role !== 'user') return message.role === 'system'
    return pointer.kind === 'context' || pointer.ordinal === summaryOrdinal || entries[0]?.humanTurn === false
  })
  return asides.map(({ message }) => message)
}

/** The session's context. Where the context has only grown since the last call, as at most turns, only its end is read. */
export async function cachedContext(slices: SliceCache, sessionId: string): Promise<KeptContext> {
  const log = await slices.reader()
  const kept = log.keptContext(sessionId)
  const grown = kept && (await grow(log, kept))
  const context = grown ?? (await readWhole(log, sessionId))
  if (context.outline) log.keepContext(context)
  return context
}

async function readWhole(log: LogReader, sessionId: string): Promise<KeptContext> {
  const active = await allMessages(log, sessionId, ACTIVE)
  const context = await contextOf(log, sessionId, asSent(active))
  const outline = outlineOf(active.map(({ pointer }) => pointer))
  const lastOrdinal = active.at(-1)?.pointer.ordinal ?? 0
  return { sessionId, arranger: new Arranger(), outline, lastOrdinal, bytes: 0, ...context }
}

/** Adds the new messages to a kept context. Gives nothing if the database's outline shows any other change. */
async function grow(log: LogReader, kept: KeptContext): Promise<KeptContext | undefined> {
  const added = await resolvePointers(log, await nextActivePointers(log.db, kept.sessionId, kept.lastOrdinal))
  if (added.some((one) => isEdit(one) || one.entries[0]?.unbound)) return undefined
  const guess = extend(kept, added)
  return (await activeOutline(log.db, kept.sessionId)) === guess.outline ? guess : undefined
}

function extend(kept: KeptContext, added: Resolved[]): KeptContext {
  const sent = asSent(added)
  return {
    ...kept,
    messages: kept.messages.concat(sent.map(({ message }) => message)),
    asides: kept.asides.concat(asidesIn(sent)),
    outline: kept.outline + outlineOf(added.map(({ pointer }) => pointer)),
    lastOrdinal: added.at(-1)?.pointer.ordinal ?? kept.lastOrdinal,
  }
}

function isEdit({ entries }: Resolved): boolean {
  return entries[0]?.edits !== undefined
}

/** Without what is only shown, and with each message as its last edit has it. */
function asSent(active: Resolved[]): Resolved[] {
  const sent = active.filter(({ message }) => !message.transcriptOnly)
  if (!sent.some(isEdit)) return sent
  const edits = new Map(sent.filter(isEdit).map((edit) => [edit.entries[0]?.edits?.id, edit]))
  return sent.flatMap((one) => {
    const edit = edits.get(one.message.id)
    return isEdit(one) ? [] : edit ? edited(one, edit) : one
  })
}

function edited(target: Resolved, edit: Resolved): Resolved | [] {
  const { message } = target
  const output = edit.entries[0]?.edits?.output
  if (output === undefined) return []
  const parts =
    message.role === 'tool'
      ? message.parts.map((part) => (part.type === 'tool_result' ? { ...part, output } : part))
      : edit.message.parts
  return { ...target, message: { ...withParts(message, parts), text: textOf(parts) } }
}
