import { listRuns, type RunRow, runIdOf, runStream, runs } from '../../../projections/runs.js'
import type { Commit } from '../../log/commit.js'
import { bodyOf } from '../../log/event-row.js'
import type { Log } from '../../log/log.js'
import { checkName, checkOptions, is } from '../../model/check.js'
import { newId } from '../../model/ids.js'
import { JournalError } from '../../model/journal-error.js'
import { take } from '../../model/page.js'
import { APPEND_RULES, type AppendOptions } from '../append.js'
import { Batch, type Records } from '../batch.js'
import { type Hold, hold, keepAlive, LEASE_KEY, liveHold, readHolds } from '../holders.js'
import { type SessionTarget, submit } from '../session-command.js'
import { asRun, holdKey, interruptRun, NO_LEASE, pulseKey } from './close-run.js'
import { Run } from './run.js'

const CANCEL_POLL_MS = 100
const SWEEP_MS = 2000
const PULSE_MS = 3000

export interface StartRunOptions extends AppendOptions {
  /** A new ULID by default. One that was used before fails with `run_exists`. */
  id?: string
  /** Messages, appended in the same commit. */
  input?: Records
}

interface Owned {
  run: Run
  controller: AbortController
  release(): void
}

/** Keeps this process's runs alive, and ends those of dead ones. */
export class RunKeeper {
  readonly #log: Log
  readonly #owned = new Map<string, Owned>()
  #stopListening: (() => void) | undefined

  constructor(log: Log) {
    this.#log = log
    if (!log.readOnly) log.every(SWEEP_MS, () => this.sweep())
  }

  async start(target: SessionTarget, options: StartRunOptions): Promise<Run> {
    const { limits } = this.#log
    checkOptions(options, { ...APPEND_RULES, id: is.anything, input: is.anything })
    const { id = newId(), input = [] } = options
    checkName('A run id', id, limits)
    const batch = new Batch(input, options, this.#log)
    const { sessionId, leaseId = NO_LEASE } = target
    const held: Hold = { sessionId, key: holdKey(id), holderId: leaseId, ttlMs: limits.heartbeatMs }
    const pulse: Hold = { ...held, key: pulseKey(id), ttlMs: Math.min(PULSE_MS, held.ttlMs) }
    const beat = (commit: Commit): void => {
      hold(commit, held)
      hold(commit, pulse)
    }

    const earlier = await submit<string | undefined>(target, options, {
      when: ['new', 'active'],
      bytes: batch.bytes,
      describe: () => `startRun ${options.id}\n${batch.describe()}`,
      repeated: ({ stream }) => runIdOf(stream),
      want(commit): void {
        commit.wantStream(runStream(id))
        batch.want(commit, sessionId)
      },
      async decide(write): Promise<undefined> {
        if ((await write.commit.sequenceOf(runStream(id))) > 0) throw await idIsTaken(write.commit, id)
        if (!write.session && batch.length === 0) await write.emit({ type: 'session.created', ...bodyOf({}) })
        await batch.append(asRun(write, id))
        await write.emit({ stream: runStream(id), type: 'run.started', ...bodyOf({}) })
        beat(write.commit)
      },
    })
    if (earlier === undefined) return this.#own(target, id, keepAlive(this.#log, pulse, beat))
    const owned = this.#owned.get(earlier)
    if (!owned) throw runExists(earlier)
    return owned.run
  }

  owns(runId: string): boolean {
    return this.#owned.has(runId)
  }

  /** The open runs, and whether each one's owner is still there. One that is only silent may yet come back. */
  async openRuns({ id }: { id?: string } = {}): Promise<{ run: RunRow; live: boolean; silent: boolean }[]> {
    const open = await listRuns(this.#log.db, { id, open: true })
    if (open.length === 0) return []
    const live = await readHolds(this.#log, id === undefined ? undefined : open[0]?.sessionId)
    // The text of one that has ended is left to the lease's holder.
    return open
      .filter(({ sessionId, endedAt }) => endedAt === null || !live(sessionId, LEASE_KEY))
      .map((run) => {
        const isHeld = (key: string): boolean => this.owns(run.key) || live(run.sessionId, key) !== undefined
        return { run, live: isHeld(holdKey(run.key)), silent: !isHeld(pulseKey(run.key)) }
      })
  }

  /** Marks the runs of dead owners as interrupted, and says how many there were. */
  async sweep(): Promise<number> {
    if (this.#log.readOnly) return 0
    const dead = (await this.openRuns()).filter(({ live }) => !live).reverse()
    return (await Promise.all(dead.map(({ run }) => this.#interrupt(run.sessionId, run.key)))).filter(Boolean).length
  }

  /** Tells this process's runs of a cancel, an interruption or a purge. */
  async listen(): Promise<void> {
    const owned = [...this.#owned.values()]
    const open = new Map((await listRuns(this.#log.db, { open: true })).map((run) => [run.key, run]))
    for (const { run, controller, release } of owned) {
      if (open.get(run.id)?.status === 'running') continue
      // One that its owner has just ended is no longer open either.
      const [{ status = 'purged' } = {}] = await listRuns(this.#log.db, { id: run.id })
      if (status !== 'finished' && status !== 'failed')
        controller.abort(new JournalError('aborted', `The run "${run.id}" was ${status}.`))
      if (open.get(run.id)?.endedAt !== null) release()
    }
  }

  #own(target: SessionTarget, id: string, stopHeartbeat: () => void): Run {
    const controller = new AbortController()
    const forget = this.#log.beforeClosing(() => {
      const interrupted = this.#interrupt(target.sessionId, id, { leaving: true })
      queueMicrotask(() => controller.abort(new JournalError('journal_closed', 'The journal was closed.')))
      return interrupted
    })
    const release = (): void => {
      stopHeartbeat()
      forget()
      this.#owned.delete(id)
      if (this.#owned.size > 0) return
      this.#stopListening?.()
      this.#stopListening = undefined
    }
    const run = new Run(target, id, controller.signal, release)
    this.#owned.set(id, { run, controller, release })
    this.#stopListening ??= this.#log.every(CANCEL_POLL_MS, () => this.listen())
    return run
  }

  /** Checks again under the lock, since the owner may have sent a heartbeat meanwhile. */
  #interrupt(sessionId: string, id: string, { leaving = false } = {}): Promise<boolean> {
    return this.#log.submit({
      bytes: 0,
      async decide(commit): Promise<boolean> {
        const run = await commit.rows.get(runs, sessionId, id)
        if (!run || run.open === null || (!leaving && (await liveHold(commit, sessionId, holdKey(id))))) return false
        const wasAtWork = run.endedAt === null
        await interruptRun(commit, run)
        return wasAtWork
      },
    })
  }
}

/** To a tenant, another's run does not exist. Its first event says whose it is, also after a purge. */
async function idIsTaken(commit: Commit, id: string): Promise<JournalError> {
  const [first] = await take(commit.eventsAfter(runStream(id), 0), 1)
  if (commit.tenant === undefined || commit.tenant === first?.meta?.tenant) return runExists(id)
  return new JournalError('session_not_found', `There is no session for the run "${id}". Use a new id.`)
}

function runExists(id: string): JournalError {
  return new JournalError(
    'run_exists',
    `The run "${id}" was started before. Follow it with journal.run(id), or use a new id.`,
  )
}
