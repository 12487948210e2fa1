import type { VNode } from 'preact'
import { Code } from '../controls/long-text.js'
import { MediaView } from './media-view.js'

const MOST_ITEMS = 50

/** A block of Anthropic's, the AI SDK's or MCP's. Any tool can return anything, so no field is sure. */
interface Block {
  type?: unknown
  text?: unknown
  data?: unknown
  source?: { data?: unknown }
}

/** Field by field, so that a script or a file's content keeps its lines. */
export function ToolInput({ input }: { input: unknown }): VNode {
  const fields = typeof input === 'object' && input && !Array.isArray(input) ? Object.entries(input) : undefined
  if (!fields || fields.length > MOST_ITEMS) return <Code value={input} />
  return (
    <dl class="tool-input">
      {fields.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>
            <Code value={value} />
          </dd>
        </div>
      ))}
    </dl>
  )
}

export function ToolOutput({ output }: { output: unknown }): VNode {
  const isBlocks = Array.isArray(output) && output.length <= MOST_ITEMS && output.every((item) => item?.type)
  return <div class="tool-output">{isBlocks ? output.map(blockView) : <Code value={output} />}</div>
}

function blockView(block: Block): VNode {
  const data = block.source?.data ?? block.data
  if (typeof data === 'string' && /^(image|media)/.test(String(block.type)))
    return <MediaView media={{ type: 'media', data }} />
  return <Code value={typeof block.text === 'string' ? block.text : block} />
}
