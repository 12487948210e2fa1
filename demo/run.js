import assert from 'node:assert/strict'
import { spawnSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import { cpSync, mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync, statSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join, resolve, sep } from 'node:path'
import { fileURLToPath } from 'node:url'
import colors from 'picocolors'
import { keepWorking } from './keep-working.js'

const LONG_SESSION = '8d41b7a0-2c96-4f35-b1e7-59a0d3c4f682'

const here = fileURLToPath(new URL('.', import.meta.url))
const dist = resolve(process.argv[2] ?? join(here, '..', 'dist'))
const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'session-journal-demo-')))
const projects = join(scratch, 'projects')
const journal = join(scratch, 'journal.db')

const step = (title) => console.log(`\n${colors.bold(title)}`)
const say = (text) => console.log(text.trimEnd().replace(/^(?=.)/gm, '   '))

function command(...args) {
  const env = { ...process.env, SESSION_JOURNAL: journal }
  const run = spawnSync(process.execPath, [join(dist, 'cli.cjs'), ...args], { cwd: scratch, env, encoding: 'utf8' })
  assert.equal(run.status, 0, `session-journal ${args.join(' ')} failed: ${run.stderr}${run.stdout}`)
  return run.stdout
}

function show(...args) {
  say(colors.cyan(`$ session-journal ${args.join(' ')}`))
  say(command(...args).replaceAll(scratch + sep, ''))
}

function messagesInJournal() {
  return JSON.parse(command('list', '--json')).items.find(({ id }) => id === LONG_SESSION).messageCount
}

function checksums() {
  const files = readdirSync(projects, { recursive: true }).filter((name) => statSync(join(projects, name)).isFile())
  const sha256 = (name) => createHash('sha256').update(readFileSync(join(projects, name)))
  return Object.fromEntries(files.map((name) => [name, sha256(name).digest('hex')]))
}

try {
  console.log(colors.dim(`Everything happens in ${scratch}, which is removed at the end.`))

  step('1. Journal a folder of Claude Code transcripts')
  cpSync(join(here, 'sample'), projects, { recursive: true })
  show('sync', 'projects')
  show('list')

  step('2. The agent keeps working, and the next sync is killed half-way')
  const written = messagesInJournal() + keepWorking(join(projects, '-srv-blog', `${LONG_SESSION}.jsonl`))
  const doomed = spawnSync(process.execPath, [join(here, 'doomed-sync.js'), dist, journal], { stdio: 'inherit' })
  assert.notEqual(doomed.status, 0, 'The sync ended before it was killed.')
  say(`Killed by ${doomed.signal ?? 'the system'}, with ${messagesInJournal()} of ${written} messages in the journal.`)

  step('3. The next start reconciles: it goes on from the last commit')
  show('sync')
  assert.equal(messagesInJournal(), written)
  say(`All ${written} messages are there, each once.`)

  step('4. The transcripts are deleted, and the journal still answers')
  const originals = checksums()
  say(colors.cyan('$ rm -r projects'))
  rmSync(projects, { recursive: true })
  show('usage', '--by', 'day')

  step('5. Restore them')
  show('restore', '--all')

  step('6. Compare with the originals')
  assert.deepEqual(checksums(), originals)
  say(colors.green(`All ${Object.keys(originals).length} files are identical, byte for byte.`))

  console.log(`\nNow for your own sessions: ${colors.cyan('node dist/cli.cjs sync --discover')}`)
} finally {
  rmSync(scratch, { recursive: true, force: true })
}
