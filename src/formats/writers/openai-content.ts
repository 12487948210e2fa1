import { asObject, asText, type JsonObject } from '../../model/json.js'
import type { Part } from '../../model/message.js'
import { base64Of, describeMedia, imageUrlOf, inlineImageOf, type Media, mediaTypeOf } from '../media.js'
import { type Block, pick } from './blocks.js'
import type { OpenAiContent, OpenAiText } from './openai-message.js'

const AUDIO_FORMATS = new Map<string | undefined, 'wav' | 'mp3'>([
  ['audio/wav', 'wav'],
  ['audio/mp3', 'mp3'],
  ['audio/mpeg', 'mp3'],
])

/** For the roles that take only text. */
export function textContent(part: Part): OpenAiText[] {
  if (part.type === 'media') return [{ type: 'text', text: describeMedia(part) }]
  return part.type === 'text' && part.text !== '' ? [{ type: 'text', text: part.text }] : []
}

export function userContent({ part, given }: Pick<Block, 'part' | 'given'>): OpenAiContent[] {
  const uploaded = given.type === 'file' && asText(asObject(given.file).file_id)
  if (uploaded) return [{ type: 'file', file: { file_id: uploaded, ...pick(asObject(given.file), 'filename') } }]
  const media = part.type === 'media' && mediaContent(part, given)
  return media ? [media] : textContent(part)
}

export function mediaContent(media: Media, given: JsonObject = {}): OpenAiContent | undefined {
  const url = inlineImageOf(media) ?? (given.type === 'document' ? undefined : imageUrlOf(media))
  if (url) return { type: 'image_url', image_url: { url, ...pick(asObject(given.image_url), 'detail') } }
  const type = mediaTypeOf(media)
  const data = base64Of(media)
  const format = AUDIO_FORMATS.get(type)
  if (data && format) return { type: 'input_audio', input_audio: { data, format } }
  if (!data || type !== 'application/pdf') return undefined
  const filename = asText(asObject(given.file).filename ?? given.filename) ?? 'document.pdf'
  return { type: 'file', file: { filename, file_data: `data:${type};base64,${data}` } }
}
