import { writeFileSync } from 'node:fs'
import { cpus, totalmem, type } from 'node:os'
import { parseArgs } from 'node:util'
import { enterScratchHome } from '../scripts/scratch-home.js'
import { chart } from './chart.js'
import { generatedTranscripts } from './input/generated-transcripts.js'
import { recordedTranscripts } from './input/recorded-transcripts.js'
import { installPeers } from './install-peers.js'
import { scratch } from './scratch.js'

/** Each names a file in `rows/`, whose `measure(transcripts)` yields its figures. */
const ROWS = [
  'single-appends',
  'many-sessions',
  'sync',
  'bytes-on-disk',
  'load',
  'list',
  'hook',
  'boot',
  'http',
  'postgres',
  'flat',
  'responsiveness',
  'growth',
  'recovery',
  'peak-memory',
  'langgraph',
]
const CHARTED = ['single-appends', 'many-sessions']
const WITH_PEERS = [...CHARTED, 'load', 'list', 'langgraph']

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
  options: { only: { type: 'string' }, transcripts: { type: 'string' }, chart: { type: 'string' } },
})
const chosen = values.only?.split(',') ?? ROWS
const unknown = chosen.find((row) => !ROWS.includes(row))
if (unknown !== undefined) refuse(`There is no row "${unknown}". Use ${ROWS.join(', ')}.`)
if (values.chart && !chosen.some((row) => CHARTED.includes(row))) refuse(`A chart needs ${CHARTED.join(' or ')}.`)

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
