import type { ComponentChildren, VNode } from 'preact'
import { Fold } from '../controls/fold.js'
import { Code, LongText } from '../controls/long-text.js'
import { legible } from '../wording.js'
import type { Piece } from './arrange.js'
import { Markdown } from './markdown.js'
import { MediaView } from './media-view.js'
import { ToolInput, ToolOutput } from './tool-content.js'

const HINT_CHARACTERS = 160

export function PieceView({ piece: { part, result }, startsOpen }: { piece: Piece; startsOpen: boolean }): VNode {
  const fold = (label: string, about: unknown, content: ComponentChildren, failed = false): VNode => (
    <Fold
      startsOpen={startsOpen}
      summary={
        <>
          <b class={part.type}>{label}</b>
          <span class="clipped">{legible(hintOf(about) ?? '')}</span>
          {failed && <span class="badge bad">failed</span>}
        </>
      }
    >
      {content}
    </Fold>
  )

  switch (part.type) {
    case 'text':
      return prose(part.text)
    case 'reasoning':
      return fold('Reasoning', part.text, prose(part.text))
    case 'tool_call': {
      const content = (
        <>
          <ToolInput input={part.input} />
          {result && <ToolOutput output={result.output} />}
        </>
      )
      return fold(part.name || 'Tool call', part.input, content, result?.isError)
    }
    case 'tool_result':
      return fold('Result', part.output, <ToolOutput output={part.output} />, part.isError)
    case 'media':
      return <MediaView media={part} />
    case 'unknown':
      return fold('Other content', part.value, <Code value={part.value} />)
  }
}

function prose(text: string): VNode {
  return <LongText text={text} show={(portion) => <Markdown text={portion} />} />
}

/** The start of the first text in a value: usually a command or a path. */
function hintOf(value: unknown): string | undefined {
  const candidates = typeof value === 'object' && value ? Object.values(value) : [value]
  return candidates.find((candidate) => typeof candidate === 'string')?.slice(0, HINT_CHARACTERS)
}
