import { join } from 'node:path'
import { AIMessage, HumanMessage, RemoveMessage } from '@langchain/core/messages'
import { Command, interrupt, MessagesAnnotation, START, StateGraph } from '@langchain/langgraph'
import { emptyCheckpoint, INTERRUPT, uuid6 } from '@langchain/langgraph-checkpoint'
import { describe, expect, inject, test, vi } from 'vitest'
import { checkpointer } from '../../src/adapters/langgraph/index.js'
import { langGraph } from '../../src/formats/langgraph.js'
import { replay } from '../../src/index.js'
import { take } from '../../src/model/page.js'
import { Recent } from '../../src/model/recent.js'
import { cliFor, outcomeOf, startNode } from '../support/cli.js'
import { engines, open } from '../support/engines.js'
import { inputsOf } from '../support/ledger.js'
import { code, texts } from '../support/messages.js'
import { scratch } from '../support/scratch.js'
import { soakTest } from '../support/soak.js'
import { agent } from './langgraph-agent.js'

const chat = { configurable: { thread_id: 'chat' } }
const ask = (graph, city, config = chat) =>
  graph.invoke({ messages: [{ role: 'user', content: `I am in ${city}` }] }, config)
const said = ({ messages }) => messages.map(({ text }) => text)
const stateOf = async (journal, config = chat) => (await checkpointer(journal).get(config))?.channel_values
const stored = async (journal) => JSON.stringify((await journal.session('chat').records()).items)
const put = (saver, config, channel_values) =>
  saver.put(
    config,
    { ...emptyCheckpoint(), id: uuid6(0), channel_values },
    { source: 'loop', step: 0, parents: {} },
    {},
  )

describe.each(engines)('on $name', ({ target }) => {
  soakTest('a killed graph goes on in a new process, without running its tool again', async () => {
    const journal = target()
    const run = (...args) =>
      outcomeOf(startNode(['test/adapters/langgraph-program.js', inject('dist'), journal, ...args]))
    expect(await run('I am in Oslo')).toEqual({ status: null, stdout: 'looked up Oslo\n', stderr: '' })
    expect(await run()).toEqual({ status: 0, stdout: 'human,ai,tool,ai\n', stderr: '' })
    const { messages } = (await cliFor(journal).json('show', 'chat')).body
    expect(messages.map(({ role }) => role)).toEqual(['user', 'assistant', 'tool', 'assistant'])
  })

  test('a thread is listed, shown, searched, replayed from a backup and purged', async () => {
    const journal = await open(target())
    const graph = agent(checkpointer(journal))
    await ask(graph, 'Oslo')
    const state = await ask(graph, 'Lima')

    expect((await journal.sessions()).items).toMatchObject([
      { id: 'chat', format: 'langgraph', title: 'I am in Oslo', messageCount: 8, usage: { inputTokens: 40 } },
    ])
    expect((await journal.session('chat').transcript()).items.slice(0, 4)).toMatchObject([
      { role: 'user', text: 'I am in Oslo' },
      { model: 'scripted', parts: [{ type: 'tool_call', callId: 'call-1', name: 'weather', input: { city: 'Oslo' } }] },
      { role: 'tool', parts: [{ type: 'tool_result', callId: 'call-1', output: 'sunny in Oslo' }] },
      { role: 'assistant', text: 'answer 3' },
    ])
    expect((await journal.search('sunny Lima')).items).toMatchObject([{ sessionId: 'chat', role: 'tool' }])

    const [backup, copy] = [join(scratch(), 'backup'), target()]
    await journal.backup(backup)
    await replay(backup, { to: copy })
    expect(said(await stateOf(await open(copy)))).toEqual(said(state))

    await journal.session('chat').purge()
    expect((await graph.getState(chat)).values).toEqual({})
    expect((await ask(graph, 'Rome')).messages).toHaveLength(4)
  })

  test('a deleted thread is gone for every checkpointer, and its id can be used again', async () => {
    const journal = await open(target())
    const graph = agent(checkpointer(journal))
    await ask(graph, 'Oslo')
    await checkpointer(journal).deleteThread('chat')
    expect(await stateOf(journal)).toBeUndefined()
    const state = await ask(graph, 'Oslo')
    expect(state.messages).toHaveLength(4)
    expect(said(await stateOf(journal))).toEqual(said(state))
  })

  soakTest(
    'a new checkpointer reads the outlines of a long thread, not its log, and goes on as the old one would',
    async () => {
      const journal = await open(target())
      const trimming = (saver) =>
        new StateGraph(MessagesAnnotation)
          .addNode('model', ({ messages }) => ({
            messages: [...messages.slice(0, -2).map(({ id }) => new RemoveMessage({ id })), new AIMessage('noted')],
          }))
          .addEdge(START, 'model')
          .compile({ checkpointer: saver })
      const sayYes = (graph) =>
        graph.invoke({ messages: [{ role: 'user', content: 'yes' }] }, { ...chat, durability: 'sync' })
      const saver = checkpointer(journal)
      const writers = [trimming(saver), trimming(checkpointer(journal))]
      for (let turn = 0; turn < 120; turn++) await sayYes(writers[turn % 2])
      const all = (from) => take(from.list(chat), 1000)

      const events = vi.spyOn(journal, 'events')
      expect(await checkpointer(journal).getTuple(chat)).toBeDefined()
      const pages = await Promise.all(events.mock.results.map(({ value }) => value))
      const { sequence } = await journal.session('chat').info()
      expect(pages.flatMap(({ items }) => items).length).toBeLessThan(sequence / 2)
      expect(await all(checkpointer(journal))).toEqual(await all(saver))

      await sayYes(trimming(checkpointer(journal)))
      const { items } = await journal.session('chat').transcript({ limit: 1000 })
      expect(items.map(({ text }) => text)).toEqual(Array(121).fill(['yes', 'noted']).flat())
      const outlines = (await journal.events({ sessionId: 'chat', type: 'langgraph.outlined' })).items
      expect(new Set(outlines.map(({ data }) => data.after)).size).toBe(outlines.length)
    },
  )

  test('two writers take turns on a thread, and each sees the other', async () => {
    const place = target()
    const journals = [await open(place), await open(place)]
    const graphs = journals.map((journal) => agent(checkpointer(journal)))
    for (const turn of [0, 1, 2, 3]) expect((await ask(graphs[turn % 2], turn)).messages).toHaveLength(4 * turn + 4)
    expect((await journals[0].session('chat').info()).messageCount).toBe(16)
  })
})

