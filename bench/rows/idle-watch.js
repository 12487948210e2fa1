import { equal } from 'node:assert/strict'
import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { scratch } from '../scratch.js'

const cli = fileURLToPath(new URL('../../dist/cli.cjs', import.meta.url))
const SESSIONS = 2000
const PROJECTS = 50
/** The first sync leaves garbage to collect and code to compile. */
const SETTLE_MS = 15_000
/** Long enough to hold two full rescans. */
const IDLE_MS = 120_000
const MS_PER_TICK = 10

/** User and system time, of all threads. */
function cpuMs(pid) {
  const stat = readFileSync(`/proc/${pid}/stat`, 'utf8')
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ')
  return (Number(fields[11]) + Number(fields[12])) * MS_PER_TICK
}

export async function* measure(transcripts) {
  if (process.platform !== 'linux') return
  yield* await Promise.all([idle(transcripts), idle(transcripts, scratch())])
}

async function idle(transcripts, remote) {
  const env = { HOME: scratch() }
  for (let index = 0; index < SESSIONS; index++) {
    const sessionId = `00000000-0000-4000-8000-${String(index).padStart(12, '0')}`
    const folder = join(env.HOME, '.claude', 'projects', `-bench-${index % PROJECTS}`)
    const record = transcripts.shortRecords[index % transcripts.shortRecords.length]
    mkdirSync(folder, { recursive: true })
    writeFileSync(join(folder, `${sessionId}.jsonl`), `${JSON.stringify({ ...record, sessionId })}\n`)
  }

  for (const args of remote
    ? [
        ['key', 'create'],
        ['remote', 'add', remote],
      ]
    : [])
    execFileSync(process.execPath, [cli, ...args], { env, stdio: 'ignore' })
  const child = spawn(process.execPath, [cli, 'watch', '--discover'], { env, stdio: ['ignore', 'ignore', 'pipe'] })
  const closed = once(child, 'close')
  try {
    await new Promise((resolve) => {
      child.stderr.on('data', (text) => String(text).includes('Watching') && resolve()).on('end', resolve)
    })
    await sleep(SETTLE_MS)
    equal(child.exitCode, null)
    const before = cpuMs(child.pid)
    await sleep(IDLE_MS)
    const spentMs = cpuMs(child.pid) - before
    return {
      name: `an idle \`watch --discover\` over ${SESSIONS} files${remote ? ', with a folder as its remote' : ''}, time against 1% of a core`,
      value: spentMs / (IDLE_MS / 100),
      atMost: 1,
      detail: `${spentMs} ms of CPU in ${IDLE_MS / 1000} s`,
    }
  } finally {
    child.kill()
    await closed
  }
}
