import { getToolName, isToolUIPart, type UIMessage, type UIMessageChunk } from 'ai'

const CONTINUED = 'data-continued'

/** The first chunk of a run that extends a message. The chat cannot tell later what the message was before the run. */
export function continuing(message: UIMessage): UIMessageChunk {
  return { type: CONTINUED, data: message, transient: true }
}

export function continuedBy(chunk: UIMessageChunk | undefined): UIMessage | undefined {
  return chunk?.type === CONTINUED ? (chunk.data as UIMessage) : undefined
}

/** The chunks that make a message again, since a client that resumes starts it afresh. */
export function unfold({ id, metadata, parts }: UIMessage): UIMessageChunk[] {
  return [{ type: 'start', messageId: id, messageMetadata: metadata }, ...parts.flatMap(unfoldPart)]
}

function unfoldPart(part: UIMessage['parts'][number], index: number): UIMessageChunk[] {
  if (part.type === 'step-start') return [{ type: 'start-step' }]
  if (part.type === 'text' || part.type === 'reasoning') {
    const { type, text, providerMetadata } = part
    const id = ('id' in part && part.id) || String(index)
    return [
      { type: `${type}-start`, id, providerMetadata },
      { type: `${type}-delta`, id, delta: text },
      { type: `${type}-end`, id },
    ]
  }
  if (!isToolUIPart(part)) return [part as UIMessageChunk]

  const { toolCallId, input = {}, title, providerExecuted } = part
  const call = { toolCallId, providerExecuted, dynamic: part.type === 'dynamic-tool' }
  const providerMetadata = part.callProviderMetadata
  const chunks: UIMessageChunk[] = [
    { type: 'tool-input-available', ...call, toolName: getToolName(part), input, title, providerMetadata },
  ]
  if (part.state === 'output-available') chunks.push({ type: 'tool-output-available', ...call, output: part.output })
  if (part.state === 'output-error') chunks.push({ type: 'tool-output-error', ...call, errorText: part.errorText })
  if (part.state === 'output-denied') chunks.push({ type: 'tool-output-denied', toolCallId })
  if (part.state === 'approval-requested')
    chunks.push({ type: 'tool-approval-request', toolCallId, approvalId: part.approval.id })
  return chunks
}
