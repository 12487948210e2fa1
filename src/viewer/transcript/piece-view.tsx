import type { ComponentChildren, VNode } from 'preact'
import { useState } from 'preact/hooks'
import { WEB_ADDRESS } from '../../formats/render-markdown.js'
import type { Part } from '../../index.js'
import type { PartOrBoilerplate } from '../../model/boilerplate.js'
import { Code, Definitions, Fold, LongText } from '../controls/display.js'
import { Marked } from '../controls/marks.js'
import { legible } from '../wording.js'
import { Markdown, Verbatim } from './markdown.js'

const HINT_CHARACTERS = 160

/** A part as it is shown: a tool call holds its result. */
export interface Piece {
  part: PartOrBoilerplate
  result?: Extract<Part, { type: 'tool_result' }>
}

interface PieceViewProps {
  piece: Piece
  /** Only a model writes Markdown. In a prompt, the same characters are a diff or a glob. */
  isAnswer: boolean
  startsOpen: boolean
}

export function PieceView({ piece: { part, result }, isAnswer, startsOpen }: PieceViewProps): VNode {
  const fold = (label: string, about: unknown, content: ComponentChildren, failed = false): VNode => (
    <Fold
      startsOpen={startsOpen}
      summary={
        <>
          <b class={part.type}>{part.type === 'tool_call' ? <Marked text={label} /> : label}</b>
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
      return isAnswer ? prose(part.text) : verbatim(part.text)
    case 'boilerplate':
      return fold(part.label, part.text, verbatim(part.text))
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

function verbatim(text: string): VNode {
  return <LongText text={text} show={(portion) => <Verbatim text={portion} />} />
}

/** The start of the first text in a value: usually a command or a path. */
function hintOf(value: unknown): string | undefined {
  const candidates = typeof value === 'object' && value ? Object.values(value) : [value]
  return candidates.find((candidate) => typeof candidate === 'string')?.slice(0, HINT_CHARACTERS)
}

const MOST_ITEMS = 50

/** A block of Anthropic's, the AI SDK's or MCP's. Any tool can return anything, so no field is sure. */
interface Block {
  type?: unknown
  text?: unknown
  data?: unknown
  source?: { data?: unknown }
}

/** Field by field, so that a script or a file's content keeps its lines. */
function ToolInput({ input }: { input: unknown }): VNode {
  const fields = typeof input === 'object' && input && !Array.isArray(input) ? Object.entries(input) : undefined
  if (!fields || fields.length > MOST_ITEMS) return <Code value={input} />
  return (
    <Definitions class="tool-input" items={fields.map(([name, value]) => [name, <Code key={name} value={value} />])} />
  )
}

function ToolOutput({ output }: { output: unknown }): VNode {
  const isBlocks = Array.isArray(output) && output.length <= MOST_ITEMS && output.every((item) => item?.type)
  return <div class="tool-output">{isBlocks ? output.map(blockView) : <Code value={output} />}</div>
}

function blockView(block: Block): VNode {
  const data = block.source?.data ?? block.data
  if (typeof data === 'string' && /^(image|media)/.test(String(block.type)))
    return <MediaView media={{ type: 'media', data }} />
  return <Code value={typeof block.text === 'string' ? block.text : block} />
}

type Media = Extract<Part, { type: 'media' }>

/** How the base64 of each kind of image starts. The bytes decide, since a label can lie. */
const SIGNATURES = Object.entries({ iVBORw0KGgo: 'png', '/9j/': 'jpeg', R0lGOD: 'gif', UklGR: 'webp' })

/** Only an image that the journal holds is shown: loading another would tell its host who reads the session. */
function MediaView({ media: { data, url, mediaType } }: { media: Media }): VNode {
  const [enlarged, setEnlarged] = useState(false)
  const kind = SIGNATURES.find(([start]) => data?.startsWith(start))?.[1]
  if (kind && !mediaType?.startsWith('audio/')) {
    return (
      <button type="button" class="image" aria-pressed={enlarged} onClick={() => setEnlarged(!enlarged)}>
        <img src={`data:image/${kind};base64,${data}`} alt="Attachment" />
      </button>
    )
  }
  return (
    <p class="attachment">
      {url ? 'Attachment, not loaded' : 'Attachment'} {mediaType && `(${mediaType}) `}
      {url && WEB_ADDRESS.test(url) && (
        <a href={url} target="_blank" rel="noreferrer">
          {url}
        </a>
      )}
    </p>
  )
}
