import { asText, isObject } from '../model/json.js'
import { mapStrings } from './map-strings.js'
import { type Candidate, findCandidates, SECRET_NAME } from './secrets/candidates.js'

export const MASK = '[REDACTED]'
const SEPARATOR = '\n\0\n'

/**
 * A copy of a JSON value with the secrets in all its strings masked. Import it lazily, since the rules are slow to
 * load. Never give the result to a model: masks end up in real files.
 */
export async function redact<T>(value: T): Promise<T> {
  const texts = new Set<string>()
  mapStrings(value, (text) => {
    if (!isEncodedFile(text)) texts.add(text)
    return text
  })
  const masked = await maskAll([...texts])
  return mapStrings(maskNamed(value) as T, (text) => masked.get(text) ?? text)
}

/** Masks each text and number whose property has the name of a secret, also in a list. */
function maskNamed(value: unknown, name = ''): unknown {
  if (Array.isArray(value)) return value.map((item) => maskNamed(item, name))
  if (isObject(value))
    return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, maskNamed(child, key)]))
  return (asText(value) || typeof value === 'number') && SECRET_NAME.test(name) ? MASK : value
}

/** A match in the base64 of an image is chance, and a mask would break the image. */
function isEncodedFile(text: string): boolean {
  return text.length > 4096 && !/[^A-Za-z\d+/=]/.test(text.replace(/^data:[\w/+.-]*;base64,/, ''))
}

/** Setting the rules up costs more than running them on a short text, so all the texts share one scan. */
async function maskAll(texts: string[]): Promise<Map<string, string>> {
  const spans = joinOverlaps(await findCandidates(texts.join(SEPARATOR)))
  const masked = new Map<string, string>()
  let offset = 0
  let next = 0
  for (const text of texts) {
    let result = ''
    let kept = 0
    for (let span = spans[next]; span && span[0] < offset + text.length; span = spans[++next]) {
      if (span[1] <= offset) continue
      result += text.slice(kept, Math.max(span[0] - offset, 0)) + MASK
      kept = span[1] - offset
      // The span goes on in the next text.
      if (kept > text.length) break
    }
    if (result) masked.set(text, result + text.slice(kept))
    offset += text.length + SEPARATOR.length
  }
  return masked
}

function joinOverlaps(candidates: Candidate[]): [start: number, end: number][] {
  const joined: [number, number][] = []
  for (const { start, end } of candidates) {
    const last = joined.at(-1)
    if (last && start <= last[1]) last[1] = Math.max(last[1], end)
    else joined.push([start, end])
  }
  return joined
}
