// The real agents, against a mock model. Run with `npm run test:agents [-- FILE -t NAME]`.
//
//   test.each(agents)('$name resumes', async (agent) => {
//     const box = await sandbox()
//     const { id } = await box.turn(agent, 'Count the pears', { replies: [agent.shell('echo seven'), 'Seven pears'] })
//     await box.ok('sync', '--discover')
//     box.wipe(agent)
//     await box.ok('restore', id)
//     const { history } = await box.turn(agent, 'And now?', { resume: id })
//     expect(history).toContain('Seven pears')
//   })
//
// A resume counts only if `history`, which is what reached the model, holds the earlier turns.
// A turn's options: `resume` (an id or 'latest'), `replies`, `cwd`, `env`, and `flags` for the agent.
// A reply is a text, `agent.shell(command)`, `{ call: { name, input } }`, `{ status: 400 }`, or a function of the
// request that gives one. `withholdEnd: true` beside `text` or `call` leaves the stream open.
import { existsSync, mkdirSync, rmSync } from 'node:fs'
import { networkInterfaces } from 'node:os'
import { dirname, join } from 'node:path'
import { expect, inject, vi } from 'vitest'
import { installed } from '../../../scripts/real-agents/install.js'
import { scratch, write } from '../../support/scratch.js'
import { startModel } from './model.js'
import { startProcess } from './processes.js'

export { claudeCode } from './drivers/claude-code.js'
export { codex } from './drivers/codex.js'
export { geminiCli } from './drivers/gemini-cli.js'
export { opencode } from './drivers/opencode.js'
export { pi } from './drivers/pi.js'

const DRIVERS = Object.values(import.meta.glob('./drivers/*.ts', { eager: true })).flatMap(Object.values)

/** The drivers of the agents that this machine can run. */
export const agents = DRIVERS.filter(({ command }) => installed(command))

/** Waits until `check` no longer throws. */
export const until = (check) => vi.waitFor(check, { timeout: 90_000, interval: 100 })

/** A new machine: an empty `home`, a `project` folder beside it under `root`, and a `model`. The journal is the home's. */
export async function sandbox() {
  if (Object.keys(networkInterfaces()).join() !== 'lo') throw new Error('Run these tests with npm run test:agents')
  const root = scratch()
  const [home, project, tmp] = ['home', 'shop', 'tmp'].map((name) => join(root, name))
  for (const folder of [home, project, tmp]) mkdirSync(folder)
  const model = await startModel()
  const place = { home, tmp, url: model.url }
  const importers = agents.flatMap(({ hasDatabase, command }) =>
    hasDatabase ? dirname(installed(command).program) : [],
  )
  const pathWith = (nodeFolder) => [nodeFolder, ...importers, '/usr/bin', '/bin'].join(':')
  const env = Object.assign(
    { HOME: home, XDG_DATA_HOME: join(home, '.local/share'), TMPDIR: tmp, PATH: pathWith(dirname(process.execPath)) },
    ...DRIVERS.map((agent) => agent.env(place)),
  )

  /** Starts any program in this home. `stdin: 'pipe'` keeps its input open, as `child.stdin`. */
  const spawn = (program, args, options = {}) =>
    startProcess(program, args, { cwd: project, ...options, env: { ...env, ...options.env } })

  /** Writes the agent's settings where there are none. Each start does so; call it to edit them before the first. */
  function configure(agent) {
    mkdirSync(join(home, agent.folder), { recursive: true })
    for (const [path, content] of Object.entries(agent.settings(place))) {
      if (!existsSync(join(home, path))) write(join(home, path), content)
    }
  }

  /** Starts the agent with exactly these arguments. `id()` is the session that it has named so far. */
  function launch(agent, args, { replies = [], ...options } = {}) {
    configure(agent)
    model.replies = [...replies]
    const { program, nodeFolder } = installed(agent.command)
    const run = spawn(program, args, { ...options, env: { PATH: pathWith(nodeFolder), ...options.env } })
    const lines = () => run.stdout.match(/^\{.*\}(?=\n)/gm) ?? []
    run.id = () =>
      lines()
        .map((line) => agent.idOf(JSON.parse(line)))
        .find(Boolean)
    return run
  }

  /** Starts a turn, to watch or `kill()` it. */
  const start = (agent, prompt, { resume, flags = [], ...options } = {}) =>
    launch(agent, agent.args({ prompt, resume, flags }), options)

  /** Runs a turn to its end, whatever that is. `history` is the first request's, and empty if none came. */
  async function attempt(agent, prompt, options) {
    const before = model.requests.length
    const run = start(agent, prompt, options)
    const outcome = await run.ended
    const requests = model.requests.slice(before)
    return { ...outcome, id: run.id(), requests, history: requests[0]?.history ?? '' }
  }

  /** Runs a turn that must reach the model and succeed. */
  async function turn(agent, prompt, options) {
    const outcome = await attempt(agent, prompt, options)
    expect(outcome.status, outcome.stderr + outcome.stdout).toBe(0)
    expect(outcome.history, outcome.stderr + outcome.stdout).not.toBe('')
    return outcome
  }

  const startCli = (args, options) => spawn(process.execPath, [join(inject('dist'), 'cli.cjs'), ...args], options)

  /** Runs the built command in this home: `{ status, stdout, stderr }`. */
  const cli = (...args) => startCli(args).ended

  /** Runs the built command with `--json`. It must succeed, and this is what it printed. */
  async function ok(...args) {
    const { status, stdout, stderr } = await cli(...args, '--json')
    expect(status, stderr + stdout).toBe(0)
    return JSON.parse(stdout)
  }

  /** Removes the agent's whole folder, with its settings. */
  const wipe = (agent) => rmSync(join(home, agent.folder), { recursive: true, force: true })

  return { root, home, project, env, model, spawn, configure, launch, start, attempt, turn, startCli, cli, ok, wipe }
}
