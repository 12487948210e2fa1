import type { Boilerplate, Content } from '../model/message.js'

export type Span = Omit<Boilerplate, 'part'>

/** Gives the boilerplate in one text part, in order. */
export type Finder = (text: string, part: number) => Span[]

/** Notes on a user message what its agent wrote there. */
export function markBoilerplate(message: Content, find: Finder): Content {
  if (message.role !== 'user') return message
  for (const [index, part] of message.parts.entries()) {
    if (part.type !== 'text') continue
    for (const span of find(part.text, index)) {
      message.boilerplate ??= []
      message.boilerplate.push({ part: index, ...span })
    }
  }
  return message
}

export function allOf(text: string, label: string, typed?: string): Span[] {
  return text ? [{ start: 0, end: text.length, label, ...(typed && { typed }) }] : []
}

/** For a message that no person had a part in. */
export const INJECTED: Finder = (text) => allOf(text, 'injected text')

/**
 * Finds the elements that an agent puts before or after a prompt, and labels each by its tag. One amid a person's
 * words, or that is not closed, is theirs. `names` is the source of a regular expression.
 */
export function elementsAround(names: string): (text: string) => Span[] {
  const opening = new RegExp(`<(${names})(?: [^<>\\n]*)?>`, 'g')
  return (text) => {
    if (!text.includes('</')) return []
    const found: Span[] = []
    const unclosed = new Set<string>()
    for (const { 1: name = '', index: start } of text.matchAll(opening)) {
      const before = found.at(-1)?.end ?? 0
      if (start < before || unclosed.has(name) || (start > before && !/\s/.test(text.charAt(start - 1)))) continue
      const closing = text.indexOf(`</${name}>`, start)
      if (closing < 0) unclosed.add(name)
      else found.push({ start, end: closing + `</${name}>`.length, label: name.replace(/[-_]/g, ' ') })
    }
    const followsWords = [...found, { start: text.length }].map(({ start }, nth) =>
      /\S/.test(text.slice(found[nth - 1]?.end ?? 0, start)),
    )
    const [first, last] = [followsWords.indexOf(true), followsWords.lastIndexOf(true)]
    return found.filter((_, nth) => nth < first || nth >= last)
  }
}
