import { equal } from 'node:assert/strict'
import { execFile, spawn } from 'node:child_process'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { writeMixedSessions } from '../input/repeated-transcripts.js'
import { median } from '../interleave.js'
import { inScratch, scratch } from '../scratch.js'

const MESSAGES = 4000
const ROUNDS = 3
const WORK = ['sync', 'rebuild', 'audit', 'deep audit']

const program = (name) => fileURLToPath(new URL(`../responsiveness/${name}.js`, import.meta.url))

/** Alone, since another process would do some of its indexing. */
async function longestHold(file, args) {
  return JSON.parse((await promisify(execFile)(process.execPath, [program('host'), file, ...args])).stdout)
}

/** One process does the work while another appends to the same journal. */
async function longestWait(file, args) {
  const appender = spawn(process.execPath, [program('appender'), file], { stdio: ['pipe', 'pipe', 'inherit'] })
  const lines = createInterface(appender.stdout)[Symbol.asyncIterator]()
  const nextLine = async () => (await lines.next()).value
  try {
    equal(await nextLine(), 'ready')
    await longestHold(file, args)
    appender.stdin.end()
    return JSON.parse(await nextLine())
  } finally {
    appender.kill()
  }
}

export async function* measure(transcripts) {
  const root = scratch()
  const { all } = writeMixedSessions(root, transcripts.sample(MESSAGES / 2), MESSAGES)
  const rounds = Object.fromEntries(WORK.map((work) => [work, []]))
  for (let round = 0; round < ROUNDS; round++) {
    await inScratch(async (folder) => {
      for (const work of WORK) {
        const args = [work, root, String(all.length)]
        const hold = await longestHold(join(folder, 'alone.db'), args)
        rounds[work].push({ hold, wait: await longestWait(join(folder, 'shared.db'), args) })
      }
    })
  }

  for (const work of WORK) {
    const figure = (delay) => {
      const times = rounds[work].map((delays) => delays[delay])
      return { value: median(times), unit: ' ms', detail: `${Math.max(...times).toFixed(0)} ms in the worst round` }
    }
    yield { name: `longest hold of the event loop during ${work}`, atMost: 50, ...figure('hold') }
    yield { name: `longest wait of another process's append during ${work}`, ...figure('wait') }
  }
}
