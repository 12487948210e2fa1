import type { Selection } from '../../../projections/transcript.js'
import { describeMedia, inlineImageOf } from '../../formats/media.js'
import { readOutput } from '../../formats/read-output.js'
import { type PartOrBoilerplate, splitBoilerplate } from '../../model/boilerplate.js'
import { asObject, asText } from '../../model/json.js'
import type { Message } from '../../model/message.js'
import type { SessionInfo } from '../../model/session-info.js'
import type { Copied } from '../read-messages.js'

/** One format of export. It picks its items as data before it writes them, so that redaction can come in between. */
export interface Exporter<Item> {
  kinds: Selection['kinds']
  itemsOf(resolved: Copied): Item[]
  head(session: SessionInfo): string
  item(item: Item, previous: Item | undefined): string
  foot(last: Item | undefined): string
}

// An export is often printed. These characters could drive a terminal, reorder text, or pass for the end of a line.
const HIDDEN = /[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069\u2028\u2029]/gu

/** Text with each control character shown as its escape, but for line breaks and tabs. */
export function visibleText(text: string): string {
  return text
    .replaceAll('\r\n', '\n')
    .replace(HIDDEN, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`)
}

/** The escapes are JSON's own, so the value is unchanged. */
export function visibleJson(value: unknown): string {
  return visibleText(JSON.stringify(value))
}

// What a person is shown of a session, for Markdown and HTML alike. All of it is plain text.

export type Piece =
  | { type: 'text' | 'code'; text: string }
  | { type: 'image'; text: string; dataUrl: string }
  | { type: 'fold'; label: string; hint?: string; failed?: boolean; pieces: Piece[] }

export type Shown = Omit<Message, 'parts'> & { parts: PartOrBoilerplate[] }

/** Cut at its boilerplate before any mask moves the text. */
export function shownOf({ message }: Copied): Shown[] {
  return [{ ...message, parts: splitBoilerplate(message), raw: undefined }]
}

export const SPEAKERS = { user: 'User', assistant: 'Assistant', tool: 'Tool', system: 'System' }

const HINT_CHARACTERS = 100

export function factsOf({ id, format, cwd, createdAt, messageCount, tags, usage }: SessionInfo): [string, string][] {
  const input = usage.inputTokens + usage.cacheReadTokens + usage.cacheWriteTokens
  const tokens = `${input.toLocaleString('en')} in, ${usage.outputTokens.toLocaleString('en')} out`
  return Object.entries({
    Session: id,
    Format: format,
    Folder: cwd ?? '',
    Started: createdAt,
    Messages: messageCount.toLocaleString('en'),
    Tokens: input + usage.outputTokens > 0 ? tokens : '',
    Tags: tags.join(', '),
  }).filter(([, value]) => value)
}

export function marksOf({ partial, transcriptOnly, queued, error, state }: Shown): string[] {
  const marks = partial ? ['partial answer'] : []
  if (queued) marks.push('queued')
  if (error) marks.push('error')
  if (transcriptOnly) marks.push('not sent to the model')
  return state === 'active' ? marks : [...marks, state === 'dropped' ? 'dropped from its file' : state]
}

/** Says so where the compacted messages end. */
export function boundaryBetween(previous: Shown | undefined, next: Shown | undefined): string | undefined {
  const ends = previous?.state === 'compacted' && (next?.state ?? 'active') === 'active'
  return ends ? 'Compacted: the model no longer sees the messages above' : undefined
}

export function piecesOf(part: PartOrBoilerplate): Piece[] {
  switch (part.type) {
    case 'text':
      return part.text.trim() ? [{ type: 'text', text: part.text }] : []
    case 'reasoning':
      return part.text.trim() ? [{ type: 'fold', label: 'Reasoning', pieces: [{ type: 'text', text: part.text }] }] : []
    case 'boilerplate': {
      const label = part.label.replace(/^./, (first) => first.toUpperCase())
      return [{ type: 'fold', label, pieces: [{ type: 'text', text: part.text }] }]
    }
    case 'tool_call':
      return [{ type: 'fold', label: `Tool call: ${part.name}`, hint: hintOf(part.input), pieces: [code(part.input)] }]
    case 'tool_result': {
      const pieces = readOutput(part.output).flatMap((item) =>
        item.type === 'text' ? code(item.text) : piecesOf(item),
      )
      const label = part.isError ? 'Tool error' : 'Tool result'
      return [{ type: 'fold', label, hint: hintOf(part.output), failed: part.isError, pieces }]
    }
    case 'media': {
      const dataUrl = inlineImageOf(part)
      const text = describeMedia(part)
      return [dataUrl ? { type: 'image', text, dataUrl } : { type: 'text', text }]
    }
    case 'unknown':
      // The AI SDK's mark between steps says nothing to a reader.
      if (asObject(part.value).type === 'step-start') return []
      return [{ type: 'fold', label: 'Other content', hint: hintOf(part.value), pieces: [code(part.value)] }]
  }
}

function code(value: unknown): Piece {
  return { type: 'code', text: typeof value === 'string' ? value : JSON.stringify(value ?? null, null, 2) }
}

/** The start of the first text in a value: usually a command or a path. */
function hintOf(value: unknown): string | undefined {
  const text = asText(value) ?? Object.values(asObject(value)).map(asText).find(Boolean)
  return text?.slice(0, HINT_CHARACTERS).toWellFormed()
}
