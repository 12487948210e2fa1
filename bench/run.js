import { execSync } from 'node:child_process'
import { existsSync } from 'node:fs'
import { cpus, totalmem, type } from 'node:os'
import { parseArgs } from 'node:util'
import { generatedTranscripts } from './input/generated-transcripts.js'
import { recordedTranscripts } from './input/recorded-transcripts.js'
import { enterScratchHome } from './scratch.js'

/** Each names a file in `rows/`, whose `measure(transcripts)` yields its figures. */
const ROWS = [
  'single-appends',
  'many-sessions',
  'sync',
  'bytes-on-disk',
  'load',
  'hook',
  'http',
  'postgres',
  'recovery',
  'peak-memory',
  'langgraph',
]

function line({ name, value, unit = '×', atLeast, atMost, detail }) {
  const show = (number) => `${unit === '×' ? number.toFixed(2) : Math.round(number)}${unit}`
  const met = atLeast ? value >= atLeast : value <= atMost
  const target = atLeast ? `≥ ${show(atLeast)}` : `≤ ${show(atMost)}`
  return `| ${name} | ${show(value)} | ${target}${met ? '' : ', missed'} | ${detail} |`
}

/** Their own peers are left out, so that both sides of a comparison load the same LangChain. */
function installRivals() {
  if (existsSync(new URL('node_modules', import.meta.url))) return
  const cwd = new URL('.', import.meta.url)
  execSync('npm ci --legacy-peer-deps --ignore-scripts --no-audit --no-fund', { cwd, stdio: ['ignore', 2, 2] })
}

const { values } = parseArgs({ options: { only: { type: 'string' }, transcripts: { type: 'string' } } })
const chosen = values.only?.split(',') ?? ROWS
const unknown = chosen.find((row) => !ROWS.includes(row))
if (unknown !== undefined) {
  console.error(`There is no row "${unknown}". Use ${ROWS.join(', ')}.`)
  process.exit(2)
}

if (chosen.includes('langgraph')) installRivals()
enterScratchHome()
const transcripts = values.transcripts ? recordedTranscripts(values.transcripts) : generatedTranscripts()

console.log(
  `${cpus().length} × ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, ${type()}, Node ${process.version}`,
)
console.log(`${transcripts.summary}\n`)
console.log('| measure | result | target | detail |\n|---|--:|---|---|')
for (const row of chosen) {
  const { measure } = await import(`./rows/${row}.js`)
  for await (const figure of measure(transcripts)) console.log(line(figure))
}
