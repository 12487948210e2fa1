import { readFileSync, rmSync } from 'node:fs'
import { isDeepStrictEqual } from 'node:util'
import { AGENTS } from '../agents/agents.js'
import { JournalError } from '../model/journal-error.js'
import { orNothing } from '../model/or-nothing.js'
import type { Program } from '../sources/hook/hook-command.js'
import { statsOf } from '../sources/paths.js'
import { currentStamp, writeFileSafely } from '../sources/write-file.js'
import { type Connections, credentialsFor, environmentFor, FOR_FALLBACK } from './environment.js'
import { type Environment, type Launch, launcherPath, launcherText, launchIn } from './launcher.js'
import { launchd } from './systems/launchd.js'
import { DESCRIPTION, type ServiceSystem } from './systems/system.js'
import { systemd } from './systems/systemd.js'
import { taskScheduler } from './systems/task-scheduler.js'

export interface ServiceChange {
  /** The file that defines the service. */
  path: string
  changed: boolean
  /** Whether a service manager answered. Without one, nothing is started or stopped. */
  managed: boolean
}

export interface InstallOptions {
  program: Program
  /** The journal, with its password. */
  target: string
  connections: Connections
  dryRun?: boolean
  /** Writes nothing where no service manager answers. */
  onlyIfManaged?: boolean
}

export function thisSystem(): ServiceSystem {
  return process.platform === 'darwin' ? launchd : process.platform === 'win32' ? taskScheduler : systemd
}

const read = (path: string): Buffer | undefined => orNothing(() => readFileSync(path))
const isOurs = ({ path, encoding }: ServiceSystem): boolean => !!read(path())?.toString(encoding).includes(DESCRIPTION)

export function isServiceInstalled(): boolean {
  return isOurs(thisSystem())
}

export function installedLaunch(): Launch | undefined {
  return launchIn(
    read(launcherPath())
      ?.toString()
      .replace(/^\uFEFF/, ''),
  )
}

/** A user has one service. Installing it for another journal moves it there. */
export async function installService(options: InstallOptions): Promise<ServiceChange> {
  const { program, target, connections } = options
  const system = thisSystem()
  const path = system.path()
  const state = await system.state()
  const managed = state !== undefined
  if (!managed && options.onlyIfManaged) return { path, changed: false, managed }
  if (read(path)?.length && !isOurs(system))
    throw new JournalError('io_error', `${path} is another service, and was left as it is. Remove it first.`)

  const earlier = installedLaunch()
  const kept = earlier?.journal === program.journal ? earlier.environment : {}
  const launch = { ...program, environment: environmentFor(AGENTS, target, connections, kept) }
  // Some version managers give each shell a PATH of its own, which is no reason to restart.
  const isSame = earlier && isDeepStrictEqual(essenceOf(earlier), essenceOf(launch))
  const definition = system.definition(launcherPath(), ['watch', '--discover', '--journal', program.journal])
  const files = [launcherFile(isSame ? earlier : launch), { path, bytes: Buffer.from(definition, system.encoding) }]
  const outdated = files.filter((file) => !read(file.path)?.equals(file.bytes) || isExposed(file))
  const changed = outdated.length > 0 || (managed && !(state.enabled && state.running))
  if (changed && !options.dryRun) {
    for (const file of outdated) await save(file)
    if (managed) await system.start()
  }
  return { path, changed, managed }
}

export async function uninstallService({ dryRun }: { dryRun?: boolean }): Promise<ServiceChange> {
  const system = thisSystem()
  const path = system.path()
  const state = await system.state()
  const files = [...(isOurs(system) ? [path] : []), ...(statsOf(launcherPath()) ? [launcherPath()] : [])]
  if (!dryRun) {
    const isTheirs = !!statsOf(path) && !isOurs(system)
    if (state && files.length > 0 && !isTheirs) await system.stop(state)
    for (const file of files) rmSync(file)
  }
  return { path, changed: files.length > 0, managed: state !== undefined }
}

/** Gives this journal's service the variables of a new connection, and takes back those of a former one. */
export async function changeConnections(
  journal: string,
  target: string,
  before: Connections,
  now: Connections,
): Promise<boolean> {
  const launch = installedLaunch()
  if (launch?.journal !== journal) return false
  const [former, needed] = [credentialsFor(target, before, {}), credentialsFor(target, now, {})]
  const kept = Object.entries(launch.environment).filter(([name]) => name in needed || !(name in former))
  const added = Object.entries(needed).filter(([name]) => !(name in former))
  const environment = Object.fromEntries([...kept, ...added])
  if (isDeepStrictEqual(environment, launch.environment)) return false
  await save(launcherFile({ ...launch, environment }))
  const system = thisSystem()
  if (isOurs(system) && (await system.state())?.running) await system.start()
  return true
}

/** Takes from this journal's service those of its credentials that this process lacks. */
export function adoptCredentials(journal: string, target: string, connections: Connections): void {
  const launch = installedLaunch()
  if (launch?.journal !== journal) return
  for (const [name, value] of Object.entries(credentialsFor(target, connections, launch.environment)))
    if (value) process.env[name] = value
}

function essenceOf({ environment, ...program }: Launch): [Program, Environment] {
  return [program, Object.fromEntries(Object.entries(environment).filter(([name]) => !FOR_FALLBACK.includes(name)))]
}

interface ServiceFile {
  path: string
  bytes: Buffer
  isSecret?: boolean
}

/** Without a byte order mark, Windows PowerShell reads a script in the local code page. */
function launcherFile(launch: Launch): ServiceFile {
  const path = launcherPath()
  const bytes = Buffer.from((process.platform === 'win32' ? '\uFEFF' : '') + launcherText(launch, path))
  return { path, bytes, isSecret: true }
}

const OTHERS_MAY = 0o077

function isExposed({ path, isSecret }: ServiceFile): boolean {
  return !!isSecret && process.platform !== 'win32' && (Number(statsOf(path)?.mode) & OTHERS_MAY) !== 0
}

async function save({ path, bytes }: ServiceFile): Promise<void> {
  if (!(await writeFileSafely(path, [bytes], currentStamp(path))))
    throw new JournalError('io_error', `${path} was changed by another program meanwhile. Run this again.`)
}
