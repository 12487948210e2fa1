import type { Message, Page } from '../../index.js'
import type { Query } from '../api/journal.js'

const SIZE = 300
const STEP = 100
const FIRST_PAGE = 100
const LARGEST_PAGE = 1000

/** Reads from all of a session's messages, or from one branch. */
type ReadPage = (query: Query) => Promise<Page<Message>>

/** Consecutive messages that reach one end of the transcript, oldest first. The cursor leads to the rest. */
export interface MessageRange {
  from: 'start' | 'end'
  messages: Message[]
  cursor?: string
}

/** Where to scroll. Each jump is a new object, so that the same one can be made twice. */
export type Jump = { to: 'start' | 'end' } | { to: 'message'; id: string } | { to: 'place'; id: string; top: number }

/** The part of a range that is in the document. */
export interface Frame {
  range: MessageRange
  first: number
  jump: Jump
  /** The message that was asked for is not in the session. */
  missed?: boolean
}

export const messagesIn = ({ range, first }: Frame): Message[] => range.messages.slice(first, first + SIZE)

export const hasEarlier = ({ range, first }: Frame): boolean => first > 0 || (range.from === 'end' && !!range.cursor)

export const hasLater = ({ range, first }: Frame): boolean =>
  first + SIZE < range.messages.length || (range.from === 'start' && !!range.cursor)

async function openFrame(readPage: ReadPage, jump: Jump, known?: MessageRange): Promise<Frame> {
  if (!('id' in jump)) {
    const range = await readMore(readPage, { from: jump.to, messages: [] }, () => true)
    return frameAt(range, 0, jump)
  }
  const surrounds = (read: MessageRange): boolean => indexIn(read, jump.id) >= (read.cursor ? STEP / 2 : 0)
  const isKnown = known && indexIn(known, jump.id) >= 0
  if (!isKnown && (await readPage({ ids: [jump.id] })).items.length === 0)
    return { ...(await openFrame(readPage, { to: 'end' })), missed: jump.to === 'message' }
  const range = isKnown ? known : await readMore(readPage, { from: 'end', messages: [] }, surrounds)
  return frameAt(range, indexIn(range, jump.id) - SIZE / 2, jump)
}

async function shiftFrame(readPage: ReadPage, frame: Frame, direction: -1 | 1): Promise<Frame> {
  const { range: known, first } = frame
  const wanted = first + direction * STEP
  const runsOut = known.from === 'end' ? wanted < 0 : direction > 0 && wanted + SIZE > known.messages.length
  const range = known.cursor && runsOut ? await readMore(readPage, known, () => true) : known
  return frameAt(range, firstIndexIn(frame, range) + direction * STEP, frame.jump)
}

/** Takes in new messages. It moves on to them only if `follows` says so once they are there. */
async function extendFrame(readPage: ReadPage, frame: Frame, follows: () => boolean): Promise<Frame> {
  const range = await withNewest(readPage, frame.range)
  const first = !hasLater(frame) && follows() ? range.messages.length : firstIndexIn(frame, range)
  return { ...frame, ...frameAt(range, first, frame.jump) }
}

async function rereadFrame(readPage: ReadPage, frame: Frame): Promise<Frame> {
  const { from, messages } = frame.range
  const farthest = messages.at(from === 'end' ? 0 : -1)?.id
  const range = await readMore(readPage, { from, messages: [] }, (read) => indexIn(read, farthest) >= 0)
  return frameAt(range, hasLater(frame) ? firstIndexIn(frame, range) : range.messages.length, frame.jump)
}

function firstIndexIn(frame: Frame, range: MessageRange): number {
  return indexIn(range, frame.range.messages[frame.first]?.id)
}

function frameAt(range: MessageRange, first: number, jump: Jump): Frame {
  return { range, first: Math.max(0, Math.min(first, range.messages.length - SIZE)), jump }
}

const indexIn = ({ messages }: MessageRange, id: string | undefined): number =>
  messages.findIndex((message) => message.id === id)

/** Reads on in growing pages, until `isEnough` or the other end. */
async function readMore(
  readPage: ReadPage,
  known: MessageRange,
  isEnough: (read: MessageRange) => boolean,
): Promise<MessageRange> {
  const { from } = known
  let range = known
  let limit = FIRST_PAGE
  do {
    const order = from === 'start' ? 'asc' : 'desc'
    const { items, nextCursor } = await readPage({ order, limit, cursor: range.cursor })
    const messages = from === 'start' ? [...range.messages, ...items] : [...items.reverse(), ...range.messages]
    range = { from, messages, cursor: nextCursor }
    limit = Math.min(limit * 2, LARGEST_PAGE)
  } while (range.cursor && !isEnough(range))
  return range
}

/** Adds the newest messages. It reads back until it meets one that is as it was, since an append can compact others. */
async function withNewest(readPage: ReadPage, known: MessageRange): Promise<MessageRange> {
  if (known.from === 'start' && known.cursor) return known
  const states = new Map(known.messages.map(({ id, state }) => [id, state]))
  const meetsKnown = ({ messages: [oldest] }: MessageRange): boolean =>
    !!oldest && states.get(oldest.id) === oldest.state
  const passesKnown = (read: MessageRange): boolean => indexIn(read, known.messages[0]?.id) >= 0
  const newest = await readMore(
    readPage,
    { from: 'end', messages: [] },
    (read) => meetsKnown(read) || passesKnown(read),
  )
  if (!newest.cursor || !meetsKnown(newest)) return newest
  const kept = known.messages.slice(0, indexIn(known, newest.messages[0]?.id))
  return { ...known, messages: [...kept, ...newest.messages] }
}

export interface FrameState {
  value?: Frame
  error?: Error
}

type Change = (frame: Frame | undefined) => Promise<Frame | undefined>

/** Changes a frame one step at a time, since each step starts from the result of the last. */
export class FrameQueue {
  readonly #readPage: ReadPage
  readonly #onChange: (state: FrameState) => void
  /** By kind, so that a burst of events or of scrolling waits as one step. */
  readonly #waiting = new Map<string, Change>()
  #running: string | undefined
  #frame: Frame | undefined

  constructor(readPage: ReadPage, onChange: (state: FrameState) => void) {
    this.#readPage = readPage
    this.#onChange = onChange
  }

  jump(jump: Jump): void {
    this.#add('jump', (frame) => openFrame(this.#readPage, jump, frame?.range))
  }

  shift(direction: -1 | 1): void {
    if (this.#running === 'shift' || this.#running === 'jump') return
    this.#add('shift', async (frame) => frame && shiftFrame(this.#readPage, frame, direction))
  }

  extend(follows: () => boolean): void {
    this.#add('extend', async (frame) => frame && extendFrame(this.#readPage, frame, follows))
  }

  reread(): void {
    this.#add('reread', async (frame) => frame && rereadFrame(this.#readPage, frame))
  }

  #add(kind: string, change: Change): void {
    this.#waiting.set(kind, change)
    if (!this.#running) void this.#drain()
  }

  async #drain(): Promise<void> {
    for (const [kind, change] of this.#waiting) {
      this.#waiting.delete(kind)
      this.#running = kind
      try {
        this.#frame = await change(this.#frame)
        if (this.#frame) this.#onChange({ value: this.#frame })
      } catch (error) {
        this.#onChange({ value: this.#frame, error: error as Error })
      }
    }
    this.#running = undefined
  }
}
