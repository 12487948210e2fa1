import type Sqlite from 'better-sqlite3'
import { readParent } from '../../formats/read-session.js'
import { canonicalJson, digestOf } from '../../model/ids.js'
import { asObject, asText, type JsonObject } from '../../model/json.js'
import { isDamagedDatabase } from '../../sources/stores/documents/read-document.js'
import { type Column, columnsIn, quote, toCell, toJsonRow, widen } from '../../sources/stores/documents/sqlite.js'
import { tableOf } from '../../sources/stores/documents/stored-items.js'
import type { DocumentPart, Item, SqliteStore, StoredItem } from '../../sources/stores/store.js'
import type { Needs } from '../agent.js'
import { relationOf } from './reader.js'
import { NO_ROUTING, type Routing, routingIn } from './routing.js'

export const TABLES = ['sessions', 'messages', 'session_model_usage', 'system_prompts', 'gateway_routing'] as const
export type TableName = (typeof TABLES)[number]

/** One session's rows of each table, as JSON, and the columns that they were read with. */
export interface SessionRows extends Record<TableName, JsonObject[]>, Routing {
  columns: Partial<Record<TableName, Column[]>>
  parent?: JsonObject
}

/** Hermes lists a conversation by its first row, so a continuation without those before it cannot be found. */
export const hermesNeeds: Needs = {
  sessions: ({ parent, paths }) =>
    parent?.relation === 'continuation' && paths.some(hermesDatabase.matches) ? [parent.id] : [],
}

/** Hermes changes and deletes rows in place, so each sync reads them all, and the journal takes those that differ. */
export const hermesDatabase: SqliteStore = {
  kind: 'sqlite',
  name: 'hermes-database',
  matches: (path) => /\/state[^/]*\.db$/.test(path),
  write: insert,

  remains(items): Item[] {
    const of = (table: string): StoredItem[] => items.filter(({ key }) => tableOf(key) === table)
    const messages = of('messages').map(({ value }) => asObject(value))
    return [
      ...['columns', 'session_model_usage', 'system_prompts'].flatMap(of),
      ...of('sessions').map((item): Item => (item.key === 'sessions' ? { ...item, as: 'session' } : item)),
      ...messages.sort(byId).map(messageItem),
    ]
  },

  read(db): Iterable<DocumentPart> | undefined {
    const described = TABLES.map((table) => [table, columnsIn(db, table)] as const)
    const columns = Object.fromEntries(described.filter(([, { length }]) => length > 0))
    const has = (table: TableName, name: string): boolean => columns[table]?.some((one) => one.name === name) === true
    const isOurs = has('sessions', 'id') && has('messages', 'session_id') && has('messages', 'role')
    return isOurs ? partsIn(db, columns, has) : undefined
  },
}

function* partsIn(
  db: Sqlite.Database,
  columns: SessionRows['columns'],
  has: (table: TableName, column: string) => boolean,
): Generator<DocumentPart> {
  const select = (table: TableName, column: string, value: unknown): JsonObject[] => {
    if (value === undefined || !has(table, column)) return []
    const statement = db.prepare(
      `select * from ${table} where ${column} = ?${table === 'messages' ? ' order by id' : ''}`,
    )
    return (statement.safeIntegers().all(toCell(value)) as JsonObject[]).map(toJsonRow)
  }
  let damage: unknown
  // A damaged page costs only the sessions that have a row on it. The error follows the others.
  function unlessDamaged<T>(read: () => T): T | undefined {
    try {
      return read()
    } catch (error) {
      if (!isDamagedDatabase(error)) throw error
      damage ??= error
      return undefined
    }
  }
  const routing = unlessDamaged(() => routingIn(db))
  // One short transaction for each session: a long one would keep Hermes from checkpointing.
  const rowsOf = db.transaction((id: unknown): SessionRows => {
    const sessions = select('sessions', 'id', id)
    return {
      columns,
      sessions,
      ...(routing?.get(String(id)) ?? NO_ROUTING),
      parent: select('sessions', 'id', sessions[0]?.parent_session_id)[0],
      messages: select('messages', 'session_id', id),
      session_model_usage: select('session_model_usage', 'session_id', id),
      system_prompts: select('system_prompts', 'hash', sessions[0]?.system_prompt_hash),
    }
  })

  const ids = db.prepare('select id from sessions union select session_id from messages order by 1').pluck().all()
  for (const id of new Set([...ids.filter((value) => value !== null), ...(routing?.keys() ?? [])])) {
    const rows = unlessDamaged(() => rowsOf(id))
    if (rows && rows.sessions.length + rows.messages.length + rows.gateway_routing.length > 0)
      yield partOfRows(String(id), rows)
  }
  if (damage) throw damage
}

