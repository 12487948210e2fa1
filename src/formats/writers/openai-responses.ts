import { asArray, asObject, asText, type JsonObject } from '../../model/json.js'
import { type Message, textOf } from '../../model/message.js'
import { wellFormed } from '../map-strings.js'
import { base64Of, describeMedia, imageUrlOf, inlineImageOf, type Media, mediaTypeOf, webUrlOf } from '../media.js'
import { readOutput } from '../read-output.js'
import { readParts } from '../read-parts.js'
import { isResponsesItem } from '../read-responses.js'
import {
  argumentsOf,
  type Block,
  bodyOf,
  CallIds,
  hasMaskedOpaque,
  isOutputMessage,
  pick,
  toolNameOf,
} from './blocks.js'
import { type Answer, plainTextOf, type Turn } from './turns.js'

export type ResponsesContent =
  | { type: 'input_text'; text: string }
  | { type: 'input_image'; detail: 'auto' | 'low' | 'high'; image_url?: string; file_id?: string }
  | { type: 'input_file'; file_data?: string; file_url?: string; file_id?: string; filename?: string }

/**
 * An item of `input` in OpenAI's Responses API.
 *
 * The items of built-in tools, compactions and references go back as they came; other forms leave out those that OpenAI
 * ran. A computer, shell or patch call without its output becomes a function call, so that it can have an error.
 *
 * An item's `id` stays only if it looks like the API's own, such as `fc_…`. The API refuses such an item without the
 * reasoning that came before it, so give `compact` a prompt as its `keepFrom`.
 */
export type OpenAiResponsesItem =
  | { type?: 'message'; role: 'user' | 'system' | 'developer'; content: string | ResponsesContent[] }
  | { type?: 'message'; role: 'assistant'; content: string }
  | {
      type: 'message'
      role: 'assistant'
      id: string
      status: 'in_progress' | 'completed' | 'incomplete'
      content: ({ type: 'output_text'; text: string; annotations: never[] } | { type: 'refusal'; refusal: string })[]
    }
  | { type: 'reasoning'; id: string; summary: { type: 'summary_text'; text: string }[]; encrypted_content?: string }
  | { type: 'function_call'; id?: string; call_id: string; name: string; arguments: string }
  | { type: 'custom_tool_call'; id?: string; call_id: string; name: string; input: string }
  | { type: 'function_call_output'; call_id: string; output: string | ResponsesContent[] }
  | { type: 'custom_tool_call_output'; call_id: string; output: string | ResponsesContent[] }

export function writeOpenAiResponses(turns: readonly Turn[]): OpenAiResponsesItem[] {
  const ids = new CallIds(/^.{1,64}$/s)
  const items = turns.flatMap((turn) => (turn.role === 'assistant' ? reply(turn, ids) : prompt(turn)))
  return wellFormed(items) as OpenAiResponsesItem[]
}

function prompt(turn: Turn): JsonObject[] {
  const body = bodyOf(turn.message)
  if (isResponsesItem(body)) return [asStored(body)]
  const content = turn.blocks.flatMap(inputContent)
  if (content.length === 0) return []
  const role = body.role === 'developer' ? 'developer' : turn.role
  return [{ ...(body.type === 'message' && { type: 'message' }), role, content: plainTextOf(turn) ?? content }]
}

function reply({ blocks, answers }: Turn, ids: CallIds): JsonObject[] {
  const answerTo = new Map(answers.map((answer) => [answer.call as Block, answer]))
  const items: JsonObject[] = []
  // The API refuses reasoning without the item that followed it, so it waits here for that.
  let reasoning: JsonObject[] = []
  const add = (item: JsonObject, isOwn: boolean): void => {
    // It also refuses an item's id without that reasoning, which an erasure may have masked.
    const isErased = reasoning.some(hasMaskedOpaque)
    if (isOwn && !isErased) items.push(...reasoning)
    items.push(isErased ? withoutId(item) : item)
    reasoning = []
  }
  for (const [message, said] of byMessage(blocks)) {
    const body = bodyOf(message)
    if (isResponsesItem(body)) {
      if (body.type === 'reasoning') reasoning.push(asStored(body))
      else if (!answerTo.has(said[0] as Block)) add(asStored(body), true)
    } else if (isOutputMessage(body)) add(asStored(body), true)
    else {
      const content = textOf(said.map(({ part }) => (part.type === 'media' ? standIn(part) : part)))
      if (content) add({ role: 'assistant', content, ...pick(body, 'phase') }, false)
    }
    for (const answer of said.flatMap((block) => answerTo.get(block) ?? []))
      add(callItem(answer, ids), isOwnCall(answer))
  }
  return [...items, ...answers.map((answer) => outputItem(answer, ids))]
}

function withoutId({ id: _, ...item }: JsonObject): JsonObject {
  return item.type === 'message' ? { role: 'assistant', content: textOf(readParts(item.content)) } : item
}

