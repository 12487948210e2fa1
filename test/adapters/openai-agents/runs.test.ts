import { join } from 'node:path'
import { Agent, MemorySession, RunContext, Runner, RunState, setTracingDisabled, tool, Usage } from '@openai/agents'
import { assistantMessage, functionCall, modelError, ScriptedModel } from '@openai/agents/testing'
import { describe, expect, inject, test } from 'vitest'
import { agentSession, recordTools } from '../../../src/adapters/openai-agents/index.js'
import { outcomeOf, startNode } from '../../support/cli.js'
import { engines, open } from '../../support/engines.js'
import { totalOf } from '../../support/ledger.js'
import { soakTest } from '../../support/soak.js'

setTracingDisabled(true)

const parameters = { type: 'object', properties: {}, required: [], additionalProperties: false }
const pay = (options?) => tool({ name: 'pay', description: 'Pays', parameters, execute: () => 'paid', ...options })
const clerk = (steps, options?) =>
  new Agent({ name: 'Clerk', model: new ScriptedModel(steps), tools: [pay()], ...options })
const calls = (...ids) => ids.map((callId) => functionCall('pay', {}, { callId }))
const says = (text) => [assistantMessage(text)]
const outage = () => modelError(new Error('outage'))
const newRunner = () => recordTools(new Runner({ tracingDisabled: true }))

const outline = (items) =>
  items
    .map(({ callId, output, content }) =>
      callId ? `${callId}:${output?.text ?? 'call'}` : (content[0].text ?? content),
    )
    .join(' ')

describe.each(engines)('recordTools on $name', (engine) => {
  describe.each([false, true])('with stream: %s', (stream) => {
    async function setUp() {
      const target = engine.target()
      const journal = await open(target)
      const runner = newRunner()
      const session = agentSession(journal, 'chat')
      const run = async (agent, input, { by = runner, ...options } = {}) => {
        const result = await by.run(agent, input, { session, stream, ...options })
        await result.completed
        return result
      }
      return { target, journal, session, run, history: async () => outline(await session.getItems()) }
    }

    test('runs that end leave what the SDK saves, and their usage', async () => {
      const { journal, session, run } = await setUp()
      const memory = new MemorySession()
      const usage = () => new Usage({ inputTokens: 10, outputTokens: 2, inputTokensDetails: { cached_tokens: 4 } })
      const paidFor = (...outputs) => outputs.map((output) => ({ output, usage: usage() }))
      const blocking = { name: 'no', execute: async () => ({ tripwireTriggered: true, outputInfo: {} }) }
      for (const options of [{ session }, { session: memory, by: new Runner({ tracingDisabled: true }) }]) {
        await run(clerk(paidFor(calls('a', 'b'), calls('c'), says('Done'))), 'Pay', options)
        const handoff = functionCall('transfer_to_Clerk', {}, { callId: 'h' })
        await run(
          clerk([calls('d'), [handoff]], { name: 'Desk', handoffs: [clerk([calls('e'), says('Done')])] }),
          'Pay',
          options,
        )
        await expect(
          run(clerk([calls('f'), says('Secret')], { outputGuardrails: [blocking] }), 'Pay', options),
        ).rejects.toThrow('guardrail')
        const asking = clerk([calls('g'), calls('i'), says('Done')], {
          tools: [pay({ needsApproval: async (_, __, id) => id === 'g' })],
        })
        const { state, interruptions } = await run(asking, 'Pay', options)
        state.approve(interruptions[0])
        await run(asking, await RunState.fromString(asking, state.toString()), options)
      }
      expect(await session.getItems()).toEqual(await memory.getItems())
      expect((await journal.usage()).total).toMatchObject({ inputTokens: 18, outputTokens: 6, cacheReadTokens: 12 })
      expect(await totalOf(journal)).toMatchObject({ inputTokens: 18, outputTokens: 6, cacheReadTokens: 12 })
    })

    test('a tool that ran stays on record when the model then fails', async () => {
      const { run, history } = await setUp()
      const context = new RunContext()
      await run(clerk([says('Later')]), 'Pay', { context })
      await expect(run(clerk([calls('a'), outage()]), 'Pay', { context })).rejects.toThrow('outage')
      expect(await history()).toBe('Pay Later Pay a:call a:paid')
      await run(clerk([calls('b'), says('Done')]), 'More', { context })
      expect(await history()).toBe('Pay Later Pay a:call a:paid More b:call b:paid Done')
    })

    test('a failed run that goes on from its state is not doubled', async () => {
      const { journal, run, history } = await setUp()
      const agent = clerk([calls('a'), says('Done')])
      const { state } = await run(agent, 'Pay', { maxTurns: 1 }).catch((error) => error)
      await run(agent, state, { maxTurns: 5, session: agentSession(journal, 'chat') })
      expect(await history()).toBe('Pay a:call a:paid Done')
    })

    test('the journal may be closed as soon as a run has failed', async () => {
      const { target, journal, run } = await setUp()
      await expect(run(clerk([calls('a')]), 'Pay', { maxTurns: 1 })).rejects.toThrow('Max turns')
      await journal.close()
      expect(outline(await agentSession(await open(target), 'chat').getItems())).toBe('Pay a:call a:paid')
    })
  })

  test('one runner keeps concurrent runs apart, in one session and in several', async () => {
    const journal = await open(engine.target())
    const runner = recordTools(newRunner())
    const run = (id, name, last) => runner.run(clerk([calls(name), last]), name, { session: agentSession(journal, id) })
    await Promise.allSettled([run('one', 'a', outage()), run('two', 'b', says('B')), run('two', 'c', says('C'))])
    expect(outline(await agentSession(journal, 'one').getItems())).toBe('a a:call a:paid')
    const [b, c] = ['b b:call b:paid B', 'c c:call c:paid C']
    expect([`${b} ${c}`, `${c} ${b}`]).toContain(outline(await agentSession(journal, 'two').getItems()))
  })

  soakTest.each(['a runner', 'run()'])('killed runs of %s, streamed and not, continue in a new process', async (by) => {
    const program = [join(import.meta.dirname, 'killed-run.js'), inject('dist'), engine.target(), by]
    expect(await outcomeOf(startNode(program))).toEqual({ status: null, stdout: '', stderr: '' })
    const { stdout } = await outcomeOf(startNode([...program, 'continue']))
    expect(JSON.parse(stdout).map(outline)).toEqual(Array(2).fill('Pay c1:call c1:paid Done?'))
  })
})

