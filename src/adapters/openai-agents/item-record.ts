import { createHash } from 'node:crypto'
import type { AgentInputItem } from '@openai/agents'
import { invalidInput } from '../invalid-input.js'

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

/** An item as the journal stores it: its own fields, and seldom one more. */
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
