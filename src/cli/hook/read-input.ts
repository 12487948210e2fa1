import { asText, isObject, tryParse } from '../../model/json.js'
import type { Hint } from '../../sources/hook/hinted-files.js'

export interface HookInput extends Hint {
  event?: string
}

const MOST_INPUT_BYTES = 64 * 2 ** 20

/** The object on stdin, as soon as it is whole: whoever wrote it may keep the pipe open. */
export function readInput(): Promise<HookInput | undefined> {
  return new Promise((resolve, reject) => {
    let text = ''
    process.stdin.setEncoding('utf8').on('error', reject)
    process.stdin.on('end', () => resolve(undefined))
    process.stdin.on('data', (chunk: string) => {
      text += chunk
      const input = chunk.trimEnd().endsWith('}') ? tryParse(text.trim()) : undefined
      if (text.length > MOST_INPUT_BYTES) resolve(undefined)
      if (!isObject(input)) return
      resolve({
        sessionId: asText(input.session_id),
        transcriptPath: asText(input.transcript_path),
        agentTranscriptPath: asText(input.agent_transcript_path),
        event: asText(input.hook_event_name),
      })
    })
  })
}
