import { storable } from '../model/ids.js'
import { JournalError, messageOf } from '../model/journal-error.js'
import type { Rows } from '../model/projection.js'
import type { ColumnType, Row, Table } from '../model/table.js'
import type {
  Columns,
  ProjectedRow,
  ProjectionDefinition,
  ProjectionEvent,
  ProjectionRows,
} from '../model/user-projection.js'

const KEY_BYTES = 1024

const VALID: Record<ColumnType, (value: unknown) => boolean> = {
  text: (value) => typeof value === 'string',
  integer: Number.isSafeInteger,
  real: Number.isFinite,
  boolean: (value) => typeof value === 'boolean',
  json: () => true,
}

/** Runs a user's fold on one event. Whatever goes wrong in it stalls that projection, and nothing else. */
export async function evolveRows<C extends Columns>(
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
