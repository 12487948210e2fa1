import { equal } from 'node:assert/strict'
import { join } from 'node:path'
import { openJournal } from '../../dist/index.js'
import { scratch } from '../scratch.js'

const SESSIONS = 1000
const CALLS_PER_SESSION = 100
const MODELS = ['claude-sonnet-4-5', 'claude-opus-4-6', 'gpt-5.4']
const START = Date.parse('2026-01-01')

/** A session starts every eight hours, and makes a call every minute with a prompt that grows past 200,000 tokens. */
const callsOf = (session) =>
  Array.from({ length: CALLS_PER_SESSION }, (_, call) => ({
    role: 'assistant',
    content: `${call}`,
    model: MODELS[session % MODELS.length],
    timestamp: new Date(START + (session * 480 + call) * 60_000).toISOString(),
    usage: { input_tokens: 10, cache_read_input_tokens: call * 3000, output_tokens: 1 },
  }))

async function bestMs(work) {
  let best = Number.POSITIVE_INFINITY
  for (let round = 0; round < 3; round++) {
    const start = performance.now()
    await work()
    best = Math.min(best, performance.now() - start)
  }
  return best
}

export async function* measure() {
  const journal = await openJournal(join(scratch(), 'journal.db'))
  for (let session = 0; session < SESSIONS; session++) await journal.session(`s${session}`).append(callsOf(session))
  await journal.search('indexed')

  const usage = (options) =>
    bestMs(async () => equal((await journal.usage(options)).total.outputTokens, SESSIONS * CALLS_PER_SESSION))
  const [byModel, byDay] = [await usage({ by: 'model' }), await usage({ timezone: 'Asia/Kolkata' })]
  const [bare, priced] = [await bestMs(() => journal.sessions()), await bestMs(() => journal.sessions({ costs: true }))]
  await journal.close()
  yield {
    name: "usage of 100,000 calls by a zone's days, time against by model",
    value: byDay / byModel,
    detail: `${byDay.toFixed(0)} ms against ${byModel.toFixed(0)} ms`,
  }
  yield {
    name: 'a page of sessions with their costs, time against without',
    value: priced / bare,
    detail: `${priced.toFixed(1)} ms against ${bare.toFixed(1)} ms`,
  }
}
