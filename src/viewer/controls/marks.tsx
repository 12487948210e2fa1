import { createContext, type VNode } from 'preact'
import { useContext } from 'preact/hooks'
import { findAll, type Query, type Span } from '../../model/text/query.js'

/** The search whose words are marked below. */
export const Sought = createContext<Query | undefined>(undefined)

const MOST_MARKS = 500

/** In JSON, the letter of an escape would pass for the start of the next word. */
export function spansIn(text: string, query: Query | undefined, isJson = false): Span[] {
  if (!query) return []
  const words = isJson ? text.replace(/\\(?:u.{4}|.)/g, (escaped) => ' '.repeat(escaped.length)) : text
  return findAll(query, words).slice(0, MOST_MARKS)
}

export function Marked({ text, isJson }: { text: string; isJson?: boolean }): VNode {
  const spans = spansIn(text, useContext(Sought), isJson)
  return (
    <>
      {spans.flatMap(({ start, end }, index) => [
        text.slice(spans[index - 1]?.end ?? 0, start),
        <mark key={start}>{text.slice(start, end)}</mark>,
      ])}
      {text.slice(spans.at(-1)?.end ?? 0)}
    </>
  )
}

/** For what was set as HTML, where a phrase may run through several elements. Says whether it found any. */
export function markWithin(root: Element, query: Query): boolean {
  const spans = spansIn(root.textContent ?? '', query)
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT)
  const nodes: Text[] = []
  while (walker.nextNode()) nodes.push(walker.currentNode as Text)
  let offset = 0
  for (const node of nodes) {
    const [from, to] = [offset, offset + node.length]
    offset = to
    // From the last, so that each cut leaves the earlier offsets true.
    for (const { start, end } of spans.filter((span) => span.start < to && span.end > from).reverse()) {
      const word = node.splitText(Math.max(start - from, 0))
      word.splitText(Math.min(end, to) - Math.max(start, from))
      if (!word.data.trim()) continue
      const mark = document.createElement('mark')
      word.replaceWith(mark)
      mark.append(word)
    }
  }
  return spans.length > 0
}
