import { execFileSync, spawnSync } from 'node:child_process'
import { mkdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'
import { buildSync } from 'esbuild'
import { expect, inject } from 'vitest'
import { transcriptPath, turns, uuid } from '../support/claude-code.js'
import { outcomeOf, startNode } from '../support/cli.js'
import { jsonl, scratch, write } from '../support/scratch.js'

/** In folders that opening has to make. */
export const JOURNAL_PATH = 'data/journals/journal.db'
export const SECRET = 'xyzzyplugh'

const beside = (name) => fileURLToPath(new URL(name, import.meta.url))

export const canRecord = process.platform === 'linux' && spawnSync('cc', ['--version']).status === 0
if (!canRecord) {
  const message = 'Simulating a disk needs Linux and a C compiler (cc), so its tests are skipped.'
  if (process.env.REQUIRE_SERVERS) throw new Error(message)
  console.warn(message)
}

/** Runs workload.js on each job, and gives their traces. `patch` changes the text of the library that it loads. */
export async function record(jobs, patch = (code) => code) {
  const folder = scratch()
  const preload = join(folder, 'disk.so')
  execFileSync('cc', ['-shared', '-fPIC', '-pthread', '-o', preload, beside('disk.c')])
  const placed = jobs.map((job, n) => ({ ...job, root: join(folder, `disk-${n}`), trace: join(folder, `trace-${n}`) }))
  for (const { root } of placed) mkdirSync(root)

  const child = startNode([beside('workload.js'), pathToFileURL(bundle(patch)).href], {
    // Writes through io_uring would pass the library by.
    env: { LD_PRELOAD: preload, UV_USE_IO_URING: '0' },
    stdio: 'pipe',
  })
  child.stdin.end(
    JSON.stringify({ jobs: placed, agentFolder: agentFolder(), journalPath: JOURNAL_PATH, secret: SECRET }),
  )
  expect(await outcomeOf(child)).toMatchObject({ status: 0, stderr: '' })
  return placed.map(({ trace }) => parseTrace(readFileSync(trace)))
}

function bundle(patch) {
  const entryPoints = [join(inject('dist'), 'index.js')]
  const options = { bundle: true, format: 'esm', platform: 'node', packages: 'external', write: false } as const
  const [{ text }] = buildSync({ entryPoints, ...options }).outputFiles
  return write(join(inject('dist'), `power-${process.pid}.js`), patch(text))
}

function agentFolder() {
  const root = scratch()
  for (const sessionId of [uuid(1), uuid(2)]) {
    write(transcriptPath(root, sessionId), jsonl(turns(1, 40).map((turn) => ({ ...turn, sessionId }))))
  }
  return root
}

function parseTrace(bytes) {
  const trace = []
  for (let at = 0; at < bytes.length; ) {
    const body = bytes.indexOf('\n', at) + 1
    const entry = JSON.parse(bytes.toString('utf8', at, body))
    at = body + (entry.length ?? 0)
    trace.push({ ...entry, bytes: bytes.subarray(body, at) })
  }
  return trace
}
