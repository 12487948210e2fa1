import { lstatSync } from 'node:fs'
import { dirname } from 'node:path'
import type { SessionRow } from '../../../projections/sessions.js'
import type { SourceWatermark } from '../../../projections/sources.js'
import type { Agent } from '../../agents/agent.js'
import type { Log } from '../../log/log.js'
import { checkOptions, is, WORK_RULES } from '../../model/check.js'
import { invalidInput } from '../../model/journal-error.js'
import { defined } from '../../model/json.js'
import { fullPath, isShared, stampOf } from '../../model/source.js'
import { NeedFinder } from '../needs.js'
import { checkReplaceable } from '../offload/open-files.js'
import { statsOf, withSlashes } from '../paths.js'
import { faultOfFile } from '../report.js'
import { recordReturns } from '../stores/files/offload-marks.js'
import { awaitClockStep } from '../stores/files/source-file.js'
import { STORE_KINDS } from '../stores/kinds.js'
import type { Ingestion } from '../stores/store-kind.js'
import { removeAbandoned, staysInside, writeFileSafely } from '../write-file.js'
import { chooseSessions } from './choose-sessions.js'
import { chooseTimes } from './file-times.js'
import { rememberMoves } from './remember-moves.js'
import {
  CHANGED_MEANWHILE,
  type Copy,
  DIFFERS,
  isChosenByMap,
  LEFT_AS_IT_IS,
  noteOutcome,
  type Outcome,
  type PlannedFile,
  type Restoration,
  type RestoreOptions,
  type RestoreReport,
} from './restoration.js'
import { isPathMap, ProjectMap, targetsOf } from './targets.js'

export function checkRestoreOptions(options: RestoreOptions): void {
  const flags = { all: is.boolean, missing: is.boolean, dryRun: is.boolean, force: is.boolean, repaired: is.boolean }
  const numbers = { generation: is.integer(1), source: is.integer(1) }
  checkOptions(options, { ids: is.texts, to: is.text, map: isPathMap, ...numbers, ...flags, ...WORK_RULES })
  if (isChosenByMap(options) && !options.map) throw invalidInput('Say what to restore: ids, all, missing or map.')
  if (options.source !== undefined && (!options.ids?.length || options.all))
    throw invalidInput('Each session numbers its own sources. Name the session.')
}

