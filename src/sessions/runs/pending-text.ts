import { type RunRow, runStream } from '../../../projections/runs.js'
import type { LogEvent } from '../../model/event.js'
import { defined, type JsonObject } from '../../model/json.js'
import { MIB } from '../../model/limits.js'

/** Longer text becomes several messages, so that none is over the record limit however it is escaped. */
const MESSAGE_LENGTH = 4 * MIB

/** The body of `run.written`. */
export interface Chunk {
  chunk: unknown
  text?: string
}

/** The text that no message has superseded, as records. Only a run that finished has a whole answer. */
export async function* pendingText(
  { key, textAfter }: RunRow,
  eventsAfter: (stream: string, position: number) => AsyncIterable<LogEvent>,
  whole = false,
): AsyncGenerator<{ record: JsonObject; isLast: boolean }> {
  if (textAfter === null) return
  let content = ''
  let count = 0
  const take = (): JsonObject => {
    const id = `${key}:text${count++ ? `-${count}` : ''}`
    const record = defined({ id, role: 'assistant', content, partial: whole ? undefined : true })
    content = ''
    return record
  }
  for await (const { type, body, erased } of eventsAfter(runStream(key), textAfter)) {
    if (type !== 'run.written' || erased) continue
    const { chunk, text = typeof chunk === 'string' ? chunk : '' } = body as Chunk
    for (let start = 0; start < text.length; start += MESSAGE_LENGTH) {
      if (content.length >= MESSAGE_LENGTH) yield { record: take(), isLast: false }
      content += text.slice(start, start + MESSAGE_LENGTH)
    }
  }
  if (content !== '') yield { record: take(), isLast: true }
}
