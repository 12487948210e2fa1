import { writeFileSync } from 'node:fs'
import { cpus, totalmem, type } from 'node:os'
import { parseArgs } from 'node:util'
import { enterScratchHome } from '../scripts/scratch-home.js'
import { chart } from './chart.js'
import { generatedTranscripts } from './input/generated-transcripts.js'
import { recordedTranscripts } from './input/recorded-transcripts.js'
import { installPeers } from './install-peers.js'
import { scratch } from './scratch.js'

/** What `--only main` stands for. */
const MAIN_ROWS = ['chat-turn', 'single-appends', 'slow-fsync', 'many-sessions', 'load', 'sync']
/** Each names a file in `rows/`, whose `measure(transcripts)` yields its figures. */
const ROWS = [
  ...MAIN_ROWS,
  'chat-turn-cold',
  'chat-turn-shared',
  'chat-turn-peers',
  'chat-turn-adapters',
  'chat-turn-postgres',
  'chat-turn-postgres-adapters',
  'append-peers',
  'list',
  'usage',
  'tenants',
  'bytes-on-disk',
  'streamed-answer',
  'media',
  'hook',
  'boot',
  'purged-sync',
  'http',
  'idle-subscriptions',
  'idle-watch',
  'refusals',
  'postgres',
  'flat',
  'responsiveness',
  'growth',
  'recovery',
  'secrets',
  'cache-memory',
  'peak-memory',
  'remote-traffic',
  'remote-memory',
  'langgraph',
]
const CHARTED = 'append-peers'
const WITH_PEERS = [CHARTED, 'single-appends', 'chat-turn-peers', 'load', 'list', 'langgraph']

function line({ name, value, unit = '×', atLeast, atMost, detail }) {
  const show = (number) => `${unit === '×' ? number.toFixed(2) : Math.round(number)}${unit}`
  const missed = value < atLeast || value > atMost || Number.isNaN(value)
  const target = (atLeast && `≥ ${show(atLeast)}`) ?? (atMost && `≤ ${show(atMost)}`) ?? 'none'
  return `| ${name} | ${show(value)} | ${target}${missed ? ', missed' : ''} | ${detail} |`
}

function refuse(message) {
  console.error(message)
  process.exit(2)
}

const { values } = parseArgs({
  options: {
    only: { type: 'string' },
    transcripts: { type: 'string' },
    chart: { type: 'string' },
    rounds: { type: 'string' },
  },
})
const chosen = values.only?.split(',').flatMap((row) => (row === 'main' ? MAIN_ROWS : row)) ?? ROWS
const unknown = chosen.find((row) => !ROWS.includes(row))
if (unknown !== undefined) refuse(`There is no row "${unknown}". Use main, ${ROWS.join(', ')}.`)
if (values.chart && !chosen.includes(CHARTED)) refuse(`A chart needs the row ${CHARTED}.`)
if (values.rounds !== undefined) {
  if (!/^[1-9]\d*$/.test(values.rounds)) refuse('--rounds takes a whole number from 1.')
  // In the environment, so that a row which runs in a child process has it too.
  process.env.BENCH_ROUNDS = values.rounds
}

if (chosen.some((row) => WITH_PEERS.includes(row))) installPeers()
enterScratchHome(scratch())
const transcripts = values.transcripts ? recordedTranscripts(values.transcripts) : generatedTranscripts()

console.log(
  `${cpus().length} × ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, ${type()}, Node ${process.version}`,
)
console.log(`${transcripts.summary}\n`)
console.log('| measure | result | target | detail |\n|---|--:|---|---|')
const panels = []
for (const row of chosen) {
  const { measure } = await import(`./rows/${row}.js`)
  for await (const figure of measure(transcripts)) {
    console.log(line(figure))
    if (!values.chart || !figure.panel) continue
    panels.push(figure.panel)
    writeFileSync(values.chart, chart(panels))
  }
}
