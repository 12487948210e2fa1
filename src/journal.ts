import { search } from '../projections/search.js'
import { openEngine } from './engines/open-engine.js'
import type { EraseOptions, EraseResult } from './erasure/erase.js'
import type { SecretsOptions, SecretsReport } from './erasure/secrets.js'
import { type EventOptions, eventsPage, eventTypes } from './log/list-events.js'
import { Log } from './log/log.js'
import { type ProjectionQuery, projectionOf, readProjection } from './log/read-projection.js'
import { type RebuildOptions, type RebuildReport, rebuild } from './log/rebuild.js'
import { type SubscribeOptions, subscribe } from './log/subscribe.js'
import { whileLinked } from './model/abort.js'
import { addFlag } from './model/advice.js'
import { check, checkOptions, is } from './model/check.js'
import type { Cost } from './model/cost.js'
import type { JournalEvent } from './model/event.js'
import { newId } from './model/ids.js'
import { toJournalError } from './model/journal-error.js'
import { journalFlag } from './model/journal-name.js'
import { isObject } from './model/json.js'
import { type Limits, resolveLimits } from './model/limits.js'
import type { Page } from './model/page.js'
import type { WorkOptions } from './model/progress.js'
import type { SessionFilters, SessionInfo } from './model/session-info.js'
import type { Columns, UserProjection } from './model/user-projection.js'
import { configureSink } from './outbox/configured-sinks.js'
import { Outbox } from './outbox/outbox.js'
import type { Sink } from './outbox/sink.js'
import { type AuditOptions, type AuditReport, audit } from './recovery/audit/audit.js'
import { type BackupOptions, type BackupReport, backup } from './recovery/backup/backup.js'
import { type BootReport, boot, DEFAULT_BUDGET_MS, type Parts } from './recovery/boot.js'
import { type Health, health } from './recovery/health.js'
import { refold } from './recovery/refold.js'
import { type RepairReport, repair } from './recovery/repair.js'
import { type FollowRemoteOptions, followRemote } from './remote/follow.js'
import { Remote } from './remote/remote.js'
import { connectionsOf } from './service/connections.js'
import type { Connections } from './service/environment.js'
import type { Status, StatusOptions } from './service/status.js'
import { type LedgerOptions, type LedgerRow, ledgerPage } from './sessions/ledger.js'
import { type Pruned, type PruneOptions, prune } from './sessions/lifecycle/prune.js'
import { purgeTenant, type TenantPurgeResult } from './sessions/lifecycle/purge-tenant.js'
import { type VacuumResult, vacuum } from './sessions/lifecycle/vacuum.js'
import { listProjects } from './sessions/list-projects.js'
import { type ListOptions, sessionsPage } from './sessions/list-sessions.js'
import { resolveSession } from './sessions/resolve-session.js'
import { Route, type RouteInfo, type RoutesOptions, routesPage } from './sessions/route.js'
import { RunHandle, type RunInfo, type RunsOptions, runsPage } from './sessions/runs/run-handle.js'
import { RunKeeper } from './sessions/runs/run-keeper.js'
import type { SearchHit } from './sessions/search/hit-reader.js'
import { type SearchOptions, searchPage } from './sessions/search/search.js'
import { Session } from './sessions/session.js'
import { tenantLog } from './sessions/tenant-log.js'
import { sessionCost } from './sessions/usage/costs.js'
import { type UsageOptions, type UsageReport, usageReport } from './sessions/usage/usage-report.js'
import type { Handover, HandoverOptions } from './sources/handover/handover.js'
import type { OffloadOptions, OffloadReport } from './sources/offload/offload.js'
import type { SyncReport } from './sources/report.js'
import type { RestoreOptions, RestoreReport } from './sources/restore/restoration.js'
import type { SourceSpec } from './sources/scan/roots.js'
import { Sources, type SyncOptions } from './sources/sources.js'
import { type WatchOptions as WatchFilesOptions, watch } from './sources/watch/watch.js'

