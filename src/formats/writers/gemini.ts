import { asObject, asText, defined, isObject, type JsonObject } from '../../model/json.js'
import { isLostMediaNote } from '../../model/lost-media.js'
import { textOf } from '../../model/message.js'
import { wellFormed } from '../map-strings.js'
import { base64Of, describeMedia, type Media, mediaTypeOf, webUrlOf } from '../media.js'
import { isGeminiPart } from '../read-gemini.js'
import { readOutput } from '../read-output.js'
import { type Block, type Call, CallIds, functionNameOf, pick, toolInputOf } from './blocks.js'
import { type Answer, answersInCallOrder, CONTINUATION, OPENING, type Turn } from './turns.js'

/** Parts that only Gemini has, such as those of its code execution, also pass through as they were stored. */
export interface GeminiPart {
  text?: string
  thought?: boolean
  thoughtSignature?: string
  inlineData?: { mimeType: string; data: string }
  fileData?: { mimeType?: string; fileUri: string }
  functionCall?: { id?: string; name: string; args?: Record<string, unknown> }
  functionResponse?: { id?: string; name: string; response: Record<string, unknown> }
}

/**
 * An item of `contents` in Google's Gemini API.
 *
 * A stored content without a role is the user's, and a response without an id is paired with its call by name. The text
 * of an answer that was stored in streamed pieces is joined, in every form.
 *
 * Responses are put in the order of their calls. Calls that another model made get the signature
 * `skip_thought_signature_validator`, since Gemini 3 refuses a call with none. User messages are added as for
 * {@link AnthropicMessage}.
 */
export interface GeminiContent {
  role: 'user' | 'model'
  parts: GeminiPart[]
}

/** Gemini 3 refuses a step whose first call has no signature. It takes this one for calls that another model made. */
const FOREIGN_SIGNATURE = 'skip_thought_signature_validator'

export function writeGemini(turns: readonly Turn[]): GeminiContent[] {
  const ids = new CallIds(/./s)
  const contents: GeminiContent[] = []
  const add = (role: GeminiContent['role'], parts: GeminiPart[]): void => {
    const last = contents.at(-1)
    if (last?.role === role) last.parts = last.parts.concat(parts)
    else if (parts.length > 0) contents.push({ role, parts })
  }
  const askToGoOn = (after: Turn | undefined): void => {
    if (after?.message.partial && contents.at(-1)?.role === 'model') add('user', [{ text: CONTINUATION }])
  }
  for (const [index, turn] of turns.entries()) {
    if (turn.role === 'assistant') {
      if (!turn.message.partial) askToGoOn(turns[index - 1])
      add('model', modelParts(turn, ids))
      add('user', responseParts(answersInCallOrder(turn), ids))
    } else add('user', turn.blocks.flatMap(spokenParts))
  }
  askToGoOn(turns.at(-1))
  if (contents[0]?.role === 'model') contents.unshift({ role: 'user', parts: [{ text: OPENING }] })
  return wellFormed(contents)
}

function modelParts({ blocks, message }: Turn, ids: CallIds): GeminiPart[] {
  const firstCall = blocks.find(({ part }) => part.type === 'tool_call')
  const parts = blocks.flatMap((block): GeminiPart[] => {
    if (block.part.type !== 'tool_call') return spokenParts(block)
    const call = block as Call
    const { given } = call
    const functionCall = { ...namesOf(call, ids), args: toolInputOf(call) }
    const unsigned = call === firstCall ? FOREIGN_SIGNATURE : undefined
    if (isObject(given.functionCall)) {
      // Some agents keep other models' answers in Gemini's form.
      const signed = /gemini/i.test(message.model ?? 'gemini') ? {} : defined({ thoughtSignature: unsigned })
      const args = given.functionCall.args === undefined ? undefined : functionCall.args
      return [{ ...signed, ...given, functionCall: defined({ ...given.functionCall, ...functionCall, args }) }]
    }
    const thoughtSignature = signatureOf(given) ?? unsigned
    return [defined({ functionCall, thoughtSignature })]
  })
  return parts.every(({ thought }) => thought) ? [] : parts
}

/** As the AI SDK keeps it, or Google's own Chat Completions endpoint. */
function signatureOf(given: JsonObject): string | undefined {
  const options = asObject(given.providerOptions ?? given.providerMetadata ?? given.callProviderMetadata)
  const { thoughtSignature, thought_signature } = asObject(
    options.google ?? options.vertex ?? asObject(given.extra_content).google,
  )
  return asText(thoughtSignature ?? thought_signature)
}

/** Gemini's own calls need no id, and keep the one that they have. */
function namesOf(call: Call, ids: CallIds): { id?: string; name: string } {
  const own = call.given.functionCall
  if (!isObject(own)) return { id: ids.of(call), name: functionNameOf(call) }
  return { ...pick(own, 'id'), name: call.part.name || 'unknown' }
}

/** Not every model takes files inside a response, so they follow the last one. */
function responseParts(answers: readonly Answer[], ids: CallIds): GeminiPart[] {
  const files: GeminiPart[] = []
  const responses = answers.map(({ call, result: { part, given } }): GeminiPart => {
    const own = asObject(given.functionResponse)
    if (isObject(own.response))
      return { ...given, functionResponse: { ...own, ...namesOf(call, ids), response: own.response } }
    const said = isObject(part.output) ? [] : readOutput(part.output)
    for (const media of said) if (media.type === 'media') files.push(mediaPart(media))
    const output = isObject(part.output) ? part.output : textOf(said)
    return { functionResponse: { ...namesOf(call, ids), response: part.isError ? { error: output } : { output } } }
  })
  return [...responses, ...files]
}

function spokenParts({ part, given, message }: Block): GeminiPart[] {
  const isStrayThought =
    part.type === 'reasoning' && (message.role !== 'assistant' || !(part.text || given.thoughtSignature))
  const isLost = part.type === 'media' && isLostMediaNote(part.data)
  if (isGeminiPart(given) && !isLost) return isStrayThought ? [] : [given]
  if (part.type === 'text') return [defined({ text: part.text, thoughtSignature: signatureOf(given) })]
  return part.type === 'media' ? [mediaPart(part)] : []
}

const TAKEN_TYPES = /^(image\/(png|jpeg|webp|heic|heif)|application\/pdf|(audio|video|text)\/[\w.+-]+)$/

function mediaPart(media: Media): GeminiPart {
  const [mimeType = '', data, fileUri] = [mediaTypeOf(media), base64Of(media), webUrlOf(media)]
  if (data && TAKEN_TYPES.test(mimeType)) return { inlineData: { mimeType, data } }
  return fileUri && TAKEN_TYPES.test(mimeType) ? { fileData: { mimeType, fileUri } } : { text: describeMedia(media) }
}
