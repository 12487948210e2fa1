// These edit valid JSON as text. Parsing and printing it would reorder keys, round numbers, and drop layout and comments.

import stripJsonComments from 'strip-json-comments'

const TOKEN = /"[^"]*"|[{}[\]]|[^\s"{}[\],:]+/g

export type JsonPath = readonly (string | number)[]

/** A value's place in the text. A member of an object starts at its key. */
interface Span {
  key: string | number
  start: number
  open: number
  end: number
  members: Span[]
}

function spanAt(text: string, path: JsonPath): Span {
  // Comments and escapes become as many spaces, so the offsets hold. A pattern for escapes overflows on a long string.
  const tokens = [...stripJsonComments(text).replace(/\\./g, '  ').matchAll(TOKEN)]
  let next = 0
  const take = (): RegExpExecArray => tokens[next++] as RegExpExecArray

  function read(key: string | number, start?: number): Span {
    const { 0: first, index: open } = take()
    const span = { key, start: start ?? open, open, end: open + first.length, members: [] as Span[] }
    if (first !== '{' && first !== '[') return span
    while (!/^[}\]]$/.test(tokens[next]?.[0] ?? '}')) {
      const name = first === '{' ? take() : undefined
      const key = name ? JSON.parse(text.slice(name.index, name.index + name[0].length)) : span.members.length
      span.members.push(read(key, name?.index))
    }
    return { ...span, end: take().index + 1 }
  }

  // Of two equal keys, a parser keeps the last.
  return path.reduce((span, key) => span.members.findLast((member) => member.key === key) as Span, read(''))
}

/** Adds a last member to the object or list at `path`, laid out like the rest of the text. */
export function addMember(text: string, path: JsonPath, value: unknown, key?: string): string {
  const { open, members } = spanAt(text, path)
  const isOneLine = !text.trim().includes('\n') && text.includes('"')
  const indent = isOneLine ? '' : (/\n([ \t]+)"/.exec(text)?.[1] ?? '  ')
  const newline = text.includes('\r\n') ? '\r\n' : '\n'
  const lineAt = (depth: number): string => (isOneLine ? '' : newline + indent.repeat(depth))
  const name = key === undefined ? '' : `${JSON.stringify(key)}:${isOneLine ? '' : ' '}`
  const line = lineAt(path.length + 1)
  const member = line + name + JSON.stringify(value, null, indent).replaceAll('\n', line)
  const last = members.at(-1)
  if (last) return `${text.slice(0, last.end)},${member}${text.slice(last.end)}`
  return text.slice(0, open + 1) + member + lineAt(path.length) + text.slice(open + 1)
}

/** Undoes `addMember` to the byte, and spares any comment that was put beside the member since. */
export function removeMember(text: string, path: JsonPath): string {
  const { open, members } = spanAt(text, path.slice(0, -1))
  const index = members.findLastIndex(({ key }) => key === path.at(-1))
  const [before, member, after] = [members[index - 1], members[index] as Span, members[index + 1]]
  const commentsIn = (gap: string): string => {
    const comma = stripJsonComments(gap).indexOf(',')
    const rest = comma < 0 ? gap : gap.slice(0, comma) + gap.slice(comma + 1)
    return rest.trim() ? rest : ''
  }
  const [from, to] = [before?.end ?? (after ? member.start : open + 1), before || !after ? member.end : after.start]
  const kept = commentsIn(text.slice(from, member.start) + text.slice(member.end, to))
  if (before || after) return text.slice(0, from) + kept + text.slice(to)
  // The only member came with a line for the closing bracket, one step to the left of its own.
  const line = /\r?\n[ \t]*$/.exec(text.slice(from, member.start))?.[0] ?? ''
  const step = line.replace(/\r?\n/, '').length / path.length
  const closing = line.slice(0, line.length - step)
  return text.slice(0, from) + kept + text.slice(text.startsWith(closing, to) ? to + closing.length : to)
}
