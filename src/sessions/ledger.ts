import { type SqlBool, sql } from 'kysely'
import { HAS_CHARGE, HAS_TENANT, TENANT_OF_EVENT } from '../../migrations/0002-tenants.js'
import { ENVELOPE_COLUMNS, type LogStorage } from '../log/event-queries.js'
import { type Envelope, openEnvelope } from '../log/event-row.js'
import { checkOptions, is } from '../model/check.js'
import type { Charge, HeaderOf, SliceHeader } from '../model/event.js'
import { defined } from '../model/json.js'
import type { Usage } from '../model/message.js'
import { Cursor, DEFAULT_PAGE_SIZE, PAGE_RULES, type Page, type PageOptions } from '../model/page.js'

/**
 * One paid call, as it was when it was stored. A backup's replay has it too.
 *
 * | you write | the ledger gets |
 * |---|---|
 * | `{ usage, model }` beside records, beside an empty list, or in `run.finish` or `run.fail` | a row |
 * | the same message and `usage` again, as a retry, a revision, or with more records behind it | nothing, unless the message was rewound or is an earlier run's |
 * | the same message with another `usage` beside it | a second row |
 * | a record that holds usage | a row |
 * | that record's id and usage again: rewound, in a fork, or under the same route after a delete or purge | nothing |
 * | that record with other figures or another model, and the same content | nothing |
 * | `run.charge()` | a row at once |
 * | a call with no tokens, or anything with `charge: false` | nothing |
 *
 * `usage()` differs: it counts writes with `charge: false`, and neither `run.charge()` nor usage beside an empty list.
 * Its filters go by what a session is now.
 *
 * With a remote, every machine's ledger has all the machines' calls, so bill from one of them. A pulled row keeps its
 * `recordedAt`, and comes at the end. A call that two machines stored under the same id has one row.
 *
 * An event of format 1 gives a row, without a tenant or a run, only if `usage` was passed beside its records. Usage
 * inside its records, or at the end of a run that had no message, is in `usage()` alone, since a purge would erase it.
 */
export interface LedgerRow {
  /** That of its event in the log. No other row has it, and none appears later behind one that was read. */
  position: number
  /** The database's time, never a record's own. */
  recordedAt: string
  sessionId: string
  tenant?: string
  runId?: string
  /** Cut at 200 characters. */
  model?: string
  usage: Usage
}

export interface LedgerOptions extends PageOptions {
  /** The position of the last row that the caller has. */
  after?: number
  tenant?: string
  /** Bounds on `recordedAt`, both included. */
  since?: string | Date
  until?: string | Date
}

const cursors = new Cursor<[position: number]>('ledger rows', 'number')

/** The ledger has no table to fall behind: it is the events that carry a charge, found through an index. */
export async function ledgerPage({ db, engine }: LogStorage, options: LedgerOptions): Promise<Page<LedgerRow>> {
  checkOptions(options, { after: is.integer(0), tenant: is.name, since: is.time, until: is.time, ...PAGE_RULES })
  const { after = 0, tenant, since, until, limit = DEFAULT_PAGE_SIZE, cursor } = options
  let query = db
    .selectFrom('events')
    .select(ENVELOPE_COLUMNS)
    .where(sql.raw<SqlBool>(HAS_CHARGE))
    .where('position', '>', Math.max(after, cursors.read(cursor)?.[0] ?? 0))
    .orderBy('position')
    .limit(limit + 1)
  if (tenant !== undefined)
    query = query.where(sql.raw<SqlBool>(HAS_TENANT)).where(sql.raw(TENANT_OF_EVENT[engine.dialect]), '=', tenant)
  if (since !== undefined) query = query.where('recordedAt', '>=', new Date(since).getTime())
  if (until !== undefined) query = query.where('recordedAt', '<=', new Date(until).getTime())
  return cursors.page((await query.execute()).map(toLedgerRow), limit, ({ position }) => [position])
}

function toLedgerRow(row: Envelope): LedgerRow {
  const { position, recordedAt, sessionId, header, meta } = openEnvelope(row)
  // Format 1 has no charges, but a slice's header has the usage that was passed beside its records.
  const { runId, model, usage } = meta?.charge ?? (header as SliceHeader as Charge)
  return defined({
    position,
    recordedAt: new Date(recordedAt).toISOString(),
    sessionId: sessionId ?? (header as HeaderOf<'journal.charged'>).sessionId,
    tenant: meta?.tenant,
    runId,
    model,
    usage,
  })
}
