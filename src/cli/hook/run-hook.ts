import { writeSync } from 'node:fs'
import { codeOf, invalidInput, toJournalError } from '../../model/journal-error.js'
import type { Hint } from '../../sources/hook/hinted-files.js'
import { syncHinted } from '../../sources/hook/sync-hinted.js'
import { EXIT } from '../exit-code.js'
import { locateJournal } from '../locate-journal.js'
import { safeLine } from '../output/terminal-text.js'
import { follow, ownBrief, runDetached, stateOf } from './follower.js'
import type { HookLine } from './hook-line.js'
import { readInput } from './read-input.js'
import { withoutPassword } from './without-password.js'

const INPUT_WAIT_MS = 2000
/** What takes longer is left to the follower. */
const SYNC_WAIT_MS = 3000
const LOCK_WAIT_MS = 250

/** Ends the process. Stdout can enter the model's context and exit code 2 blocks the agent, so it uses neither. */
export async function runHook(line: HookLine): Promise<never> {
  try {
    const brief = ownBrief()
    await (brief ? follow(locateJournal(undefined), brief) : answer(line))
    process.exit(EXIT.done)
  } catch (error) {
    tell(`error: ${toJournalError(error).message}`)
    process.exit(EXIT.failed)
  }
}

async function answer({ journal: flag, extras }: HookLine): Promise<void> {
  if (flag === '') throw invalidInput('--journal needs a value.')
  if (extras.length > 0) tell(`warning: Ignoring ${extras.join(' ')}. Add --help to see the usage.`)
  const input = await within(INPUT_WAIT_MS, readInput())
  if (!input?.sessionId && !input?.transcriptPath)
    return tell('warning: Nothing was synced. A hook reads JSON with session_id or transcript_path from stdin.')

  const { event, ...hint } = input
  const journal = withKnownPassword(locateJournal(flag))
  const state = stateOf(hint)
  const isSynced = await within(SYNC_WAIT_MS, sync(journal, hint))
  runDetached('hook', journal, { hint, seen: isSynced ? state : undefined })
  // No hook runs after a kill, and none verifies or indexes. A full sync at each start makes up for that.
  if (event === 'SessionStart') runDetached('sync', journal)
}

async function sync(journal: string, hint: Hint): Promise<boolean> {
  try {
    const warnings = await syncHinted(journal, hint, { create: true, lockWaitMs: LOCK_WAIT_MS })
    for (const { path, message } of warnings) tell(`warning: ${path}: ${message}`)
    return true
  } catch (error) {
    if (codeOf(error) !== 'journal_busy') throw error
    return false
  }
}

/** `install` leaves the password out of the settings, but the agent's environment may have the whole URL. */
function withKnownPassword(journal: string): string {
  const whole = process.env.SESSION_JOURNAL
  return whole && withoutPassword(whole) === journal ? whole : journal
}

function within<T>(ms: number, work: Promise<T>): Promise<T | undefined> {
  return Promise.race([work, new Promise<undefined>((resolve) => setTimeout(resolve, ms, undefined))])
}

function tell(text: string): void {
  try {
    writeSync(2, `${safeLine(text)}\n`)
  } catch {
    // With stderr gone there is nowhere to report that, and the work still matters.
  }
}