/** Each row's key starts with its table's name. */
export function partOfRows(sessionId: string, rows: SessionRows): DocumentPart {
  const [session = {}] = rows.sessions
  // Few sessions have a route, and the others are stored alike whether or not the table exists.
  const { gateway_routing: _, ...unrouted } = rows.columns
  const items: Item[] = [{ key: 'columns', value: rows.gateway_routing.length > 0 ? rows.columns : unrouted }]
  for (const value of rows.gateway_routing)
    items.push({ key: `gateway_routing ${digestOf(JSON.stringify([value.scope, value.session_key]))}`, value })
  const routes = new Map(rows.chats.map((chat) => [digestOf(chat), chat]))
  for (const [key, value] of routes) items.push({ key, value })
  for (const table of ['session_model_usage', 'system_prompts'] as const) {
    items.push(...rows[table].map((value, index) => ({ key: `${table} ${index}`, value })))
  }
  // The prompt is long and seldom changes, and the counters beside it change with every turn.
  const { system_prompt, ...counters } = session
  if (system_prompt !== undefined) items.push({ key: 'sessions prompt', value: { system_prompt } })
  if (rows.sessions.length > 0) items.push({ key: 'sessions', value: counters, as: 'session' })

  const parent = readParent(session.parent_session_id, relationOf(session, asObject(rows.parent)))
  const isMention = rows.sessions.length + rows.messages.length === 0
  return { sessionId, parent, routes, isMention, items: items.concat(rows.messages.map(messageItem)) }
}

const byId = (a: JsonObject, b: JsonObject): number => Number(a.id) - Number(b.id)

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

function insert(db: Sqlite.Database, items: StoredItem[]): void {
  const declared = (items.find(({ key }) => key === 'columns')?.value ?? {}) as SessionRows['columns']
  for (const table of TABLES) {
    const columns = declared[table]
    if (!columns) continue
    widen(db, table, columns)
    const names = columns.map(({ name }) => name)
    // Sessions share prompts, and a chat belongs to the session that had it last.
    const verb = table === 'system_prompts' || table === 'gateway_routing' ? 'insert or ignore' : 'insert'
    const statement = db.prepare(
      `${verb} into ${table} (${names.map(quote).join()}) values (${names.map(() => '?').join()})`,
    )
    const values = items.filter(({ key }) => tableOf(key) === table).map(({ value }) => value as JsonObject)
    const rows = table === 'sessions' && values.length > 0 ? [Object.assign({}, ...values)] : values
    for (const row of table === 'messages' ? withFreeIds(db, rows) : rows)
      statement.run(names.map((name) => toCell(row[name])))
  }
  db.exec('create index if not exists messages_by_session on messages (session_id)')
}

/** A store that was made anew gives out the row ids of sessions that only the journal still has. Their order is what counts. */
function withFreeIds(db: Sqlite.Database, rows: JsonObject[]): JsonObject[] {
  const taken = db.prepare('select 1 from messages where id = ?')
  const ordered = rows.toSorted(byId)
  return ordered.some(({ id }) => taken.get(toCell(id))) ? ordered.map((row) => ({ ...row, id: null })) : ordered
}
