import type { VNode } from 'preact'
import { useMemo } from 'preact/hooks'
import { renderMarkdown } from './render-markdown.js'

/** Set as HTML, and not from an effect, so that it has its height when the scroller measures. */
export function Markdown({ text }: { text: string }): VNode {
  const html = useMemo(() => renderMarkdown(text), [text])
  return <div class="prose" dangerouslySetInnerHTML={{ __html: html }} />
}
