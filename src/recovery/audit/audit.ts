import { setImmediate as yieldToEventLoop } from 'node:timers/promises'
import type { Agent } from '../../agents/agent.js'
import { lastPosition } from '../../log/event-queries.js'
import type { Log } from '../../log/log.js'
import { checkOptions, is, WORK_RULES } from '../../model/check.js'
import { throwIfAborted } from '../../model/journal-error.js'
import { defined } from '../../model/json.js'
import type { WorkOptions } from '../../model/progress.js'
import { scanSessions } from '../../sessions/list-sessions.js'
import type { RunKeeper } from '../../sessions/runs/run-keeper.js'
import type { Sources } from '../../sources/sources.js'
import { backups } from './checks/backups.js'
import { type AuditedAgent, changedSources, missingSources } from './checks/changed-sources.js'
import { conversations } from './checks/conversations.js'
import { damagedEvents, recoveredGaps } from './checks/damaged-events.js'
import { withMendableFiles } from './checks/mendable-files.js'
import { missingBases } from './checks/missing-bases.js'
import { partedSessions } from './checks/parted-sessions.js'
import { replayedProjections, stalledProjections } from './checks/projections.js'
import { shrunkenDocuments, storedSources } from './checks/stored-sources.js'
import { archivedTwins, caseTwins } from './checks/twins.js'
import { heldUpSinks, interruptedRuns, unfinishedErasures, unfinishedPurges } from './checks/unfinished-work.js'
import { type AuditItem, type Check, type Finding, guarded } from './finding.js'

export interface AuditOptions extends WorkOptions {
  /** Also verifies every hash, and compares sources byte for byte and projections with a replay. */
  deep?: boolean
  /** Also verifies the backup or the remote in this folder or bucket. */
  backup?: string
}

export interface AuditReport {
  /** `needs_manual_review` if anything is unsafe to repair, else `warn` if anything is repairable. */
  status: 'ok' | 'warn' | 'needs_manual_review'
  /** `ok` counts the sessions with no finding but notes; the others count findings. */
  summary: { ok: number; repairable: number; unsafeToRepair: number }
  items: AuditItem[]
}

export const AUDIT_RULES = { deep: is.boolean, backup: is.name, ...WORK_RULES }

/** All that an audit looks at. */
export interface Audited {
  log: Log
  runs: RunKeeper
  sources: Sources
}

/** A repair takes the `repairing` checks in their order, and each sees what those before it mended. */
export async function loadChecks(agents: readonly Agent[]): Promise<Record<'repairing' | 'all', Check[]>> {
  const own: AuditedAgent[] = []
  for (const { name, retention, checks } of agents) own.push({ name, retention, ...(await checks?.()) })
  const repairing = [
    stalledProjections,
    unfinishedErasures,
    unfinishedPurges,
    replayedProjections,
    interruptedRuns,
    changedSources,
    ...own.flatMap((agent) => agent.repairing ?? []),
  ]
  const all: Check[] = [
    damagedEvents,
    recoveredGaps,
    backups,
    ...repairing,
    (inspection) => missingSources(inspection, own),
    (inspection) => missingBases(inspection, agents),
    shrunkenDocuments,
    withMendableFiles([storedSources, conversations], agents),
    (inspection) => partedSessions(inspection, agents),
    archivedTwins,
    caseTwins,
    ...own.flatMap((agent) => agent.reporting ?? []),
    heldUpSinks,
    async function* (inspection) {
      yield* (await import('./checks/hooks.js')).hooks(inspection, agents)
    },
  ]
  return { repairing, all }
}

/** Looks at the journal and at the folders that it follows, and changes neither. */
export async function audit(audited: Audited, options: AuditOptions = {}): Promise<AuditReport> {
  const { log, sources } = audited
  checkOptions(options, AUDIT_RULES)
  return log.task(options.signal, async (signal) => {
    const items = new Map<string, AuditItem>()
    const checks = await loadChecks(sources.agents)
    for await (const finding of inspect(audited, checks.all, { ...options, signal })) {
      const identity = identityOf(finding)
      if (!items.has(identity)) items.set(identity, toItem(finding))
    }
    // A file that a repair will make readable needs no person.
    for (const item of items.values())
      if (item.path && item.category === 'repairable') items.delete(identityOf({ ...item, kind: 'unreadable_source' }))
    return summarise(log, [...items.values()])
  })
}

export async function* inspect(
  { log, runs, sources: { ingestion } }: Audited,
  checks: readonly Check[],
  { deep = false, backup, signal, onProgress }: AuditOptions & { signal: AbortSignal },
): AsyncGenerator<Finding> {
  const total = await lastPosition(log.db)
  let done = 0
  for (const [index, check] of checks.entries()) {
    // Each check has an equal part of one scale, so that a bar never runs backwards.
    const pause = async (share = 0): Promise<void> => {
      done = Math.max(done, Math.floor((total * (index + Math.min(share, 1))) / checks.length))
      onProgress?.({ done, total, unit: 'events' })
      await yieldToEventLoop()
      throwIfAborted(signal)
    }
    yield* guarded({}, check({ log, runs, ingestion, deep, backup, signal, pause }))
    await pause(1)
  }
}

/** Several checks can run into the same damaged event or unreadable file, each on its way to something else. */
export function identityOf({ kind, sessionId, path, recommendation }: AuditItem): string {
  if (kind === 'damaged_event') return recommendation
  return JSON.stringify(kind === 'unreadable_source' ? [kind, path] : [kind, sessionId, path, recommendation])
}

export function toItem({ fix: _, ...item }: Finding): AuditItem {
  return defined(item)
}

async function summarise(log: Log, items: AuditItem[]): Promise<AuditReport> {
  const faults = items.filter(({ category }) => category !== 'note')
  const affected = new Set(faults.map(({ sessionId }) => sessionId))
  let ok = 0
  for await (const { sessionId } of scanSessions(log, { includeSubagents: true })) if (!affected.has(sessionId)) ok++
  const repairable = faults.filter(({ category }) => category === 'repairable').length
  const unsafeToRepair = faults.length - repairable
  const status = unsafeToRepair > 0 ? 'needs_manual_review' : repairable > 0 ? 'warn' : 'ok'
  return { status, summary: { ok, repairable, unsafeToRepair }, items }
}
