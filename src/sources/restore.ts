import { existsSync, realpathSync } from 'node:fs'
import { resolve } from 'node:path'
import { descendantsOf } from '../../projections/session-queries.js'
import type { SessionRow } from '../../projections/sessions.js'
import type { SourceState, SourceWatermark } from '../../projections/sources.js'
import { listWatermarks } from '../../projections/watermarks.js'
import type { Log } from '../log/log.js'
import { checkOptions, is, WORK_RULES } from '../model/check.js'
import { invalidInput, JournalError, toJournalError } from '../model/journal-error.js'
import { defined } from '../model/json.js'
import { take } from '../model/page.js'
import type { WorkOptions } from '../model/progress.js'
import { fullPath } from '../model/source.js'
import { scanSessions } from '../sessions/list-sessions.js'
import { resolveSession } from '../sessions/resolve-session.js'
import { isMissing } from '../sessions/session-info.js'
import { readExtents } from './extents.js'
import type { Warning } from './report.js'
import { type Outcome, restoreFile } from './restore-file.js'

export interface RestoreOptions extends WorkOptions {
  /** These sessions, found as by `resolve`, with their subagents. */
  ids?: string[]
  /** Every session that is not deleted. */
  all?: boolean
  /** Only the files that are gone from their place. */
  missing?: boolean
  /** Under this folder, at their path below the synced folder, instead of in place. */
  to?: string
  /** An earlier version of a file that was rewritten, counted from 1. A file with fewer comes in its last. */
  generation?: number
  dryRun?: boolean
  /** Replaces a file that differs, after journaling it. */
  force?: boolean
}

export interface RestoreReport {
  restored: string[]
  unchanged: string[]
  conflicts: string[]
  /** The reason for each conflict. */
  warnings: Warning[]
  /** The sessions that had a file restored, without their subagents. */
  sessions: { id: string; format: string; cwd?: string }[]
}

export function checkRestoreOptions(options: RestoreOptions): void {
  const flags = { all: is.boolean, missing: is.boolean, dryRun: is.boolean, force: is.boolean }
  checkOptions(options, { ids: is.texts, to: is.text, generation: is.integer(1), ...flags, ...WORK_RULES })
  if (!options.ids?.length && !options.all && !options.missing)
    throw invalidInput('Say what to restore: ids, all or missing.')
}

export async function restore(log: Log, options: RestoreOptions & { signal: AbortSignal }): Promise<RestoreReport> {
  const { generation, onProgress } = options
  const report: RestoreReport = { restored: [], unchanged: [], conflicts: [], warnings: [], sessions: [] }
  const plan = await chooseFiles(log, options, report.warnings)
  const to = options.to && (existsSync(options.to) ? realpathSync(options.to) : resolve(options.to))
  const total = plan.flatMap(({ sources }) => sources).reduce((sum, { detail }) => sum + detail.size, 0)
  const taken = new Set<string>()
  let done = 0
  const onBytes = (count: number): void => {
    done += count
    onProgress?.({ done: Math.min(done, total), total, unit: 'bytes' })
  }

  for (const { session, sources } of plan) {
    const extents = await readExtents(log.db, session.sessionId, generation)
    const before = report.restored.length
    for (const source of sources) {
      const target = { host: log.host, root: to ?? source.detail.root, path: source.detail.path }
      const path = fullPath(target)
      // Copies from two synced folders can meet at one path. The later sync comes first, and is not forced away.
      const force = options.force && !taken.has(path)
      const file = { ...options, source, extents: extents.get(source.detail.source) ?? [], target, force, onBytes }
      const outcome = await restoreFile(log, file).catch(asConflict)
      if (typeof outcome !== 'string') {
        report.conflicts.push(path)
        report.warnings.push({ kind: 'skipped', path, message: outcome.conflict })
      } else if (!taken.has(path)) report[outcome].push(path)
      taken.add(path)
    }
    if (report.restored.length > before && session.relation !== 'subagent') {
      report.sessions.push(defined({ id: session.sessionId, format: session.format, cwd: session.cwd ?? undefined }))
    }
  }
  onProgress?.({ done: total, total, unit: 'bytes' })
  for (const paths of [report.restored, report.unchanged, report.conflicts]) paths.sort()
  return report
}

/** A file that cannot be written, or whose events are damaged, does not stop the others. */
function asConflict(error: unknown): Outcome {
  const { code, message } = toJournalError(error)
  if (code === 'io_error' || code === 'journal_corrupt') return { conflict: message }
  throw error
}

async function chooseFiles(
  log: Log,
  options: RestoreOptions,
  warnings: Warning[],
): Promise<{ session: SessionRow; sources: SourceWatermark[] }[]> {
  const { ids, missing, to, generation = 1 } = options
  const plan = []
  let generations = 1
  for (const session of await chooseSessions(log, options)) {
    const sources: SourceWatermark[] = []
    for (const source of (
      await listWatermarks<SourceState>(log.db, 'source', { sessionIds: [session.sessionId] })
    ).reverse()) {
      generations = Math.max(generations, source.detail.generation)
      if (missing && !isMissing(log, source)) continue
      if (to !== undefined || (log.hostScope ?? source.host) === source.host) sources.push(source)
      else if (ids)
        warnings.push({
          kind: 'skipped',
          path: source.path as string,
          message: `It is a file of ${source.host}. Restore it to a folder.`,
        })
    }
    if (sources.length > 0) plan.push({ session, sources })
  }
  if (generation > generations)
    throw invalidInput(`No file has a generation ${generation}. The last is ${generations}.`)
  return plan
}

async function chooseSessions(log: Log, { ids = [], all }: RestoreOptions): Promise<SessionRow[]> {
  if (all || ids.length === 0) return take(scanSessions(log, { includeSubagents: true }), Number.POSITIVE_INFINITY)
  const chosen = new Map<string, SessionRow>()
  const isKept = ({ status }: SessionRow): boolean => status === 'active' || status === 'archived'
  for (const id of ids) {
    const session = await resolveSession(log.db, id)
    if (!isKept(session))
      throw new JournalError(
        'session_deleted',
        `The session "${session.sessionId}" is ${session.status}, so it is not restored.`,
      )
    const family = [session, ...(await descendantsOf(log.db, session.sessionId, 'subagent'))].filter(isKept)
    if (family.every(({ sourceCount }) => sourceCount === 0)) {
      throw invalidInput(
        `The session "${session.sessionId}" was not synced from a file, so there is none to restore. Export it instead.`,
      )
    }
    for (const member of family) chosen.set(member.sessionId, member)
  }
  return [...chosen.values()]
}
