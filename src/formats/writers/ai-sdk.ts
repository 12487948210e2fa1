import { asArray, asObject, asText, defined, isObject, type JsonObject } from '../../model/json.js'
import { textOf } from '../../model/message.js'
import { wellFormed } from '../map-strings.js'
import { base64Of, describeMedia, imageUrlOf, type Media, mediaTypeOf, webUrlOf } from '../media.js'
import { type OutputPart, readOutput } from '../read-output.js'
import { fileReferenceIn } from '../read-parts.js'
import type {
  AiSdkApproval,
  AiSdkAssistantPart,
  AiSdkFile,
  AiSdkImage,
  AiSdkMessage,
  AiSdkOptions,
  AiSdkOutput,
  AiSdkOutputItem,
  AiSdkResult,
  AiSdkText,
} from './ai-sdk-message.js'
import { type Block, bodyOf, type Call, CallIds, pick, type Result, signedReasoningOf, toolInputOf } from './blocks.js'
import { type Answer, plainTextOf, type Turn } from './turns.js'

export function writeAiSdk(turns: readonly Turn[]): AiSdkMessage[] {
  const ids = new CallIds(/./s)
  const last = turns.findLast(({ blocks }) => blocks.some(({ part }) => part.type !== 'unknown'))
  const messages = turns.flatMap((turn) => (turn.role === 'assistant' ? reply(turn, ids, turn === last) : prompt(turn)))
  return wellFormed(messages)
}

function prompt(turn: Turn): AiSdkMessage[] {
  const options = optionsOf(bodyOf(turn.message))
  if (turn.role === 'system') {
    const content = textOf(turn.blocks.map(({ part }) => part))
    return content ? [{ role: 'system', content, ...options }] : []
  }
  const parts = turn.blocks.flatMap(userParts)
  return parts.length > 0 ? [{ role: 'user', content: plainTextOf(turn) ?? parts, ...options }] : []
}

function reply(turn: Turn, ids: CallIds, isLast: boolean): AiSdkMessage[] {
  // When the messages end in approvals, the SDK runs or refuses those tools itself: their calls must stay open.
  const staysOpen = ({ missing, approval }: Answer): boolean => isLast && missing === true && approval !== undefined
  const answerTo = new Map(turn.answers.map((answer) => [answer.call as Block, answer]))
  const requestOf = ({ call, approval }: Answer): AiSdkAssistantPart[] =>
    approval ? [{ ...approval.request, toolCallId: ids.of(call) } as AiSdkAssistantPart] : []
  for (const { call, approval } of turn.answers) if (approval?.request.signature) ids.keep(call)

  const parts = turn.blocks.flatMap((block): AiSdkAssistantPart[] => {
    const answer = answerTo.get(block)
    if (block.given.type === 'tool-approval-request')
      return turn.answers.filter(({ approval }) => approval?.request === block.given).flatMap(requestOf)
    const written = assistantParts(block, ids)
    if (!answer) return written
    const isProviders = isHosted(answer) || (block.given.providerExecuted === true && staysOpen(answer))
    return [
      ...written.map((call) => (isProviders ? { ...call, providerExecuted: true } : call)),
      ...(block.given.approval === undefined ? [] : requestOf(answer)),
      ...(isHosted(answer) ? [resultPart(answer, ids)] : []),
    ]
  })
  if (parts.every(({ type }) => type.startsWith('reasoning'))) return []

  const said: AiSdkMessage = {
    role: 'assistant',
    content: plainTextOf(turn) ?? parts,
    ...optionsOf(bodyOf(turn.message)),
    ...(bodyOf(turn.message).summary === true && { summary: true }),
  }
  const hasResult = (answer: Answer): boolean => !isHosted(answer) && !staysOpen(answer)
  // A response to a provider's own tool is passed on to that provider, which refuses one for a call that is not its own.
  const responseOf = (answer: Answer): AiSdkApproval[] => {
    const response = answer.approval?.response
    if (!response) return []
    return [
      (hasResult(answer) ? pick(response, 'type', 'approvalId', 'approved', 'reason') : response) as AiSdkApproval,
    ]
  }
  const content = turn.answers.flatMap((answer) => [
    ...responseOf(answer),
    ...(hasResult(answer) ? [resultPart(answer, ids)] : []),
  ])
  const last = turn.answers.findLast(hasResult)?.result.message
  return content.length > 0 ? [said, { role: 'tool', content, ...(last && optionsOf(bodyOf(last))) }] : [said]
}

