import { setTimeout as sleep } from 'node:timers/promises'
import { core } from '../../projections/core.js'
import { listWatermarks } from '../../projections/watermarks.js'
import type { Log } from '../log/log.js'
import { finishMerges } from '../log/merges.js'
import { toJournalError } from '../model/journal-error.js'
import { LONGEST_TIMER_MS } from '../model/limits.js'
import type { Outbox } from '../outbox/outbox.js'
import type { RunKeeper } from '../sessions/runs/run-keeper.js'
import { emptyReport } from '../sources/report.js'
import type { ReconcileReport, Sources } from '../sources/sources.js'
import { refold } from './refold.js'

export const DEFAULT_BUDGET_MS = 4000

export interface BootReport extends ReconcileReport {
  interruptedRuns: number
}

export interface Parts {
  runs: RunKeeper
  sources: Sources
  outbox: Outbox
}

interface BootOptions {
  budgetMs: number
  reconcile: boolean
}

/** For each watermark, replays the tail behind it. Resolves when that is done or the budget is spent; the rest goes on. */
export async function boot(
  log: Log,
  { runs, sources, outbox }: Parts,
  { budgetMs, reconcile }: BootOptions,
): Promise<BootReport> {
  const deadline = performance.now() + budgetMs
  const report: BootReport = { ...emptyReport(), pending: 0, interruptedRuns: 0 }
  if (log.readOnly) return report
  // A journal that cannot take more must still open: its owner may need it to restore.
  const warn = (error: unknown): undefined => {
    const { code, message } = toJournalError(error)
    if (code !== 'journal_closed') report.warnings.push({ kind: 'failed', path: log.engine.location, message })
  }

  report.interruptedRuns = (await runs.sweep().catch(warn)) ?? 0
  const tails = reconcile ? (await sources.reconcile(report)).done.catch(warn) : undefined
  const rest = log.task(undefined, async (signal) => {
    await resumeErasures(log, signal).catch(warn)
    await sources.finishPurges(signal).catch(warn)
    for (const problem of (await finishMerges(log, signal).catch(warn)) ?? [])
      report.warnings.push({ kind: 'failed', path: log.engine.location, message: problem })
    await tails
    await sources.finishPurges(signal).catch(warn)
    await log.followers.feedAll(signal)
    await log.followers.resumeRebuilds(reconcile ? [core, ...log.followers.all] : [], signal)
  })
  const refolded = log
    .task(undefined, async (signal) => {
      await rest.catch(() => undefined)
      report.warnings.push(...(await refold(log, signal)))
    })
    .catch(warn)
  const delivered = Promise.resolve(tails).then(() => outbox.start())
  await within(deadline - performance.now(), Promise.all([rest.catch(warn), reconcile && refolded, delivered]))
  return report
}

async function resumeErasures(log: Log, signal: AbortSignal): Promise<void> {
  if ((await listWatermarks(log.db, 'erasure')).length === 0) return
  const { finishErasures } = await import('../erasure/apply-masks.js')
  await finishErasures(log, signal, { isAwaited: false })
}

async function within(ms: number, work: Promise<unknown>): Promise<void> {
  if (ms <= 0) return
  const timer = new AbortController()
  await Promise.race([
    work,
    sleep(Math.min(ms, LONGEST_TIMER_MS), undefined, { signal: timer.signal }).catch(() => undefined),
  ])
  timer.abort()
}