test.each(['new', 'continued'])('a save with no items still charges what a %s run has used', async (kind) => {
  const journal = await open(':memory:')
  const session = agentSession(journal, 'chat')
  const context = new RunContext()
  if (kind === 'continued') await session.addItems([{ role: 'user', content: 'Pay' }], context)
  else await session.getItems(undefined, context)
  context.usage.add(new Usage({ requests: 1, inputTokens: 7, outputTokens: 3, totalTokens: 10 }))
  await session.addItems([], context)
  expect((await journal.ledger()).items).toMatchObject([{ usage: { inputTokens: 7, outputTokens: 3 } }])
})

test('what a run has used is charged with the next write, when one fails', async () => {
  const journal = await open(':memory:')
  const session = agentSession(journal, 'chat')
  const context = new RunContext()
  const items = [{ role: 'user', content: 'Pay' }]
  await session.addItems(items, context)
  await journal.session('chat').archive()
  const transaction = {
    operationId: 'o',
    transaction: { type: 'replace_suffix', expectedSuffix: [], replacement: items },
  }
  for (const write of [
    () => session.addItems(items, context),
    () => session.replaceHistoryWithCompaction(items, context),
    () => session.applyHistoryTransaction(transaction, context),
  ]) {
    context.usage.add(new Usage({ requests: 1, inputTokens: 7, outputTokens: 3, totalTokens: 10 }))
    await expect(write()).rejects.toMatchObject({ code: 'session_archived' })
  }
  await journal.session('chat').unarchive()
  await session.addItems(items, context)
  expect(await totalOf(journal)).toMatchObject({ inputTokens: 21, outputTokens: 9 })
})

test('a compaction to no items still charges what the run has used', async () => {
  const journal = await open(':memory:')
  const session = agentSession(journal, 'chat')
  const context = new RunContext()
  await session.addItems([{ role: 'user', content: 'Pay' }], context)
  context.usage.add(new Usage({ requests: 1, inputTokens: 7, outputTokens: 3, totalTokens: 10 }))
  await session.replaceHistoryWithCompaction([], context)
  expect(await totalOf(journal)).toMatchObject({ inputTokens: 7, outputTokens: 3 })
})