export async function restore(
  log: Log,
  ingestion: Ingestion,
  agents: readonly Agent[],
  options: Restoration['options'],
): Promise<RestoreReport> {
  const { dryRun, onProgress } = options
  const report: RestoreReport = { restored: [], unchanged: [], conflicts: [], warnings: [], changes: [], sessions: [] }
  const map = new ProjectMap(agents, options.map)
  const restoration: Restoration = {
    options,
    report,
    targetOf: await targetsOf(ingestion, agents, map, options.to),
    relocationOf: (format) => agents.find(({ name }) => name === format)?.relocate ?? {},
    pathOf: (old) => map.pathOf(old),
    sessions: await chooseSessions(log, new NeedFinder(log, agents), map, options, report.warnings),
    repair: async (format, content) =>
      (await import('./repaired/repaired-copy.js')).repairedFile(log, agents, format, content),
  }
  // Where two kinds hold a file, its exact bytes go before a copy that is only equal in content.
  let plans: PlannedFile[][] = []
  for (const kind of STORE_KINDS.toReversed()) plans.push(await kind.planRestore(ingestion, restoration))
  for (const { name, planRestore } of agents) {
    if (!planRestore || !restoration.sessions.some(({ session }) => session.format === name)) continue
    const isOwn = ({ session }: PlannedFile): boolean => session?.format === name
    const own = await (await planRestore())(plans.flat().filter(isOwn), ingestion, restoration)
    plans = [...plans.map((plan) => plan.filter((file) => !isOwn(file))), own]
  }
  if (isChosenByMap(options) && plans.flat().length === 0)
    throw invalidInput('No session with files has its cwd at or below an old path of the map. Check the paths.')

  const total = plans.flat().reduce((sum, { size }) => sum + size, 0)
  let done = 0
  const onBytes = (count: number): void => {
    done += count
    onProgress?.({ done: Math.min(done, total), total, unit: 'bytes' })
  }
  const times = await chooseTimes(ingestion, agents, dryRun ? [] : plans.flat())
  const tidied = new Set<string>()
  async function attempt({ target, prepare }: PlannedFile, path: string): Promise<Outcome | undefined> {
    if (!staysInside(path, target.root)) return { conflict: `It leads out of ${target.root}, so it was not written.` }
    if (target.pulledFor !== undefined && !ingestion.stores.isPlaceOf(target.pulledFor, path))
      return {
        conflict: 'It came from another machine, and is no place for a session of its agent, so it was not written.',
      }
    if (options.onlyCreates && target.mapped)
      return { conflict: 'Its project has another folder now, and only the command restores a file to a new place.' }
    if (!dryRun && !tidied.has(dirname(path))) removeAbandoned(dirname(path))
    tidied.add(dirname(path))
    const copy = await prepare()
    if (typeof copy !== 'object' || 'conflict' in copy) return copy
    const outcome = await write(copy, path, times.get(path), options, onBytes)
    if (typeof outcome === 'string') for (const change of copy.changes ?? []) report.changes.push({ path, ...change })
    return outcome
  }

  const sessions = new Set<SessionRow>()
  const placed: PlannedFile[] = []
  const returned: SourceWatermark[] = []
  for (const plan of plans) {
    const settled = new Set([report.restored, report.unchanged, report.conflicts].flat())
    for (const file of plan.filter(({ target }) => !settled.has(fullPath(target)))) {
      const { source } = file
      const path = fullPath(file.target)
      const outcome = await attempt(file, path).catch((error): Outcome => ({ conflict: faultOfFile(error) }))
      if (outcome) noteOutcome(report, path, outcome)
      for (const session of outcome === 'restored' ? (file.sessions ?? [file.session]) : [])
        if (session && session.relation !== 'subagent' && !isShared(session.sessionId)) sessions.add(session)
      if (typeof outcome === 'string') placed.push(file)
      if (typeof outcome === 'string' && path === source?.path) returned.push(source)
    }
  }
  if (!dryRun && !log.readOnly) {
    await recordReturns(log, returned)
    if (options.to === undefined) await rememberMoves(log, ingestion, restoration, placed)
  }

  onProgress?.({ done: total, total, unit: 'bytes' })
  for (const paths of [report.restored, report.unchanged, report.conflicts]) paths.sort()
  const chosen = new Map(restoration.sessions.map((one) => [one.session.sessionId, one]))
  function cwdOf({ sessionId, cwd }: SessionRow): string | undefined {
    const { move, own = [] } = chosen.get(sessionId) ?? {}
    const latest = move?.cwd ?? cwd ?? undefined
    // A map on another machine may have given the session a cwd that only that one has.
    const recorded = map.pathOf(cwd) === undefined ? own.flatMap(({ labels }) => labels?.cwd ?? []) : []
    return (recorded.length > 0 && [latest, ...recorded].find((path) => path && statsOf(path))) || latest
  }
  report.sessions = [...sessions].map((one) => defined({ id: one.sessionId, format: one.format, cwd: cwdOf(one) }))
  for (const { name, afterRestore } of dryRun ? [] : agents.filter((agent) => agent.afterRestore)) {
    const files = placed.flatMap(({ target, session, sessions: [owner = session] = [] }) =>
      owner?.format === name ? { path: withSlashes(fullPath(target)), cwd: cwdOf(owner) } : [],
    )
    if (files.length > 0) report.warnings.push(...((await afterRestore?.(files)) ?? []))
  }
  return report
}

async function write(
  copy: Copy,
  path: string,
  modifiedAt: number | undefined,
  { force, dryRun, generation, repaired, onlyCreates }: Restoration['options'],
  onBytes: (count: number) => void,
): Promise<Outcome> {
  const existing = lstatSync(path, { throwIfNoEntry: false })
  if (existing && !existing.isFile())
    return { conflict: 'Something that is not a file is in its place. Move that away.' }
  if (existing) await awaitClockStep(existing.ctimeMs)
  const settled = await copy.inspect(existing !== undefined)
  if (settled) return settled
  if (existing && onlyCreates) return LEFT_AS_IT_IS
  const mayExtend = existing && !force && !repaired && generation === undefined
  const isExtended = mayExtend && (await copy.extendsExisting?.())
  if (existing && !force && !isExtended && !(await copy.addsToExisting?.())) return DIFFERS
  if (existing) await checkReplaceable(path)
  if (dryRun) return 'restored'

  async function* counted(): AsyncGenerator<Buffer> {
    for await (const bytes of copy.content()) {
      yield bytes
      onBytes(bytes.length)
    }
  }
  // Any change since the first look at the file gives it another stamp.
  const replaces = existing && (isExtended ? stampOf(existing) : await copy.keepReplaced())
  if (!(await writeFileSafely(path, counted(), replaces, existing && checkReplaceable, modifiedAt)))
    return CHANGED_MEANWHILE
  await copy.written(existing !== undefined)
  return 'restored'
}
