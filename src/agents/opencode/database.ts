import { basename, posix } from 'node:path'
import type Sqlite from 'better-sqlite3'
import { readParent } from '../../formats/read-session.js'
import { ensure } from '../../model/ensure.js'
import { asText, type JsonObject } from '../../model/json.js'
import type { Parent } from '../../model/session-info.js'
import { unknownVersion, type Warn } from '../../sources/report.js'
import { columnsIn, quote, toCell, toJsonRow } from '../../sources/stores/documents/sqlite.js'
import type { DocumentPart, Item, LazyPart, NewPaths, SqliteStore, StoredItem } from '../../sources/stores/store.js'
import { createdAt, inOrder, isCopy, messageItems } from './conversation.js'
import { namedDatabase } from './folders.js'
import { addSession, MIGRATIONS, SIDE_TABLES } from './new-database.js'
import type { MessageRecord } from './reader.js'
import { parsed, toObject } from './rows.js'

/** The last change to its tables that this reader has been checked against. */
const LAST_MIGRATION = '20260622202450'

const NEEDED = {
  session: ['id'],
  message: ['id', 'session_id', 'data'],
  part: ['id', 'message_id', 'session_id', 'data'],
}

/** No table that is read has such a column today. */
const SECRET_COLUMN = /secret|password|credential|api_?key|(^|_)token$/i

/** The same file holds accounts and credentials, so only the tables that are named here are ever read. */
export const opencodeDatabase: SqliteStore = {
  kind: 'sqlite',
  name: 'opencode-database',
  matches: (path) =>
    (path.endsWith('.db') && posix.basename(path).startsWith('opencode')) ||
    (process.env.OPENCODE_DB !== undefined && posix.basename(path) === basename(namedDatabase() ?? '')),
  rewindsByRemoval: true,
  write: addSession,
  move,
  importer: async () => (await import('./import.js')).importSessions,

  read(db, warn): Iterable<DocumentPart | LazyPart> | undefined {
    if (!db.prepare('select 1 from sqlite_master').get()) return undefined
    const tables = new Tables(db)
    for (const [table, columns] of Object.entries(NEEDED)) {
      const lacking = columns.find((column) => !tables.has(table, column))
      if (lacking) throw new SyntaxError(`it is of an unknown version of OpenCode, without ${table}.${lacking}`)
    }
    return partsIn(tables, warn)
  },
}

class Tables {
  readonly db: Sqlite.Database
  readonly #columns = new Map<string, string[]>()
  readonly #statements = new Map<string, Sqlite.Statement>()

  constructor(db: Sqlite.Database) {
    this.db = db
  }

  has(table: string, column: string): boolean {
    return this.#columnsOf(table).includes(column)
  }

  /** All the rows, or those with a value in a column. A table that is not there has none. */
  rows(table: string, column?: string, value?: unknown): JsonObject[] {
    const columns = this.#columnsOf(table)
    if (column ? !columns.includes(column) : columns.length === 0) return []
    const where = column ? `where ${column} = ?` : ''
    const select = this.prepare(`select ${columns.map(quote).join()} from ${table} ${where} order by 1`)
    return (select.safeIntegers().all(column ? [toCell(value)] : []) as JsonObject[]).map(toJsonRow)
  }

  /** Changes with a session's rows, and reads none of their content: OpenCode stamps a row whenever it writes it. */
  outline(table: string, sessionId: unknown): unknown {
    if (!['session_id', 'time_updated', 'data'].every((column) => this.has(table, column)))
      return this.rows(table, 'session_id', sessionId)
    const sums = 'count(*), total(time_updated % 1000000007), total(octet_length(data))'
    return this.prepare(`select ${sums} from ${table} where session_id = ?`).raw().get(toCell(sessionId))
  }

