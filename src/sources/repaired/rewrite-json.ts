import { isObject } from '../../model/json.js'

const [QUOTE, BACKSLASH] = Buffer.from('"\\')
const OPENERS = Buffer.from('{[')
const CLOSERS = Buffer.from('}]')
const SEPARATORS = Buffer.from(',:')

/**
 * The JSON of `after`, given `json`, which parses to `before`. Whatever the two share keeps its bytes: parsing and
 * writing again would respell escapes and numbers, and round the large ones.
 */
export function rewriteJson(json: Buffer, before: unknown, after: unknown): Buffer {
  if (before === after) return json
  if (Array.isArray(before) && Array.isArray(after)) {
    const items = childrenOf(json)
    const places = new Map(before.map((item, index) => [item, index]))
    return enclose('[', ']', after, (item, index) => {
      const place = places.get(item) ?? index
      return items[place] ? rewriteJson(items[place], before[place], item) : stringify(item)
    })
  }
  if (!isObject(before) || !isObject(after)) return stringify(after)
  const children = childrenOf(json)
  const values = new Map(
    children.flatMap((key, at) => (at % 2 ? [] : [[JSON.parse(key.toString()), children[at + 1]]])),
  )
  return enclose('{', '}', Object.entries(after), ([key, value]) => {
    const known = values.get(key)
    const written = known ? rewriteJson(known, before[key], value) : stringify(value)
    return Buffer.concat([Buffer.from(`${JSON.stringify(key)}:`), written])
  })
}

function stringify(value: unknown): Buffer {
  return Buffer.from(JSON.stringify(value))
}

function enclose<T>(open: string, close: string, items: T[], write: (item: T, index: number) => Buffer): Buffer {
  const written = items.flatMap((item, index) => [Buffer.from(index > 0 ? ',' : ''), write(item, index)])
  return Buffer.concat([Buffer.from(open), ...written, Buffer.from(close)])
}

/** An array's items, or an object's keys and values in turn. */
function childrenOf(json: Buffer): Buffer[] {
  const children: Buffer[] = []
  let [depth, start, inString] = [0, 0, false]
  for (let at = 0; at < json.length; at++) {
    const byte = json[at] as number
    if (inString && byte === BACKSLASH) at++
    else if (byte === QUOTE) inString = !inString
    else if (inString) continue
    else if (OPENERS.includes(byte) && ++depth === 1) start = at + 1
    else if (CLOSERS.includes(byte) ? --depth === 0 : depth === 1 && SEPARATORS.includes(byte)) {
      children.push(json.subarray(start, at))
      start = at + 1
    }
  }
  return children.filter((child, index) => index > 0 || child.toString().trim() !== '')
}