test('a time-travel fork keeps both branches, and the transcript follows the latest', async () => {
  const journal = await open(':memory:')
  const graph = agent(checkpointer(journal))
  const prompts = async () => (await texts(journal.session('chat'))).filter((text) => text.startsWith('I am'))
  await ask(graph, 'Oslo')
  const root = await graph.getState(chat)
  const lima = await ask(graph, 'Lima')
  const limaConfig = (await graph.getState(chat)).config
  const rome = await ask(graph, 'Rome', root.config)

  expect(said(rome).slice(4)).toEqual(['I am in Rome', '', 'sunny in Rome', 'answer 7'])
  expect(said(await stateOf(journal))).toEqual(said(rome))
  expect(said(await stateOf(journal, limaConfig))).toEqual(said(lima))
  const versionAt = async (config) => (await checkpointer(journal).get(config)).channel_versions.messages
  expect(await versionAt(chat)).not.toBe(await versionAt(limaConfig))
  expect(await prompts()).toEqual(['I am in Oslo', 'I am in Rome'])

  await ask(graph, 'Bern', limaConfig)
  expect(await prompts()).toEqual(['I am in Oslo', 'I am in Lima', 'I am in Bern'])
  expect(await journal.session('chat').info()).toMatchObject({ messageCount: 12, usage: { inputTokens: 80 } })
  expect(await inputsOf(journal)).toEqual(Array(8).fill(10))
})

test.each(['async', 'exit'])('each message is stored once, with durability %s', async (durability) => {
  const journal = await open(':memory:')
  for (const city of ['Oslo', 'Lima', 'Rome']) await ask(agent(checkpointer(journal)), city, { ...chat, durability })
  const log = await stored(journal)
  for (const text of ['I am in Oslo', '"city":"Oslo"', 'sunny in Oslo', 'answer 3'])
    expect(log.split(text), text).toHaveLength(2)
})

