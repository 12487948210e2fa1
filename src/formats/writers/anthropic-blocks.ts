import { asArray, asObject, type JsonObject } from '../../model/json.js'
import { base64Of, describeMedia, imageUrlOf, isImageType, type Media, mediaTypeOf, webUrlOf } from '../media.js'
import { readOutput } from '../read-output.js'
import type { AnthropicBlock, AnthropicContent, AnthropicToolResult } from './anthropic-message.js'
import { type Block, type Call, pick } from './blocks.js'
import { type CallIds, toolInputOf, toolNameOf } from './calls.js'
import type { Answer } from './pairing.js'
import { signedReasoningOf } from './signed-reasoning.js'

const OWN_INPUT = /^(search_result|container_upload|tool_reference|browser_state)$/
const OWN_OUTPUT = /^(\w+_tool_(use|result)|container_upload|compaction)$/

export function userBlocks({ part, given }: Pick<Block, 'part' | 'given'>): AnthropicContent[] {
  if (part.type === 'media') {
    const block = mediaBlock(given.type === 'document' ? { mediaType: 'application/pdf', ...part } : part)
    const described = block.type === 'document' ? pick(given, 'title', 'context', 'citations') : {}
    return [{ ...block, ...described, ...pick(given, 'cache_control') }]
  }
  // An uploaded file, or a document made of text.
  const isOwnFile = (given.type === 'image' || given.type === 'document') && 'type' in asObject(given.source)
  if (isOwnFile || OWN_INPUT.test(typeOf(given))) return [given as unknown as AnthropicContent]
  return part.type === 'text' ? textBlocks(part.text, given) : []
}

export function assistantBlocks(block: Block, ids: CallIds): AnthropicBlock[] {
  const { part, given } = block
  if (part.type === 'text') return textBlocks(part.text, given)
  if (part.type === 'media') return textBlocks(describeMedia(part), {})
  if (part.type === 'tool_call') {
    const call = block as Call
    const kept = given.type === 'tool_use' ? pick(given, 'cache_control', 'caller', 'toolset_name') : {}
    return [{ type: 'tool_use', id: ids.of(call), name: toolNameOf(call, 128), input: toolInputOf(call), ...kept }]
  }
  const reasoning = signedReasoningOf(block)
  if (reasoning) return [reasoning]
  return OWN_OUTPUT.test(typeOf(given)) ? [given as unknown as AnthropicBlock] : []
}

export function resultBlock({ call, result: { part, given } }: Answer, ids: CallIds): AnthropicToolResult {
  const isOwn = given.type === 'tool_result'
  const block: AnthropicToolResult = { type: 'tool_result', tool_use_id: ids.of(call) }
  const content = resultContent(part.output, isOwn)
  const isEmpty = typeof content === 'string' ? content.trim() === '' : content.length === 0
  // The API refuses an error with no content.
  if (isEmpty && part.isError) block.content = 'The tool failed.'
  else if (!isEmpty || typeof content === 'string') block.content = content
  if (part.isError || (isOwn && given.is_error === false)) block.is_error = part.isError
  return isOwn ? { ...block, ...pick(given, 'cache_control', 'toolset_name') } : block
}

function resultContent(output: unknown, isOwn: boolean): string | AnthropicContent[] {
  if (typeof output === 'string') return output
  const items = asArray(output).map(asObject)
  if (isOwn && Array.isArray(output) && items.every(typeOf)) {
    return items.flatMap((given) => readOutput([given]).flatMap((part) => userBlocks({ part, given })))
  }
  return readOutput(output).flatMap((part) => userBlocks({ part, given: {} }))
}

function textBlocks(text: string, given: JsonObject): AnthropicContent[] {
  const kept = given.type === 'text' ? pick(given, 'cache_control', 'citations') : {}
  return text.trim() === '' ? [] : [{ type: 'text', text, ...kept }]
}

function mediaBlock(media: Media): AnthropicContent {
  const type = mediaTypeOf(media)
  const data = base64Of(media)
  const url = webUrlOf(media)
  if (data && isImageType(type)) return { type: 'image', source: { type: 'base64', media_type: type, data } }
  if (data && type === 'application/pdf')
    return { type: 'document', source: { type: 'base64', media_type: type, data } }
  if (url && type === 'application/pdf') return { type: 'document', source: { type: 'url', url } }
  if (url && imageUrlOf(media)) return { type: 'image', source: { type: 'url', url } }
  return { type: 'text', text: describeMedia(media) }
}

function typeOf({ type }: JsonObject): string {
  return typeof type === 'string' ? type : ''
}
