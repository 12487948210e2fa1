import type { Message } from '../../index.js'
import { journal } from '../api/journal.js'

const FIRST_PAGE = 100
const LARGEST_PAGE = 1000

/** Consecutive messages that reach one end of the transcript, oldest first. The cursor leads to the rest. */
export interface Stretch {
  from: 'start' | 'end'
  messages: Message[]
  cursor?: string
}

export const indexIn = ({ messages }: Stretch, id: string | undefined): number =>
  messages.findIndex((message) => message.id === id)

/** Reads on in growing pages, until `isEnough` or the other end. */
export async function readOn(
  sessionId: string,
  known: Stretch,
  isEnough: (read: Stretch) => boolean,
): Promise<Stretch> {
  const { from } = known
  let stretch = known
  let limit = FIRST_PAGE
  do {
    const order = from === 'start' ? 'asc' : 'desc'
    const { items, nextCursor } = await journal.messages(sessionId, { order, limit, cursor: stretch.cursor })
    const messages = from === 'start' ? [...stretch.messages, ...items] : [...items.reverse(), ...stretch.messages]
    stretch = { from, messages, cursor: nextCursor }
    limit = Math.min(limit * 2, LARGEST_PAGE)
  } while (stretch.cursor && !isEnough(stretch))
  return stretch
}

/** Adds the newest messages. It reads back until it meets one that is as it was, since an append can compact others. */
export async function withNewest(sessionId: string, known: Stretch): Promise<Stretch> {
  if (known.from === 'start' && known.cursor) return known
  const states = new Map(known.messages.map(({ id, state }) => [id, state]))
  const meetsKnown = ({ messages: [oldest] }: Stretch): boolean => !!oldest && states.get(oldest.id) === oldest.state
  const passesKnown = (read: Stretch): boolean => indexIn(read, known.messages[0]?.id) >= 0
  const newest = await readOn(sessionId, { from: 'end', messages: [] }, (read) => meetsKnown(read) || passesKnown(read))
  if (!newest.cursor || !meetsKnown(newest)) return newest
  const kept = known.messages.slice(0, indexIn(known, newest.messages[0]?.id))
  return { ...known, messages: [...kept, ...newest.messages] }
}
