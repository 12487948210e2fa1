import type { AgentInputItem, protocol } from '@openai/agents'
import { fingerprint, type ItemRecord, toRecords } from './item-record.js'

// A draft is an item that a run's hooks wrote. It stands in the history until the SDK saves its own version.

export function asDraft(record: ItemRecord, runId: string | undefined): ItemRecord {
  return { ...record, $journal: { ...record.$journal, draftOf: runId } }
}

/** The hooks are only told the model's whole input, so the prompt is what the history did not have. */
export function promptIn(input: AgentInputItem[], history: ItemRecord[]): ItemRecord[] {
  const unmatched = new Map<string, number>()
  for (const key of history.map(fingerprint)) unmatched.set(key, (unmatched.get(key) ?? 0) + 1)
  // Reasoning may have lost its id on the way, and is never a prompt.
  const records = toRecords(input, 'input').filter(({ type }) => type !== 'reasoning')
  const prompt = records.filter((record) => {
    const key = fingerprint(record)
    const count = unmatched.get(key) ?? 0
    unmatched.set(key, count - 1)
    return count <= 0
  })
  // The input may be a part of the history, and the prompt equal to one that was left out.
  return prompt.length > 0 ? prompt : records.slice(-1).filter(({ role }) => role === 'user')
}

/** Built-in tools are drafted as functions too, since the hooks are given their results only as text. */
export function callDraft(call: protocol.ToolCallItem, toolName: string): ItemRecord {
  // OpenAI refuses a call with an id unless its reasoning comes along, which the hooks are not given.
  const { id: _, ...fields }: ItemRecord = call
  if (call.type === 'function_call') return fields
  const input = fields.operation ?? fields.action ?? { actions: fields.actions }
  return { type: 'function_call', callId: fields.callId, name: toolName, arguments: JSON.stringify(input) }
}

export function resultDraft({ name, namespace, callId, caller }: ItemRecord, text: string): ItemRecord {
  const output = { type: 'text', text }
  return { type: 'function_call_result', name, namespace, callId, status: 'completed', output, caller }
}

/** The run that drafted one of the saved calls. */
export function runOfCalls(records: ItemRecord[], saved: ItemRecord[]): string | undefined {
  const calls = callIdsIn(saved)
  return records.findLast(({ $journal, callId }) => $journal?.draftOf && calls.has(callId))?.$journal?.draftOf
}

/** Puts the SDK's items in the place of a run's drafts. */
export function supersede(records: ItemRecord[], runId: string | undefined, saved: ItemRecord[]): ItemRecord[] {
  const isDraft = ({ $journal }: ItemRecord): boolean => runId !== undefined && $journal?.draftOf === runId
  const calls = callIdsIn(saved)
  // Of a streamed run that fails, the SDK saves only the prompt.
  const unsaved = records.filter((record) => isDraft(record) && record.callId && !calls.has(record.callId))
  const afterPrompt = saved.findLastIndex(({ role }) => role === 'user') + 1
  // Of a failed run that goes on from its state, it saves all but the prompt, whose draft then becomes final.
  const prompt = afterPrompt > 0 ? [] : records.filter((record) => isDraft(record) && record.role === 'user')
  return [
    ...records.filter((record) => !isDraft(record)),
    ...prompt.map((record) => asDraft(record, undefined)),
    ...saved.toSpliced(afterPrompt, 0, ...unsaved),
  ]
}

export function callIdsIn(records: ItemRecord[]): Set<unknown> {
  return new Set(records.flatMap(({ callId }) => callId ?? []))
}
