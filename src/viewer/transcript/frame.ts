import type { Message } from '../../index.js'
import { journal } from '../api/journal.js'
import { indexIn, readOn, type Stretch, withNewest } from './stretch.js'

const SIZE = 300
const STEP = 100

/** Where to scroll. Each jump is a new object, so that the same one can be made twice. */
export type Jump = { to: 'start' | 'end' } | { to: 'message'; id: string }

/** The part of a stretch that is in the document. */
export interface Frame {
  stretch: Stretch
  first: number
  jump: Jump
  /** The message that was asked for is not in the session. */
  missed?: boolean
}

export const messagesIn = ({ stretch, first }: Frame): Message[] => stretch.messages.slice(first, first + SIZE)

export const hasEarlier = ({ stretch, first }: Frame): boolean =>
  first > 0 || (stretch.from === 'end' && !!stretch.cursor)

export const hasLater = ({ stretch, first }: Frame): boolean =>
  first + SIZE < stretch.messages.length || (stretch.from === 'start' && !!stretch.cursor)

export async function openFrame(sessionId: string, jump: Jump, known?: Stretch): Promise<Frame> {
  if (jump.to !== 'message') {
    const stretch = await readOn(sessionId, { from: jump.to, messages: [] }, () => true)
    return framed(stretch, 0, jump)
  }
  const surrounds = (read: Stretch): boolean => indexIn(read, jump.id) >= (read.cursor ? STEP / 2 : 0)
  const isKnown = known && indexIn(known, jump.id) >= 0
  if (!isKnown && (await journal.messages(sessionId, { ids: [jump.id] })).items.length === 0)
    return { ...(await openFrame(sessionId, { to: 'end' })), missed: true }
  const stretch = isKnown ? known : await readOn(sessionId, { from: 'end', messages: [] }, surrounds)
  return framed(stretch, indexIn(stretch, jump.id) - SIZE / 2, jump)
}

export async function shiftFrame(sessionId: string, frame: Frame, direction: -1 | 1): Promise<Frame> {
  const { stretch: known, first } = frame
  const wanted = first + direction * STEP
  const runsOut = known.from === 'end' ? wanted < 0 : direction > 0 && wanted + SIZE > known.messages.length
  const stretch = known.cursor && runsOut ? await readOn(sessionId, known, () => true) : known
  return framed(stretch, placeOf(frame, stretch) + direction * STEP, frame.jump)
}

/** Takes in new messages. It moves on to them only if `follows` says so once they are there. */
export async function extendFrame(sessionId: string, frame: Frame, follows: () => boolean): Promise<Frame> {
  const stretch = await withNewest(sessionId, frame.stretch)
  const first = !hasLater(frame) && follows() ? stretch.messages.length : placeOf(frame, stretch)
  return { ...frame, ...framed(stretch, first, frame.jump) }
}

export async function rereadFrame(sessionId: string, frame: Frame): Promise<Frame> {
  const { from, messages } = frame.stretch
  const farthest = messages.at(from === 'end' ? 0 : -1)?.id
  const stretch = await readOn(sessionId, { from, messages: [] }, (read) => indexIn(read, farthest) >= 0)
  return framed(stretch, hasLater(frame) ? placeOf(frame, stretch) : stretch.messages.length, frame.jump)
}

function placeOf(frame: Frame, stretch: Stretch): number {
  return indexIn(stretch, frame.stretch.messages[frame.first]?.id)
}

function framed(stretch: Stretch, first: number, jump: Jump): Frame {
  return { stretch, first: Math.max(0, Math.min(first, stretch.messages.length - SIZE)), jump }
}
