import { check, checkOptions, is } from '../model/check.js'
import { changeOf, type LogEvent } from '../model/event.js'
import { storable } from '../model/ids.js'
import { invalidInput, JournalError, messageOf } from '../model/journal-error.js'
import { type Message, toMessage } from '../model/message.js'
import { messageId } from '../model/message-key.js'
import type { ColumnType, Row, Rows, Table } from '../model/projection.js'
import { type Labels, relabel } from '../model/session-info.js'
import type {
  Columns,
  ProjectedRow,
  ProjectionDefinition,
  ProjectionEvent,
  ProjectionRows,
  UserProjection,
} from '../model/user-projection.js'
import { toJournalEvent } from './event-row.js'

export const USER_TABLE_PREFIX = 'user_'

/** They follow from the name alone, so they are known also of a projection that only another program defines. */
export function userTableNames(name: string): [rows: string, labels: string] {
  return [`${USER_TABLE_PREFIX}rows_${name.toLowerCase()}`, `${USER_TABLE_PREFIX}labels_${name.toLowerCase()}`]
}

/** Describes a read model of one's own. Pass it to `openJournal` in `projections`, and query it with `journal.read`. */
export function defineProjection<const C extends Columns>(definition: ProjectionDefinition<C>): UserProjection<C> {
  checkDefinition(definition)
  const { name, version, columns } = definition
  const [rowsName, labelsName] = userTableNames(name)
  const table: Table = { name: rowsName, columns }
  const labels: Table<Row & { value: Labels }> = { name: labelsName, columns: { value: 'json' } }

  async function fold(rows: Rows, event: LogEvent): Promise<void> {
    const { sessionId } = event
    if (sessionId === undefined || event.type === 'erased' || event.type === 'journal.replaced') return
    if (event.type === 'session.purged' || event.type === 'session.fork_started' || event.history) {
      for (const own of [table, labels]) await rows.clear(own, sessionId)
      for await (const page of event.history?.() ?? []) for (const earlier of page) await fold(rows, earlier)
      if (event.type !== 'session.fork_started') return
    }
    let session = (await rows.get(labels, sessionId, ''))?.value ?? { tags: [], metadata: {} }
    const change = changeOf(event)
    if (change) {
      session = relabel(session, change)
      rows.put(labels, { sessionId, key: '', value: session })
    }
    await evolveRows(definition, table, rows, {
      ...toJournalEvent(event),
      sessionId,
      messages: messagesOf(event),
      session,
    })
  }

  const want = (rows: Rows, { sessionId }: LogEvent): void => rows.want(labels, sessionId ?? '', '')
  return { name, version, columns, projection: { name, version, tables: [table, labels], want, fold } }
}

function checkDefinition<C extends Columns>(definition: ProjectionDefinition<C>): void {
  checkOptions(definition, {
    name: is.text,
    version: is.anything,
    columns: is.anything,
    keys: is.function,
    evolve: is.anything,
  })
  check('version', definition.version, is.integer(0))
  check('columns', definition.columns, is.object)
  check('evolve', definition.evolve, is.function)
  if (!/^[a-z][\w-]{0,23}$/i.test(definition.name ?? '') || definition.name === 'core') {
    throw invalidInput(
      'The name of a projection starts with a letter, has up to 24 letters, digits, - and _, and is not "core".',
    )
  }
  const taken = ['sessionid', 'key']
  for (const [column, type] of Object.entries(definition.columns)) {
    if (!/^[a-z]\w{0,62}$/i.test(column) || taken.includes(column.toLowerCase())) {
      throw invalidInput(`"${column}" cannot name a column. Use letters, digits and _, and neither sessionId nor key.`)
    }
    taken.push(column.toLowerCase())
    check(`The type of the column ${column}`, type, is.oneOf('text', 'integer', 'real', 'boolean', 'json'))
  }
  if (taken.length === 2) throw invalidInput('A projection needs at least one column.')
}

/** A fork's copies were not paid for again. */
function messagesOf({ decoded }: LogEvent): Message[] {
  return (decoded?.entries ?? []).flatMap(({ message, copied, state = 'active', record, ...entry }) =>
    message ? toMessage(messageId(entry), copied ? { ...message, usage: undefined } : message, state, record) : [],
  )
}

const KEY_BYTES = 1024

const VALID: Record<ColumnType, (value: unknown) => boolean> = {
  text: (value) => typeof value === 'string',
  integer: Number.isSafeInteger,
  real: Number.isFinite,
  boolean: (value) => typeof value === 'boolean',
  json: () => true,
}

/** Runs a user's fold on one event. Whatever goes wrong in it stalls that projection, and nothing else. */
async function evolveRows<C extends Columns>(
  definition: ProjectionDefinition<C>,
  table: Table,
  rows: Rows,
  event: ProjectionEvent,
): Promise<void> {
  const { sessionId } = event
  const guarded = <T>(call: () => T): T => {
    try {
      return call()
    } catch (error) {
      const message = `The projection "${definition.name}" failed on the event at position ${event.position}: ${messageOf(error)}. Fix it, and it goes on from there.`
      throw new JournalError('projection_stalled', message, error)
    }
  }

  const keys = guarded(() => (definition.keys?.(event) ?? []).map(rowKey))
  for (const key of keys) rows.want(table, sessionId, key)
  const loaded = new Map<string, Row | undefined>()
  for (const key of keys) loaded.set(key, await rows.get(table, sessionId, key))

  const own: ProjectionRows<C> = {
    get(key) {
      if (!loaded.has(rowKey(key))) throw new Error(`keys() did not name the row "${key}"`)
      return structuredClone(loaded.get(rowKey(key))) as ProjectedRow<C> | undefined
    },
    put(key, values) {
      const row = { ...checkedValues(definition.columns, values), sessionId, key: rowKey(key) }
      loaded.set(row.key, row)
      rows.put(table, row)
    },
    delete(key) {
      loaded.set(rowKey(key), undefined)
      rows.delete(table, sessionId, rowKey(key))
    },
  }
  guarded(() => {
    const result: unknown = definition.evolve(own, event)
    if (!(result instanceof Promise)) return
    result.catch(() => undefined)
    throw new Error('evolve() must not be async')
  })
}

function rowKey(key: string): string {
  if (typeof key !== 'string' || Buffer.byteLength(key) > KEY_BYTES)
    throw new Error(`a key must be text of at most ${KEY_BYTES} bytes`)
  return storable(key)
}

/** The values as the database will give them back, so that a fold sees the same whether or not a commit came between. */
function checkedValues(columns: Columns, values: Record<string, unknown>): Record<string, unknown> {
  const checked = Object.entries(columns).map(([name, type]) => {
    const value = values[name] ?? null
    if (value !== null && !VALID[type](value)) throw new Error(`the column ${name} cannot hold ${String(value)}`)
    if (type === 'json') return [name, JSON.parse(JSON.stringify(value))]
    return [name, typeof value === 'string' ? storable(value) : value]
  })
  return Object.fromEntries(checked)
}
