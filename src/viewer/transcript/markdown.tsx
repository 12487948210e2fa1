import type { VNode } from 'preact'
import { useEffect, useMemo, useRef } from 'preact/hooks'
import { colourInView } from './colour-code.js'
import { renderMarkdown } from './render-markdown.js'

/** Set as HTML, and not from an effect, so that it has its height when the scroller measures. */
export function Markdown({ text, isDraft }: { text: string; isDraft?: boolean }): VNode {
  const html = useMemo(() => renderMarkdown(text), [text])
  const prose = useRef<HTMLDivElement>(null)
  // A draft is set anew with each chunk, so its colours would flicker.
  useEffect(() => (isDraft || !prose.current ? undefined : colourInView(prose.current)), [html, isDraft])
  return <div ref={prose} class="prose" dangerouslySetInnerHTML={{ __html: html }} />
}
