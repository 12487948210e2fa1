import { checkOptions } from '../model/check.js'
import { ensure } from '../model/ensure.js'
import { throwIfAborted, toJournalError } from '../model/journal-error.js'
import {
  AUDIT_RULES,
  type Audited,
  type AuditOptions,
  type AuditReport,
  audit,
  identityOf,
  inspect,
  loadChecks,
  toItem,
} from './audit/audit.js'
import type { AuditItem, Fix } from './audit/finding.js'

export interface RepairReport {
  repaired: AuditItem[]
  failed: (AuditItem & { error: string })[]
  /** What is left. */
  audit: AuditReport
}

const FOUND_AGAIN = 'It was found again after its repair. If an agent is at work on it, repair again later.'

/** Fixes the repairable findings, each as soon as it is found, so that none rests on what an earlier fix has changed. */
export async function repair(audited: Audited, options: AuditOptions = {}): Promise<RepairReport> {
  const { log, sources } = audited
  checkOptions(options, AUDIT_RULES)
  log.checkWritable()
  const attempts: { item: AuditItem; error: string | undefined }[] = []
  await sources.exclusive(options.signal, async (signal) => {
    const errors = new Map<Fix, Promise<string | undefined>>()
    const checks = await loadChecks(sources.agents)
    for await (const finding of inspect(audited, checks.repairing, { ...half(options, 0), signal })) {
      const { fix } = finding
      if (!fix) continue
      // Findings that share a fix come together, and a fix may hold a whole file.
      if (!errors.has(fix)) errors.clear()
      attempts.push({ item: toItem(finding), error: await ensure(errors, fix, () => attempt(fix, signal)) })
    }
    await log.followers.feedAll(signal)
  })

  const report: RepairReport = { repaired: [], failed: [], audit: await audit(audited, half(options, 1)) }
  const left = new Set(report.audit.items.map(identityOf))
  for (const { item, error = left.has(identityOf(item)) ? FOUND_AGAIN : undefined } of attempts) {
    if (error === undefined) report.repaired.push(item)
    else report.failed.push({ ...item, error })
  }
  return report
}

/** Gives the reason if it fails, which does not stop the other fixes. */
async function attempt(fix: Fix, signal: AbortSignal): Promise<string | undefined> {
  try {
    await fix()
    return undefined
  } catch (error) {
    throwIfAborted(signal)
    return toJournalError(error).message
  }
}

/** Repairing is the first half of the progress, and the audit the second. */
function half(options: AuditOptions, index: 0 | 1): AuditOptions {
  return {
    ...options,
    onProgress: ({ done, total, unit }) =>
      options.onProgress?.({ done: Math.floor((index * total + done) / 2), total, unit }),
  }
}
