import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { inject, onTestFinished } from 'vitest'
import { transcriptPath } from './claude-code.js'
import { jsonl, scratch, write } from './scratch.js'

/** Starts a real process, which does not outlive the test. `env` adds to the scratch home's variables. */
export function startNode(args, { env, stdio = ['ignore', 'pipe', 'pipe'], ...options } = {}) {
  const child = spawn(process.execPath, args, { env: { ...process.env, ...env }, stdio, ...options })
  onTestFinished(() => void child.kill('SIGKILL'))
  return child
}

export async function outcomeOf(child) {
  const read = (stream) => (stream && !stream.destroyed ? text(stream) : '')
  const [stdout, stderr, [status]] = await Promise.all([read(child.stdout), read(child.stderr), once(child, 'close')])
  return { status, stdout, stderr }
}

export const startCli = (args, options) => startNode([join(inject('dist'), 'cli.cjs'), ...args], options)

/** Runs the built command to its end: `{ status, stdout, stderr }`. */
export const runCli = (args, options) => outcomeOf(startCli(args, options))

/** The command, bound to one journal. `cli.json(…)` adds `--json`, and gives the parsed stdout as `body`. */
export function cliFor(journal) {
  const cli = (...args) => runCli(['--journal', journal, ...args])
  cli.json = async (...args) => {
    const outcome = await cli(...args, '--json')
    return { ...outcome, body: JSON.parse(outcome.stdout) }
  }
  return cli
}

/** A Claude Code folder that the command has synced. `sessions` maps each id to its records. */
export async function synced(sessions) {
  const root = scratch()
  const journal = join(scratch(), 'journal.db')
  const files = Object.entries(sessions).map(([id, records]) => write(transcriptPath(root, id), jsonl(records)))
  const cli = cliFor(journal)
  const { status, stderr } = await cli('sync', root)
  if (status !== 0) throw new Error(`The sync exited with ${status}: ${stderr}`)
  return { root, journal, files, cli }
}
