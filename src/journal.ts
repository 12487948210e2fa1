import { openSqlite } from './engines/sqlite/sqlite-engine.js'
import { type EventOptions, eventsPage } from './log/list-events.js'
import { Log } from './log/log.js'
import { type RebuildOptions, type RebuildReport, rebuild } from './log/rebuild.js'
import { check, checkOptions, is } from './model/check.js'
import type { JournalEvent } from './model/event.js'
import { newId } from './model/ids.js'
import { toJournalError } from './model/journal-error.js'
import { type Limits, resolveLimits } from './model/limits.js'
import type { Page, PageOptions } from './model/page.js'
import type { WorkOptions } from './model/progress.js'
import type { SessionFilters, SessionInfo } from './model/session-info.js'
import { sessionsPage } from './sessions/list-sessions.js'
import { resolveSession } from './sessions/resolve-session.js'
import { Session } from './sessions/session.js'
import { type UsageOptions, type UsageReport, usageReport } from './sessions/usage-report.js'
import { emptyReport, type SyncReport } from './sources/report.js'
import type { RestoreOptions, RestoreReport } from './sources/restore.js'
import type { SourceSpec } from './sources/roots.js'
import { type ReconcileReport, Sources } from './sources/sources.js'

const DEFAULT_BUDGET_MS = 4000

export interface JournalOptions {
  /** Changes nothing, and makes no journal. */
  readOnly?: boolean
  /** With `false`, a journal that does not exist is an error. */
  create?: boolean
  /** How long opening may wait for the tails of known sources, or `false` to leave them to `sync`. */
  reconcile?: false | { budgetMs?: number }
  limits?: Partial<Limits>
}

export interface BootReport extends ReconcileReport {
  interruptedRuns: number
}

/**
 * Opens a journal, making it if need be, and replays whatever a crash left behind a watermark.
 * @param target A file's path, or `:memory:`.
 */
export async function openJournal(target: string, options: JournalOptions = {}): Promise<Journal> {
  check('The journal', target, is.text)
  checkOptions(options, { readOnly: is.boolean, create: is.boolean, reconcile: is.anything, limits: is.object })
  const { readOnly = false, reconcile = {} } = options
  if (reconcile !== false) checkOptions(reconcile, { budgetMs: is.integer(0) })
  const settings = { readOnly, create: !readOnly && options.create !== false, limits: resolveLimits(options.limits) }

  const log = await Log.open(
    await openSqlite(target, { ...settings, lockWaitMs: settings.limits.lockWaitMs }),
    settings,
  )
  try {
    const sources = new Sources(log)
    const boot = { ...emptyReport(), pending: 0, interruptedRuns: 0 }
    if (!readOnly && reconcile) await sources.reconcile(boot, reconcile.budgetMs ?? DEFAULT_BUDGET_MS)
    return new Journal(log, sources, boot)
  } catch (error) {
    await log.close()
    throw toJournalError(error)
  }
}

export class Journal {
  /** What opening found and replayed. */
  readonly boot: BootReport
  readonly #log: Log
  readonly #sources: Sources

  /** @internal */
  constructor(log: Log, sources: Sources, boot: BootReport) {
    this.#log = log
    this.#sources = sources
    this.boot = boot
  }

  /** A handle on a session, which need not exist yet. Its id is a new ULID when left out. */
  session(id: string = newId()): Session {
    return new Session(this.#log, id)
  }

  /** Newest first. By default the active ones, without subagents. */
  sessions(options: SessionFilters & PageOptions = {}): Promise<Page<SessionInfo>> {
    return this.#log.read(() => sessionsPage(this.#log, options))
  }

  /** The session with the exact id, else the one id equal but for case, else the one id with that prefix. */
  resolve(text: string): Promise<Session> {
    return this.#log.read(async (db) => this.session((await resolveSession(db, text)).sessionId))
  }

  /** Tokens of active and archived sessions, subagents included. */
  usage(options: UsageOptions = {}): Promise<UsageReport> {
    return this.#log.read(() => usageReport(this.#log, options))
  }

  events(options: EventOptions = {}): Promise<Page<JournalEvent>> {
    return this.#log.read((db) => eventsPage(db, options))
  }

  /** Registers files or folders and journals their tails. With none, it takes all that are known. */
  sync(sources?: SourceSpec | readonly SourceSpec[], options: WorkOptions = {}): Promise<SyncReport> {
    return this.#sources.sync(sources, options)
  }

  /** Writes agents' files back, byte for byte as they were last synced. */
  restore(options: RestoreOptions = {}): Promise<RestoreReport> {
    return this.#sources.restore(options)
  }

  /** Replays the log into new projections. Reads and writes go on meanwhile. */
  rebuild(options: RebuildOptions = {}): Promise<RebuildReport> {
    return rebuild(this.#log, options)
  }

  /** Finishes the writes that were accepted. Long work stops, and goes on at the next boot or call. */
  close(): Promise<void> {
    return this.#log.close()
  }
}
