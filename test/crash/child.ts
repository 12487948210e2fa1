import { spawn } from 'node:child_process'
import { EventEmitter, once } from 'node:events'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { setTimeout } from 'node:timers/promises'
import { fileURLToPath, pathToFileURL } from 'node:url'
import { buildSync } from 'esbuild'
import { expect, inject, onTestFinished } from 'vitest'

// A hundred children start. Loading Kysely file by file, and reading certificates, would take most of their time.
const library = join(inject('dist'), `one-file-${process.pid}.js`)
buildSync({
  entryPoints: [join(inject('dist'), 'index.js')],
  outfile: library,
  bundle: true,
  format: 'esm',
  platform: 'node',
  external: ['better-sqlite3', 'pg', 'chokidar', '@secretlint/*'],
})
const withoutCertificates = () => ({ ...process.env, NODE_EXTRA_CA_CERTS: undefined })

/** One of `programs/` in a process of its own. It loads the built library, then waits for its job. */
export class Child {
  readonly reports = []
  readonly #process
  readonly #closed
  readonly #changes = new EventEmitter()
  #stderr = ''
  #ended = false

  constructor(program) {
    const path = fileURLToPath(new URL(`programs/${program}.js`, import.meta.url))
    this.#process = spawn(process.execPath, [path, pathToFileURL(library).href], { env: withoutCertificates() })
    this.#process.stderr.on('data', (text) => {
      this.#stderr += text
    })
    createInterface(this.#process.stdout).on('line', (line) => {
      this.reports.push(JSON.parse(line))
      this.#changes.emit('change')
    })
    this.#closed = once(this.#process, 'close').then(([code, signal]) => {
      this.#ended = true
      this.#changes.emit('change')
      return { code, signal, stderr: this.#stderr }
    })
    onTestFinished(async () => {
      this.#process.kill('SIGKILL')
      await this.#closed
    })
  }

  begin(job) {
    this.#process.stdin.end(JSON.stringify(job))
  }

  reported(kind) {
    return this.reports.filter((report) => report.kind === kind)
  }

  async until(kind, matches = () => true) {
    while (!this.reported(kind).some(matches)) {
      if (this.#ended) throw new Error(`The child ended before it reported "${kind}".\n${this.#stderr}`)
      await once(this.#changes, 'change')
    }
  }

  /** Resolves when the process is gone and its last report is read. */
  async killAfter(delayMs) {
    await setTimeout(delayMs)
    this.#process.kill('SIGKILL')
    expect(await this.#closed).toEqual({ code: null, signal: 'SIGKILL', stderr: '' })
  }

  signal(name) {
    this.#process.kill(name)
  }

  async succeeds() {
    expect(await this.#closed).toEqual({ code: 0, signal: null, stderr: '' })
  }
}

/** Gives out the jobs only when every child has loaded, so that they truly race. */
export async function race(program, jobs) {
  const children = jobs.map(() => new Child(program))
  await Promise.all(children.map((child) => child.until('ready')))
  for (const [index, child] of children.entries()) child.begin(jobs[index])
  await Promise.all(children.map((child) => child.succeeds()))
  return children
}

/** One child after another. Loading takes longer than a child lives, so the next loads while this one works. */
export function succession(program) {
  let waiting = new Child(program)
  return (job) => {
    const child = waiting
    waiting = new Child(program)
    child.begin(job)
    return child
  }
}
