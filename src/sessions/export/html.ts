import type { Message } from '../../model/message.js'
import type { Exporter } from './exporter.js'
import { STYLE } from './html-style.js'
import { boundaryBetween, factsOf, marksOf, type Piece, piecesOf, SPEAKERS } from './outline.js'
import { visibleText } from './visible-text.js'

/** Should an escape ever be missed, the page still runs no script and makes no request. */
const POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"

const ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&quot;' }

export const html: Exporter<Message> = {
  kinds: ['message'],
  itemsOf: ({ message }) => [{ ...message, raw: undefined }],

  head(session): string {
    const title = escaped(session.title ?? session.id)
    const facts = factsOf(session).map(([name, value]) => `<dt>${name}</dt><dd>${escaped(value)}</dd>`)
    return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title}</title>
<style>${STYLE}</style>
</head>
<body>
<header><h1 dir="auto">${title}</h1><dl>${facts.join('')}</dl></header>
<main>
`
  },

  item(message, previous): string {
    const body = message.parts.flatMap(piecesOf).map(write).join('')
    const article = `<article class="${message.role} ${message.state}">${heading(message)}${body}</article>\n`
    return boundary(previous, message) + (body ? article : '')
  },

  foot: (last) => `${boundary(last, undefined)}</main>\n</body>\n</html>\n`,
}

function heading(message: Message): string {
  const { role, model, timestamp } = message
  const marks = marksOf(message).map((mark) => ` <mark>${mark}</mark>`)
  const details = [model, timestamp?.replace(/T(.{8}).*Z$/, ' $1 UTC')].filter(Boolean).join(' · ')
  return `<h2>${SPEAKERS[role]}${marks.join('')} <small>${escaped(details)}</small></h2>`
}

function boundary(previous: Message | undefined, next: Message | undefined): string {
  const text = boundaryBetween(previous, next)
  return text ? `<p class="boundary">${text}</p>\n` : ''
}

function write(piece: Piece): string {
  switch (piece.type) {
    case 'text':
      return `<p dir="auto">${escaped(piece.text)}</p>`
    case 'code':
      return `<pre><code>${escaped(piece.text)}</code></pre>`
    case 'image':
      return `<img alt="${escaped(piece.text)}" src="${piece.dataUrl}">`
    case 'fold': {
      const summary = `<summary>${escaped(piece.label)} <span>${escaped(piece.hint ?? '')}</span></summary>`
      return `<details${piece.failed ? ' class="failed"' : ''}>${summary}${piece.pieces.map(write).join('')}</details>`
    }
  }
}

function escaped(text: string): string {
  return visibleText(text).replace(/[&<>"]/g, (character) => ENTITIES[character] as string)
}
