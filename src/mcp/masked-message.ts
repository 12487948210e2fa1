import { describeMedia } from '../formats/media.js'
import { readOutput } from '../formats/read-output.js'
import { redact } from '../formats/redact.js'
import { type PartOrBoilerplate, splitBoilerplate } from '../model/boilerplate.js'
import type { Message, Part } from '../model/message.js'
import { searchableText } from '../model/text/terms.js'
import { holdsReply, shorten } from './reply.js'

/** How many bytes of each kind of part a folded message shows. */
const FOLDED_BYTES: Partial<Record<PartOrBoilerplate['type'], number>> = {
  text: 2000,
  tool_call: 300,
  tool_result: 300,
}
const FOLDED_MESSAGE_BYTES = 4000

/** Agents put the server's name before a tool's. */
const OWN_TOOL = /(search_sessions|list_sessions|read_session)$/

/** A message that was masked whole, before anything is cut from it or looked for in it. */
export class MaskedMessage {
  readonly #parts: PartOrBoilerplate[]

  private constructor(parts: PartOrBoilerplate[]) {
    this.#parts = parts
  }

  static async of(message: Message): Promise<MaskedMessage> {
    const parts = splitBoilerplate(message).filter((part) => ('text' in part ? part.text : part.type !== 'unknown'))
    return new MaskedMessage(await redact(parts.map(withoutReply)))
  }

  /** Without boilerplate, and without the calls of these tools: a search would otherwise find itself. */
  searchable(): string {
    const parts = this.#parts.filter(
      (part): part is Part => part.type !== 'boilerplate' && !(part.type === 'tool_call' && OWN_TOOL.test(part.name)),
    )
    return searchableText({ role: 'user', parts })
  }

  whole(): string {
    return this.#text((text) => text)
  }

  folded(): string {
    const text = this.#text((text, bytes) => (bytes ? shorten(text, bytes) : text && '…'))
    return shorten(text, FOLDED_MESSAGE_BYTES)
  }

  #text(cut: (text: string, bytes: number | undefined) => string): string {
    return this.#parts
      .map((part) => {
        const [label, text] = describe(part)
        return (label && `[${label}] `) + cut(text, FOLDED_BYTES[part.type])
      })
      .join('\n')
  }
}

/** A reply is journaled with the session that asked for it, and may quote one that was deleted since. */
function withoutReply(part: PartOrBoilerplate): PartOrBoilerplate {
  const isReply = part.type === 'tool_result' && holdsReply(textOfOutput(part.output))
  return isReply ? { ...part, output: '(quoted history, left out)' } : part
}

function describe(part: PartOrBoilerplate): [label: string, text: string] {
  switch (part.type) {
    case 'text':
      return ['', part.text]
    case 'reasoning':
      return ['reasoning', part.text]
    case 'boilerplate':
      return [part.label, part.text]
    case 'tool_call':
      return [`tool call: ${part.name}`, typeof part.input === 'string' ? part.input : JSON.stringify(part.input ?? {})]
    case 'tool_result':
      return [part.isError ? 'tool error' : 'tool result', textOfOutput(part.output)]
    case 'media':
      return ['', describeMedia(part)]
    case 'unknown':
      return ['', '']
  }
}

function textOfOutput(output: unknown): string {
  return readOutput(output)
    .map((item) => (item.type === 'text' ? item.text : describeMedia(item)))
    .join('\n')
}
