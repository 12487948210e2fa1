import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync, symlinkSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'
import { build } from 'esbuild'
import { afterAll, expect, test } from 'vitest'
import { AGENTS } from '../../src/agents/agents.js'
import { openJournal } from '../../src/index.js'
import { saveFiles } from '../agents/sample.js'
import { scratch, write } from '../support/scratch.js'
import { SEED } from '../support/seeded.js'
import { sized } from '../support/soak.js'

const CASES = {
  splitter: { quick: 25, soak: 800 },
  readers: { quick: 40, soak: 1200 },
  stores: { quick: 0, soak: 20 },
  settings: { quick: 5, soak: 100 },
  pages: { quick: 10, soak: 300 },
  wal: { quick: 0, soak: 200 },
  salvaging: { quick: 0, soak: 4 },
  segments: { quick: 10, soak: 300 },
  backup: { quick: 0, soak: 15 },
  remote: { quick: 0, soak: 200 },
}

/** FUZZ_SECONDS runs each target for that long, and FUZZ_CASE runs the one case of that number. */
const seconds = Number(process.env.FUZZ_SECONDS ?? 0)
const only = process.env.FUZZ_CASE
const HANG_MS = 60_000

const inProject = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url))
const folder = realpathSync(mkdtempSync(join(tmpdir(), 'session-journal-fuzz-')))
afterAll(() => rmSync(folder, { recursive: true, force: true }))
let prepared: Promise<unknown>

for (const [target, sizes] of Object.entries(CASES)) {
  const cases = only ? 1 : sized(sizes)
  test.runIf(cases > 0 || seconds > 0)(`fuzzing ${target}`, { timeout: seconds * 1000 + 3 * HANG_MS }, async () => {
    prepared ??= Promise.all([bundle(), makeSeeds()])
    await prepared
    const { begun, finds } = await inChild({ target, cases, first: Number(only ?? 0) })
    if (seconds > 0) console.log(`${target}: ${begun} cases`)
    expect(finds, `Repeat one with TEST_SEED=${SEED} FUZZ_CASE=<number>`).toBe('')
    expect(begun).toBeGreaterThanOrEqual(cases)
  })
}

async function inChild(job) {
  const argument = JSON.stringify({ ...job, seed: SEED, seconds, folder, home: join(scratch(), 'home') })
  const child = spawn(process.execPath, ['--max-old-space-size=256', join(folder, 'run-cases.mjs'), argument])
  const watchdog = setTimeout(() => child.kill('SIGKILL'), HANG_MS)
  let [begun, finds] = [0, '']
  createInterface(child.stdout).on('line', () => {
    begun++
    watchdog.refresh()
  })
  child.stderr.on('data', (text) => {
    finds += text
  })
  const [status, signal] = await once(child, 'close')
  clearTimeout(watchdog)
  if (status !== 0) finds += `Case ${job.first + begun - 1} ${child.killed ? 'hung' : `ended in ${signal ?? status}`}.`
  return { begun, finds }
}

function bundle() {
  symlinkSync(inProject('node_modules'), join(folder, 'node_modules'), 'junction')
  return build({
    entryPoints: [inProject('test/fuzz/run-cases.ts')],
    outdir: folder,
    outExtension: { '.js': '.mjs' },
    bundle: true,
    splitting: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
  })
}

async function makeSeeds() {
  const words = {}
  for (const { name } of AGENTS) {
    saveFiles(join(folder, 'homes', name), (await import(`../agents/${name}/sample.ts`)).sample.files)
    words[name] = wordsIn(`src/agents/${name}`)
  }
  words.formats = wordsIn('src/formats')
  write(join(folder, 'words.json'), JSON.stringify(words))

  mkdirSync(join(folder, 'backup'))
  const journal = await openJournal(join(folder, 'journal.db'))
  await journal.sync(join(folder, 'homes/pi/.pi/agent/sessions'))
  for (const id of ['kept', 'purged']) await journal.session(id).append([{ role: 'user', content: id.repeat(2000) }])
  await journal.session('purged').purge()
  await journal.backup(join(folder, 'backup'))
  await journal.close()
}

/** What a reader compares with is in its source: the quoted texts, and the literal parts of its patterns. */
function wordsIn(path) {
  const source = readdirSync(inProject(path))
    .filter((name) =>
      /^(read|markup|messages|records|rows|calls|usage|conv|transcript|native|ai-|lang|open|snap)/.test(name),
    )
    .sort()
    .map((name) => readFileSync(inProject(`${path}/${name}`), 'utf8'))
    .join('\n')
    .replace(/^\s*(import |\/\/|\/?\*).*/gm, '')
  const quoted = [...source.matchAll(/'([^'\n]+)'/g)].flatMap(([, text]) => text.split('|'))
  const literal = [...source.matchAll(/[ (]\/(\S.*)\/[gimsuy]*(?=[.,)]|$)/gm)].flatMap(([, pattern]) =>
    pattern.split(/(?<!\\)(?:\[.*?(?<!\\)\]|\(\?[:=!]|[\^$|()*+?]|\{[\d,]+\})|\\[sSwdb]/),
  )
  const plain = [...quoted, ...literal].map((text) => text.replaceAll('\\n', '\n').replaceAll('\\', ''))
  return [...new Set(['user', 'assistant', 'text', ...plain])].filter(Boolean)
}
