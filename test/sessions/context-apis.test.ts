import { convertToModelMessages, generateText, jsonSchema, tool } from 'ai'
import { MockLanguageModelV3 } from 'ai/test'
import { describe, expect, test } from 'vitest'
import { APIS, expectAccepted } from '../support/api-rules.js'
import { answer, ask, DIALECTS, PNG, reply } from '../support/dialects.js'
import { engines, open } from '../support/engines.js'
import { say } from '../support/messages.js'
import { storingIn } from './stored-session.js'

const thinking = (signature) => ({ type: 'thinking', thinking: 'Hm', signature })
const words = (text) => ({ type: 'text', text })
const thought = (id, more = {}) => reply(id, [thinking(id), words(id)], more)
const signaturesIn = (messages) => [...JSON.stringify(messages).matchAll(/"signature":"(\w+)"/g)].map(([, id]) => id)

describe.each(engines)('$name', ({ target }) => {
  const { sessionOf, written } = storingIn(target)

  test.each([
    ['qwen3-coder', 'skip_thought_signature_validator'],
    ['gemini-2.5-pro', undefined],
  ])("a call that %s made in Gemini's form has the signature %s", async (model, signature) => {
    const session = await sessionOf(say('u'))
    await session.append({ role: 'model', parts: [{ functionCall: { name: 'stock', args: {} } }] }, { model })
    const [, { parts }] = await session.context({ as: 'gemini' })
    expect(parts.map(({ thoughtSignature }) => thoughtSignature)).toEqual([signature])
  })

  describe("Anthropic's thinking", () => {
    test.each([
      ['text', [reply('half', 'Half', { partial: true })]],
      ['several messages', [reply('h1', 'Ha', { partial: true }), reply('h2', 'lf', { partial: true })]],
      ['thinking and text', [thought('half', { partial: true })]],
      ['thinking alone', [reply('half', [thinking('half')], { partial: true })]],
      ['thinking that ran out of tokens', [reply('half', [thinking('half')])]],
    ])('keeps what was sent before it, after a partial answer of %s', async (_, partial) => {
      const session = await sessionOf([say('u'), ...partial])
      const { messages: sent } = await session.resume({ as: 'anthropic' })
      await session.append(thought('rest'))
      expect(await session.context({ as: 'anthropic' })).toEqual([
        ...sent,
        { role: 'assistant', content: thought('rest').content },
      ])
    })

    test.each(['anthropic', 'ai-sdk'])('leaves the turns that a compaction kept, as %s', async (as) => {
      const journal = await open(target())
      const session = journal.session('s')
      await session.append([say('q1'), thought('a1'), say('q2'), thought('a2')])
      expect(signaturesIn(await session.context({ as }))).toEqual(['a1', 'a2'])
      await session.compact({ summary: 'So far', keepFrom: 'q2' })
      expect(signaturesIn(await session.context({ as }))).toEqual([])
      await session.append([say('q3'), thought('a3')])
      expect(signaturesIn(await session.context({ as }))).toEqual(['a3'])
      await session.append(thought('a2', { metadata: { liked: true } }))
      const fork = await session.fork()
      for (const copy of [session, fork, await fork.fork()]) {
        expect(signaturesIn(await copy.context({ as }))).toEqual(['a3'])
        expect(signaturesIn((await copy.resume({ as })).messages)).toEqual(['a3'])
        expect(signaturesIn(await copy.context())).toEqual(['a2', 'a3'])
      }
    })

    test('keeps its prefix when a partial answer is stored late, in a fork too', async () => {
      const session = await sessionOf([say('q1')])
      const run = await session.startRun()
      await run.write('Half')
      await (await session.startRun({ input: say('q2') })).finish(thought('a2'))
      await run.fail('Lost')
      for (const copy of [session, await session.fork()]) {
        const messages = await copy.context({ as: 'anthropic' })
        expect(messages.map(({ content }) => content)).toEqual([[words('q1'), words('q2')], thought('a2').content])
      }
    })
  })

  describe("Anthropic's own blocks", () => {
    const search = { type: 'server_tool_use', id: 's', name: 'web_search', input: {} }
    const found = { type: 'web_search_tool_result', tool_use_id: 's', content: [] }
    const [call] = ask('', 'c').content
    const fallback = { type: 'fallback', from: { model: 'a' }, to: { model: 'b' } }

    test('a paused server tool goes back as it came, and is then joined by its result', async () => {
      const session = await sessionOf([say('u'), reply('a', [thinking('a'), search])])
      expect(await session.resume({ as: 'anthropic' })).toMatchObject({
        status: 'interrupted_turn',
        messages: [{}, { content: [thinking('a'), search] }],
        repairs: [],
      })
      await session.append([reply('b', [found, words('Done')]), say('v'), reply('c')])
      const { status, messages } = await session.resume({ as: 'anthropic' })
      expect([status, messages[1].content]).toEqual(['clean', [thinking('a'), search, found, words('Done')]])
    })

    test("a server tool waits beside an app's tool", async () => {
      const messages = await written('anthropic', [say('u'), reply('a', [search, call]), answer('r', 'c')])
      expect(messages.slice(1)).toMatchObject([{ content: [search, call] }, { content: [{ tool_use_id: 'c' }] }])
    })

    test('a server tool that a prompt has passed is left out, and reported', async () => {
      const session = await sessionOf([say('u'), reply('a', [words('Looking'), search]), say('v')])
      expect(await session.resume({ as: 'anthropic' })).toMatchObject({
        messages: [{}, { content: [words('Looking')] }, {}],
        repairs: [{ kind: 'missing_tool_result', messageId: 'a' }],
      })
    })

    test('fallbacks, tool listings and tool changes stay in place', async () => {
      const change = (type) => ({ type, tool: { type: 'tool_reference', name: 'run' } })
      const listing = { type: 'mcp_tool_listing', mcp_server_name: 'files', tools: [] }
      const records = [
        { role: 'user', content: [words('Go'), change('tool_addition')] },
        { role: 'system', content: [words('No more'), change('tool_removal')] },
        { role: 'system', content: 'Be brief.', clear_at: 'next_user_message' },
        { role: 'assistant', content: [listing, thinking('a'), fallback, thinking('b'), words('Done')] },
      ]
      expect(await written('anthropic', records)).toEqual(records)
    })

    test.each([{}, { content: [] }])('a change of effort stays without any text, and only here: %j', async (empty) => {
      const effort = { role: 'system', ...empty, output_config: { effort: 'low' } }
      const records = [{ role: 'user', content: 'Go' }, effort, { role: 'assistant', content: 'Done' }]
      const session = await sessionOf(records)
      for (const as of APIS) {
        const messages = await session.context({ as })
        expect(messages).toEqual(as === 'anthropic' ? records : await written(as, [records[0], records[2]]))
      }
    })

    test('the calls of a model that then declined go, and get no result', async () => {
      const messages = await written('anthropic', [say('u'), reply('a', [search, call, fallback, words('Done')])])
      expect(messages.slice(1)).toEqual([{ role: 'assistant', content: [fallback, words('Done')] }])
    })
  })

  test.each(['openai-responses', 'gemini'])('what %s said is found, and tells the status', async (from) => {
    const journal = await open(target())
    const statuses = []
    for (const record of DIALECTS[from].slice(-3)) {
      await journal.session('s').append(record)
      statuses.push((await journal.session('s').resume()).status)
    }
    expect(statuses).toEqual(['interrupted_turn', 'interrupted_turn', 'clean'])
    for (const word of ['Oslo', 'Norway']) expect((await journal.search(word)).items).toHaveLength(1)
  })

  describe('Responses items', () => {
    const reasoning = { id: 'rs_1', type: 'reasoning', summary: [{ type: 'summary_text', text: 'Hm' }] }
    const call = (call_id) => ({ id: `fc_${call_id}`, type: 'function_call', call_id, name: 'run', arguments: '{}' })
    const output = (call_id) => ({ type: 'function_call_output', call_id, output: call_id })
    const prompt = { role: 'user', content: 'Go' }

    test('of one response are one answer, with its calls side by side', async () => {
      const said = DIALECTS['openai-responses'].at(-1)
      const records = [prompt, reasoning, said, call('a'), call('b'), output('b'), output('a')]
      const session = await sessionOf(records)
      expect(await session.context({ as: 'openai-responses' })).toEqual(records)
      expect((await session.context({ as: 'openai' }))[1]).toMatchObject({
        content: 'In Norway.',
        tool_calls: [{ id: 'a' }, { id: 'b' }],
      })
    })

    test('of built-in tools come back, and no other API gets half of one', async () => {
      const screenshot = { type: 'computer_screenshot', image_url: `data:image/png;base64,${PNG}` }
      const records = [
        prompt,
        { id: 'cmp_1', type: 'compaction', encrypted_content: 'b3BhcXVl' },
        reasoning,
        { id: 'ws_1', type: 'web_search_call', status: 'completed', action: { type: 'search', query: 'where' } },
        { id: 'ig_1', type: 'image_generation_call', status: 'completed', result: PNG },
        { id: 'cu_1', type: 'computer_call', call_id: 'a', action: { type: 'screenshot' } },
        { id: 'ctc_1', type: 'custom_tool_call', call_id: 'b', name: 'patch', input: '+ one' },
        { id: 'lsh_1', type: 'local_shell_call', call_id: 'c', action: { type: 'exec', command: ['ls'] } },
        { type: 'computer_call_output', call_id: 'a', output: screenshot },
        { type: 'custom_tool_call_output', call_id: 'b', output: 'Patched' },
        { type: 'local_shell_call_output', id: 'c', output: 'a.txt' },
        { id: 'mcpr_1', type: 'mcp_approval_request', name: 'pay', arguments: '{}', server_label: 'bank' },
        { type: 'mcp_approval_response', approval_request_id: 'mcpr_1', approve: true },
      ]
      const session = await sessionOf(records)
      expect(await session.context({ as: 'openai-responses' })).toEqual(records)
      for (const as of APIS.filter((api) => api !== 'openai-responses'))
        expect(expectAccepted(as, await session.context({ as }))).toBe(3)
    })

    test('lose reasoning that its answer never followed, and what the API does not take', async () => {
      const half = reply('half', 'Half', { partial: true })
      const parsed = { ...call('a'), id: 'm7', parsed_arguments: {}, timestamp: '2026-01-01T00:00:00Z' }
      expect(await written('openai-responses', [prompt, reasoning, half, prompt, parsed])).toEqual([
        ...[prompt, { role: 'assistant', content: 'Half' }, prompt, { ...call('a'), id: undefined }],
        { ...output('a'), output: expect.stringContaining('interrupted') },
      ])
    })

    test("are not taken for an app's own records", async () => {
      const records = [{ type: 'compaction', note: 'mine' }, { type: 'reasoning' }, { type: 'function_call' }]
      expect(await (await sessionOf(records)).context()).toEqual([])
    })
  })

  describe('Gemini contents', () => {
    const call = (name, more = {}) => ({ functionCall: { name, args: {}, ...more } })
    const response = (name, more = {}) => ({ functionResponse: { name, response: { output: name }, ...more } })
    const prompt = { role: 'user', parts: [{ text: 'Go' }] }

    test('pair by name where there is no id, also across the pieces of a stream', async () => {
      const calls = [{ ...call('one'), thoughtSignature: 'c2ln' }, call('two', { id: 'x' })]
      const pieces = calls.map((part) => ({ role: 'model', parts: [part] }))
      const session = await sessionOf([prompt, ...pieces, { role: 'user', parts: [response('two'), response('one')] }])
      expect(await session.resume({ as: 'gemini' })).toMatchObject({ repairs: [] })
      expect(await session.context({ as: 'gemini' })).toEqual([
        prompt,
        { role: 'model', parts: calls },
        { role: 'user', parts: [response('one'), response('two', { id: 'x' })] },
      ])
    })

    test('keep their text whole when it was streamed, and a signature on white space', async () => {
      const end = { text: '\n', thoughtSignature: 'c2ln' }
      const parts = [{ text: 'Hel' }, { text: 'lo' }, { text: ' ' }, { text: 'there' }, end]
      const session = await sessionOf([prompt])
      for (const part of parts) {
        await session.append({ role: 'model', parts: [part] })
        await session.context({ as: 'gemini' })
      }
      expect((await session.context({ as: 'gemini' }))[1].parts).toEqual([{ text: 'Hello there' }, end])
      expect((await session.resume({ as: 'openai' })).messages[1].content).toBe('Hello there')
    })

    test("are the user's where they have no role", async () => {
      const others = [{ parts: [] }, { parts: ['bolt'] }, { sender: 'bot', parts: [{ text: 'Mine' }] }]
      expect(await written('gemini', [{ parts: prompt.parts }, ...others])).toEqual([prompt])
    })

    test('carry their signatures to the AI SDK and back', async () => {
      const viaSdk = await written('ai-sdk', DIALECTS.gemini)
      expect((await written('gemini', viaSdk))[1].parts).toEqual([DIALECTS.gemini[1].parts[2]])
    })
  })

  test("a compatible server's reasoning stays in the field that it came in", async () => {
    const [, , calling, result] = DIALECTS.openai
    const records = [
      { role: 'user', content: 'Go' },
      { ...calling, reasoning_content: 'Look it up.' },
      result,
      { role: 'assistant', content: 'Done', reasoning_content: '', reasoning_details: [{ type: 'reasoning.text' }] },
    ]
    expect(await written('openai', records)).toEqual(records)
    expect(JSON.stringify(await written('openai', DIALECTS.anthropic))).not.toContain('reasoning')
  })

  describe("the AI SDK's approvals", () => {
    const paying = (state, approval, more = {}) => ({
      ...{ type: 'tool-pay', toolCallId: 'c', input: {}, state, ...more },
      approval: { id: 'p', ...approval },
    })
    const done = { type: 'tool-look', toolCallId: 'd', state: 'output-available', input: {}, output: 'Seen' }
    const chat = (...parts) => [
      { id: 'u', role: 'user', parts: [words('Go'), words('on')] },
      { id: 'a', role: 'assistant', parts: [{ type: 'step-start' }, ...parts] },
    ]
    async function run(messages) {
      let payments = 0
      const pay = tool({ inputSchema: jsonSchema({ type: 'object' }), needsApproval: true, execute: () => ++payments })
      const usage = { inputTokens: {}, outputTokens: {} }
      const doGenerate = { content: [], finishReason: { unified: 'stop' }, usage, warnings: [] }
      await generateText({ model: new MockLanguageModelV3({ doGenerate }), messages, tools: { pay } })
      return payments
    }

    test.each([
      ['approved', 1, [paying('approval-responded', { approved: true })]],
      ['denied', 0, [paying('approval-responded', { approved: false, reason: 'Too dear' })]],
      ['approved beside a result', 1, [done, paying('approval-responded', { approved: true }), words('Wait')]],
      ['run', 0, [paying('output-available', { approved: true }, { output: 'Paid' })]],
      ['refused', 0, [paying('output-denied', { approved: false, reason: 'Too dear' })]],
      ["a provider's", 0, [paying('approval-responded', { approved: false }, { providerExecuted: true })]],
    ])('a call that is %s comes out as the SDK converts it', async (_, payments, parts) => {
      const expected = await convertToModelMessages(chat(...parts))
      const messages = await written('ai-sdk', chat(...parts), { format: 'ai-sdk' })
      expect(messages).toEqual(expected)
      expect(await written('ai-sdk', JSON.parse(JSON.stringify(expected)))).toEqual(expected)
      expect(await run(messages)).toBe(payments)
    })

    test('a denial reaches every other API with its reason', async () => {
      const session = await sessionOf(chat(paying('approval-responded', { approved: false, reason: 'Too dear' })))
      for (const as of [undefined, ...APIS]) {
        const text = JSON.stringify((await session.resume({ as })).messages.at(-1))
        expect([text.includes('Too dear'), text.includes('taken effect')]).toEqual([true, false])
      }
    })

    test('an approved call that a prompt has passed gets a result, and is not run', async () => {
      const messages = await written('ai-sdk', [...chat(paying('approval-responded', { approved: true })), say('v')])
      expect(await run(messages)).toBe(0)
    })

    test('a request follows its call to a new id, unless it is signed', async () => {
      const requestOf = async (approval) => {
        const last = await convertToModelMessages(chat(paying('approval-responded', { approved: true, ...approval })))
        const messages = await written('ai-sdk', [say('u'), ask('a', 'c'), answer('r', 'c'), ...last])
        return { messages, ids: messages.at(-2).content.map(({ toolCallId }) => toolCallId) }
      }
      const { messages, ids } = await requestOf({})
      expect(ids).toEqual([expect.stringMatching(/^call_/), ids[0]])
      expect(await run(messages)).toBe(1)
      expect((await requestOf({ signature: 'c2ln' })).ids).toEqual(['c', 'c'])
    })
  })
})