export interface WatchOptions extends WatchFilesOptions, FollowRemoteOptions {}

export interface JournalOptions {
  /** Does none of the work of opening, makes no journal, and refuses writes. */
  readOnly?: boolean
  /** With `false`, a journal that does not exist fails with `journal_not_found`. */
  create?: boolean
  /**
   * How long opening waits for its work, 4,000 ms by default; the rest goes on in the background. `false` leaves the
   * sources to `sync`.
   */
  reconcile?: false | { budgetMs?: number }
  /** One's own, from `defineProjection`, to keep up to date. */
  projections?: readonly UserProjection[]
  /** On PostgreSQL, the schema that holds the journal. By default the URL's `?schema=`, else `session_journal`. */
  schema?: string
  /** This program delivers to these in the background, as turns complete. */
  sinks?: readonly Sink[]
  /** Leaves the bytes of what this program purges or erases on disk until `vacuum()`, so that no writer waits for that. */
  postponeVacuum?: boolean
  /** Their defaults are in docs/guarantees.md#limits. */
  limits?: Partial<Limits>
}

/**
 * Makes or migrates the journal, marks dead runs interrupted, replays the tails of known sources, newest first, and
 * catches projections up.
 * @param target A file's path, a `postgres://` URL, or `:memory:`.
 */
export async function openJournal(target: string, options: JournalOptions = {}): Promise<Journal> {
  check('The journal', target, is.name)
  checkOptions(options, {
    readOnly: is.boolean,
    create: is.boolean,
    reconcile: (value) => (value === false || isObject(value) ? undefined : 'false or an object'),
    projections: is.list,
    sinks: is.list,
    schema: is.text,
    postponeVacuum: is.boolean,
    limits: is.object,
  })
  const { readOnly = false, reconcile = {}, postponeVacuum } = options
  if (reconcile !== false) checkOptions(reconcile, { budgetMs: is.integer(0) })
  const projections = (options.projections ?? []).map(projectionOf)
  const sinks = (options.sinks ?? []).map((sink) => configureSink(sink))
  const settings = { readOnly, create: !readOnly && options.create !== false, limits: resolveLimits(options.limits) }

  const { AGENTS, FORMATS } = await import('./agents/agents.js')
  const log = await Log.open(
    await openEngine(target, { ...settings, schema: options.schema, lockWaitMs: settings.limits.lockWaitMs }),
    { ...settings, postponeVacuum, formats: FORMATS, flag: journalFlag(target, options.schema) },
  )
  try {
    for (const projection of [search, ...projections]) log.followers.add(projection)
    const parts = { runs: new RunKeeper(log), sources: new Sources(log, AGENTS), outbox: new Outbox(log, sinks) }
    const { budgetMs = DEFAULT_BUDGET_MS } = reconcile || {}
    return new Journal(log, parts, await boot(log, parts, { budgetMs, reconcile: reconcile !== false }))
  } catch (error) {
    await log.close()
    throw addFlag(toJournalError(error), log.flag)
  }
}

/** The calls that a whole journal and one tenant's part of it share. The adapters take either. */
export class JournalScope {
  readonly #log: Log
  readonly #runs: RunKeeper

  /** @internal */
  constructor(log: Log, runs: RunKeeper) {
    this.#log = log
    this.#runs = runs
  }

