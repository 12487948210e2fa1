import {
  boundaryBetween,
  type Exporter,
  factsOf,
  marksOf,
  type Piece,
  piecesOf,
  type Shown,
  SPEAKERS,
  shownOf,
  visibleText,
} from './outline.js'

/** What could become HTML, a link or an image, pass for a heading, or swallow the messages after it. */
const MARKUP = /<|&#?\w+;|\][(:]|```|~~~|^[ \t>*+\d.)-]*#|^[ \t>]*(?:=+|-+)[ \t]*$/m

export const markdown: Exporter<Shown> = {
  kinds: ['message'],
  itemsOf: shownOf,

  head(session): string {
    const facts = factsOf(session).map(([name, value]) => `- **${name}:** ${inline(value)}\n`)
    return `# ${inline(session.title ?? session.id)}\n\n${facts.join('')}`
  },

  item(message, previous): string {
    const { role, model, timestamp, parts } = message
    const heading = [SPEAKERS[role], model, timestamp, ...marksOf(message)].filter(Boolean).join(' · ')
    return `${boundary(previous, message)}\n## ${inline(heading)}\n${parts.flatMap(piecesOf).map(write).join('')}`
  },

  foot: (last) => boundary(last, undefined),
}

function boundary(previous: Shown | undefined, next: Shown | undefined): string {
  const text = boundaryBetween(previous, next)
  return text ? `\n---\n\n*${text}*\n` : ''
}

function write(piece: Piece): string {
  if (piece.type === 'fold') return `\n**${inline(piece.label)}**\n${piece.pieces.map(write).join('')}`
  const text = visibleText(piece.text)
  return `\n${piece.type === 'code' || MARKUP.test(text) ? fenced(text) : text}\n`
}

/** Nothing in the text can close a fence that is longer than its own runs of backticks. */
function fenced(text: string): string {
  const longest = (text.match(/`{3,}/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2)
  const fence = '`'.repeat(longest + 1)
  return `${fence}\n${text}\n${fence}`
}

function inline(text: string): string {
  return visibleText(text.replace(/\s+/g, ' '))
    .replace(/[\\`*[\]#~]|(?<![a-z\d])_|_(?![a-z\d])/gi, '\\$&')
    .replaceAll('&', '&amp;')
    .replaceAll('<', '&lt;')
}
