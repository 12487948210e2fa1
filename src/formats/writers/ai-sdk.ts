import { textOf } from '../../model/message.js'
import { wellFormed } from '../map-strings.js'
import type { AiSdkApproval, AiSdkAssistantPart, AiSdkMessage } from './ai-sdk-message.js'
import { assistantParts, optionsOf, resultPart, userParts } from './ai-sdk-parts.js'
import { type Block, bodyOf } from './blocks.js'
import { CallIds } from './calls.js'
import type { Answer } from './pairing.js'
import { plainTextOf, type Turn } from './turns.js'

export function writeAiSdk(turns: readonly Turn[]): AiSdkMessage[] {
  const ids = new CallIds(/./s)
  // When the messages end in approvals, the SDK runs those tools itself: their calls must stay open.
  const approvals = (turns.at(-1)?.blocks ?? [])
    .filter(({ given }) => given.type === 'tool-approval-response')
    .map(({ given }) => given as AiSdkApproval)
  const messages = turns.flatMap((turn) => (turn.role === 'assistant' ? reply(turn, ids, approvals) : prompt(turn)))
  if (approvals.length > 0) messages.push({ role: 'tool', content: approvals })
  return wellFormed(messages)
}

function prompt(turn: Turn): AiSdkMessage[] {
  const options = optionsOf(bodyOf(turn.message))
  if (turn.role === 'system') {
    const content = textOf(turn.blocks.map(({ part }) => part))
    return content ? [{ role: 'system', content, ...options }] : []
  }
  const parts = turn.blocks.flatMap(userParts)
  return parts.length > 0 ? [{ role: 'user', content: plainTextOf(turn) ?? parts, ...options }] : []
}

function reply(turn: Turn, ids: CallIds, approvals: AiSdkApproval[]): AiSdkMessage[] {
  const isDecided = ({ given }: Block): boolean =>
    given.type === 'tool-approval-request' && approvals.some(({ approvalId }) => approvalId === given.approvalId)
  const decided = new Set(turn.blocks.filter(isDecided).map(({ given }) => given.toolCallId))
  const parts = turn.blocks.flatMap((block) => {
    if (isDecided(block)) return [block.given as AiSdkAssistantPart]
    const written = assistantParts(block, ids)
    const hosted = turn.answers.find((answer) => answer.call === block && isHosted(answer))
    return hosted ? [...written.map((call) => ({ ...call, providerExecuted: true })), resultPart(hosted, ids)] : written
  })
  if (parts.every(({ type }) => type === 'reasoning')) return []

  const said: AiSdkMessage = {
    role: 'assistant',
    content: plainTextOf(turn) ?? parts,
    ...optionsOf(bodyOf(turn.message)),
  }
  const answers = turn.answers.filter(
    (answer) => !isHosted(answer) && !(answer.missing && decided.has(answer.call.part.callId)),
  )
  const last = answers.at(-1)?.result.message
  if (!last) return [said]
  return [said, { role: 'tool', content: answers.map((answer) => resultPart(answer, ids)), ...optionsOf(bodyOf(last)) }]
}

/** The result of a tool that the provider ran belongs in the assistant's own message. */
function isHosted({ call, missing }: Answer): boolean {
  return call.given.providerExecuted === true && !missing
}
