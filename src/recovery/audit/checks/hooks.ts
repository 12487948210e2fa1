import { execFile } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import manifest from '../../../../package.json' with { type: 'json' }
import type { Agent } from '../../../agents/agent.js'
import type { Engine } from '../../../engines/engine.js'
import { ensure } from '../../../model/ensure.js'
import { messageOf, throwIfAborted } from '../../../model/journal-error.js'
import { orNothing } from '../../../model/or-nothing.js'
import { type Program, programOf } from '../../../sources/hook/hook-command.js'
import { type HookedAgent, hasAgentFolder, hookedAmong, placeOf } from '../../../sources/hook/hooked-agents.js'
import { namedSettings } from '../../../sources/hook/named-settings.js'
import { statsOf } from '../../../sources/paths.js'
import { realPathOf } from '../../../sources/scan/walk.js'
import { type Finding, type Inspection, note, run, unsafe } from '../finding.js'

/** One file in which an installed agent has, or could have, our hook. */
interface HookInspection {
  agent: HookedAgent
  path: string
  /** It has a hook of ours, for whichever journal. */
  isMarked: boolean
  /** It has one for this journal. */
  isSet: boolean
  finding?: Finding
}

export async function* hooks(
  { log: { engine }, signal }: Inspection,
  agents: readonly Agent[],
): AsyncGenerator<Finding> {
  const all: HookInspection[] = []
  for await (const inspected of inspectHooks(engine, agents, signal)) {
    all.push(inspected)
    if (inspected.finding) yield inspected.finding
  }
  if (!all.some(({ isSet }) => isSet)) return
  for (const { agent, path } of all)
    if (!all.some((other) => other.agent === agent && other.isMarked))
      yield note('hook_missing', { path }, `${agent.title} is installed, but has no hook. ${run('hook', 'install')}`)
}

/** Only the command knows where it is installed now, so the cure is `hook install`, and not a repair. */
export async function* inspectHooks(
  engine: Engine,
  agents: readonly Agent[],
  signal: AbortSignal,
): AsyncGenerator<HookInspection> {
  const probes = new Map<string, Promise<string | undefined>>()
  const probe = (program: Program): Promise<string | undefined> =>
    ensure(probes, JSON.stringify(program), () => whyUnrunnable(program, engine, signal, "the agent's"))

  async function isMeant(command: string): Promise<boolean> {
    const program = programOf(command)
    return !!program && (await isJournal(program.journal, engine))
  }

  for (const { agent, named } of settingsOf(hookedAmong(agents))) {
    const { title, hook } = agent
    const { path, isMarked, inspect } = await placeOf(hook, named)
    const cure = run('hook', 'install', ...(named ? ['--settings', named] : []))
    const broken = (reason: string): Finding =>
      unsafe('hook_broken', { path }, `The hook of ${title} is broken: ${reason}. ${cure}`)
    const inspected: HookInspection = { agent, path, isMarked: isMarked(), isSet: false }
    if (!inspected.isMarked) {
      if (!named && hasAgentFolder(hook)) yield inspected
      continue
    }
    try {
      const { commands, whyOff, gap, isFormer } = await inspect(isMeant)
      inspected.isSet = commands.length > 0
      let reason = whyOff
      for (const program of commands.flatMap((command) => programOf(command) ?? [])) reason ??= await probe(program)
      if (reason) inspected.finding = broken(reason)
      else if (gap) {
        const problem = `The hook of ${title} ${gap}, so it can miss a turn. ${cure}`
        inspected.finding = (isFormer ? note : unsafe)('hook_incomplete', { path }, problem)
      }
    } catch (error) {
      throwIfAborted(signal)
      inspected.finding = broken(messageOf(error).replace(/\.$/, ''))
    }
    yield inspected
  }
}

/** `--settings` names files of the first agent. */
function settingsOf(agents: readonly HookedAgent[]): { agent: HookedAgent; named?: string }[] {
  return agents.flatMap((agent, index) => {
    const { hook } = agent
    const others =
      index === 0 && 'settings' in hook && orNothing(namedSettings)?.filter((path) => path !== hook.settings())
    return [undefined, ...(others || [])].map((named) => ({ agent, named }))
  })
}

/** A hook that writes to another journal is for that journal's audit. */
export async function isJournal(target: string, { dialect, location }: Engine): Promise<boolean> {
  if (dialect === 'sqlite') return (realPathOf(target) ?? target) === (realPathOf(location) ?? location)
  const { readAddress } = await import('../../../engines/postgres/connection.js')
  return orNothing(() => readAddress(target, undefined).location) === location
}

const PROBE_WAIT_MS = 20_000
const LOAD = "require('node:module').createRequire(process.argv[1])"
/** SQLite's addon is built for one major version of Node, and is loaded only when a database is opened. */
const PROBES = { sqlite: `new (${LOAD}('better-sqlite3'))(':memory:')`, postgres: `${LOAD}('pg')` }

export async function whyUnrunnable(
  program: Program,
  { dialect }: Engine,
  signal: AbortSignal,
  whose: "the agent's" | 'your',
): Promise<string | undefined> {
  const { node, script } = program
  const gone = [node, script].find((path) => /[\\/]/.test(path) && !statsOf(path)?.isFile())
  if (gone) return `${gone} is gone, so it runs only where ${whose} PATH has one that fits`
  try {
    const args = ['-e', PROBES[dialect], realPathOf(script) ?? script]
    await runProbe(node, args, signal)
  } catch {
    throwIfAborted(signal)
    return `${node} cannot load the database's driver. With the Node that you use now, install session-journal again`
  }
  return whyTooOld(program, signal)
}

/** An upgrade can leave the former version in its place, as under another Node. Only it knows which formats it opens. */
async function whyTooOld({ node, script, journal }: Program, signal: AbortSignal): Promise<string | undefined> {
  const path = join(realPathOf(script) ?? script, '../../package.json')
  const version: unknown = orNothing(() => JSON.parse(readFileSync(path, 'utf8')).version)
  if (!version || version === manifest.version) return undefined
  try {
    await runProbe(node, [script, 'events', '--limit', '1', '--json', '--journal', journal], signal)
    return undefined
  } catch (error) {
    throwIfAborted(signal)
    const isRefused = (error as { stdout?: string }).stdout?.includes('"code":"journal_too_new"')
    return isRefused ? `${script} is version ${version}, which is too old for this journal` : undefined
  }
}

function runProbe(node: string, args: string[], signal: AbortSignal): Promise<unknown> {
  return promisify(execFile)(node, args, { signal, timeout: PROBE_WAIT_MS, windowsHide: true })
}
