import { setTimeout as sleep } from 'node:timers/promises'
import { listRuns, RUN_STATUSES, type RunRow, type RunStatus, runStream, runs } from '../../../projections/runs.js'
import type { LogReader } from '../../log/event-queries.js'
import { bodyOf, decodeEvent } from '../../log/event-row.js'
import { Freshness } from '../../log/freshness.js'
import type { Log } from '../../log/log.js'
import { EventTail } from '../../log/subscribe.js'
import { checkName, checkOptions, is } from '../../model/check.js'
import { invalidInput, JournalError } from '../../model/journal-error.js'
import { defined } from '../../model/json.js'
import { Cursor, DEFAULT_PAGE_SIZE, PAGE_RULES, type Page, type PageOptions } from '../../model/page.js'
import { submit } from '../session-command.js'
import { WRITE_RULES, type WriteOptions } from '../session-write.js'
import { chunksIn } from './chunk-group.js'
import { cutRunShort } from './close-run.js'
import { runWrite } from './run.js'
import type { RunKeeper } from './run-keeper.js'
import { watchOwner } from './watch-owner.js'

const STOP_POLL_MS = 20
/** An owner hears of a cancel within a tenth of a second. */
const STOP_WAIT_MS = 5000

export interface RunInfo {
  id: string
  sessionId: string
  status: RunStatus
  phase?: string
  error?: string
  chunks: number
  startedAt: string
  endedAt?: string
}

export interface RunsOptions extends PageOptions {
  sessionId?: string
  status?: RunStatus
}

export interface StreamOptions {
  /** The index of the last chunk that the caller has. Chunks count from 1. */
  after?: number
  /** Ends the stream quietly. The run goes on. */
  signal?: AbortSignal
  /** Also ends it once the owner has been silent for three seconds, as after a crash on another host. */
  untilSilent?: boolean
}

/** A run as any process sees it. */
export class RunHandle {
  readonly id: string
  readonly #log: Log
  readonly #keeper: RunKeeper

  /** @internal */
  constructor(log: Log, keeper: RunKeeper, id: string) {
    checkName('A run id', id, log.limits)
    this.id = id
    this.#log = log
    this.#keeper = keeper
  }

  async info(): Promise<RunInfo | undefined> {
    const [run] = await this.#log.read(async (db) => {
      await this.#keeper.sweep()
      return listRuns(db, { id: this.id })
    })
    return run && toRunInfo(run)
  }

  /**
   * Aborts the run's signal, in whichever process has it. The run stays open until its owner calls `finish` or `fail`,
   * and its text is kept as partial. A run that has ended stays as it is.
   */
  async cancel(options: WriteOptions = {}): Promise<void> {
    checkOptions(options, WRITE_RULES)
    const { sessionId } = (await this.info()) ?? (await this.#refuseWrite())
    const cancellation = runWrite(sessionId, this.id, 'cancel', async ({ commit, emit }) => {
      const run = await commit.rows.get(runs, sessionId, this.id)
      if (run?.status === 'running' && run.open === null)
        throw invalidInput(`The run "${this.id}" is another machine's. Cancel it there.`)
      if (run?.status === 'running') await emit({ stream: runStream(this.id), type: 'run.cancelled', ...bodyOf({}) })
    })
    await submit({ log: this.#log, sessionId }, options, cancellation)
    await this.#log.read(() => this.#keeper.listen())
  }

  /**
   * Cancels the run, and resolves once it has ended. If its owner has been silent for three seconds, or takes five, it
   * is interrupted.
   */
  async stop(): Promise<void> {
    await this.cancel()
    const deadline = performance.now() + STOP_WAIT_MS
    for (;;) {
      const open = await this.#log.read(() => this.#keeper.openRuns({ id: this.id }))
      const { run, live, silent } = open[0] ?? {}
      if (!run || run.endedAt !== null) return
      if (!live || silent || performance.now() >= deadline) return this.#interrupt(run.sessionId)
      await sleep(STOP_POLL_MS)
    }
  }

  /** The chunks so far, then each new one, until the run ends. */
  async *stream(options: StreamOptions = {}): AsyncGenerator<{ index: number; chunk: unknown }> {
    checkOptions(options, { after: is.integer(-1), signal: is.signal, untilSilent: is.boolean })
    const { after = 0, signal, untilSilent } = options
    await this.#require()
    let abandoned = false
    const tail = new EventTail(this.#log, { stream: runStream(this.id) }, signal)
    while (!tail.isStopped) {
      const row = await tail.next()
      if (row) {
        const event = decodeEvent(row, this.#log.formats)
        if (event.type === 'erased' || ENDINGS.test(event.type)) return
        if (event.type !== 'run.written') continue
        let freshness = new Freshness()
        for (const [nth, { chunk }] of chunksIn(event).entries()) {
          const index = event.header.index + nth
          if (tail.isStopped) return
          if (freshness.hasExpired) {
            // A slow reader must not go on with what a purge has erased.
            if (!(await this.info())) return
            freshness = new Freshness()
          }
          if (index > after) yield { index, chunk }
        }
        continue
      }
      if (abandoned) return
      await tail.wait((wake) =>
        watchOwner(this.#log, this.#keeper, { runId: this.id, until: untilSilent ? 'silent' : 'dead' }, () => {
          abandoned = true
          wake()
        }),
      )
    }
  }

  #interrupt(sessionId: string): Promise<void> {
    const interruption = runWrite(sessionId, this.id, 'stop', async (write) => {
      const run = await write.commit.rows.get(runs, sessionId, this.id)
      if (run && run.endedAt === null) await cutRunShort(write, run, 'interrupted', { unanswered: true })
    })
    return submit({ log: this.#log, sessionId }, {}, interruption)
  }

  /** A tenant's write to another's run fails as one to that run's session would. */
  async #refuseWrite(): Promise<never> {
    const [anothers] = await this.#log.whole.read((db) => listRuns(db, { id: this.id }))
    if (!anothers || this.#log.tenant === undefined) throw runNotFound(this.id)
    throw new JournalError(
      'session_not_found',
      `There is no session for the run "${this.id}". Take an id from the list of runs.`,
    )
  }

  async #require(): Promise<RunInfo> {
    const info = await this.info()
    if (!info) throw runNotFound(this.id)
    return info
  }
}

export function runNotFound(id: string): JournalError {
  return new JournalError('run_not_found', `There is no run "${id}". Take an id from the list of runs.`)
}

const ENDINGS = /^run\.(finished|failed|cancelled|interrupted)$/

export function toRunInfo({ key, sessionId, status, phase, error, chunks, startedAt, endedAt }: RunRow): RunInfo {
  const times = {
    startedAt: new Date(startedAt).toISOString(),
    endedAt: endedAt === null ? undefined : new Date(endedAt).toISOString(),
  }
  return defined({ id: key, sessionId, status, phase: phase ?? undefined, error: error ?? undefined, chunks, ...times })
}

const cursors = new Cursor<[position: number]>('runs', 'number')

export async function runsPage({ db }: LogReader, keeper: RunKeeper, options: RunsOptions): Promise<Page<RunInfo>> {
  checkOptions(options, { sessionId: is.name, status: is.oneOf(...RUN_STATUSES), ...PAGE_RULES })
  const { limit = DEFAULT_PAGE_SIZE, cursor, sessionId, status } = options
  await keeper.sweep()
  const rows = await listRuns(db, { sessionId, status, before: cursors.read(cursor)?.[0] }, limit + 1)
  const page = cursors.page(rows, limit, (run) => [run.position])
  return { ...page, items: page.items.map(toRunInfo) }
}
