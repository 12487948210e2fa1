import { dirname } from 'node:path'
import type { SessionRow } from '../../projections/sessions.js'
import type { SourceWatermark } from '../../projections/sources.js'
import type { Log } from '../log/log.js'
import { checkOptions, is, WORK_RULES } from '../model/check.js'
import { digestOf } from '../model/ids.js'
import { invalidInput, toJournalError } from '../model/journal-error.js'
import { defined } from '../model/json.js'
import type { WorkOptions } from '../model/progress.js'
import { fullPath } from '../model/source.js'
import type { Extent } from './extents.js'
import { FileHistories } from './file-histories.js'
import type { Warning } from './report.js'
import { type FileRestore, type Outcome, restoreFile } from './restore-file.js'
import { type PlannedFile, planRestore, type RestoreChoice } from './restore-plan.js'
import { removeAbandoned } from './unfinished-files.js'
import { staysInside } from './write-file.js'

export interface RestoreOptions extends RestoreChoice, WorkOptions {
  dryRun?: boolean
  /** Replaces a file that differs, after journaling it. */
  force?: boolean
}

export interface RestoreReport {
  restored: string[]
  unchanged: string[]
  conflicts: string[]
  /** The reason for each conflict, and what else a person should know about a file. */
  warnings: Warning[]
  /** The sessions that had a file restored, without their subagents. */
  sessions: { id: string; format: string; cwd?: string }[]
}

export function checkRestoreOptions(options: RestoreOptions): void {
  const flags = { all: is.boolean, missing: is.boolean, dryRun: is.boolean, force: is.boolean }
  const numbers = { generation: is.integer(1), source: is.integer(1) }
  checkOptions(options, { ids: is.texts, to: is.text, ...numbers, ...flags, ...WORK_RULES })
  if (!options.ids?.length && !options.all && !options.missing)
    throw invalidInput('Say what to restore: ids, all or missing.')
  if (options.source !== undefined && (!options.ids?.length || options.all))
    throw invalidInput('Each session numbers its own sources. Name the session.')
}

export async function restore(log: Log, options: RestoreOptions & { signal: AbortSignal }): Promise<RestoreReport> {
  const { generation, dryRun, onProgress } = options
  const report: RestoreReport = { restored: [], unchanged: [], conflicts: [], warnings: [], sessions: [] }
  const plan = await planRestore(log, options, report.warnings)
  const histories = new FileHistories(log.db)
  const sessions = new Set<SessionRow>()
  const tidied = new Set<string>()
  const total = plan.reduce((sum, { source }) => sum + source.detail.size, 0)
  let done = 0
  const onBytes = (count: number): void => {
    done += count
    onProgress?.({ done: Math.min(done, total), total, unit: 'bytes' })
  }

  async function attempt({ source, target, rival }: PlannedFile): Promise<Outcome | undefined> {
    const path = fullPath(target)
    if (!staysInside(path, target.root)) return { conflict: `It leads out of ${target.root}, so it was not written.` }
    if (!dryRun && !tidied.has(dirname(path))) removeAbandoned(dirname(path))
    tidied.add(dirname(path))
    const extents = await histories.extentsOf(source, generation)
    const warn: FileRestore['warn'] = (warning) => report.warnings.push({ ...warning, path })
    const file = { ...options, source, extents, target, onBytes, warn }
    if (!rival) return restoreFile(log, file)
    const isCopy =
      contentDigest(extents) === contentDigest(await histories.extentsOf(rival.source, generation)) ||
      (await restoreFile(log, { ...file, dryRun: true })) === 'unchanged'
    return isCopy ? undefined : { kind: 'collision', conflict: describeCollision(source, rival.source) }
  }

  for (const file of plan) {
    const path = fullPath(file.target)
    const outcome = await attempt(file).catch(asConflict)
    if (typeof outcome === 'string') report[outcome].push(path)
    else if (outcome) {
      report.conflicts.push(path)
      report.warnings.push({ kind: outcome.kind ?? 'skipped', path, message: outcome.conflict })
    }
    if (outcome === 'restored' && file.session.relation !== 'subagent') sessions.add(file.session)
  }
  onProgress?.({ done: total, total, unit: 'bytes' })
  for (const paths of [report.restored, report.unchanged, report.conflicts]) paths.sort()
  report.sessions = [...sessions].map(({ sessionId, format, cwd }) =>
    defined({ id: sessionId, format, cwd: cwd ?? undefined }),
  )
  return report
}

/** Equal for copies that were cut alike, which needs no file to compare with. */
function contentDigest(extents: readonly Extent[]): string {
  return digestOf(extents.map(({ payloadHash, length }) => `${payloadHash.toString('hex')} ${length}`).join())
}

function describeCollision(loser: SourceWatermark, winner: SourceWatermark): string {
  const name = ({ path, sessionId, detail }: SourceWatermark): string =>
    `${path} (source ${detail.source} of "${sessionId}")`
  return `Two sources collide here. ${name(winner)} has the latest content, and goes before ${name(loser)}. Restore that source to another folder.`
}

/** A file that cannot be written, or whose events are damaged, does not stop the others. */
function asConflict(error: unknown): Outcome {
  const { code, message } = toJournalError(error)
  if (code === 'io_error' || code === 'journal_corrupt') return { conflict: message }
  throw error
}
