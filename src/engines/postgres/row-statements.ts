import { type Compilable, sql } from 'kysely'
import type { Database } from '../../model/projection.js'
import { type ColumnType, columnsOf, type Table } from '../../model/table.js'
import { EVENT_COLUMNS } from '../engine.js'
import { prepared, type Statement } from './pipeline.js'

export const TYPES = {
  text: sql`text collate "C"`,
  integer: sql`bigint`,
  real: sql`double precision`,
  bytes: sql`bytea`,
}
export const NOW = sql<number>`floor(extract(epoch from clock_timestamp()) * 1000)`

const COLUMN_TYPES: Record<ColumnType, unknown> = { ...TYPES, json: TYPES.text, boolean: TYPES.integer }

export interface TableStatements {
  columns: [string, ColumnType][]
  get: Statement
  put: Statement
  delete: Statement
}

const compiled = (query: Compilable): Statement => prepared(query.compile().sql)

/** Each takes all its rows as one JSON parameter, so that one prepared statement serves any number of them. */
export class RowStatements {
  readonly head: Statement
  readonly streamHeads: Statement
  readonly insertEvent: Statement
  readonly #db: Database
  readonly #tables = new WeakMap<Table, TableStatements>()

  constructor(db: Database) {
    this.#db = db
    const events = db.selectFrom('events')
    this.head = compiled(events.select([sql`coalesce(max(position), 0)`.as('position'), NOW.as('now')]))
    // With `=`, the planner may walk the whole log backwards in search of a stream that is new.
    const last = events
      .select(['stream', 'sequence', 'hash'])
      .where(sql<boolean>`stream >= wanted.name and stream <= wanted.name`)
      .orderBy('stream', 'desc')
      .orderBy('position', 'desc')
      .limit(sql.lit(1))
    const wanted = sql`json_array_elements_text($1)`.as<'wanted'>(sql`wanted(name)`)
    this.streamHeads = compiled(db.selectFrom(wanted).crossJoinLateral(last.as('head')).selectAll('head'))
    const slots = EVENT_COLUMNS.map((column, index) => [column, sql.raw(`$${index + 1}`)])
    this.insertEvent = compiled(db.insertInto('events').values(Object.fromEntries(slots)))
  }

  of(table: Table): TableStatements {
    const statements = this.#tables.get(table) ?? this.#compile(table)
    this.#tables.set(table, statements)
    return statements
  }

  #compile(table: Table): TableStatements {
    const db = this.#db
    const columns = columnsOf(table)
    const names = columns.map(([name]) => name)
    const given = (wanted: typeof columns) => {
      const shape = sql.join(wanted.map(([name, type]) => sql`${sql.id(name)} ${COLUMN_TYPES[type]}`))
      return db.selectFrom(sql<Record<string, unknown>>`json_to_recordset($1)`.as<'given'>(sql`given(${shape})`))
    }
    const keys = given(columns.slice(0, 2))
    const isGiven = sql<boolean>`stored."sessionId" = given."sessionId" and stored.key = given.key`
    // The limit keeps it a look-up for each key, whatever the planner believes about the table's size.
    const found = db
      .selectFrom(`${table.name} as stored`)
      .select([...names, 'ctid'])
      .where(isGiven)
      .limit(sql.lit(1))
    const lookUp = keys.crossJoinLateral(found.as('found'))
    const changes = Object.fromEntries(Object.keys(table.columns).map((name) => [name, sql.id('excluded', name)]))
    const insert = db.insertInto(table.name)

    return {
      columns,
      get: compiled(lookUp.select(names.map((name) => `found.${name}` as const))),
      delete: compiled(
        db.deleteFrom(table.name).where(sql<boolean>`ctid = any (array ${lookUp.select('found.ctid')})`),
      ),
      put: compiled(
        table.textIndex
          ? insert
              .columns(['rowid', 'terms'])
              .expression(
                given(columns).select([sql`key::bigint`.as('rowid'), sql`string_to_array(terms, ' ')`.as('terms')]),
              )
          : insert
              .columns(names)
              .expression(given(columns).selectAll())
              .onConflict((conflict) => conflict.columns(['sessionId', 'key']).doUpdateSet(changes)),
      ),
    }
  }
}
