import { createHash } from 'node:crypto'
import type { AgentInputItem, protocol } from '@openai/agents'
import { invalidInput } from '../checks.js'

const MAX_NESTING = 256

/** The values that items may hold and JSON cannot. Each is stored as text. */
const REVIVERS = {
  Buffer: (text: string) => Buffer.from(text, 'base64'),
  Uint8Array: (text: string) => new Uint8Array(Buffer.from(text, 'base64')),
  Date: (text: string) => new Date(text),
}

type Path = (string | number)[]
type Encoded = [kind: keyof typeof REVIVERS, path: Path]
type Fields = Record<string | number, unknown>

/** An item as the journal stores it: its own fields, and `$journal` where that is needed. */
export interface ItemRecord extends Fields {
  $journal?: {
    encoded?: Encoded[]
    /** The run whose hooks wrote the item, ahead of the SDK. */
    draftOf?: string
  }
}

/** Checks and copies items. `name` is for error messages. */
export function toRecords(items: unknown, name: string): ItemRecord[] {
  if (!Array.isArray(items)) throw invalidInput(`${name} must be an array. Put a single item in [ ].`)
  return Array.from(items, (item, index) => toRecord(item, `${name}.${index}`))
}

export function toRecord(item: unknown, name: string): ItemRecord {
  const { type, role, $journal } = Object(item) as Fields
  if (typeof (type ?? role) !== 'string')
    throw invalidInput(`${name} is not an item. Give it a type or a role, as in { role: 'user', content: 'Hello' }.`)
  if ($journal !== undefined) throw invalidInput(`${name}.$journal is the journal's own field. Rename it.`)
  const encoded: Encoded[] = []

  function copy(value: unknown, path: Path): unknown {
    if (value === null || typeof value === 'string' || typeof value === 'boolean' || Number.isFinite(value))
      return value
    if (value instanceof Uint8Array) {
      encoded.push([Buffer.isBuffer(value) ? 'Buffer' : 'Uint8Array', path])
      return Buffer.from(value).toString('base64')
    }
    if (value instanceof Date && value.toJSON()) {
      encoded.push(['Date', path])
      return value.toJSON()
    }
    if (path.length >= MAX_NESTING) throw invalidInput(`${name} has a cycle, or nests too deeply. Flatten it.`)
    if (Array.isArray(value)) return Array.from(value, (child, index) => copy(child, [...path, index]))
    if (Object.prototype.toString.call(value) !== '[object Object]')
      throw invalidInput(`${[name, ...path].join('.')} is not JSON, bytes or a date. Convert it or leave it out.`)
    const fields = Object.entries(value as Fields).filter(([, child]) => child !== undefined)
    return Object.fromEntries(fields.map(([key, child]) => [key, copy(child, [...path, key])]))
  }

  const record = copy(item, []) as ItemRecord
  return encoded.length > 0 ? { ...record, $journal: { encoded } } : record
}

export function toItem({ $journal, ...fields }: ItemRecord): AgentInputItem {
  const revive = (value: unknown, kind: Encoded[0], [key, ...rest]: Path): unknown => {
    if (key === undefined) return REVIVERS[kind](value as string)
    const child = revive((value as Fields)[key], kind, rest)
    return Array.isArray(value) ? value.with(key as number, child) : { ...(value as Fields), [key]: child }
  }
  const encoded = $journal?.encoded ?? []
  return encoded.reduce<unknown>((item, [kind, path]) => revive(item, kind, path), fields) as AgentInputItem
}

/** Equal for equal items, whatever the order of their keys and whoever wrote them. */
export function fingerprint(value: unknown): string {
  const canonical = (key: string, child: unknown): unknown => {
    if (key === '$journal') return undefined
    if (typeof child !== 'object' || child === null || Array.isArray(child)) return child
    return Object.fromEntries(Object.entries(child).sort(([a], [b]) => (a < b ? -1 : 1)))
  }
  return createHash('sha256').update(JSON.stringify(value, canonical)).digest('hex')
}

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
