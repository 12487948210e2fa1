import { join } from 'node:path'
import type { Piece, Step } from '../../formats/writers/portable.js'
import type { JsonObject } from '../../model/json.js'
import { textOf } from '../../model/message.js'
import type { SessionWriter } from '../../sources/handover/session-writer.js'
import { codexHome } from './home.js'

/** A rollout without ordinals, which old and new versions read. It names no provider, so the configured one goes on. */
export const codexWriter: SessionWriter = {
  filesOf({ id, cwd, title, timestamp, steps }) {
    // Codex wants these three, and its picker lists only what a person began.
    const origin = { originator: 'session-journal', cli_version: '0.0.0', source: 'cli' }
    const lines = [
      { type: 'session_meta', payload: { id, timestamp, cwd, ...origin } },
      ...steps.flatMap(linesOf),
      ...(title ? [event({ type: 'thread_name_updated', thread_id: id, thread_name: title })] : []),
    ]
    const time = timestamp.slice(0, 19).replaceAll(':', '-')
    return {
      root: join(codexHome(), 'sessions'),
      path: `${time.slice(0, 10).replaceAll('-', '/')}/rollout-${time}-${id}.jsonl`,
      records: lines.map((line) => ({ timestamp, ...line })),
    }
  },
}

/** Items go to the model, and events to the screen. */
const item = (payload: JsonObject): JsonObject => ({ type: 'response_item', payload })
const event = (payload: JsonObject): JsonObject => ({ type: 'event_msg', payload })

function linesOf(step: Step): JsonObject[] {
  if (step.role === 'user') {
    const said = item({ type: 'message', role: 'user', content: step.pieces.map(contentOf) })
    return [said, event({ type: 'user_message', message: textOf(step.pieces) })]
  }
  const { text, exchanges } = step
  const said = item({ type: 'message', role: 'assistant', content: [{ type: 'output_text', text }] })
  return [
    ...(text ? [event({ type: 'agent_message', message: text }), said] : []),
    ...exchanges.map(({ id, name, input }) =>
      item({ type: 'function_call', name, arguments: JSON.stringify(input), call_id: id }),
    ),
    ...exchanges.map(({ id, output, media }) =>
      item({
        type: 'function_call_output',
        call_id: id,
        output: media.length > 0 ? [{ type: 'input_text', text: output }, ...media.map(contentOf)] : output,
      }),
    ),
  ]
}

function contentOf(piece: Piece): JsonObject {
  if (piece.type === 'text') return { type: 'input_text', text: piece.text }
  return { type: 'input_image', image_url: `data:${piece.mediaType};base64,${piece.data}` }
}
