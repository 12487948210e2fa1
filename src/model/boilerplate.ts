import { ensure } from './ensure.js'
import { type Boilerplate, type Content, type Message, type Part, textOf } from './message.js'

export type PartOrBoilerplate = Part | { type: 'boilerplate'; label: string; text: string }

type Marked = Pick<Content, 'role' | 'parts' | 'boilerplate' | 'transcriptOnly'>

/** An error is in the system's name too, but is there for people to read. */
const isSystemPrompt = ({ role, transcriptOnly }: Marked): boolean => role === 'system' && !transcriptOnly

export const hasBoilerplate = (message: Marked): boolean => message.boilerplate !== undefined || isSystemPrompt(message)

/** A message's parts, with their text cut where boilerplate begins and ends. Mask the pieces, as a mask moves the cuts. */
export function splitBoilerplate(message: Marked): PartOrBoilerplate[] {
  const { parts, boilerplate } = message
  if (isSystemPrompt(message)) {
    const [text, others] = [textOf(parts), parts.filter(({ type }) => type !== 'text')]
    return text ? [{ type: 'boilerplate', label: 'system prompt', text }, ...others] : others
  }
  if (!boilerplate) return parts
  const byPart = new Map<number, Boilerplate[]>()
  for (const span of boilerplate) ensure(byPart, span.part, () => []).push(span)
  return parts.flatMap((part, index): PartOrBoilerplate[] => {
    const spans = byPart.get(index)
    return part.type === 'text' && spans ? [...cut(part.text, spans)] : [part]
  })
}

function* cut(text: string, spans: readonly Boilerplate[]): Generator<PartOrBoilerplate> {
  let at = 0
  for (const { start, end, label, typed } of spans) {
    yield* between(text.slice(at, start))
    yield typed ? { type: 'text', text: typed } : { type: 'boilerplate', label, text: text.slice(start, end) }
    at = end
  }
  yield* between(text.slice(at))
}

/** The first line keeps its indentation. */
function between(text: string): Part[] {
  return text.trim() ? [{ type: 'text', text: text.replace(/^(?: |\s*\n)/, '').trimEnd() }] : []
}

export function spokenParts(message: Marked): Part[] {
  return splitBoilerplate(message).filter((piece) => piece.type !== 'boilerplate')
}

/** What a person or a model said in it. */
export const spokenText = (message: Marked): string => textOf(spokenParts(message))

/** Whether it holds nothing else. */
export function isBoilerplate(message: Marked): boolean {
  return hasBoilerplate(message) && spokenParts(message).length === 0
}

/** The message with other parts. Those that it had keep their boilerplate. */
export function withParts(message: Message, parts: Part[]): Message {
  const places = message.boilerplate && new Map(parts.map((part, index) => [part, index]))
  const boilerplate = message.boilerplate?.flatMap((span) => {
    const part = places?.get(message.parts[span.part] as Part)
    return part === undefined ? [] : { ...span, part }
  })
  return { ...unmarked(message), parts, ...(boilerplate?.length && { boilerplate }) }
}

export function unmarked({ boilerplate: _, ...message }: Message): Message {
  return message
}