/** The result of a tool that the provider ran belongs in the assistant's own message. */
function isHosted({ call, missing }: Answer): boolean {
  return call.given.providerExecuted === true && !missing
}

/** A UI message has them under other names, and Gemini's own parts have only a signature. */
function optionsOf(given: JsonObject): AiSdkOptions {
  const { thoughtSignature } = given
  const fromGemini = typeof thoughtSignature === 'string' ? { google: { thoughtSignature } } : undefined
  const options = given.providerOptions ?? given.providerMetadata ?? given.callProviderMetadata ?? fromGemini
  const isValid = isObject(options) && Object.values(options).every(isObject)
  return isValid ? ({ providerOptions: options } as AiSdkOptions) : {}
}

function userParts({ part, given }: Block): (AiSdkText | AiSdkImage | AiSdkFile)[] {
  const own = taggedFile(given)
  if (own) return [own]
  if (part.type === 'text') return [{ type: 'text', text: part.text, ...optionsOf(given) }]
  if (part.type !== 'media') return []
  const mediaType = mediaTypeOf(part)
  const inline = mediaType?.startsWith('image/') || given.type === 'image' ? base64Of(part) : undefined
  const image = given.type === 'file' || given.type === 'document' ? undefined : (inline ?? imageUrlOf(part))
  return [image ? defined({ type: 'image', image, mediaType, ...optionsOf(given) }) : filePart(part, given)]
}

function assistantParts(block: Block, ids: CallIds): AiSdkAssistantPart[] {
  const { part, given } = block
  const own = taggedFile(given) ?? providersPart(given)
  if (own) return [own]
  if (part.type === 'text') return [{ type: 'text', text: part.text, ...optionsOf(given) }]
  if (part.type === 'media') return [filePart(part, given)]
  if (part.type !== 'tool_call') return reasoningParts(block)
  const call = block as Call
  return [{ type: 'tool-call', ...namesOf(call, ids), input: toolInputOf(call), ...optionsOf(given) }]
}

/**
 * A file in a shape that only version 7 of the SDK writes, and so only version 7 gets back. Our types leave those shapes
 * out, so that they fit version 6 too. A tagged link is not among them: it needs a `URL`, where a bare one may be text.
 */
function taggedFile(given: JsonObject): AiSdkFile | undefined {
  if (given.type !== 'file' && given.type !== 'image') return undefined
  const reference = fileReferenceIn(given)
  const data = reference ? { type: 'reference', reference } : inlineData(given.data)
  const mediaType = asText(given.mediaType) ?? (given.type === 'image' ? 'image' : undefined)
  if (!data || !mediaType) return undefined
  return defined({ type: 'file', data, mediaType, filename: asText(given.filename), ...optionsOf(given) }) as never
}

function inlineData(given: unknown): object | undefined {
  const { type, data, text } = asObject(given)
  if (type === 'data' && typeof data === 'string') return { type, data }
  return type === 'text' && typeof text === 'string' ? { type, text } : undefined
}

/** Version 7's parts that mean something only to the provider that made them. */
function providersPart(given: JsonObject): AiSdkAssistantPart | undefined {
  const { type, kind, mediaType } = given
  if (type === 'custom' && typeof kind === 'string') return { type, kind, ...optionsOf(given) } as never
  if (type !== 'reasoning-file' || typeof mediaType !== 'string') return undefined
  const data = inlineData(given.data) ?? asText(asObject(given.data).url ?? given.data ?? given.url)
  return data ? ({ type, data, mediaType, ...optionsOf(given) } as never) : undefined
}

function resultPart({ call, result }: Answer, ids: CallIds): AiSdkResult {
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
    const kept = pick(own, 'type', 'value', 'reason', 'providerOptions')
    return (own.type === 'content' ? { ...kept, value: asArray(own.value).map(ownItem) } : kept) as AiSdkOutput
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

/** A tagged link was stored as text, which only the older kind of item takes. */
function ownItem(item: unknown): unknown {
  const given = asObject(item)
  const { type, url } = asObject(given.data)
  if (given.type !== 'file' || type !== 'url') return item
  return { type: 'file-url', url, ...pick(given, 'mediaType', 'providerOptions') }
}

function outputItem(part: OutputPart): AiSdkOutputItem {
  if (part.type === 'text') return part
  const data = base64Of(part)
  const mediaType = mediaTypeOf(part)
  if (!data || !mediaType) return { type: 'text', text: describeMedia(part) }
  return { type: mediaType.startsWith('image/') ? 'image-data' : 'file-data', data, mediaType }
}
