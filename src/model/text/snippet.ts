import type { Span } from './query.js'

const LEAD_LENGTH = 60
const SNIPPET_LENGTH = 200

/** The text around a match, on one line, with `…` where it is cut. */
export function snippetOf(text: string, match: Span): string {
  const from = Math.max(0, match.start - LEAD_LENGTH)
  const to = from + SNIPPET_LENGTH
  const end = Math.min(match.end, to)
  let before = text.slice(from, match.start)
  let after = text.slice(end, to)
  // Cuts at a space if one is near, and never inside a surrogate pair.
  if (from > 0) before = `…${before.replace(/^\S{0,20}\s+|^[\udc00-\udfff]/, '')}`
  if (to < text.length) after = `${after.replace(/\s+\S{0,20}$|[\ud800-\udbff]$/, '')}…`
  const snippet = before + text.slice(match.start, end) + after
  return snippet
    .replace(/[\s\p{Cc}]+/gu, ' ')
    .trim()
    .toWellFormed()
}
