import type Sqlite from 'better-sqlite3'
import { ensure } from '../../model/ensure.js'
import { parseExact } from '../../model/exact-json.js'
import { asObject, asText, defined, isObject, type JsonObject, tryParseInner } from '../../model/json.js'
import { MIB } from '../../model/limits.js'
import { orNothing } from '../../model/or-nothing.js'
import type { Parent } from '../../model/session-info.js'
import { unknownVersion, type Warn } from '../../sources/report.js'
import { columnsIn, toJsonRow } from '../../sources/stores/documents/sqlite.js'
import { loadZstd, type Zstd } from '../../sources/stores/files/zstd.js'
import type { DocumentPart, Item, LazyPart, SqliteStore } from '../../sources/stores/store.js'
import type { Chat } from './reader.js'
import { coldRows, originOf, partOf } from './transcript.js'

/** The first schema with any sessions, the first with the tables that are read here, and the last that is known. */
const VERSIONS = { withSessions: 4, withWindows: 14, last: 23 }

/** By a window's `reason`, where it has one, how it follows from the window before. */
const RELATIONS = new Map<unknown, Parent['relation']>([
  ['fork', 'fork'],
  ...['compaction', 'rewind', 'switch', 'recovery'].map((reason) => [reason, 'continuation'] as const),
])

const EVENT_TABLES = ['transcript_events', 'session_transcript_cold_archives']

/** OpenClaw packs no more than this into an event or an archive. */
const MOST_PACKED_BYTES = 64 * MIB

/** The same file holds credentials, so only the tables that are named here are ever read, and it is never written. */
export const openclawDatabase: SqliteStore = {
  kind: 'sqlite',
  name: 'openclaw-database',
  matches: (path) => /\/openclaw-agent[^/]*\.sqlite$/.test(path),

  async read(db, warn): Promise<Iterable<LazyPart>> {
    const tables = await Tables.of(db)
    const version = db.pragma('user_version', { simple: true }) as number
    const isEarly = version >= VERSIONS.withSessions && version < VERSIONS.withWindows
    if (isEarly || version > VERSIONS.last) warn(unknownVersion(String(version)))
    if (
      !tables.hasEvents &&
      (version >= VERSIONS.withSessions || ['transcript_events', 'session_windows'].some((name) => tables.has(name)))
    )
      throw new SyntaxError('it is of an unknown version of OpenClaw, whose events are not where they were')
    return tables.sessionIds().map((sessionId) => ({
      sessionId,
      mark: () => tables.markOf(sessionId),
      // One short transaction for each session: a long one would keep OpenClaw from checkpointing.
      read: db.transaction(() => readSession(tables, sessionId, warn)),
    }))
  },
}

/** A session whose events have gone to a file of cold storage gives nothing here. */
function readSession(tables: Tables, sessionId: string, warn: Warn): DocumentPart | undefined {
  const { entries, damaged } = tables.eventsOf(sessionId)
  if (damaged.length > 0) {
    const message = `"${sessionId}" has events that are damaged, or of an unknown version. They are kept, but not read or restored.`
    warn({ kind: 'damaged_line', message })
  }
  if (entries.length + damaged.length === 0) return undefined

  const window = tables.windowOf(sessionId)
  const node = tables.nodeOf(window.session_key)
  // It makes these two anew for each turn, and they are most of the entry.
  const { skillsSnapshot, systemPromptReport, ...settings } = asObject(tryParseInner(asText(node.entry_json) ?? ''))
  const spawner =
    window.spawned_by ?? node.spawned_by ?? (/:subagent:/.test(`${node.session_key}`) && node.parent_session_key)
  const lineage = defined({
    sessionId,
    previousSessionId: window.previous_session_id,
    spawnedBy: asText(spawner),
    parentSessionId: settings.parentSessionId,
    forkSource: settings.forkSource ?? (node.fork_source_session_id && { sessionId: node.fork_source_session_id }),
  })
  const isCurrent = node.current_session_id === sessionId
  const names = defined(
    isCurrent ? { label: node.label, displayName: node.display_name } : { displayName: window.display_name },
  )
  const entry = { ...(isCurrent && settings), ...names, ...lineage }
  const chat: Chat = { sessionKey: isCurrent ? asText(node.session_key) : undefined, entry }

  const origin = originOf(entry, (sessionKey) => tables.sessionAt(sessionKey, window.created_at))
  if (origin?.relation === 'reset') origin.relation = RELATIONS.get(window.reason) ?? 'reset'
  const part = partOf(sessionId, entries, warn, origin)
  const kept = damaged.map((value, nth): Item => ({ key: `damaged ${nth}`, value }))
  return { ...part, items: [...part.items, ...kept, { key: 'chat', value: chat, as: 'session' }] }
}

