import { basename, dirname } from 'node:path'
import type { Log } from '../../../log/log.js'
import { throwIfAborted } from '../../../model/journal-error.js'
import { asCount } from '../../../model/json.js'
import { update } from '../../../sessions/lifecycle/describe-session.js'
import { submit } from '../../../sessions/session-command.js'
import { hermesDatabase } from '../../../sources/documents/hermes-database.js'
import { partOfRows, type SessionRows } from '../../../sources/documents/hermes-rows.js'
import { loadSqlite } from '../../../sources/documents/open-database.js'
import { type PartSync, syncPart } from '../../../sources/documents/sync-part.js'
import { STUB_LABEL } from '../../mend-sessions.js'
import { intoNewJournal } from '../../new-journal.js'
import type { RecoveryOptions, RecoveryReport } from '../../recover.js'
import type { DamagedCopy } from '../damaged-copy.js'
import { scanRecords } from '../scan-records.js'
import { lostFreePages } from './lost-freelist.js'
import { SessionReader } from './session-reader.js'
import { StagedRows } from './staged-rows.js'

type Options = Omit<RecoveryOptions, 'until'>

/** Builds a new journal from the rows of a damaged `state.db`. Gives `undefined`, and creates nothing, if the file has none. */
export async function salvageHermes(copy: DamagedCopy, options: Options): Promise<RecoveryReport | undefined> {
  // With no name, SQLite keeps a database in a temporary file that goes when it is closed.
  const db = new (await loadSqlite())('')
  try {
    const staged = new StagedRows(db)
    const free = await lostFreePages(copy.pages, options)
    for await (const record of scanRecords(copy, options))
      if (record.current && !record.free && !free.has(record.page)) staged.add(record)
    if (staged.sessionIds().length === 0) return undefined
    return await intoNewJournal(options.to, options, (log) => fill(log, staged, copy.name, options))
  } finally {
    db.close()
  }
}

async function fill(log: Log, staged: StagedRows, path: string, options: Options): Promise<RecoveryReport> {
  const { signal = new AbortController().signal, onProgress } = options
  const ids = staged.sessionIds()
  const report: RecoveryReport = { events: 0, sessions: ids.length, lost: [], tailUnknown: true, warnings: [] }
  const location = { host: log.host, root: dirname(path), path: basename(path) }
  const onEvents = (count: number): void => {
    report.events += count
  }
  const sync: PartSync = { log, kind: hermesDatabase, location, signal, onEvents }
  const reader = new SessionReader(staged)

  for (const [index, sessionId] of ids.entries()) {
    throwIfAborted(signal)
    const rows = reader.read(sessionId)
    const isStub = rows.sessions.length === 0
    await syncPart(sync, partOfRows(sessionId, isStub ? withStub(sessionId, rows) : rows))
    if (isStub) await submit({ log, sessionId }, {}, update(STUB_LABEL, log.limits))
    report.warnings.push(...lossesOf(sessionId, rows))
    onProgress?.({ done: index + 1, total: ids.length, unit: 'sessions' })
  }
  report.warnings.push(...reader.warnings())
  return report
}

/** Without a row of their own session, a restored database would list these messages nowhere. */
function withStub(id: string, rows: SessionRows): SessionRows {
  const { messages } = rows
  const stub = { id, source: 'recovered', started_at: messages[0]?.timestamp, message_count: messages.length }
  return { ...rows, sessions: [stub] }
}

function lossesOf(id: string, { sessions: [session], messages: { length: found } }: SessionRows): string[] {
  if (!session) return [`The row of the session "${id}" is lost. Its messages are under a stub.`]
  const counted = asCount(session.message_count)
  return found < counted ? [`Hermes counted ${counted} messages in the session "${id}", and ${found} were found.`] : []
}
