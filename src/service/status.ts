import type { Log } from '../log/log.js'
import { pulledOrigin } from '../log/origins.js'
import { checkOptions, is } from '../model/check.js'
import { throwIfAborted, toJournalError } from '../model/journal-error.js'
import { defined } from '../model/json.js'
import { inspectHooks, isJournal, whyUnrunnable } from '../recovery/audit/checks/hooks.js'
import { counted, run } from '../recovery/audit/finding.js'
import { remoteStatus } from '../remote/membership.js'
import { findRemote } from '../remote/setting.js'
import type { Sources } from '../sources/sources.js'
import { type Coverage, coverageOf } from './agent-status.js'
import { type Connections, environmentFor, FOR_FALLBACK } from './environment.js'
import { type Launch, launcherPath } from './launcher.js'
import { installedLaunch, isServiceInstalled, thisSystem } from './service.js'

export interface StatusOptions {
  signal?: AbortSignal
}

/** Whether the sessions on this machine are still protected. */
export interface Status {
  /** No part has an `error`. */
  ok: boolean
  agents: AgentStatus[]
  hooks: HookStatus[]
  service: ServiceStatus
  remote: RemoteState | null
}

interface Checked {
  /** What is wrong, and what to run. */
  error?: string
}

export interface AgentStatus extends Checked {
  agent: string
  paths: string[]
  sessions: number
  /** When the journal last took something from it. */
  asOf: string | null
  /** How many files have what the journal lacks. */
  behind: number
  /** What keeps it current. */
  protectedBy: ('hook' | 'service')[]
}

export interface HookStatus extends Checked {
  agent: string
  path: string
  /** For this journal. */
  installed: boolean
}

export interface ServiceStatus extends Checked {
  path: string
  /** For this journal. */
  installed: boolean
  running: boolean
  /** Whether a service manager answers. */
  managed: boolean
}

export interface RemoteState extends Checked {
  place: string
  machines: { name: string; updatedAt: string }[]
  /** Events that are not sent yet. Unknown while the remote fails. */
  behind: number | null
}

export interface Watched {
  log: Log
  sources: Sources
  connections: Connections
}

export async function status(watched: Watched, options: StatusOptions): Promise<Status> {
  checkOptions(options, { signal: is.signal })
  const { log, sources } = watched
  return log.task(options.signal, async (signal) => {
    const hooks: HookStatus[] = []
    for await (const { agent, path, isSet, finding } of inspectHooks(log.engine, sources.agents, signal)) {
      const error = finding?.category === 'unsafe_to_repair' ? finding.recommendation : undefined
      hooks.push({ agent: agent.name, path, installed: isSet, ...defined({ error }) })
    }
    const service = await serviceStatus(watched, signal)
    const agents = (await coverageOf(log, sources, signal)).map((coverage) => agentStatus(coverage, hooks, service))
    const remote = await remoteState(log, service, signal)
    return { ok: ![...agents, ...hooks, service, remote].some((part) => part?.error), agents, hooks, service, remote }
  })
}

function agentStatus(coverage: Coverage, hooks: HookStatus[], service: ServiceStatus): AgentStatus {
  const { agent, paths, sessions, asOf, behind, unreadable } = coverage
  const own = hooks.filter((hook) => hook.agent === agent.name)
  const protectedBy: AgentStatus['protectedBy'] = []
  if (own.some(({ installed, error }) => installed && !error)) protectedBy.push('hook')
  if (service.running) protectedBy.push('service')
  // Where setup can do nothing for it, a watch that was started by hand may, and only its files can tell.
  const isLeftOut = paths.length > 0 && protectedBy.length === 0 && (service.managed || own.length > 0)
  let error = unreadable
  if (behind.length > 0)
    error ??= `The journal lacks what is new in ${counted(behind.length, 'file')} of ${agent.title}, such as ${behind[0]}. ${run('sync', '--discover')}`
  if (isLeftOut) error ??= `No hook or service journals ${agent.title}. ${run('setup')}`
  return { agent: agent.name, paths, sessions, asOf, behind: behind.length, protectedBy, ...defined({ error }) }
}

async function serviceStatus(watched: Watched, signal: AbortSignal): Promise<ServiceStatus> {
  const { engine } = watched.log
  const [system, launch] = [thisSystem(), installedLaunch()]
  const state = await system.state()
  const installed = isServiceInstalled() && (!launch || (await isJournal(launch.journal, engine)))
  const facts = { path: system.path(), installed, running: installed && !!state?.running, managed: !!state }
  if (!installed) return facts
  if (!state) {
    const error = `The service is installed, but no service manager answers. ${run('watch', '--discover')}`
    return { ...facts, error }
  }
  let reason = launch ? await whyUnrunnable(launch, engine, signal, 'your') : `${launcherPath()} is gone or damaged`
  if (!state.running) reason ??= `it is not running. For the reason, see ${system.logs()}`
  if (!state.enabled) reason ??= 'it does not start at login'
  if (launch) reason ??= whyOutdated(launch, watched)
  return reason ? { ...facts, error: `The service is broken: ${reason}. ${run('service', 'install')}` } : facts
}

/** A variable that this shell lacks says nothing: the service may have it from another. */
function whyOutdated({ journal, environment }: Launch, { sources, connections }: Watched): string | undefined {
  const names = Object.entries(environmentFor(sources.agents, journal, connections, environment))
    .filter(([name, value]) => value !== null && value !== environment[name] && !FOR_FALLBACK.includes(name))
    .map(([name]) => name)
  return names.length > 0 ? `it does not have this shell's ${names.join(', ')}` : undefined
}

/** A service that works has sent an event well within this time. */
const SENDING_MS = 60_000
const EVENTS_LOOKED_AT = 1000

async function remoteState(log: Log, service: ServiceStatus, signal: AbortSignal): Promise<RemoteState | null> {
  const setting = await findRemote(log.db)
  if (!setting) return null
  const [place, cure] = [setting.path, run('remote', 'sync')]
  try {
    const { machines, behind, error: failure, warnings } = await remoteStatus(log, signal)
    let error = failure && `The last sync with the remote failed. ${failure}`
    error ??= warnings.find(({ kind }) => kind !== 'waiting')?.message
    if (behind > 0 && !(service.running && (await waitedMs(log, setting.position)) < SENDING_MS))
      error ??= `The remote lacks ${counted(behind, 'event')} of this machine. ${cure}`
    return { place, machines, behind, ...defined({ error }) }
  } catch (error) {
    throwIfAborted(signal)
    return { place, machines: [], behind: null, error: `The remote fails. ${toJournalError(error).message}` }
  }
}

/** The age of this machine's first event after a position. One that was pulled has another machine's time. */
async function waitedMs({ db, engine }: Log, position: number): Promise<number> {
  const rows = await db
    .selectFrom('events')
    .select(['recordedAt', 'meta'])
    .where('position', '>', position)
    .orderBy('position')
    .limit(EVENTS_LOOKED_AT)
    .execute()
  const own = rows.find((row) => !pulledOrigin(row))
  return (await engine.now()) - Number(own?.recordedAt ?? 0)
}
