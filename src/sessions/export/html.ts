import { renderMarkdown } from '../../formats/render-markdown.js'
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

const STYLE = `
:root {
  color-scheme: light dark;
  --page: #fbfaf8; --ink: #1f2328; --faint: #616a75; --line: #dedbd5; --card: #f2f0ec;
  --prompt: #e9f0fb; --accent: #2457a6; --mark: #fbecc4; --failed: #b3261e;
  --mono: ui-monospace, SFMono-Regular, Menlo, Consolas, monospace;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #15171b; --ink: #e3e5e8; --faint: #9aa3ae; --line: #32363e; --card: #1d2026;
    --prompt: #1b2739; --accent: #8fb6f5; --mark: #4a3c14; --failed: #f2938c;
  }
}
body {
  max-width: 52rem; margin: 0 auto; padding: 2.5rem 1.25rem 5rem; overflow-wrap: anywhere;
  background: var(--page); color: var(--ink); font: 1rem/1.55 system-ui, sans-serif;
}
header { margin-bottom: 2rem; padding-bottom: 1rem; border-bottom: 1px solid var(--line); }
h1 { margin: 0 0 1rem; font-size: 1.6rem; line-height: 1.25; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .1rem 1.25rem; margin: 0; font-size: .85rem; }
dt { color: var(--faint); }
dd { margin: 0; }
article { margin: 1rem 0; padding: 0 1rem; }
article.user { margin: 1.75rem 0; padding: .75rem 1rem; border-radius: .6rem; background: var(--prompt); }
article.system, article.dropped { border-left: 3px solid var(--line); }
article.tool { margin-top: -.5rem; }
article.tool > h2:not(:has(mark)) { display: none; }
article > h2 { display: flex; flex-wrap: wrap; align-items: baseline; gap: .5rem; margin: 0; font-size: .85rem; }
.user > h2 { color: var(--accent); }
small { margin-left: auto; color: var(--faint); font-size: .75rem; font-weight: 400; }
mark { padding: 0 .5rem; border-radius: 1rem; background: var(--mark); color: inherit; font-size: .75rem; font-weight: 500; }
p { margin: .35rem 0; white-space: pre-wrap; }
img { display: block; max-width: 100%; margin: .5rem 0; border-radius: .4rem; }
details { margin: .4rem 0; padding: .35rem .75rem; border: 1px solid var(--line); border-radius: .4rem; background: var(--card); }
details p { color: var(--faint); font-size: .9rem; }
summary { overflow: hidden; font-size: .85rem; white-space: nowrap; text-overflow: ellipsis; cursor: pointer; }
summary span { margin-left: .5rem; color: var(--faint); font: .8rem var(--mono); }
details[open] summary span { display: none; }
.failed summary { color: var(--failed); }
pre { max-height: 32rem; margin: .5rem 0; overflow: auto; white-space: pre-wrap; }
code { font: .8rem/1.5 var(--mono); }
.prose { overflow-y: clip; }
.prose p { margin: .5rem 0; white-space: normal; }
.prose :is(h1, h2, h3, h4, h5, h6) { margin: 1rem 0 .4rem; font-size: 1rem; }
.prose :is(h1, h2) { font-size: 1.1rem; }
.prose a[href] { color: var(--accent); }
.prose a:not([href]) { text-decoration: underline dotted; }
.prose pre { padding: .6rem .75rem; border: 1px solid var(--line); border-radius: .4rem; background: var(--card); }
.prose :not(pre) > code { padding: .1rem .25rem; border-radius: .25rem; background: var(--card); }
.prose blockquote { margin: .5rem 0; padding-left: .75rem; border-left: 3px solid var(--line); color: var(--faint); }
.prose table { display: block; overflow-x: auto; border-collapse: collapse; font-size: .9rem; overflow-wrap: normal; }
.prose :is(th, td) { padding: .25rem .75rem; border: 1px solid var(--line); }
.boundary { display: flex; align-items: center; gap: 1rem; margin: 2rem 0; color: var(--faint); font-size: .85rem; }
.boundary::before, .boundary::after { content: ""; flex: 1; border-top: 1px dashed var(--faint); }
@media print { pre { max-height: none; } }
`

/** Should an escape ever be missed, the page still runs no script and makes no request. */
const POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"

const ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&quot;' }

export const html: Exporter<Shown> = {
  kinds: ['message'],
  itemsOf: shownOf,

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
    const body = message.parts
      .flatMap(piecesOf)
      .map((piece) => write(piece, message.role === 'assistant'))
      .join('')
    const article = `<article class="${message.role} ${message.state}">${heading(message)}${body}</article>\n`
    return boundary(previous, message) + (body ? article : '')
  },

  foot: (last) => `${boundary(last, undefined)}</main>\n</body>\n</html>\n`,
}

function heading(message: Shown): string {
  const { role, model, timestamp } = message
  const marks = marksOf(message).map((mark) => ` <mark>${mark}</mark>`)
  const details = [model, timestamp?.replace(/T(.{8}).*Z$/, ' $1 UTC')].filter(Boolean).join(' · ')
  return `<h2>${SPEAKERS[role]}${marks.join('')} <small>${escaped(details)}</small></h2>`
}

function boundary(previous: Shown | undefined, next: Shown | undefined): string {
  const text = boundaryBetween(previous, next)
  return text ? `<p class="boundary">${text}</p>\n` : ''
}

function write(piece: Piece, isAnswer: boolean): string {
  switch (piece.type) {
    case 'text':
      // After rendering, since an entity can spell a control character.
      if (isAnswer) return `<div class="prose" dir="auto">${visibleText(renderMarkdown(piece.text))}</div>`
      return `<p dir="auto">${escaped(piece.text)}</p>`
    case 'code':
      return `<pre><code>${escaped(piece.text)}</code></pre>`
    case 'image':
      return `<img alt="${escaped(piece.text)}" src="${piece.dataUrl}">`
    case 'fold': {
      const summary = `<summary>${escaped(piece.label)} <span>${escaped(piece.hint ?? '')}</span></summary>`
      return `<details${piece.failed ? ' class="failed"' : ''}>${summary}${piece.pieces.map((inner) => write(inner, isAnswer)).join('')}</details>`
    }
  }
}

function escaped(text: string): string {
  return visibleText(text).replace(/[&<>"]/g, (character) => ENTITIES[character] as string)
}
