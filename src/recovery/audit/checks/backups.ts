import { statSync } from 'node:fs'
import { lostRanges, undeclared } from '../../../log/event-queries.js'
import { type ErrorCode, toJournalError } from '../../../model/journal-error.js'
import { backupSource } from '../../backup/backup-source.js'
import { isRemote } from '../../places/is-remote.js'
import { openPlace } from '../../places/open-place.js'
import { isBucket } from '../../places/place.js'
import { type Check, counted, type Finding, type Inspection, note, run, unsafe } from '../finding.js'

/** After these nothing is known of a backup, which may be whole. */
const UNREADABLE: readonly ErrorCode[] = [
  'invalid_input',
  'io_error',
  'journal_busy',
  'journal_too_new',
  'journal_unavailable',
  'limit_exceeded',
]

/** Verifies each event of the backup that was named, and compares it with the journal's. */
export const backups: Check = async function* (inspection) {
  const path = inspection.backup
  if (path === undefined) return
  try {
    if (!isBucket(path) && !statSync(path, { throwIfNoEntry: false }))
      yield unsafe('backup_damaged', { path }, `There is no backup here. ${run('backup', path)}`)
    else if (await isRemote(path, inspection.signal))
      yield* (await import('../../../remote/audit.js')).auditRemote(inspection, path)
    else yield* verify(inspection, path)
  } catch (error) {
    const { code, message } = toJournalError(error)
    if (code === 'journal_not_found') yield unsafe('backup_damaged', { path }, `${message} ${run('backup', path)}`)
    else if (UNREADABLE.includes(code)) yield unsafe('backup_unreadable', { path }, message)
    else throw error
  }
}

async function* verify({ log, pause, signal }: Inspection, path: string): AsyncGenerator<Finding> {
  const place = await openPlace(path, { signal })
  const source = await backupSource(place)
  const afresh = `Back up to a new folder. ${run('backup', `${path}-new`, ...(place.isEncrypted ? ['--encrypt'] : []))}`
  if ((source.journalId ?? log.journalId) !== log.journalId) {
    return yield unsafe('backup_foreign', { path }, `It is the backup of another journal. ${afresh}`)
  }

  const declared = await lostRanges(log.db)
  let [reached, missing] = [0, 0]
  let lastHash: string | undefined
  const pass = (to: number): void => {
    for (const gap of undeclared({ from: reached + 1, to }, declared)) missing += gap.to - gap.from + 1
  }
  for await (const { position, hash } of source.rows()) {
    pass(position - 1)
    reached = position
    lastHash = hash
    if (position % 500 === 0) await pause(position / source.end)
  }
  pass(source.end)
  if (missing > 0 || source.warnings.length > 0) {
    yield unsafe(
      'backup_damaged',
      { path },
      `${[`It lacks ${counted(missing, 'event')}.`, ...source.warnings].join(' ')} ${afresh}`,
    )
  }

  const [same, ...later] = await log.db
    .selectFrom('events')
    .select('hash')
    .where('position', '>=', reached)
    .orderBy('position')
    .limit(2)
    .execute()
  if (lastHash && same?.hash !== lastHash) {
    yield unsafe(
      'backup_foreign',
      { path },
      `It holds events that this journal lacks. ${run('replay', path, '--to', 'recovered.db')}`,
    )
  } else if (later.length > 0)
    yield note('backup_behind', { path }, `The journal has events after position ${reached}. ${run('backup', path)}`)
}