test('a turn through a subgraph costs the same however long the thread is, and reads only what is new', async () => {
  const journal = await open(':memory:')
  const graph = new StateGraph(MessagesAnnotation)
    .addNode('inner', agent())
    .addEdge(START, 'inner')
    .compile({ checkpointer: checkpointer(journal) })
  const events = vi.spyOn(journal, 'events')
  const costs = []
  for (let turn = 0, before = 0; turn < 12; turn++) {
    events.mockClear()
    await ask(graph, turn)
    const bytes = (await stored(journal)).length
    costs.push({ bytes: bytes - before, read: events.mock.settledResults.flatMap(({ value }) => value.items).length })
    before = bytes
  }
  expect(costs[11].bytes).toBeLessThan(costs[3].bytes * 1.1)
  expect(costs[11].read).toBe(costs[3].read)
  expect((await journal.session('chat').info()).messageCount).toBe(48)
})

test('an interrupt in a subgraph is resumed by a new checkpointer', async () => {
  const journal = await open(':memory:')
  const graphOf = (node, options?) =>
    new StateGraph(MessagesAnnotation).addNode('only', node).addEdge(START, 'only').compile(options)
  const inner = graphOf(() => ({ messages: [new AIMessage(interrupt('Sure?'))] }))
  await ask(graphOf(inner, { checkpointer: checkpointer(journal) }), 'Oslo')
  const state = await graphOf(inner, { checkpointer: checkpointer(journal) }).invoke(
    new Command({ resume: 'yes' }),
    chat,
  )
  expect(said(state)).toEqual(['I am in Oslo', 'yes'])
  expect(await texts(journal.session('chat'))).toEqual(said(state))
})

test('an edit revises its message, a removed one stays shown, and older checkpoints keep theirs', async () => {
  const journal = await open(':memory:')
  const graph = agent(checkpointer(journal))
  const { messages } = await ask(graph, 'Oslo')
  const { config } = await graph.getState(chat)
  const changes = [
    new HumanMessage({ id: messages[0].id, content: 'edited' }),
    new RemoveMessage({ id: messages[3].id }),
  ]
  await graph.updateState(chat, { messages: changes }, 'tools')
  expect(said(await stateOf(journal))).toEqual(['edited', '', 'sunny in Oslo'])
  expect(said(await stateOf(journal, config))).toEqual(said({ messages }))
  expect(await texts(journal.session('chat'))).toEqual(['edited', '', '', 'answer 3'])
})

test('equal messages without ids are all shown, in order', async () => {
  const journal = await open(':memory:')
  const saver = checkpointer(journal)
  const words = ['yes', 'no', 'yes', 'Oslo']
  await agent(saver).invoke({ messages: words.map((content) => ({ role: 'user', content })) }, chat)
  expect((await texts(journal.session('chat'))).slice(0, 4)).toEqual(words)

  await put(saver, { configurable: { thread_id: 'bare' } }, { messages: words.map((word) => new HumanMessage(word)) })
  expect(await texts(journal.session('bare'))).toEqual(words)
})

test.each([[{ role: 'user', content: 'Oslo' }], [['user', 'Oslo']]])(
  'the prompt %j comes before its answer each time, though the answer is saved first',
  async (prompt) => {
    const journal = await open(':memory:')
    const graph = agent(checkpointer(journal))
    for (const _ of [1, 2, 3]) await graph.invoke({ messages: [prompt] }, chat)
    const { items } = await journal.session('chat').transcript()
    expect(items.map(({ role }) => role).join(' ')).toBe(Array(3).fill('user assistant tool assistant').join(' '))
    expect((await journal.usage()).total.inputTokens).toBe(60)
    expect(await inputsOf(journal)).toEqual(Array(6).fill(10))
  },
)

test('an edit that is saved ahead of its checkpoint rewinds nothing', async () => {
  const journal = await open(':memory:')
  const saver = checkpointer(journal)
  const message = (id, content = id) => new HumanMessage({ id, content })
  const first = await put(saver, chat, { messages: [message('a'), message('removed')] })
  const next = { ...emptyCheckpoint(), id: uuid6(0), channel_values: { messages: [message('a'), message('b')] } }
  const config = { configurable: { thread_id: 'chat', checkpoint_id: next.id } }
  await saver.putWrites(config, [['messages', message('a', 'edited')]], 'task')
  await saver.put(first, next, { source: 'loop', step: 1, parents: {} }, {})
  expect((await texts(journal.session('chat'))).slice(1)).toEqual(['removed', 'b'])
})

