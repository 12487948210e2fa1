import { asObject, asText, defined, isObject, type JsonObject } from '../../model/json.js'
import { base64Of, describeMedia, imageUrlOf, type Media, mediaTypeOf, webUrlOf } from '../media.js'
import { type OutputPart, readOutput } from '../read-output.js'
import type {
  AiSdkAssistantPart,
  AiSdkFile,
  AiSdkImage,
  AiSdkOptions,
  AiSdkOutput,
  AiSdkOutputItem,
  AiSdkResult,
  AiSdkText,
} from './ai-sdk-message.js'
import { type Block, type Call, pick, type Result } from './blocks.js'
import { type CallIds, toolInputOf } from './calls.js'
import type { Answer } from './pairing.js'
import { signedReasoningOf } from './signed-reasoning.js'

/** A UI message has them under other names. */
export function optionsOf(given: JsonObject): AiSdkOptions {
  const options = given.providerOptions ?? given.providerMetadata ?? given.callProviderMetadata
  const isValid = isObject(options) && Object.values(options).every(isObject)
  return isValid ? ({ providerOptions: options } as AiSdkOptions) : {}
}

export function userParts({ part, given }: Block): (AiSdkText | AiSdkImage | AiSdkFile)[] {
  if (part.type === 'text') return [{ type: 'text', text: part.text, ...optionsOf(given) }]
  if (part.type !== 'media') return []
  const mediaType = mediaTypeOf(part)
  const inline = mediaType?.startsWith('image/') || given.type === 'image' ? base64Of(part) : undefined
  const image = given.type === 'file' || given.type === 'document' ? undefined : (inline ?? imageUrlOf(part))
  return [image ? defined({ type: 'image', image, mediaType, ...optionsOf(given) }) : filePart(part, given)]
}

export function assistantParts(block: Block, ids: CallIds): AiSdkAssistantPart[] {
  const { part, given } = block
  if (part.type === 'text') return [{ type: 'text', text: part.text, ...optionsOf(given) }]
  if (part.type === 'media') return [filePart(part, given)]
  if (part.type !== 'tool_call') return reasoningParts(block)
  const call = block as Call
  return [{ type: 'tool-call', ...namesOf(call, ids), input: toolInputOf(call), ...optionsOf(given) }]
}

export function resultPart({ call, result }: Answer, ids: CallIds): AiSdkResult {
  return { type: 'tool-result', ...namesOf(call, ids), output: outputOf(result), ...optionsOf(result.given) }
}

function namesOf(call: Call, ids: CallIds): { toolCallId: string; toolName: string } {
  return { toolCallId: ids.of(call), toolName: call.part.name || 'unknown' }
}

function reasoningParts(block: Block): AiSdkAssistantPart[] {
  const text = block.part.type === 'reasoning' ? block.part.text : ''
  const signed = block.given.type === 'reasoning' ? undefined : signedReasoningOf(block)
  const anthropic =
    signed && (signed.type === 'thinking' ? { signature: signed.signature } : { redactedData: signed.data })
  const options = anthropic ? { providerOptions: { anthropic } } : optionsOf(block.given)
  const saysSomething = signed || (block.part.type === 'reasoning' && (text || options.providerOptions))
  return saysSomething ? [{ type: 'reasoning', text, ...options }] : []
}

function filePart(media: Media, given: JsonObject): AiSdkFile | AiSdkText {
  const data = base64Of(media) ?? webUrlOf(media)
  const mediaType = mediaTypeOf(media) ?? (given.type === 'document' ? 'application/pdf' : undefined)
  if (!data || !mediaType) return { type: 'text', text: describeMedia(media) }
  const filename = asText(given.filename ?? asObject(given.file).filename)
  return defined({ type: 'file', data, mediaType, filename, ...optionsOf(given) })
}

function outputOf({ part: { output, isError }, given }: Result): AiSdkOutput {
  const own = asObject(given.output)
  if (given.type === 'tool-result' && isOwnOutput(own)) {
    return pick(own, 'type', 'value', 'reason', 'providerOptions') as AiSdkOutput
  }
  if (isObject(output)) return { type: isError ? 'error-json' : 'json', value: output } as AiSdkOutput
  const parts = readOutput(output)
  if (!isError && parts.some(({ type }) => type === 'media')) return { type: 'content', value: parts.map(outputItem) }
  const value = parts.map((part) => (part.type === 'text' ? part.text : describeMedia(part))).join('\n')
  return { type: isError ? 'error-text' : 'text', value }
}

function isOwnOutput({ type, value }: JsonObject): boolean {
  if (type === 'text' || type === 'error-text') return typeof value === 'string'
  if (type === 'json' || type === 'error-json') return value !== undefined
  return type === 'content' ? Array.isArray(value) : type === 'execution-denied'
}

function outputItem(part: OutputPart): AiSdkOutputItem {
  if (part.type === 'text') return part
  const data = base64Of(part)
  const mediaType = mediaTypeOf(part)
  if (!data || !mediaType) return { type: 'text', text: describeMedia(part) }
  return { type: mediaType.startsWith('image/') ? 'image-data' : 'file-data', data, mediaType }
}
