import type { SessionInfo } from '../../index.js'
import { printed, titleOf } from '../wording.js'
import type { Piece } from './piece-view.js'

export interface SubagentLink {
  id: string
  title: string
}

/** A piece, and when its message was written. */
export type TimedPiece = [piece: Piece, timestamp: string | undefined]

interface Call {
  piece: Piece
  time: number
  /** Its tool's name says that it may start a subagent. */
  delegates: boolean
  texts: string[]
  reply: string
}

const DELEGATES = /agent|^(new_|run_)?task$|delegate|spawn/i
const STARTS = /^((sub)?agent|task)$|delegate|spawn|invoke/i
const SHORTEST_ID = 6
const SHORTEST_PROMPT = 12
const COMPARED_CHARACTERS = 2000
const START_MS = 10_000

/**
 * Agents share no field that ties a subagent to its call, so the best sign decides: the call's result names it, or the
 * call holds its prompt, or it began just after the only call that could have started it.
 */
export function linkSubagents(pieces: TimedPiece[], subagents: SessionInfo[]): Map<Piece, SubagentLink[]> {
  const links = new Map<Piece, SubagentLink[]>()
  if (subagents.length === 0) return links
  const calls = pieces.flatMap(callOf)
  const unlinked = new Set(subagents)
  for (const find of [namedBy, promptedBy, startedAfter]) {
    const free = calls.filter(({ piece }) => !links.has(piece))
    for (const subagent of unlinked) {
      const found = find(subagent, free)
      const { piece } = found.find((call) => !links.has(call.piece)) ?? found[0] ?? {}
      if (!piece) continue
      links.set(piece, [...(links.get(piece) ?? []), { id: subagent.id, title: titleAt(piece, subagent) }])
      unlinked.delete(subagent)
    }
  }
  return links
}

function callOf([piece, timestamp]: TimedPiece): Call[] {
  const { part, result } = piece
  if (part.type !== 'tool_call') return []
  const delegates = DELEGATES.test(part.name)
  const reply = delegates ? `${part.callId} ${printed(result?.output)}` : part.callId
  return [{ piece, time: Date.parse(timestamp ?? ''), delegates, texts: textsIn(part.input), reply }]
}

function namedBy(subagent: SessionInfo, calls: Call[]): Call[] {
  // Its own id may stand behind its parent's and the prefix of its file.
  const id = subagent.id.replace(/^.*(:|__)(agent-)?/, '')
  const named = id.length < SHORTEST_ID ? [] : calls.filter(({ reply }) => reply.includes(id))
  // A later call may name it too, to wait for it or to send it more.
  return named.filter(startsOne).slice(0, 1)
}

function promptedBy({ title = '', createdAt }: SessionInfo, calls: Call[]): Call[] {
  const prompt = oneLine(title).replace(/…$/, '')
  const began = Date.parse(createdAt)
  const holds = ({ delegates, texts }: Call): boolean =>
    texts.some((text) =>
      delegates
        ? text === prompt ||
          (Math.min(text.length, prompt.length) >= SHORTEST_PROMPT &&
            (text.startsWith(prompt) || prompt.includes(text)))
        : text.length >= SHORTEST_PROMPT && text === prompt,
    )
  const distance = ({ time }: Call): number => Math.abs(time - began) || 0
  return prompt ? calls.filter(holds).sort((one, other) => distance(one) - distance(other)) : []
}

function startedAfter({ createdAt }: SessionInfo, calls: Call[]): Call[] {
  const began = Date.parse(createdAt)
  const recent = calls.filter((call) => startsOne(call) && call.time <= began && began - call.time < START_MS)
  return recent.length === 1 ? recent : []
}

const startsOne = ({ piece: { part } }: Call): boolean => part.type === 'tool_call' && STARTS.test(part.name)

/** The call says best what the job is: a subagent without a prompt of its own is titled by its answer. */
function titleAt({ part }: Piece, subagent: SessionInfo): string {
  const input: unknown = part.type === 'tool_call' && part.input
  const { description, task_name: name, prompt, message, task } = Object(input)
  const title = [description, name, prompt, message, task, subagent.title].find((one) => typeof one === 'string' && one)
  return oneLine(title ?? titleOf(subagent))
}

const oneLine = (text: string): string => text.slice(0, COMPARED_CHARACTERS).replace(/\s+/g, ' ').trim()

/** Three levels reach the prompts in a list of tasks. */
function textsIn(value: unknown, depth = 3): string[] {
  if (typeof value === 'string') return [oneLine(value)]
  return typeof value === 'object' && value && depth > 0
    ? Object.values(value).flatMap((one) => textsIn(one, depth - 1))
    : []
}
