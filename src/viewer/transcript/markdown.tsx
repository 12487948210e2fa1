import type { Config } from 'dompurify'
import DOMPurify from 'dompurify'
import hljs from 'highlight.js/lib/core'
import bash from 'highlight.js/lib/languages/bash'
import c from 'highlight.js/lib/languages/c'
import css from 'highlight.js/lib/languages/css'
import diff from 'highlight.js/lib/languages/diff'
import go from 'highlight.js/lib/languages/go'
import ini from 'highlight.js/lib/languages/ini'
import java from 'highlight.js/lib/languages/java'
import javascript from 'highlight.js/lib/languages/javascript'
import json from 'highlight.js/lib/languages/json'
import python from 'highlight.js/lib/languages/python'
import rust from 'highlight.js/lib/languages/rust'
import sql from 'highlight.js/lib/languages/sql'
import typescript from 'highlight.js/lib/languages/typescript'
import xml from 'highlight.js/lib/languages/xml'
import yaml from 'highlight.js/lib/languages/yaml'
import type { VNode } from 'preact'
import { useContext, useEffect, useMemo, useRef } from 'preact/hooks'
import { renderMarkdown, WEB_ADDRESS } from '../../formats/render-markdown.js'
import { findAll, type Query } from '../../model/text/query.js'
import { Marked, markWithin, Sought } from '../controls/marks.js'
import { legible } from '../wording.js'

/** Every character as it was typed. */
export function Verbatim({ text }: { text: string }): VNode {
  return (
    <div class="prose">
      <p class="verbatim" dir="auto">
        <Marked text={text} />
      </p>
    </div>
  )
}

/** Set as HTML, and not from an effect, so that it has its height when the scroller measures. */
export function Markdown({ text, isDraft }: { text: string; isDraft?: boolean }): VNode {
  const query = useContext(Sought)
  const html = useMemo(() => htmlOf(text, query), [text, query])
  const prose = useRef<HTMLDivElement>(null)
  // A draft is set anew with each chunk, so its colours would flicker.
  useEffect(() => (isDraft || !prose.current ? undefined : colourInView(prose.current, query)), [html, isDraft])
  if (html === undefined) return <Verbatim text={text} />
  return <div ref={prose} class="prose" dangerouslySetInnerHTML={{ __html: html }} />
}

/** The parser lets no markup through. This holds if a flaw in it ever does. */
const ALLOWED: Config = {
  ALLOWED_TAGS: 'p br hr h1 h2 h3 h4 h5 h6 a em strong s code pre blockquote ul ol li table thead tbody tr th td'.split(
    ' ',
  ),
  ALLOWED_ATTR: ['href', 'title', 'target', 'rel', 'start', 'align', 'class'],
  ADD_URI_SAFE_ATTR: ['target', 'rel', 'start', 'align'],
  ALLOWED_URI_REGEXP: WEB_ADDRESS,
}

/** Gives nothing if the words are only in what Markdown hides, such as a link's address. */
function htmlOf(text: string, query: Query | undefined): string | undefined {
  // An entity can spell a character that the text does not hold.
  const html = DOMPurify.sanitize(legible(renderMarkdown(text)), ALLOWED)
  if (!query || findAll(query, text).length === 0) return html
  const prose = Object.assign(document.createElement('div'), { innerHTML: html })
  return markWithin(prose, query) ? prose.innerHTML : undefined
}

const LANGUAGES = { bash, c, css, diff, go, ini, java, javascript, json, python, rust, sql, typescript, xml, yaml }
for (const [name, language] of Object.entries(LANGUAGES)) hljs.registerLanguage(name, language)

/** Some grammars take the square of a text's length, or of a line's. */
const MOST_CHARACTERS = 4000
const LONG_LINE = /^.{200}/m

/** A language is never guessed, since that runs every grammar. */
function colour(block: Element, query: Query | undefined): void {
  const code = block.textContent ?? ''
  const language = block.className.replace(/^language-/, '')
  if (code.length > MOST_CHARACTERS || LONG_LINE.test(code) || !hljs.getLanguage(language)) return
  const { value } = hljs.highlight(code, { language, ignoreIllegals: true })
  block.innerHTML = DOMPurify.sanitize(value, { ALLOWED_TAGS: ['span'], ALLOWED_ATTR: ['class'] })
  if (query) markWithin(block, query)
}

/** Colours each code block once it comes into view: a whole page of them would take seconds. Gives the way to stop. */
function colourInView(prose: Element, query: Query | undefined): () => void {
  const observer = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) {
      if (!isIntersecting) continue
      observer.unobserve(target)
      colour(target, query)
    }
  })
  for (const block of prose.querySelectorAll('pre > code[class]')) observer.observe(block)
  return () => observer.disconnect()
}
