import { isObject } from '../model/json.js'
import type { Part } from '../model/message.js'
import { wellFormed } from './map-strings.js'
import { media, readParts } from './read-parts.js'

export type OutputPart = { type: 'text'; text: string } | Extract<Part, { type: 'media' }>

/** What a tool returned, as text and media. Data that is not a list of content blocks becomes its JSON. */
export function readOutput(output: unknown): OutputPart[] {
  if (output === null || output === undefined) return []
  if (typeof output === 'string') return [{ type: 'text', text: output }]
  if (!Array.isArray(output)) return [asJson(output)]
  const parts = output.map(readItem)
  return parts.some(Boolean) ? parts.map((part, index) => part ?? asJson(output[index])) : [asJson(output)]
}

function readItem(item: unknown): OutputPart | undefined {
  if (!isObject(item)) return undefined
  const { type, data, url, mediaType } = item
  const isAiSdkMedia = typeof type === 'string' && /^(media|(image|file)-(data|url))$/.test(type)
  const part = isAiSdkMedia ? media(data ?? url, mediaType) : readParts(item)[0]
  if (part?.type === 'text') return { type: 'text', text: part.text }
  return part?.type === 'media' ? part : undefined
}

function asJson(value: unknown): OutputPart {
  return { type: 'text', text: JSON.stringify(wellFormed(value)) }
}
