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

const LANGUAGES = { bash, c, css, diff, go, ini, java, javascript, json, python, rust, sql, typescript, xml, yaml }
for (const [name, language] of Object.entries(LANGUAGES)) hljs.registerLanguage(name, language)

/** Some grammars take the square of a text's length, or of a line's. */
const MOST_CHARACTERS = 4000
const LONG_LINE = /^.{200}/m

/** A language is never guessed, since that runs every grammar. */
function colour(block: Element): void {
  const code = block.textContent ?? ''
  const language = block.className.replace(/^language-/, '')
  if (code.length > MOST_CHARACTERS || LONG_LINE.test(code) || !hljs.getLanguage(language)) return
  const { value } = hljs.highlight(code, { language, ignoreIllegals: true })
  block.innerHTML = DOMPurify.sanitize(value, { ALLOWED_TAGS: ['span'], ALLOWED_ATTR: ['class'] })
}

/** Colours each code block once it comes into view: a whole page of them would take seconds. Gives the way to stop. */
export function colourInView(prose: Element): () => void {
  const observer = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) {
      if (!isIntersecting) continue
      observer.unobserve(target)
      colour(target)
    }
  })
  for (const block of prose.querySelectorAll('pre > code[class]')) observer.observe(block)
  return () => observer.disconnect()
}
