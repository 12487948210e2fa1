import type Sqlite from 'better-sqlite3'
import { relationOf } from '../../formats/hermes.js'
import { canonicalJson, digestOf } from '../../model/ids.js'
import { asObject, asText, isObject, type JsonObject } from '../../model/json.js'
import type { Item, Part } from './document-kind.js'

export const TABLES = ['sessions', 'messages', 'session_model_usage', 'system_prompts'] as const
export type TableName = (typeof TABLES)[number]

export interface Column {
  name: string
  type: string
  dflt_value: string | null
  pk: number
}

/** One session's rows of each table, as JSON, and the columns that they were read with. */
export interface SessionRows extends Record<TableName, JsonObject[]> {
  columns: Partial<Record<TableName, Column[]>>
  parent?: JsonObject
}

/** Leaves NULLs out, so that a new column changes no row. What JSON cannot hold is wrapped. */
export function toJsonRow(row: Record<string, unknown>): JsonObject {
  const wrap = (cell: unknown): unknown => {
    if (Buffer.isBuffer(cell)) return { $base64: cell.toString('base64') }
    if (typeof cell === 'bigint') return Number.isSafeInteger(Number(cell)) ? Number(cell) : { $integer: String(cell) }
    return typeof cell === 'number' && !Number.isFinite(cell) ? { $real: String(cell) } : cell
  }
  return Object.fromEntries(Object.entries(row).flatMap(([name, cell]) => (cell === null ? [] : [[name, wrap(cell)]])))
}

export function toCell(value: unknown): unknown {
  if (Number.isSafeInteger(value)) return BigInt(value as number)
  if (!isObject(value)) return value ?? null
  if ('$base64' in value) return Buffer.from(String(value.$base64), 'base64')
  return '$integer' in value ? BigInt(String(value.$integer)) : Number(value.$real)
}

/** Each item's key starts with its table's name. */
export function partOfRows(sessionId: string, rows: SessionRows): Part {
  const [session = {}] = rows.sessions
  const items: Item[] = [{ key: 'columns', value: rows.columns }]
  for (const table of ['session_model_usage', 'system_prompts'] as const) {
    items.push(...rows[table].map((value, index) => ({ key: `${table} ${index}`, value })))
  }
  // The prompt is long and seldom changes, and the counters beside it change with every turn.
  const { system_prompt, ...counters } = session
  if (system_prompt !== undefined) items.push({ key: 'sessions prompt', value: { system_prompt } })
  if (rows.sessions.length > 0) items.push({ key: 'sessions', value: counters, as: 'session' })

  const id = asText(session.parent_session_id)
  const parent = id === undefined ? undefined : { id, relation: relationOf(session, asObject(rows.parent)) }
  return { sessionId, parent, items: items.concat(rows.messages.map(messageItem)) }
}

function messageItem(row: JsonObject): Item {
  const state = row.active !== 0 ? 'active' : row.compacted ? 'compacted' : 'rewound'
  const slot = asText(row.message_uid)
  const sameness = [row.role, row.content, row.tool_call_id, row.tool_calls, row.timestamp]
  return {
    key: `messages ${canonicalJson(row.id)}`,
    value: row,
    as: 'message',
    state,
    slot,
    twin: slot ?? digestOf(JSON.stringify(sameness)),
  }
}

export function columnsOf(db: Sqlite.Database): SessionRows['columns'] {
  const describe = db.prepare('select name, type, dflt_value, pk from pragma_table_info(?)')
  return Object.fromEntries(
    TABLES.map((table) => [table, describe.all(table)]).filter(([, columns]) => columns?.length),
  )
}
