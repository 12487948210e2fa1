import { dirname } from 'node:path'
import type { SessionRow } from '../../projections/sessions.js'
import type { SourceWatermark } from '../../projections/sources.js'
import type { Log } from '../log/log.js'
import { checkOptions, is, WORK_RULES } from '../model/check.js'
import { digestOf } from '../model/ids.js'
import { invalidInput } from '../model/journal-error.js'
import { defined } from '../model/json.js'
import { DEFAULT_LIMITS } from '../model/limits.js'
import type { WorkOptions } from '../model/progress.js'
import { fullPath } from '../model/source.js'
import { restoreDocuments } from './documents/restore-documents.js'
import type { Extent } from './extents.js'
import { contentOf } from './file-content.js'
import { faultOfFile } from './file-fault.js'
import { FileHistories } from './file-histories.js'
import { recordReturns } from './offload/record.js'
import { isPathMap, ProjectMap } from './project-map.js'
import type { Change } from './repaired/change.js'
import { type RepairedCopy, repairedCopy } from './repaired/repaired-copy.js'
import type { Warning } from './report.js'
import { type FileRestore, restoreFile } from './restore-file.js'
import { leadsOutOf, noteOutcome, type Outcome } from './restore-outcome.js'
import { isChosenByMap, type PlannedFile, planRestore, type RestoreChoice } from './restore-plan.js'
import { targetsOf } from './restore-targets.js'
import { removeAbandoned } from './unfinished-files.js'
import { staysInside } from './write-file.js'

export interface RestoreOptions extends RestoreChoice, WorkOptions {
  dryRun?: boolean
  /** Replaces a file that differs, after journaling it. */
  force?: boolean
  /** Writes copies that the agent can resume, in place of the exact bytes. */
  repaired?: boolean
}

export interface RestoreReport {
  restored: string[]
  unchanged: string[]
  conflicts: string[]
  /** The reason for each conflict, and what else a person should know about a file. */
  warnings: Warning[]
  /** How the repaired files differ from their originals. */
  changes: Change[]
  /** The sessions that had a file restored, without their subagents. The cwd is the one after the map. */
  sessions: { id: string; format: string; cwd?: string }[]
}

export function checkRestoreOptions(options: RestoreOptions): void {
  const flags = { all: is.boolean, missing: is.boolean, dryRun: is.boolean, force: is.boolean, repaired: is.boolean }
  const numbers = { generation: is.integer(1), source: is.integer(1) }
  checkOptions(options, { ids: is.texts, to: is.text, map: isPathMap, ...numbers, ...flags, ...WORK_RULES })
  if (isChosenByMap(options) && !options.map) throw invalidInput('Say what to restore: ids, all, missing or map.')
  if (options.source !== undefined && (!options.ids?.length || options.all))
    throw invalidInput('Each session numbers its own sources. Name the session.')
}

export async function restore(log: Log, options: RestoreOptions & { signal: AbortSignal }): Promise<RestoreReport> {
  const { generation, dryRun, onProgress, signal } = options
  const report: RestoreReport = { restored: [], unchanged: [], conflicts: [], warnings: [], changes: [], sessions: [] }
  const map = new ProjectMap(options.map)
  const targetOf = await targetsOf(log, map, options.to)
  const { files: plan, sessions: chosen } = await planRestore(log, options, targetOf, report.warnings)
  const histories = new FileHistories(log.db)
  const sessions = new Set<SessionRow>()
  const inPlace: SourceWatermark[] = []
  const tidied = new Set<string>()
  const total = plan.reduce((sum, { source }) => sum + source.detail.size, 0)
  let done = 0
  const onBytes = (count: number): void => {
    done += count
    onProgress?.({ done: Math.min(done, total), total, unit: 'bytes' })
  }

  async function attempt({ source, target, rival }: PlannedFile): Promise<Outcome | undefined> {
    const path = fullPath(target)
    if (!staysInside(path, target.root)) return leadsOutOf(target.root)
    if (!dryRun && !tidied.has(dirname(path))) removeAbandoned(dirname(path))
    tidied.add(dirname(path))
    const extents = await histories.extentsOf(source, generation)
    const warn: FileRestore['warn'] = (warning) => report.warnings.push({ ...warning, path })
    const file = { ...options, source, content: () => contentOf(log, extents, signal), target, onBytes, warn }
    if (!rival) {
      const copy = options.repaired ? await repair(log, file) : undefined
      const outcome = await restoreFile(log, copy ? { ...file, content: copy.content, isRepaired: true } : file)
      if (typeof outcome === 'string')
        for (const change of copy?.changes ?? []) report.changes.push({ path, ...change })
      return outcome
    }
    const isCopy =
      contentDigest(extents) === contentDigest(await histories.extentsOf(rival.source, generation)) ||
      (await restoreFile(log, { ...file, dryRun: true })) === 'unchanged'
    return isCopy ? undefined : { kind: 'collision', conflict: describeCollision(source, rival.source) }
  }

  for (const file of plan) {
    const path = fullPath(file.target)
    const outcome = await attempt(file).catch((error): Outcome => ({ conflict: faultOfFile(error) }))
    if (outcome) noteOutcome(report, path, outcome)
    if (outcome === 'restored' && file.session.relation !== 'subagent') sessions.add(file.session)
    if (typeof outcome === 'string' && path === file.source.path) inPlace.push(file.source)
  }
  if (!dryRun && !log.readOnly) await recordReturns(log, inPlace)
  if (!isChosenByMap(options)) await restoreDocuments(log, chosen, options, targetOf, report)
  onProgress?.({ done: total, total, unit: 'bytes' })
  for (const paths of [report.restored, report.unchanged, report.conflicts]) paths.sort()
  report.sessions = [...sessions].map(({ sessionId, format, cwd }) =>
    defined({ id: sessionId, format, cwd: map.pathOf(cwd) ?? cwd ?? undefined }),
  )
  return report
}

/** Side files, and all else that is only kept, have no records to repair. */
async function repair({ limits }: Log, { source, content, warn }: FileRestore): Promise<RepairedCopy | undefined> {
  const { format, mode, text } = source.detail
  if (text) warn({ kind: 'skipped', message: 'It is not plain lines, so it is restored as it was, and not repaired.' })
  const longestLine = Math.max(limits.recordBytes, DEFAULT_LIMITS.recordBytes)
  return mode === 'lines' ? repairedCopy({ format, content, longestLine }) : undefined
}

/** Equal for copies that were cut alike, which needs no file to compare with. */
function contentDigest(extents: readonly Extent[]): string {
  return digestOf(extents.map(({ payloadHash, length }) => `${payloadHash} ${length}`).join())
}

function describeCollision(loser: SourceWatermark, winner: SourceWatermark): string {
  const name = ({ path, sessionId, detail }: SourceWatermark): string =>
    `${path} (source ${detail.source} of "${sessionId}")`
  return `Two sources collide here. ${name(winner)} has the latest content, and goes before ${name(loser)}. Restore that source to another folder.`
}
