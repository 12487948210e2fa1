import type { SessionRow } from '../../../../projections/sessions.js'
import { asObject } from '../../../model/json.js'
import type { Message } from '../../../model/message.js'
import { findGaps } from '../../../sessions/context.js'
import { scanSessions } from '../../../sessions/list-sessions.js'
import { readMessages } from '../../../sessions/read-messages.js'
import { counted, type Finding, guarded, type Inspection, note, resumeRepaired, run } from '../finding.js'

/** Missing parents and unanswered tool calls. Agents leave both in files that they go on using, so both are notes. */
export async function* conversations(inspection: Inspection): AsyncGenerator<Finding> {
  for await (const session of scanSessions(inspection.log, { includeSubagents: true }))
    yield* guarded({ sessionId: session.sessionId }, examine(inspection, session))
}

async function* examine({ log, pause }: Inspection, { sessionId, sourceCount }: SessionRow): AsyncGenerator<Finding> {
  const links: Message[] = []
  // Counted, since a result can come before its call, and some providers use an id again.
  const unanswered = new Map<string, number>()
  for await (const group of readMessages(log, sessionId, { kinds: ['message', 'context'], states: ['active'] })) {
    for (const { message } of group) {
      links.push(linkOf(message))
      // No model is sent it, so its calls need no result.
      if (message.transcriptOnly) continue
      for (const part of message.parts) {
        if (part.type !== 'tool_call' && part.type !== 'tool_result') continue
        unanswered.set(part.callId, (unanswered.get(part.callId) ?? 0) + (part.type === 'tool_call' ? 1 : -1))
      }
    }
    await pause()
  }

  const remedy =
    sourceCount > 0 ? resumeRepaired(sessionId) : `resume() allows for that. ${run('show', sessionId, '--context')}`
  const gaps = await findGaps(log, sessionId, links)
  if (gaps[0]) {
    const problem = `The parent of ${counted(gaps.length, 'message')} is missing, first of "${gaps[0].messageId}".`
    yield note('broken_parent_chain', { sessionId }, `${problem} ${remedy}`)
  }
  const calls = [...unanswered].filter(([, open]) => open > 0)
  if (calls[0]) {
    const problem = `There is no result for ${counted(calls.length, 'tool call')}, first for "${calls[0][0]}".`
    yield note('unanswered_tool_call', { sessionId }, `${problem} ${remedy}`)
  }
}

/** A message without its content, so that a session of any size fits in memory. */
function linkOf({ id, role, state, raw }: Message): Message {
  return { id, role, state, text: '', parts: [], raw: { parentUuid: asObject([raw].flat()[0]).parentUuid } }
}