test('values come back exactly, in their own key order', async () => {
  const journal = await open(':memory:')
  const values = {
    bytes: new Uint8Array(300).map((_, index) => index),
    nested: { z: new Uint8Array([0, 255]), map: new Map([['a', new Set([1])]]), missing: undefined },
    lookalikes: [{ $piece: 'x', a: 1 }, { $piece: null }, { $piece: [['a', 1]] }, [[1], [2]], '\ud800\0'],
    messages: [
      new HumanMessage('same'),
      { content: 'same', role: 'user', tool_calls: [] },
      new HumanMessage({ id: 'm', content: 'same' }),
      new AIMessage({ id: 'm', content: 'other' }),
    ],
  }
  const saver = checkpointer(journal)
  const state = await stateOf(journal, await put(saver, chat, values))
  const expected = await saver.serde.loadsTyped(...(await saver.serde.dumpsTyped(values)))
  expect(state).toStrictEqual(expected)
  expect(JSON.stringify(state)).toBe(JSON.stringify(expected))
})

test("a task's first result stands, and its last interrupt", async () => {
  const saver = checkpointer(await open(':memory:'))
  const config = await put(saver, chat, {})
  for (const value of [1, 2])
    for (const channel of ['result', INTERRUPT]) await saver.putWrites(config, [[channel, value]], 'task')
  expect((await saver.getTuple(config)).pendingWrites).toEqual([
    ['task', INTERRUPT, 2],
    ['task', 'result', 1],
  ])
})

test('a refused put leaves nothing that a later one leans on', async () => {
  const journal = await open(':memory:', { limits: { recordBytes: 2000 } })
  const saver = checkpointer(journal)
  const messages = [new HumanMessage('hello')]
  expect(await code(put(saver, chat, { messages, large: 'x'.repeat(3000) }))).toBe('limit_exceeded')
  await put(saver, chat, { messages: [new HumanMessage({ id: 'm', content: 'hello' })] })
  expect(said(await stateOf(journal))).toEqual(['hello'])
})

test('records that have left the cache are read again', async () => {
  const journal = await open(':memory:')
  const saver = checkpointer(journal)
  const first = await put(saver, chat, { messages: [new HumanMessage('hello')] })
  const forget = vi.spyOn(Recent.prototype, 'get').mockReturnValue(undefined)
  const state = await saver.get(first).finally(() => forget.mockRestore())
  expect(said(state.channel_values)).toEqual(['hello'])
})

test('the cache drops what was used longest ago', () => {
  const recent = new Recent(2)
  for (const key of ['a', 'b', 'a', 'c']) if (!recent.get(key)) recent.set(key, key, 1)
  expect(['a', 'b', 'c'].map((key) => recent.get(key))).toEqual(['a', undefined, 'c'])
})

test('bad input is refused, and stores nothing', async () => {
  const journal = await open(':memory:')
  const saver = checkpointer(journal)
  const step = { configurable: { thread_id: 'chat', checkpoint_id: '1' } }
  const calls = [
    put(saver, {}, {}),
    put(saver, { configurable: { thread_id: {} } }, {}),
    put(saver, chat, { callback: () => 1 }),
    saver.put(chat, undefined, {}, {}),
    saver.putWrites(chat, [], 'task'),
    saver.putWrites(step, ['result'], 'task'),
    saver.putWrites(step, [], undefined),
    saver.deleteThread(undefined),
    (async () => checkpointer(Promise.resolve(journal)))(),
  ]
  expect(await Promise.all(calls.map(code))).toEqual(calls.map(() => 'invalid_input'))
  expect((await journal.events()).items).toEqual([])
})

test('the reader takes any record, and shows a call once when the content has it too', () => {
  for (const message of [null, 7, { lc: 1, id: 3, kwargs: {} }, { role: 'ai', tool_calls: [null], content: [null] }])
    expect(() => langGraph.read({ type: 'message', message }, {})).not.toThrow()
  const content = [{ type: 'tool_use', id: 'c', name: 'ls', input: {} }]
  const message = { role: 'ai', content, tool_calls: [{ id: 'c', name: 'ls', args: {} }] }
  expect(langGraph.read({ type: 'message', message }, {}).message.parts).toHaveLength(1)
})
