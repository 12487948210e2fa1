import { generateText, jsonSchema, tool } from 'ai'
import { MockLanguageModelV3 } from 'ai/test'
import { describe, expect, test } from 'vitest'
import { APIS, expectAccepted } from '../support/api-rules.js'
import { turn, turns, uuid } from '../support/claude-code.js'
import { answer, ask, DIALECTS, PNG, reply } from '../support/dialects.js'
import { engines, open } from '../support/engines.js'
import { code, say } from '../support/messages.js'
import { storingIn } from './stored-session.js'

const mockModel = () =>
  new MockLanguageModelV3({
    doGenerate: {
      content: [{ type: 'text', text: 'Done' }],
      finishReason: { unified: 'stop', raw: 'stop' },
      usage: { inputTokens: {}, outputTokens: {} },
      warnings: [],
    },
  })

describe.each(engines)('$name', ({ target }) => {
  const { sessionOf, written } = storingIn(target)

  test('a session that does not exist is clean and empty, and bad options are refused', async () => {
    const session = (await open(target())).session('none')
    for (const as of [undefined, ...APIS]) {
      expect(await session.resume({ as })).toEqual({ status: 'clean', messages: [], repairs: [] })
    }
    expect(await code(session.context({ as: 'bard' }))).toBe('invalid_input')
    expect(await code(session.resume({ ass: 'openai' }))).toBe('invalid_input')
  })

  describe.each(APIS)('a conversation from %s', (from) => {
    const stored = DIALECTS[from].map((message, n) => ({ id: `m${n}`, timestamp: '2026-01-01T00:00:00Z', ...message }))

    test('comes back byte for byte, in a fork too', async () => {
      const session = await sessionOf(stored)
      for (const copy of [session, await session.fork()]) {
        expect(JSON.stringify(await copy.context({ as: from }))).toBe(JSON.stringify(DIALECTS[from]))
      }
    })

    test.each(APIS)('is accepted by %s with all that was said', async (as) => {
      const messages = await written(as, stored)
      expect(expectAccepted(as, messages)).toBe(1)
      for (const said of ['Be brief.', 'Where?', PNG, 'Oslo', 'In Norway.'])
        expect(JSON.stringify(messages)).toContain(said)
    })

    test('cut after its tool call, runs on a model of the AI SDK', async () => {
      const { messages } = await (await sessionOf(stored.slice(0, -2))).resume({ as: 'ai-sdk' })
      const model = mockModel()
      await generateText({ model, messages, allowSystemInMessages: true })
      expect(model.doGenerateCalls[0].prompt.at(-1).content).toMatchObject([
        { toolCallId: 'c1', toolName: 'find', output: { type: 'error-text' } },
      ])
    })
  })

  test.each([
    ['clean', [say('u'), ask('a', 'c'), answer('r', 'c'), reply('b')], []],
    ['clean', [{ role: 'system', content: 'Be brief.' }], []],
    ['interrupted_prompt', [say('u')], []],
    ['interrupted_prompt', [say('u'), ask('a', 'c'), say('v')], ['missing_tool_result a']],
    ['interrupted_turn', [say('u'), ask('a', 'c', 'd'), answer('r', 'd')], ['missing_tool_result a']],
    ['interrupted_turn', [say('u'), ask('a', 'c'), answer('r', 'c')], []],
    ['interrupted_turn', [say('u'), reply('b', 'Half', { partial: true })], []],
    ['degraded_history', [say('u'), ask('a', 'c'), say('v'), reply('b')], ['missing_tool_result a']],
    ['degraded_history', [say('u'), answer('r', 'c'), reply('b')], ['orphan_tool_result r']],
    ['degraded_history', [ask('a', 'c'), answer('r', 'c'), answer('q', 'c'), reply('b')], ['duplicate_tool_result q']],
  ])('%s, case %#', async (status, records, repairs) => {
    const session = await sessionOf(records)
    const before = await session.info()
    for (const as of [undefined, ...APIS]) {
      const resumed = await session.resume({ as })
      expect(resumed.status).toBe(status)
      expect(resumed.repairs.map(({ kind, messageId }) => `${kind} ${messageId}`)).toEqual(repairs)
      if (as) expectAccepted(as, resumed.messages)
    }
    expect(await session.info()).toEqual(before)
  })

  test('without `as`, only resume() changes the messages', async () => {
    const session = await sessionOf([say('u'), ask('a', 'c', 'd'), answer('r', 'c'), answer('o', 'x'), say('v')])
    expect((await session.context()).map(({ id }) => id)).toEqual(['u', 'a', 'r', 'o', 'v'])
    expect((await session.resume()).messages).toMatchObject([
      { id: 'u' },
      { id: 'a' },
      { id: 'r' },
      { role: 'tool', synthetic: true, parts: [{ type: 'tool_result', callId: 'd', isError: true }] },
      { id: 'v' },
    ])
  })

  test('a summary takes the place of what it compacts, and waits for no answer', async () => {
    const session = await sessionOf([say('u'), reply('a')])
    await session.compact({ summary: 'So far' })
    expect(await session.resume({ as: 'openai' })).toEqual({
      status: 'clean',
      messages: [{ role: 'user', content: 'So far' }],
      repairs: [],
    })
    await session.append(say('v'))
    for (const copy of [session, await session.fork()]) expect((await copy.resume()).status).toBe('interrupted_prompt')
  })

  test('a missing parent is a gap, but a parent that is no message is not', async () => {
    const note = { type: 'attachment', uuid: uuid(3), parentUuid: uuid(2) }
    const whole = await sessionOf([...turns(1, 2), note, turn(4)], { format: 'claude-code' })
    for (const session of [whole, await whole.fork()]) expect((await session.resume()).status).toBe('clean')
    const holed = await sessionOf([...turns(1, 2), turn(4)], { format: 'claude-code' })
    expect(await holed.resume()).toMatchObject({
      status: 'degraded_history',
      repairs: [{ kind: 'history_gap', messageId: uuid(4) }],
    })
  })

  test('a result moves to its call, whether it came late, early or under a reused id', async () => {
    const records = [
      ...[say('u'), ask('a', '0'), reply('half', 'half', { partial: true }), say('v'), answer('late', '0')],
      ...[ask('b', '0'), ask('c', '0'), answer('latest', '0'), answer('early', '1'), ask('d', '1')],
    ]
    const messages = await written('openai', records)
    expect(expectAccepted('openai', messages)).toBe(4)
    const failed = expect.stringContaining('interrupted')
    const contents = ['u', null, 'late', 'half', 'v', null, failed, null, 'latest', null, 'early']
    expect(messages.map(({ content }) => content)).toEqual(contents)
  })

  test('the lines of one Claude Code message join, across the results between them', async () => {
    const line = (n, role, block) => turn(n, '', { type: role, message: { id: 'msg_1', role, content: [block] } })
    const [first, second] = ask('', 'c', 'd').content
    const thinking = { type: 'thinking', thinking: 'Hm', signature: 'sig' }
    const result = (id) => ({ type: 'tool_result', tool_use_id: id, content: id })
    const records = [
      ...[turn(1), line(2, 'assistant', thinking), line(3, 'assistant', first), line(4, 'user', result('c'))],
      ...[line(5, 'assistant', second), line(6, 'user', result('d'))],
    ]
    expect((await written('anthropic', records, { format: 'claude-code' })).slice(1)).toEqual([
      { role: 'assistant', content: [thinking, first, second] },
      { role: 'user', content: [result('c'), result('d')] },
    ])
  })

  test('a UI message splits into its steps', async () => {
    const found = { type: 'tool-find', toolCallId: 'c', state: 'output-available', input: {}, output: { n: 1 } }
    const parts = [{ type: 'step-start' }, found, { type: 'step-start' }, { type: 'text', text: 'One', state: 'done' }]
    expect(await written('ai-sdk', [{ role: 'assistant', parts }])).toMatchObject([
      { role: 'assistant', content: [{ type: 'tool-call', toolName: 'find' }] },
      { role: 'tool', content: [{ output: { type: 'json', value: { n: 1 } } }] },
      { role: 'assistant', content: [{ type: 'text', text: 'One' }] },
    ])
  })

  test('for Anthropic, reasoning needs a signature, wherever that was stored', async () => {
    const unsigned = reply('b', [
      { type: 'thinking', thinking: 'Hm' },
      { type: 'text', text: 'Yes \n' },
    ])
    const messages = await written('anthropic', [...DIALECTS['ai-sdk'], say('u'), unsigned])
    expect(messages[1].content[0]).toEqual({ type: 'thinking', thinking: ' Look it up. ', signature: 'c2ln+/==' })
    expect(messages.at(-1).content).toEqual([{ type: 'text', text: 'Yes' }])
  })

  test('for Anthropic, a user speaks first, and last after a partial answer', async () => {
    const messages = await written('anthropic', [reply('Hi'), say('u'), reply('Half', 'Half', { partial: true })])
    expect(messages.map(({ role }) => role)).toEqual(['user', 'assistant', 'user', 'assistant', 'user'])
  })

  test('for Anthropic, the last four cache marks stay, and a server result without its call goes', async () => {
    const marked = (text) => say(text, [{ type: 'text', text, cache_control: { type: 'ephemeral' } }])
    const cut = reply('a', [{ type: 'web_search_tool_result', tool_use_id: 's', content: [] }])
    const [{ content }, ...others] = await written('anthropic', [...[...'123456'].map(marked), cut])
    expect(content.filter((block) => block.cache_control).map(({ text }) => text)).toEqual([...'3456'])
    expect(others).toEqual([])
  })

  test.each(APIS)('an image from a tool reaches %s', async (as) => {
    const image = { type: 'image', source: { type: 'base64', media_type: 'image/jpeg', data: PNG } }
    const messages = await written(as, [say('u'), ask('a', 'c'), answer('r', 'c', [image])])
    expectAccepted(as, messages)
    expect(JSON.stringify(messages)).toMatch(/image\/png/)
    expect(JSON.stringify(messages)).toContain(PNG)
  })

  test.each(APIS)('a file whose data URL has parameters reaches %s', async (as) => {
    const sent = (parameters) =>
      written(as, [
        say('u', [
          { type: 'image_url', image_url: { url: `data:image/png${parameters};base64,${PNG}` } },
          { type: 'file', mediaType: 'application/pdf', data: `data:application/pdf${parameters};base64,JVBERi0x` },
        ]),
      ])
    const messages = await sent(';filename=a.b;charset=utf-8')
    expect(JSON.stringify(messages)).toContain(PNG)
    expect(messages).toEqual(await sent(''))
  })

  test('the AI SDK keeps the tools that a provider ran, and runs one that was just approved', async () => {
    const hosted = { toolCallId: 'h', toolName: 'search' }
    const records = [
      { role: 'user', content: 'Go' },
      {
        role: 'assistant',
        content: [
          { type: 'tool-call', ...hosted, input: {}, providerExecuted: true },
          { type: 'tool-result', ...hosted, output: { type: 'json', value: [] } },
        ],
      },
      {
        role: 'assistant',
        content: [
          { type: 'tool-call', toolCallId: 'c', toolName: 'pay', input: {} },
          { type: 'tool-approval-request', approvalId: 'p', toolCallId: 'c' },
        ],
      },
      { role: 'tool', content: [{ type: 'tool-approval-response', approvalId: 'p', approved: true }] },
    ]
    const messages = await written('ai-sdk', records)
    expect(messages).toEqual(records)
    const model = mockModel()
    const pay = tool({ inputSchema: jsonSchema({ type: 'object' }), needsApproval: true, execute: () => 'paid' })
    await generateText({ model, messages, tools: { pay } })
    expect(model.doGenerateCalls[0].prompt.at(-1).content).toMatchObject([{ output: { value: 'paid' } }])
  })
})
