import type { Engine } from '../engines/engine.js'
import type { LogEvent } from '../model/event.js'
import { codeOf, JournalError, toJournalError } from '../model/journal-error.js'
import { type Limits, MIB } from '../model/limits.js'
import { type Command, Commit, type CommitSettings } from './commit.js'

const BATCH_COMMANDS = 256
const BATCH_BYTES = 2 * MIB

interface Job {
  command: Command
  resolve(result: unknown): void
  reject(error: JournalError): void
  /** What to tell the caller, once the commit is on disk. */
  outcome?: { result: unknown } | { error: unknown }
}

/** Group commit: all the commands that arrive during one commit share the next one, and its fsync. */
export class CommitQueue {
  readonly #engine: Engine
  readonly #settings: CommitSettings
  readonly #limits: Limits
  readonly #onEvents: (events: LogEvent[]) => void
  readonly #waiting: Job[] = []
  #waitingBytes = 0
  #draining = false
  #last: Promise<unknown> | undefined

  constructor(engine: Engine, settings: CommitSettings, limits: Limits, onEvents: (events: LogEvent[]) => void) {
    this.#engine = engine
    this.#settings = settings
    this.#limits = limits
    this.#onEvents = onEvents
  }

  /** Resolves when the command's events are on disk. */
  submit<Result>(command: Command<Result>): Promise<Result> {
    if (this.#waiting.length >= this.#limits.queueDepth || this.#waitingBytes >= this.#limits.queueBytes) {
      return Promise.reject(
        new JournalError('journal_busy', 'Too many writes are waiting. Await some before making more.'),
      )
    }
    const result = new Promise<Result>((resolve, reject) => this.#waiting.push({ command, resolve, reject }))
    this.#waitingBytes += command.bytes
    this.#last = result
    this.#schedule()
    return result
  }

  /** Resolves when all that was submitted so far has succeeded or failed. */
  async settled(): Promise<void> {
    if (this.#draining) await this.#last?.catch(() => undefined)
  }

  #schedule(): void {
    if (this.#draining || this.#waiting.length === 0) return
    this.#draining = true
    setImmediate(async () => {
      await this.#commit(this.#takeBatch())
      this.#draining = false
      this.#schedule()
    })
  }

  #takeBatch(): Job[] {
    let count = 0
    let bytes = 0
    for (const { command } of this.#waiting) {
      if (count === BATCH_COMMANDS || (count > 0 && (command.isAlone || bytes + command.bytes > BATCH_BYTES))) break
      count++
      bytes += command.bytes
      if (command.isAlone) break
    }
    this.#waitingBytes -= bytes
    return this.#waiting.splice(0, count)
  }

  async #commit(batch: Job[]): Promise<void> {
    const options = { scope: 'log', mayGuess: batch.every(({ command }) => command.mayGuess) } as const
    let deciding = false
    try {
      const events = await this.#engine.write(async (transaction) => {
        deciding = false
        const commit = new Commit(transaction, this.#settings)
        for (const { command } of batch) command.want?.(commit)
        await commit.load()
        deciding = true
        for (const job of batch) job.outcome = await decide(job.command, commit)
        deciding = false
        commit.save()
        return commit.events
      }, options)
      for (const job of batch) settle(job)
      if (events.length > 0) this.#onEvents(events)
    } catch (error) {
      // One command's fault must not fail the others.
      if (deciding && batch.length > 1 && codeOf(error) !== 'journal_unavailable')
        for (const job of batch) await this.#commit([job])
      else for (const job of batch) job.reject(toJournalError(error))
    }
  }
}

/** A refusal is an outcome. Any other failure, or one after the command's first event, spoils the transaction. */
async function decide(command: Command, commit: Commit): Promise<Job['outcome']> {
  const before = commit.eventCount
  try {
    return { result: await command.decide(commit) }
  } catch (error) {
    if (isRefusal(error) && commit.eventCount === before) return { error }
    throw error
  }
}

function isRefusal(error: unknown): boolean {
  return error instanceof JournalError && error.cause === undefined
}

function settle({ outcome, resolve, reject }: Job): void {
  if (outcome && 'result' in outcome) resolve(outcome.result)
  else reject(toJournalError(outcome?.error))
}