  /** A handle on a session, which need not exist yet. Its id is a new ULID when left out. */
  session(id: string = newId()): Session {
    return new Session(this.#log, this.#runs, id)
  }

  /** By `updatedAt`, newest first, with agents' empty sessions last. By default the active ones, without subagents. */
  sessions(options: ListOptions = {}): Promise<Page<SessionInfo>> {
    return this.#log.read(() => sessionsPage(this.#log, options))
  }

  /** The folders in which active and archived sessions ran, in order. Each is a value for the filter `cwd`. */
  projects(filters: SessionFilters = {}): Promise<string[]> {
    return this.#log.read(() => listProjects(this.#log, filters))
  }

  /**
   * The session with the exact id, else the one id equal but for case, else the one id with that prefix. A session wins
   * over its own subagents, and `3f2a:agent-a1` names one of them.
   */
  resolve(text: string): Promise<Session> {
    return this.#log.read(async (db) => this.session((await resolveSession(db, text)).sessionId))
  }

  /** Over active and archived sessions and subagents, the best hits first. Any text is a valid query. */
  search(text: string, options: SearchOptions = {}): Promise<Page<SearchHit>> {
    return this.#log.read(() => searchPage(this.#log, text, options))
  }

  /** Each paid call once, oldest first, as it was when it was stored. Bill from this. */
  ledger(options: LedgerOptions = {}): Promise<Page<LedgerRow>> {
    return this.#log.read(() => ledgerPage(this.#log, options))
  }

  /** The tokens that active and archived sessions hold now, subagents included, and their cost at list prices. */
  usage(options: UsageOptions = {}): Promise<UsageReport> {
    return this.#log.read(() => usageReport(this.#log, options))
  }

  /** What a session and its subagents cost at list prices. One that does not exist cost nothing. */
  sessionCost(id: string): Promise<Cost> {
    return this.#log.read(() => sessionCost(this.#log, id))
  }

  /** Lists the log's events. */
  events(options: EventOptions = {}): Promise<Page<JournalEvent>> {
    return this.#log.read(() => eventsPage(this.#log, options))
  }

  /**
   * The types that the log has, sorted. Without a session the first call reads every event, and so does each of a
   * tenant's.
   */
  eventTypes(options: Pick<EventOptions, 'sessionId'> = {}): Promise<string[]> {
    return this.#log.read(() => eventTypes(this.#log, options))
  }

  /** Catches up, then follows what any process writes, at the pace of the consumer. */
  subscribe(options: SubscribeOptions = {}): AsyncGenerator<JournalEvent> {
    return subscribe(this.#log, options)
  }

  /**
   * A typed Kysely query over one of one's own projections. Running it sees every earlier write.
   *
   * A query that the database refuses fails with `invalid_input`. A read-only journal cannot catch a projection up: it
   * waits a second for a writer to do so, then fails with `projection_stalled`.
   */
  read<C extends Columns>(projection: UserProjection<C>): ProjectionQuery<C> {
    return readProjection(this.#log, projection)
  }

  /** A handle on a key that leads to one session at a time. */
  route(key: string): Route {
    return new Route(this.#log, key, (id) => this.session(id))
  }

  /** The routes that lead to a session, by key. */
  routes(options: RoutesOptions = {}): Promise<Page<RouteInfo>> {
    return this.#log.read(() => routesPage(this.#log, options))
  }

  /** A handle for following or cancelling a run, from any process. */
  run(id: string): RunHandle {
    return new RunHandle(this.#log, this.#runs, id)
  }

  /** Newest first. */
  runs(options: RunsOptions = {}): Promise<Page<RunInfo>> {
    return this.#log.read(() => runsPage(this.#log, this.#runs, options))
  }
}

/**
 * The journal as one tenant has it. Another's sessions, runs and routes do not exist here.
 *
 * A tenant's id is any text that a session's may be. Forks and subagents inherit it, whoever makes them. No tenant sees
 * a session that was begun on the journal itself. The journal's route keys are its own too, so its `routes()`, and an
 * adapter on it, do not find those of tenants.
 *
 * | name | is | when another tenant has it |
 * |---|---|---|
 * | a session's id | journal-wide | A read finds nothing. A write, or naming it as a parent, fails with `session_not_found`. A lease keeps an id that has no session yet. |
 * | a run's id | journal-wide | `info` finds nothing, and `stream` fails with `run_not_found`. `startRun`, `cancel` and `stop` fail with `session_not_found`. |
 * | a route's key, an adapter's key, an idempotency key | each tenant's own | nothing happens |
 *
 * Positions are journal-wide, so their gaps show how much the others write. Lists and searches start from the tenant's
 * own index entries, so their time goes by what it holds. On PostgreSQL that needs autovacuum, for the planner's
 * statistics.
 */
export class TenantJournal extends JournalScope {
  readonly tenant: string
  readonly #log: Log

  /** @internal */
  constructor(whole: Log, runs: RunKeeper, tenant: string) {
    const log = tenantLog(whole, tenant)
    super(log, runs)
    this.tenant = tenant
    this.#log = log
  }

  /** Purges each of the tenant's sessions, whatever its status or lease, and says where copies still are. */
  purge(options: WorkOptions = {}): Promise<TenantPurgeResult> {
    return purgeTenant(this.#log, options)
  }
}

/** The whole journal, as {@link openJournal} gives it. */
export class Journal extends JournalScope {
  /** What opening found and replayed. */
  readonly boot: BootReport
  readonly outbox: Outbox
  readonly remote: Remote
  readonly #log: Log
  readonly #runs: RunKeeper
  readonly #sources: Sources

  /** @internal */
  constructor(log: Log, { runs, sources, outbox }: Parts, report: BootReport) {
    super(log, runs)
    this.outbox = outbox
    this.remote = new Remote(log)
    this.#log = log
    this.#runs = runs
    this.#sources = sources
    this.boot = addFlag(report, log.flag)
  }

  /** @internal Whether it is of format 1, and read as it is. */
  get awaitsUpgrade(): boolean {
    return this.#log.olderTables !== undefined
  }

  /** The journal as one tenant has it. Each session that is made through it is that tenant's, for good. */
  forTenant(id: string): TenantJournal {
    return new TenantJournal(this.#log, this.#runs, id)
  }

  /** Deletes or purges old sessions, sparing pinned and archived ones. A dry run without `yes`. */
  prune(options: PruneOptions): Promise<Pruned[]> {
    return this.#advised(prune(this.#log, options))
  }

  /**
   * Removes from the disk the bytes that purges and erasures have left there. On SQLite, writers wait meanwhile.
   *
   * It first finishes any purge or erasure that was killed. With nothing pending it does nothing.
   */
  async vacuum(): Promise<VacuumResult> {
    this.#log.checkWritable()
    return this.#log.task(undefined, async (signal) => {
      // A purge or an erasure that was killed has bytes on disk, and has not asked for a vacuum yet.
      const { finishErasures } = await import('./erasure/apply-masks.js')
      const done = (await finishErasures(this.#log, signal)) || (this.#log.postponesVacuum && (await vacuum(this.#log)))
      return done ? {} : { pending: true }
    })
  }

  /** Finds keys, tokens and passwords in all that is stored, deleted sessions included. It never gives one whole. */
  async secrets(options: SecretsOptions = {}): Promise<SecretsReport> {
    const { listSecrets } = await import('./erasure/secrets.js')
    return listSecrets(this.#log, options)
  }

  /** Masks a text wherever it is stored, for good, and says where copies still are. A dry run without `yes`. */
  async erase(options: EraseOptions): Promise<EraseResult> {
    const { erase } = await import('./erasure/erase.js')
    return erase(this.#log, this.#sources.ingestion, options)
  }

  /** Copies the log's new events to a folder or to `s3://bucket/prefix`, while the journal is in use. */
  backup(place: string, options: BackupOptions = {}): Promise<BackupReport> {
    return backup(this.#log, place, options)
  }

  /** Active runs, what is behind the log, and storage. */
  health(): Promise<Health> {
    return this.#advised(this.#log.peek(() => health(this.#log, this.#runs, this.outbox)))
  }

  /** What is protected on this machine, and whether the hooks, the service and the remote work. It changes nothing. */
  async status(options: StatusOptions = {}): Promise<Status> {
    const { status } = await import('./service/status.js')
    const watched = { log: this.#log, sources: this.#sources, connections: await this.connections() }
    return this.#advised(status(watched, options))
  }

  /** @internal For the MCP server, which needs to know more of a session than a caller is told. */
  readLog<Result>(read: (log: Log) => Promise<Result>): Promise<Result> {
    return this.#log.read(() => read(this.#log))
  }

  /** @internal What a service needs credentials for. */
  connections(): Promise<Connections> {
    return this.#log.read(connectionsOf)
  }

  /** Registers files or folders and journals their tails. With none, it takes all that are known. */
  async sync(sources?: SourceSpec | readonly SourceSpec[], options: SyncOptions = {}): Promise<SyncReport> {
    const report = await this.#sources.sync(sources, options)
    report.warnings.push(...(await this.#log.task(options.signal, (signal) => refold(this.#log, signal))))
    return addFlag(report, this.#log.flag)
  }

  /** Writes agents' files back, byte for byte as they were last synced. */
  restore(options: RestoreOptions = {}): Promise<RestoreReport> {
    return this.#advised(this.#sources.restore(options))
  }

  /** @internal The restore that a server offers: a session's missing files, in place, and no change to any other. */
  putBack(id: string, signal: AbortSignal): Promise<RestoreReport> {
    return this.#advised(this.#sources.putBack(id, signal))
  }

  /** @internal */
  get readOnly(): boolean {
    return this.#log.readOnly
  }

  /** Writes a session's context as a new session of another agent, and journals it. `id` may be the start of one. */
  handover(id: string, options: HandoverOptions): Promise<Handover> {
    return this.#sources.handover(id, options)
  }

  /** Syncs as files change, delivers to the sinks and syncs with the remote, until the signal aborts or the journal closes. */
  async watch(options: WatchOptions = {}): Promise<void> {
    check('The options', options, is.object)
    const { remoteMs, onRemoteSync, ...ofFiles } = options
    checkOptions(
      { remoteMs, onRemoteSync, signal: options.signal },
      { remoteMs: is.integer(1), onRemoteSync: is.function, signal: is.signal },
    )
    const failed = new AbortController()
    await whileLinked(options.signal, failed.signal, async (signal) => {
      const parts = [
        watch(this.#log, this.#sources, { ...ofFiles, signal }),
        this.outbox.follow({ signal }),
        followRemote(this.#log, signal, options),
      ]
      try {
        await Promise.all(parts)
      } catch (error) {
        failed.abort()
        await Promise.allSettled(parts)
        throw error
      }
    })
  }

  /** Removes stale files from agents' folders, after proving that it holds every byte. A dry run without `yes`. */
  offload(options: OffloadOptions): Promise<OffloadReport> {
    return this.#advised(this.#sources.offload(options))
  }

  /** Looks for faults in the journal and in the folders that it follows, and changes neither. */
  audit(options: AuditOptions = {}): Promise<AuditReport> {
    return this.#advised(audit({ log: this.#log, runs: this.#runs, sources: this.#sources }, options))
  }

  /** Fixes an audit's repairable findings, and journals whatever that replaces. */
  repair(options: AuditOptions = {}): Promise<RepairReport> {
    return this.#advised(repair({ log: this.#log, runs: this.#runs, sources: this.#sources }, options))
  }

  /** Replays the log into new projections. Reads and writes go on meanwhile. */
  rebuild(options: RebuildOptions = {}): Promise<RebuildReport> {
    return rebuild(this.#log, options)
  }

  /** Finishes the writes that were accepted. Long work stops, and goes on at the next boot or call. */
  close(): Promise<void> {
    return this.#log.close()
  }

  async #advised<Report>(report: Promise<Report>): Promise<Report> {
    return addFlag(await report, this.#log.flag)
  }
}
