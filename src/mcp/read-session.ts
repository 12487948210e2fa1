import { z } from 'zod'
import { listPointers } from '../../projections/transcript.js'
import type { Log } from '../log/log.js'
import { invalidInput, JournalError } from '../model/journal-error.js'
import { marksOf } from '../sessions/export/outline.js'
import { type Resolved, readMessages, resolvePointers } from '../sessions/read-messages.js'
import { messageCursors, selectionOf } from '../sessions/read-transcript.js'
import { argumentsOf, CURSOR, TEXT } from './filters.js'
import { MaskedMessage } from './masked-message.js'
import { briefly, maskSession, timeOf, timesOf } from './masked-session.js'
import { goOnWith, Reply, startOf } from './reply.js'
import { Visibility } from './visibility.js'

export const READ_ARGUMENTS = argumentsOf({
  id: TEXT.describe("The session's id, or the start of it"),
  around: z.number().optional().describe("A hit's message number: begin two messages before it"),
  last: z.int().min(1).max(1000).optional().describe('Only this many of the last messages'),
  message: z.number().optional().describe('A message number: read only that one, with nothing folded'),
  offset: z.int().min(0).optional().describe('With message: the character to begin at, from a hit or a reply'),
  limit: z.int().min(1).max(1000).optional().describe('At most this many messages; by default as many as fit'),
  cursor: CURSOR,
})

type ReadArguments = z.infer<typeof READ_ARGUMENTS>

const SHOWN = selectionOf({})
const MESSAGES_BEFORE_HIT = 2

export async function readSession(log: Log, args: ReadArguments): Promise<string> {
  const { around, last, message, offset } = args
  if ([around, last, message].filter((given) => given !== undefined).length > 1)
    throw invalidInput('Give only one of around, last and message.')
  if (offset !== undefined && message === undefined)
    throw invalidInput('offset is a place in one message. Give message.')
  const visibility = new Visibility(log)
  const row = await visibility.resolve(args.id)
  const parent = row.parentId === null ? undefined : await visibility.find(row.parentId)
  const reply = new Reply()
  reply.add({
    ...briefly(await maskSession(row)),
    ...timesOf(row),
    messages: row.messageCount,
    parent: parent && { id: briefly(await maskSession(parent)).id, relation: row.relation },
  })
  const read = message === undefined ? addFolded : addWhole
  return reply.end(await read(log, row.sessionId, args, reply))
}

/** Gives the advice that follows the quote. */
async function addFolded(log: Log, sessionId: string, args: ReadArguments, reply: Reply): Promise<string> {
  let after = messageCursors.read(args.cursor)?.[0] ?? (await ordinalBeforeStart(log, sessionId, args))
  let left = args.limit ?? Number.POSITIVE_INFINITY
  for await (const group of readMessages(log, sessionId, { ...SHOWN, after })) {
    for (const resolved of group) {
      const masked = await MaskedMessage.of(resolved.message)
      const [text, whole] = [masked.folded(), masked.whole()]
      if (!whole) continue
      const record = { ...factsOf(resolved), text, foldedFrom: text === whole ? undefined : whole.length }
      if (left-- === 0 || !reply.add(record)) return goOnWith({ cursor: messageCursors.write([after ?? 0]) })
      after = resolved.pointer.ordinal
    }
  }
  return 'That is the end of the session.'
}

async function ordinalBeforeStart(log: Log, id: string, { around, last }: ReadArguments): Promise<number | undefined> {
  if (around === undefined && last === undefined) return undefined
  const count = last ?? MESSAGES_BEFORE_HIT
  return (await listPointers(log.db, id, { ...SHOWN, order: 'desc', after: around }, count + 1))[count]?.ordinal
}

async function addWhole(log: Log, sessionId: string, args: ReadArguments, reply: Reply): Promise<string> {
  const pointers = await listPointers(log.db, sessionId, { ...SHOWN, order: 'desc', upTo: args.message }, 1)
  const [resolved] = await resolvePointers(log, pointers)
  if (!resolved || resolved.pointer.ordinal !== args.message)
    throw new JournalError('message_not_found', 'The session has no message with this number.')
  const whole = (await MaskedMessage.of(resolved.message)).whole()
  const { offset = 0 } = args
  if (offset > whole.length) throw invalidInput(`The message has only ${whole.length} characters.`)
  const facts = { ...factsOf(resolved), offset, length: whole.length, text: '' }
  const text = startOf(whole.slice(offset), reply.roomAfter(facts))
  reply.add({ ...facts, text: text.toWellFormed() })
  const end = offset + text.length
  return end < whole.length ? goOnWith({ offset: end }) : 'That is the end of the message.'
}

function factsOf({ pointer, message }: Resolved): object {
  const { role, timestamp } = message
  const note = marksOf(message).join(', ') || undefined
  return { message: pointer.ordinal, role, time: timestamp && timeOf(timestamp), note }
}
