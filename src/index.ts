/**
 * - A call returns a promise, unless it gives a handle without reading anything, a query, a stream or an iterable.
 * - Times are ISO 8601 in UTC. A field with `?` may be left out.
 * - An unknown option fails with `invalid_input`, except in `salvage`, which passes over it.
 * - A write of a session, run or route takes {@link WriteOptions}, a list {@link PageOptions}, and long work
 *   {@link WorkOptions}.
 * - Every failure is a {@link JournalError}.
 *
 * @packageDocumentation
 */

export type { RunStatus } from '../projections/runs.js'
export type { AuditKinds } from './agents/audit-kinds.js'
export type { EraseOptions, EraseResult, Unmasked } from './erasure/erase.js'
export type {
  EraseMessagesOptions,
  EraseMessagesResult,
} from './erasure/erase-messages.js'
export type { Secret, SecretsOptions, SecretsReport } from './erasure/secrets.js'
export { readUsage } from './formats/read-usage.js'
export type { AiSdkMessage } from './formats/writers/ai-sdk-message.js'
export type { AnthropicMessage } from './formats/writers/anthropic-message.js'
export type { GeminiContent } from './formats/writers/gemini.js'
export type { OpenAiMessage } from './formats/writers/openai.js'
export type { OpenAiResponsesItem } from './formats/writers/openai-responses.js'
export type { Api } from './formats/writers/writers.js'
export {
  type Journal,
  type JournalOptions,
  type JournalScope,
  openJournal,
  type TenantJournal,
  type WatchOptions,
} from './journal.js'
export { defineProjection } from './log/define-projection.js'
export type { EventOptions } from './log/list-events.js'
export type { RebuildOptions, RebuildReport } from './log/rebuild.js'
export type { SubscribeOptions } from './log/subscribe.js'
export type { Cost } from './model/cost.js'
export type { JournalEvent } from './model/event.js'
export { type ErrorCode, JournalError } from './model/journal-error.js'
export type { Limits } from './model/limits.js'
export type { Boilerplate, Message, MessageState, Part, Role, Usage } from './model/message.js'
export type { Page, PageOptions } from './model/page.js'
export type { ModelPrices, Prices } from './model/prices.js'
export type { Progress, WorkOptions } from './model/progress.js'
export type { Parent, SessionFilters, SessionInfo, SessionStatus } from './model/session-info.js'
export type { ProjectionDefinition, ProjectionEvent, ProjectionRows, UserProjection } from './model/user-projection.js'
export type { SinkOptions } from './outbox/configured-sinks.js'
export type { DrainOptions, DrainReport, Outbox } from './outbox/outbox.js'
export type { SinkSettings } from './outbox/settings.js'
export type { Delivery, Sink } from './outbox/sink.js'
export type { SinkStatus } from './outbox/status.js'
export {
  installService,
  type ServiceOptions,
  type SetupOptions,
  type SetupReport,
  setup,
  uninstallService,
} from './protect.js'
export { replay, type SalvageOptions, salvage } from './recover.js'
export type { AuditOptions, AuditReport } from './recovery/audit/audit.js'
export type { AuditCategory, AuditItem } from './recovery/audit/finding.js'
export type { BackupOptions, BackupReport } from './recovery/backup/backup.js'
export type { BootReport } from './recovery/boot.js'
export type { Health } from './recovery/health.js'
export { createKey, importKey, type Key } from './recovery/places/key.js'
export type { RecoveryOptions, RecoveryReport } from './recovery/recover.js'
export type { RepairReport } from './recovery/repair.js'
export type { RemoteWarning } from './remote/machines.js'
export type { RemoteMachine, RemoteStatus } from './remote/membership.js'
export type { Remote } from './remote/remote.js'
export type { RemoteSyncReport } from './remote/sync.js'
export type { ServiceChange } from './service/service.js'
export type { AgentStatus, HookStatus, ServiceStatus, Status, StatusOptions } from './service/status.js'
export type { AppendOptions } from './sessions/append.js'
export type { AppendResult, Records } from './sessions/batch.js'
export type { BranchPoint } from './sessions/branches.js'
export type { ContextOptions, MessagesFor, Repair, ResumeStatus, Resumption } from './sessions/context.js'
export type { ExportOptions } from './sessions/export/export-session.js'
export type { LeaseOptions } from './sessions/lease.js'
export type { LedgerOptions, LedgerRow } from './sessions/ledger.js'
export type { CreateOptions, UpdateOptions } from './sessions/lifecycle/describe-session.js'
export type { CompactOptions, RewindOptions } from './sessions/lifecycle/edit-history.js'
export type { ForkOptions } from './sessions/lifecycle/fork.js'
export type { Pruned, PruneOptions } from './sessions/lifecycle/prune.js'
export type { PurgeResult } from './sessions/lifecycle/purge.js'
export type { TenantPurgeResult } from './sessions/lifecycle/purge-tenant.js'
export type { VacuumResult } from './sessions/lifecycle/vacuum.js'
export type { ListOptions } from './sessions/list-sessions.js'
export type { MessageOptions, TranscriptOptions } from './sessions/read-transcript.js'
export type { ResetOptions, Route, RouteInfo, RoutesOptions } from './sessions/route.js'
export type { ChunkOptions, CostOptions, Run } from './sessions/runs/run.js'
export type { RunHandle, RunInfo, RunsOptions, StreamOptions } from './sessions/runs/run-handle.js'
export type { StartRunOptions } from './sessions/runs/run-keeper.js'
export type { SearchHit } from './sessions/search/hit-reader.js'
export type { SearchOptions } from './sessions/search/search.js'
export type { Lease, Session } from './sessions/session.js'
export type { WriteOptions, WriteResult } from './sessions/session-write.js'
export type { TokenBudget } from './sessions/token-budget.js'
export type { UsageGroup, UsageOptions, UsageReport } from './sessions/usage/usage-report.js'
export type { Handover, HandoverOptions } from './sources/handover/handover.js'
export type { OffloadOptions, OffloadReport } from './sources/offload/offload.js'
export type { Discovery, SyncReport, Warning } from './sources/report.js'
export type { RestoreOptions, RestoreReport } from './sources/restore/restoration.js'
export type { SourceSpec } from './sources/scan/roots.js'
export type { SyncOptions } from './sources/sources.js'