/** The tables of sessions in one agent's database. A table that is not there has no rows. */
export class Tables {
  readonly hasEvents: boolean
  readonly #db: Sqlite.Database
  readonly #zstd: Zstd
  readonly #names: ReadonlySet<unknown>
  readonly #statements = new Map<string, Sqlite.Statement>()

  static async of(db: Sqlite.Database): Promise<Tables> {
    return new Tables(db, await loadZstd())
  }

  private constructor(db: Sqlite.Database, zstd: Zstd) {
    this.#db = db
    this.#zstd = zstd
    this.#names = new Set(db.prepare("select name from sqlite_master where type = 'table'").pluck().all())
    const columns = columnsIn(db, 'transcript_events').map(({ name }) => name)
    this.hasEvents = ['session_id', 'seq', 'event_json'].every((name) => columns.includes(name))
  }

  has(table: string): boolean {
    return this.#names.has(table)
  }

  holds(sessionId: string): boolean {
    return EVENT_TABLES.some((table) => this.#rows(table, 'session_id', 'session_id = ? limit 1', sessionId).length > 0)
  }

  sessionIds(): string[] {
    const rows = EVENT_TABLES.flatMap((table) => this.#rows(table, 'distinct session_id', 'session_id is not null'))
    return [...new Set(rows.map(({ session_id }) => String(session_id)))]
  }

  /** One stretch of a chat, between two resets. It is what the journal calls a session. */
  windowOf(sessionId: string): JsonObject {
    return this.#rows('session_windows', '*', 'session_id = ?', sessionId)[0] ?? {}
  }

  nodeOf(sessionKey: unknown): JsonObject {
    return this.#rows('session_nodes', '*', 'session_key = ?', sessionKey ?? null)[0] ?? {}
  }

  /** The session that a chat was in at a time. */
  sessionAt(sessionKey: string, time: unknown): unknown {
    const begun = this.#rows('session_windows', '*', 'session_key = ?', sessionKey)
      .filter(({ created_at }) => Number(created_at) <= Number(time))
      .sort((a, b) => Number(a.created_at) - Number(b.created_at))
    return begun.at(-1)?.session_id ?? this.nodeOf(sessionKey).current_session_id
  }

  /** Events are appended, and whatever else changes them gives the session a new generation. */
  markOf(sessionId: string): string {
    const window = this.windowOf(sessionId)
    const own = (table: string, columns: string): unknown => this.#rows(table, columns, 'session_id = ?', sessionId)
    return JSON.stringify([
      window,
      this.nodeOf(window.session_key),
      own('transcript_events', 'count(*), max(seq), total(octet_length(event_json))'),
      own('transcript_rewrite_watermarks', '*'),
      own('session_transcript_cold_archives', 'archive_sha256, storage'),
    ])
  }

  eventsOf(sessionId: string): { entries: JsonObject[]; damaged: JsonObject[] } {
    const [entries, damaged]: [JsonObject[], JsonObject[]] = [[], []]
    const rows = this.#rows('transcript_events', '*', 'session_id = ? order by seq', sessionId)
    const [cold] = this.#rows('session_transcript_cold_archives', '*', 'session_id = ?', sessionId)
    // A backup has its cold archives in the database.
    const packed = cold?.archive_blob
      ? coldRows(this.#unpack(cold.archive_blob)?.split('\n').map(tryParseInner) ?? [])
      : []
    if (cold?.archive_blob && packed.length === 0) damaged.push(toJsonRow(cold))
    for (const row of [...packed, ...rows]) {
      const entry = parseEntry(asText(row.event_json) ?? this.#unpack(row.event_zstd))
      if (entry) entries.push(entry)
      else damaged.push(toJsonRow(row))
    }
    return { entries, damaged }
  }

  #unpack(cell: unknown): string | undefined {
    return Buffer.isBuffer(cell) ? orNothing(() => this.#zstd.inflate(cell, MOST_PACKED_BYTES).toString()) : undefined
  }

  /** Without their NULLs. */
  #rows(table: string, columns: string, where: string, ...values: unknown[]): JsonObject[] {
    if (!this.has(table)) return []
    const sql = `select ${columns} from ${table} where ${where}`
    const rows = ensure(this.#statements, sql, () => this.#db.prepare(sql)).all(values) as JsonObject[]
    return rows.map((row) => Object.fromEntries(Object.entries(row).filter(([, cell]) => cell !== null)))
  }
}

export function parseEntry(json: string | undefined): JsonObject | undefined {
  const plain = json === undefined ? undefined : tryParseInner(json)
  return isObject(plain) ? (parseExact(json as string, plain) as JsonObject) : undefined
}
