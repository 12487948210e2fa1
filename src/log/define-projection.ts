import { check, checkOptions, is } from '../model/check.js'
import type { LogEvent } from '../model/event.js'
import { invalidInput } from '../model/journal-error.js'
import { changeOf, type Labels, relabel } from '../model/labels.js'
import { type Message, toMessage } from '../model/message.js'
import { messageId } from '../model/message-key.js'
import type { Rows } from '../model/projection.js'
import type { Row, Table } from '../model/table.js'
import type { Columns, ProjectionDefinition, UserProjection } from '../model/user-projection.js'
import { toJournalEvent } from './event-row.js'
import { evolveRows } from './evolve-rows.js'

export const USER_TABLE_PREFIX = 'user_'

/** Describes a read model of one's own. Pass it to `openJournal` in `projections`, and query it with `journal.read`. */
export function defineProjection<const C extends Columns>(definition: ProjectionDefinition<C>): UserProjection<C> {
  checkDefinition(definition)
  const { name, version, columns } = definition
  const table: Table = { name: `${USER_TABLE_PREFIX}rows_${name.toLowerCase()}`, columns }
  const labels: Table<Row & { value: Labels }> = {
    name: `${USER_TABLE_PREFIX}labels_${name.toLowerCase()}`,
    columns: { value: 'json' },
  }

  async function fold(rows: Rows, event: LogEvent): Promise<void> {
    const { sessionId } = event
    if (sessionId === undefined || event.erased) return
    if (event.type === 'session.purged' || event.type === 'session.fork_started') {
      for (const own of [table, labels]) await rows.clear(own, sessionId)
      if (event.type === 'session.purged') return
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
