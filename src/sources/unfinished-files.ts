import { lstatSync, readdirSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { digestOf, newId } from '../model/ids.js'
import { isDead, type ProcessIdentity, thisProcess } from '../sessions/process-identity.js'

const NAME = /^\.[0-9A-Z]{26}\.([0-9a-f]{8})\.(\d+)\.(\d*)\.restoring$/
/** A restore writes without a pause, so a file that is this old has no writer, wherever that ran. */
const ABANDONED_MS = 3_600_000

/** The name of a file while it is restored. It says who is writing, so that others can tell when nobody is. */
export function unfinishedName({ space, pid, started = '' }: ProcessIdentity = thisProcess()): string {
  return `.${newId()}.${tagOf(space)}.${pid}.${started}.restoring`
}

export function isUnfinished(name: string): boolean {
  return NAME.test(name)
}

/** Removes what killed restores left in a folder. */
export function removeAbandoned(folder: string): void {
  if (!lstatSync(folder, { throwIfNoEntry: false })) return
  for (const name of readdirSync(folder).filter(isUnfinished)) {
    const path = join(folder, name)
    const stats = lstatSync(path, { throwIfNoEntry: false })
    if (stats?.isFile() && (hasDeadWriter(name) || Date.now() - stats.mtimeMs > ABANDONED_MS))
      rmSync(path, { force: true })
  }
}

function hasDeadWriter(name: string): boolean {
  const [, tag, pid, started] = NAME.exec(name) ?? []
  const { space } = thisProcess()
  return tag === tagOf(space) && isDead({ space, pid: Number(pid), started: started || undefined })
}

function tagOf(space: string): string {
  return digestOf(space).slice(0, 8)
}
