import { asObject, asText, defined, type JsonObject } from '../../model/json.js'
import type { Block, Call } from './blocks.js'

/** A person's decision on a tool call, in the two parts that the AI SDK's model messages have for it. */
export interface Approval {
  request: JsonObject
  response: JsonObject
}

/** A UI message keeps both in the call's own part. */
function approvalIn({ given }: Call): Approval | undefined {
  const { id, approved, reason, signature, ...others } = asObject(given.approval)
  if (!asText(id) || typeof approved !== 'boolean') return undefined
  const { inputSchemaInput, isAutomatic } = others
  const { providerExecuted } = given
  return {
    request: defined({
      type: 'tool-approval-request',
      approvalId: id,
      toolCallId: given.toolCallId,
      isAutomatic,
      inputSchemaInput,
      signature: asText(signature),
    }),
    response: defined({
      type: 'tool-approval-response',
      approvalId: id,
      approved,
      reason: asText(reason),
      providerExecuted: providerExecuted === true || undefined,
    }),
  }
}

/** Finds each call's approval among the parts of model messages. */
export class Approvals {
  readonly #requests = new Map<unknown, { request: JsonObject; call: Call }>()
  readonly #decided = new Map<Call, Approval>()

  /** `blocks` are those of the request's turn. */
  addRequest({ given: request }: Block, blocks: readonly Block[]): void {
    const call = blocks.findLast(({ part }) => part.type === 'tool_call' && part.callId === request.toolCallId)
    if (call) this.#requests.set(request.approvalId, { request, call: call as Call })
  }

  /** As in the SDK, the first response for a call counts. */
  addResponse({ given: response }: Block): void {
    const { request, call } = this.#requests.get(response.approvalId) ?? {}
    if (request && call && !this.#decided.has(call)) this.#decided.set(call, { request, response })
  }

  of(call: Call): Approval | undefined {
    return call.given.approval === undefined ? this.#decided.get(call) : approvalIn(call)
  }
}
