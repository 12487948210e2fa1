import { asObject } from '../../model/json.js'
import type { Message, Part } from '../../model/message.js'
import type { SessionInfo } from '../../model/session-info.js'
import { describeFacts, type Fact } from './describe-facts.js'
import type { Colors } from './output.js'
import { safeJson, safeLine, safeLines } from './terminal-text.js'
import { count, time } from './wording.js'

const ROLE_COLORS = { user: 'green', assistant: 'cyan', tool: 'yellow', system: 'magenta' } as const

export function describeSession(session: SessionInfo, colors: Colors): string {
  const { inputTokens, outputTokens } = session.usage
  const facts: Fact[] = [
    ['id', session.id],
    ['status', session.pinned ? `${session.status}, pinned` : session.status],
    ['format', session.format],
    ['folder', session.cwd],
    ['parent', session.parent && `${session.parent.id} (${session.parent.relation})`],
    ['tags', session.tags.join(', ')],
    ['time', `${time(session.createdAt)} to ${time(session.updatedAt)} UTC`],
    ['messages', count(session.messageCount)],
    ['tokens', `${count(inputTokens)} in, ${count(outputTokens)} out`],
    ...session.sources.map(({ path, missing }): Fact => ['source', missing ? `${path} (missing)` : path]),
  ]
  return `${colors.bold(safeLine(session.title ?? 'Untitled session'))}\n${describeFacts(facts, colors)}`
}

/** Only the heading starts at the margin, so that no text in a message can pass for another message. */
export function describeMessage(message: Message, colors: Colors): string {
  const details = [
    message.timestamp && time(message.timestamp),
    message.model,
    message.state !== 'active' && message.state,
    message.partial && 'partial',
  ]
  const role = colors.bold(colors[ROLE_COLORS[message.role]](message.role))
  const heading = `${role}  ${colors.dim(safeLine(details.filter(Boolean).join(' · ')))}`.trimEnd()
  const parts = message.parts.map((part) => describePart(part, colors).replace(/^(?=.)/gm, '  '))
  return [heading, ...parts].join('\n')
}

function describePart(part: Part, colors: Colors): string {
  switch (part.type) {
    case 'text':
      return safeLines(part.text)
    case 'reasoning':
      return colors.dim(`[reasoning] ${safeLines(part.text)}`)
    case 'tool_call':
      return `${colors.yellow(`→ ${safeLine(part.name)}`)} ${safeJson(part.input)}`
    case 'tool_result':
      return `${part.isError ? colors.red('← error:') : colors.yellow('←')} ${describeToolOutput(part.output)}`
    case 'media':
      return colors.dim(`[${safeLine(part.mediaType ?? 'media')}]`)
    case 'unknown':
      return colors.dim(safeJson(part.value))
  }
}

/** Tools answer with text, with a list of content blocks, or with any JSON. */
function describeToolOutput(output: unknown): string {
  if (typeof output === 'string') return safeLines(output)
  if (!Array.isArray(output)) return safeJson(output)
  return output.map(describeBlock).join('\n')
}

function describeBlock(block: unknown): string {
  const { type, text } = asObject(block)
  if (type === 'text' && typeof text === 'string') return safeLines(text)
  return type === 'image' ? '[image]' : safeJson(block)
}