  prepare(sql: string): Sqlite.Statement {
    return ensure(this.#statements, sql, () => this.db.prepare(sql))
  }

  #columnsOf(table: string): string[] {
    const read = (): string[] => columnsIn(this.db, table).flatMap(({ name }) => (SECRET_COLUMN.test(name) ? [] : name))
    return ensure(this.#columns, table, read)
  }
}

function* partsIn(tables: Tables, warn: Warn): Generator<DocumentPart | LazyPart> {
  const migrations = tables.rows('migration').map(({ id }) => String(id))
  const newer = migrations.findLast((id) => id.slice(0, LAST_MIGRATION.length) > LAST_MIGRATION)
  if (newer) warn(unknownVersion(newer))
  yield { sessionId: '', items: commonItems(tables) }

  for (const id of tables.prepare('select id from session where id is not null order by id').pluck().all()) {
    yield {
      sessionId: String(id),
      mark: () =>
        JSON.stringify([
          tables.rows('session', 'id', id),
          tables.rows('event_sequence', 'aggregate_id', id),
          ['message', 'part', ...Object.keys(SIDE_TABLES)].map((table) => tables.outline(table, id)),
        ]),
      // One short transaction for each session: a long one would keep OpenCode from checkpointing.
      read: () => tables.db.transaction(() => partOf(tables, id, warn))(),
    }
  }
}

/** What it takes to make a database that OpenCode starts on: every table's definition, and how far it has migrated. */
function commonItems(tables: Tables): Item[] {
  const definitions = tables.prepare(
    "select sql from sqlite_master where type in ('table', 'index') and name not like 'sqlite!_%' escape '!' order by type desc, name",
  )
  return [
    { key: 'schema', value: definitions.pluck().all() },
    ...MIGRATIONS.map((table) => ({ key: table, value: tables.rows(table) })),
    ...tables.rows('project').map((value) => ({ key: `project ${value.id}`, value })),
  ]
}

function partOf(tables: Tables, id: unknown, warn: Warn): DocumentPart | undefined {
  const [session] = tables.rows('session', 'id', id)
  if (!session) return undefined
  const sessionId = String(id)
  const records = new Map<unknown, MessageRecord>()
  for (const row of tables.rows('message', 'session_id', id)) records.set(row.id, { info: toObject(row), parts: [] })
  const kept: Item[] = []
  for (const row of tables.rows('part', 'session_id', id)) {
    const record = records.get(row.message_id)
    if (record) record.parts.push(toObject(row))
    else kept.push({ key: `part ${row.id}`, value: row })
  }
  for (const [table, column] of Object.entries(SIDE_TABLES))
    for (const [nth, value] of tables.rows(table, column, id).entries())
      kept.push({ key: `${table} ${value.id ?? nth}`, value })

  const messages = inOrder([...records.values()])
  const unread = messages.filter(({ info }) => info.role !== 'user' && info.role !== 'assistant').length
  if (unread > 0 || kept.some(isOfNewerEngine)) {
    const message = `"${sessionId}" has messages that are damaged, or of an unknown version of OpenCode. They are kept and restored, but not shown.`
    warn({ kind: 'unknown_version', message })
  }
  const facts = { createdAt: session.time_created, revert: parsed(session.revert) }
  const copied = messages.findLast((message) => isCopy(message, facts))
  return {
    sessionId,
    parent: readParent(session.parent_id, 'subagent') ?? (copied && originOf(tables, copied)),
    items: [{ key: 'session', value: session, as: 'session' }, ...kept, ...messageItems(facts, messages)],
  }
}

function isOfNewerEngine({ key, value }: Item): boolean {
  const { type } = value as JsonObject
  return key.startsWith('session_message ') && (type === 'user' || type === 'assistant')
}

/** A fork does not name its parent. That is the session in which the last of its copies was first written. */
function originOf(tables: Tables, copy: MessageRecord): Parent | undefined {
  if (!tables.has('message', 'time_created')) return undefined
  const origins = tables.prepare(`select id from session where time_created <= :time
    and exists (select 1 from message where session_id = session.id and time_created = :time) limit 2`)
  const [id, another] = origins.pluck().all({ time: createdAt(copy) })
  return typeof id === 'string' && another === undefined ? { id, relation: 'fork' } : undefined
}

/** `path` is the folder as seen from its project's root, which for a folder outside git is the system's root. */
function move(items: StoredItem[], { pathOf }: NewPaths): StoredItem[] {
  return items.map((item) => {
    const session = item.value as JsonObject
    const old = item.key === 'session' ? asText(session.directory) : undefined
    const directory = old && pathOf(old)
    if (!directory) return item
    const path = old === `/${session.path}` ? { path: directory.replace(/^\//, '') } : undefined
    return { ...item, value: { ...session, directory, ...path } }
  })
}
