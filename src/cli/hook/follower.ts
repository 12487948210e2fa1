import { spawn } from 'node:child_process'
import { setTimeout as sleep } from 'node:timers/promises'
import { digestOf } from '../../model/ids.js'
import { codeOf } from '../../model/journal-error.js'
import { type Hint, stampOfHinted } from '../../sources/hook/hinted-files.js'
import { syncHinted } from '../../sources/hook/sync-hinted.js'

const BRIEF_VARIABLE = 'SESSION_JOURNAL_FOLLOWER'
const POLL_MS = 200
const QUIET_MS = 5000
const LONGEST_LIFE_MS = 60_000

/** What a hook hands to its follower. */
export interface Brief {
  hint: Hint
  /** The files as they were when the journal held all of them. Absent if the hook did not get that far. */
  seen?: string
}

export function stateOf(hint: Hint): string {
  return digestOf(stampOfHinted(hint))
}

/** Runs this program again, to outlive the hook. It holds none of the agent's pipes, and no password is in its arguments. */
export function runDetached(command: string, journal: string, brief?: Brief): void {
  const env = { ...process.env, SESSION_JOURNAL: journal, [BRIEF_VARIABLE]: JSON.stringify(brief) }
  spawn(process.execPath, [process.argv[1] as string, command], {
    env,
    detached: true,
    stdio: 'ignore',
    windowsHide: true,
  })
    .on('error', () => {})
    .unref()
}

/** Defined in a follower. */
export function ownBrief(): Brief | undefined {
  const brief = process.env[BRIEF_VARIABLE]
  return brief ? JSON.parse(brief) : undefined
}

/** Claude Code fires a hook before it flushes the turn. This syncs what arrives late, until the files are quiet. */
export async function follow(journal: string, { hint, seen }: Brief): Promise<void> {
  setTimeout(() => process.exit(), LONGEST_LIFE_MS).unref()
  for (let quietSince = performance.now(); performance.now() - quietSince < QUIET_MS; await sleep(POLL_MS)) {
    const state = stateOf(hint)
    if (state === seen) continue
    try {
      await syncHinted(journal, hint, { create: false })
      seen = state
    } catch (error) {
      if (codeOf(error) !== 'journal_busy') throw error
    }
    quietSince = performance.now()
  }
}
