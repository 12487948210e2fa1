import { execFile } from 'node:child_process'
import { readdirSync, readlinkSync, realpathSync } from 'node:fs'
import { promisify } from 'node:util'
import { JournalError, messageOf } from '../../model/journal-error.js'
import { orNothing } from '../../model/or-nothing.js'
import { namesIn } from '../paths.js'

/** The paths that a process has open, as far as this user may see. Fails where the system does not say. */
export async function openAmong(paths: readonly string[]): Promise<Set<string>> {
  // Windows has no such list. There, setting a file aside fails unless its holder has allowed that.
  if (paths.length === 0 || process.platform === 'win32') return new Set()
  const open = new Set(process.platform === 'linux' ? listedInProc() : await listedByLsof())
  return new Set(paths.filter((path) => open.has(orNothing(() => realpathSync(path)) ?? path)))
}

/** Whoever has a file open would write on into the old one, where nobody would ever see it. */
export async function checkReplaceable(path: string): Promise<void> {
  const open = await openAmong([path]).catch((error) => {
    throw new JournalError('io_error', `There is no telling whether a process has it open (${messageOf(error)}).`)
  })
  if (open.size > 0)
    throw new JournalError('io_error', 'A process has it open, so it was left as it is. End that, and try again.')
}

/** Processes end and descriptors close while they are listed, and another user's are hidden. */
function* listedInProc(): Generator<string> {
  for (const pid of readdirSync('/proc').filter((name) => /^\d+$/.test(name))) {
    for (const descriptor of namesIn(`/proc/${pid}/fd`)) {
      yield orNothing(() => readlinkSync(`/proc/${pid}/fd/${descriptor}`)) ?? ''
    }
  }
}

async function listedByLsof(): Promise<string[]> {
  const { stdout } = await promisify(execFile)('lsof', ['-nPw', '-Fn'], { maxBuffer: Number.POSITIVE_INFINITY })
  return stdout.split('\n').flatMap((line) => (line.startsWith('n') ? line.slice(1) : []))
}