function byMessage(blocks: readonly Block[]): Map<Message, Block[]> {
  const groups = new Map<Message, Block[]>()
  for (const block of blocks) groups.get(block.message)?.push(block) ?? groups.set(block.message, [block])
  return groups
}

/** What the journal, an app or the SDK's parsers add to an item. The API refuses a field that it does not know. */
const NOT_INPUT = /^(uuid|message_id|timestamp|model|usage|partial|metadata|created_by|parsed|parsed_arguments)$/

function asStored(item: JsonObject): JsonObject {
  // The API's own ids begin with their type, and it refuses any other.
  const hasAppId = /^(message|\w+_call(_output)?)$/.test(`${item.type}`) && !/^[a-z]+_/.test(`${item.id}`)
  const keepsId = !hasAppId || item.type === 'local_shell_call_output'
  const fields = Object.entries(item).filter(([name]) => (name === 'id' ? keepsId : !NOT_INPUT.test(name)))
  const stored = Object.fromEntries(fields)
  if (item.type === 'message') stored.content = asArray(item.content).map((part) => asStored(asObject(part)))
  return stored
}

/** The result of a built-in tool has a shape that cannot be made up. Without it, the call becomes a function's. */
function isOwnCall({ call: { given }, result }: Answer): boolean {
  if (!isResponsesItem(given)) return false
  return /^(function|custom_tool)_call$/.test(`${given.type}`) || result.given.type === `${given.type}_output`
}

function callItem(answer: Answer, ids: CallIds): JsonObject {
  const { call } = answer
  const call_id = ids.of(call)
  const own = isOwnCall(answer) ? asStored(call.given) : undefined
  if (own && own.type !== 'function_call') return { ...own, call_id }
  const text = argumentsOf(call, own?.arguments ?? asObject(call.given.function).arguments)
  return { ...own, type: 'function_call', call_id, name: toolNameOf(call, 64), arguments: text }
}

function outputItem(answer: Answer, ids: CallIds): JsonObject {
  const { call, result } = answer
  const type = `${isOwnCall(answer) ? call.given.type : 'function_call'}_output`
  const call_id = ids.of(call)
  const own = result.given.type === type && isResponsesItem(result.given) ? asStored(result.given) : undefined
  if (own && own.call_id === undefined) return { ...own, id: call_id }
  const takesText = /^(function|custom_tool)_call_output$/.test(type)
  if (own && (!takesText || isOutput(own.output))) return { ...own, call_id }
  const parts = readOutput(result.part.output)
  const hasMedia = parts.some((part) => part.type === 'media')
  const output = hasMedia ? parts.flatMap((part) => inputContent({ part, given: {} })) : textOf(parts)
  return { ...own, type, call_id, output }
}

function isOutput(output: unknown): boolean {
  return typeof output === 'string' || (Array.isArray(output) && output.every((part) => isOwnContent(asObject(part))))
}

/** The Agents SDK has the same types, with other fields. */
function isOwnContent({ type, text, image_url, file_id, file_data, file_url }: JsonObject): boolean {
  if (type === 'input_text') return typeof text === 'string'
  if (type === 'input_image') return asText(image_url ?? file_id) !== undefined
  return type === 'input_file' && asText(file_data ?? file_url ?? file_id) !== undefined
}

const CONTENT_FIELDS = ['text', 'image_url', 'detail', 'file_id', 'file_data', 'file_url', 'filename']

function inputContent({ part, given }: Pick<Block, 'part' | 'given'>): ResponsesContent[] {
  if (isOwnContent(given))
    return [pick(given, 'type', ...CONTENT_FIELDS, 'prompt_cache_breakpoint') as ResponsesContent]
  const uploaded = given.type === 'file' && asText(asObject(given.file).file_id)
  if (uploaded) return [{ type: 'input_file', file_id: uploaded }]
  if (part.type === 'media') return [mediaContent(part, given)]
  return part.type === 'text' && part.text !== '' ? [{ type: 'input_text', text: part.text }] : []
}

function mediaContent(media: Media, given: JsonObject): ResponsesContent {
  const isPdf = (mediaTypeOf(media) ?? (given.type === 'document' && 'application/pdf')) === 'application/pdf'
  const image_url = isPdf ? undefined : (inlineImageOf(media) ?? imageUrlOf(media))
  if (image_url) return { type: 'input_image', image_url, detail: 'auto', ...pick(asObject(given.image_url), 'detail') }
  const [data, file_url] = [base64Of(media), webUrlOf(media)]
  const filename = asText(asObject(given.file).filename ?? given.filename) ?? 'document.pdf'
  if (isPdf && data) return { type: 'input_file', filename, file_data: `data:application/pdf;base64,${data}` }
  return isPdf && file_url ? { type: 'input_file', file_url } : { type: 'input_text', text: describeMedia(media) }
}

function standIn(media: Media): { type: 'text'; text: string } {
  return { type: 'text', text: describeMedia(media) }
}
