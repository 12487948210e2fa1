import { createUIMessageStream, isToolUIPart, type UIMessage, type UIMessageChunk } from 'ai'
import { continuedBy } from './continuation.js'

type Part = UIMessage['parts'][number]

/** The message that a run's chunks make. Nothing if they say nothing. */
export async function foldChunks(chunks: UIMessageChunk[]): Promise<UIMessage | undefined> {
  const continued = continuedBy(chunks[0])
  let answer: UIMessage | undefined
  // Unlike readUIMessageStream, this does not copy the message for each chunk.
  const folding = createUIMessageStream({
    originalMessages: continued ? [continued] : [],
    execute({ writer }): void {
      for (const chunk of chunks) writer.write(chunk)
    },
    onFinish({ responseMessage }): void {
      answer = responseMessage
    },
  })
  await folding.pipeTo(new WritableStream())
  return answer?.parts.some(({ type }) => type !== 'step-start') ? JSON.parse(JSON.stringify(answer)) : undefined
}

/** For an answer that was cut off: nothing in it is still awaited, so it can be shown and sent to a model. */
export function settled(answer: UIMessage): UIMessage {
  return { ...answer, parts: answer.parts.flatMap(settledPart) }
}

function settledPart(part: Part): Part | Part[] {
  if (part.type === 'text' || part.type === 'reasoning') return { ...part, state: 'done' }
  if (!isToolUIPart(part)) return part
  if (part.state === 'input-streaming') return []
  const errorText = 'The call was interrupted, and may or may not have taken effect.'
  return part.state === 'input-available' ? { ...part, state: 'output-error', errorText } : part
}
