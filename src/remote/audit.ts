import { counted, type Finding, type Inspection, note, run, unsafe } from '../recovery/audit/finding.js'
import { isPast } from './copies.js'
import { folderOf, isKnown, listMachines, type Machine, openRemote, type Problem, problemOf } from './machines.js'
import { hasLost, newsAfter } from './push.js'
import { BackupReader } from './read-backup.js'
import { findRemote, START, writerOf } from './setting.js'

/** Verifies each event of each machine on a remote, and compares this machine's backup with the journal. */
export async function* auditRemote({ log, pause, signal }: Inspection, path: string): AsyncGenerator<Finding> {
  const machines = await listMachines(await openRemote(path, signal))
  const folder = folderOf(writerOf(log, await findRemote(log.db)))
  const own = machines.find((machine) => machine.folder === folder)
  const othersThan = (one: Machine | undefined): Machine[] => machines.filter((machine) => machine !== one)
  const findingOf = (machine: Machine, { kind, message }: Problem): Finding =>
    unsafe(
      kind === 'waiting' && machine !== own ? 'backup_incomplete' : 'backup_damaged',
      { path: machine.place.location },
      machine.head ? `It is the backup of ${machine.head.name}. ${message}` : message,
    )

  const total = machines.reduce((sum, { head }) => sum + (head?.position ?? 0), 0)
  let done = 0
  for (const machine of machines) {
    if (machine.problem) yield findingOf(machine, machine.problem)
    if (!isKnown(machine)) continue
    try {
      for await (const _ of new BackupReader(machine, log.limits).rowsAfter(START))
        if (++done % 500 === 0) await pause(done / total)
    } catch (error) {
      yield findingOf(machine, problemOf(error))
    }
    if (hasLost(othersThan(machine), machine.head.omits)) {
      const problem = `The remote has lost a backup that this one relies on. A sync on ${machine.head.name} makes up for it.`
      yield unsafe('backup_incomplete', { path: machine.place.location }, problem)
    }
  }

  if (own?.head && !(await isPast(log.db, own.head))) {
    const problem = 'It holds events of another copy of this journal, which a sync takes in.'
    return yield unsafe('backup_foreign', { path }, `${problem} ${run('remote', 'sync')}`)
  }
  const { own: unsent } = await newsAfter(log.db, own?.head?.position ?? 0, othersThan(own))
  if (unsent > 0) {
    const remedy = own ? run('remote', 'sync') : run('remote', 'add', path)
    yield note('backup_behind', { path }, `It lacks ${counted(unsent, 'event')} of this journal. ${remedy}`)
  }
}
