import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { gzipSync } from 'node:zlib'
import { convertToModelMessages, simulateReadableStream } from 'ai'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { chatStore } from '../../src/adapters/ai-sdk/index.js'
import { checkpointer } from '../../src/adapters/langgraph/index.js'
import { findTexts } from '../../src/erasure/find-text.js'
import { maskRecord } from '../../src/erasure/mask-record.js'
import { MessageTexts } from '../../src/erasure/message-texts.js'
import { agent } from '../adapters/langgraph-agent.js'
import { APIS, expectAccepted } from '../support/api-rules.js'
import { engines, open } from '../support/engines.js'
import { traces } from '../support/masks.js'
import { code, say, texts } from '../support/messages.js'
import { allPayloads } from '../support/payloads.js'
import { jsonl, scratch } from '../support/scratch.js'

const S = 'zebrasecret'
const stars = (text) => '*'.repeat(text.length)
const PNG = `iVBORw0KGgo${S}AA`
const LARGE_PNG = `iVBORw0KGgo${S.repeat(2000)}A`
const input = { name: S, pin: 47114711, [`${S} as a key`]: [`"${S}" é`] }

/** In each API's own form: a prompt with a picture, signed reasoning, a call, its result, and an answer. */
const CONVERSATIONS = {
  anthropic: [
    {
      role: 'user',
      content: [
        { type: 'text', text: S },
        { type: 'image', source: { type: 'base64', media_type: 'image/png', data: LARGE_PNG } },
      ],
    },
    {
      role: 'assistant',
      content: [
        { type: 'thinking', thinking: S, signature: 'signed' },
        { type: 'redacted_thinking', data: S },
        { type: 'tool_use', id: 'c1', name: 'look', input },
      ],
    },
    { role: 'user', content: [{ type: 'tool_result', tool_use_id: 'c1', content: [{ type: 'text', text: S }] }] },
    { role: 'assistant', content: `It is ${S}`, usage: { input_tokens: 3, output_tokens: 2 } },
  ],
  openai: [
    { role: 'user', content: [{ type: 'image_url', image_url: { url: `data:image/png;base64,${PNG}` } }] },
    {
      role: 'assistant',
      reasoning_content: S,
      tool_calls: [{ id: 'c1', type: 'function', function: { name: 'look', arguments: JSON.stringify(input) } }],
    },
    { role: 'tool', tool_call_id: 'c1', content: JSON.stringify(input) },
    { role: 'assistant', content: S },
  ],
  'openai-responses': [
    { role: 'user', content: [{ type: 'input_image', image_url: `https://example.com/${S}`, detail: 'auto' }] },
    { type: 'reasoning', id: 'rs_1', summary: [{ type: 'summary_text', text: S }], encrypted_content: S },
    { type: 'function_call', id: 'fc_1', call_id: 'c1', name: 'look', arguments: JSON.stringify(input) },
    { type: 'function_call_output', call_id: 'c1', output: S },
    {
      type: 'message',
      id: 'msg_1',
      role: 'assistant',
      status: 'completed',
      content: [{ type: 'output_text', text: S, annotations: [] }],
    },
  ],
  gemini: [
    { role: 'user', parts: [{ text: S }, { inlineData: { mimeType: 'image/png', data: PNG } }] },
    { role: 'model', parts: [{ functionCall: { id: 'c1', name: 'look', args: input }, thoughtSignature: S }] },
    { role: 'user', parts: [{ functionResponse: { id: 'c1', name: 'look', response: input } }] },
    { role: 'model', parts: [{ text: S }] },
  ],
  'ai-sdk': [
    { role: 'user', parts: [{ type: 'file', mediaType: 'image/png', url: `data:image/png;base64,${LARGE_PNG}` }] },
    {
      role: 'assistant',
      parts: [
        { type: 'reasoning', text: S, providerMetadata: { anthropic: { signature: 'signed' } } },
        { type: 'tool-look', toolCallId: 'c1', state: 'output-available', input, output: [{ type: 'car', id: S }] },
        { type: 'text', text: S },
      ],
    },
  ],
}

const outlineOf = async (session) =>
  (await session.transcript()).items.map(({ id, role, usage, parts }) => [
    [id, role, usage],
    parts.map(({ type, callId, name }) => [type, callId, name]),
  ])

describe.each(engines)('erasing messages on $name', ({ target }) => {
  test("in each API's form takes all their content, and leaves every context valid", async () => {
    const place = target()
    const journal = await open(place)
    for (const [api, records] of Object.entries(CONVERSATIONS)) {
      const session = journal.session(api)
      await session.append([...records, say('last', 'And now?')])
      const before = await outlineOf(session)
      const messageIds = before.slice(0, -1).map(([[id]]) => id)
      expect(await session.erase({ messageIds }), api).toEqual({
        count: records.length,
        remaining: { files: [], forks: [], sinks: [], backups: [] },
      })
      expect(await outlineOf(session), api).toEqual(before)
      expect((await texts(session)).at(-1)).toBe('And now?')
      expect((await session.resume()).repairs, api).toEqual([])
      for (const as of APIS) {
        const context = await session.context({ as })
        expectAccepted(as, context)
        expect(JSON.stringify(context), `${api} as ${as}`).not.toMatch(
          /(ignature|encrypted_content|data|image|url)":"(data:[^,]*,)?\*|"signed"/,
        )
      }
    }
    expect([await traces(place, S), await traces(place, '47114711')]).toEqual([[], []])
    expect((await journal.search(S)).items).toEqual([])
    expect((await journal.audit({ deep: true })).status).toBe('ok')
  })

  test('takes every revision, the title and the chunks, and leaves what other messages say', async () => {
    const place = target()
    const journal = await open(place)
    const session = journal.session('chat')
    const prompt = `Tell me about the ${S} please`
    await session.append(say('m1', `first ${S}`))
    await session.append(say('m1', prompt))
    await session.update({ title: `Tell me about the ${S}…` })
    await session.update({ title: `Tell me about the ${S} please, and more` })
    const run = await session.startRun()
    for (const delta of ['zebra', 'secret', ' it is']) await run.write({ type: 'text-delta', id: 't1', delta })
    await run.finish({ id: 'm2', role: 'assistant', content: `${S} it is` })
    const apart = await session.startRun()
    for (const chunk of ['a long answer on the zebra', 'secret']) await apart.write(chunk)
    await apart.finish([])
    await session.append({ id: 'm3', role: 'assistant', content: `a long answer on the ${S}` })
    await session.rewind({ from: 'm3' })
    const other = await session.startRun({ input: say('m4', 'Something else') })
    await other.write('Gladly')
    await other.finish()

    const { items } = await session.transcript({ includeRewound: true })
    await session.erase({ messageIds: items.filter(({ text }) => text.includes(S)).map(({ id }) => id) })
    expect(await texts(session)).toEqual(expect.arrayContaining([stars(prompt), 'Something else', 'Gladly']))
    expect((await session.info()).title).toMatch(/^\*+$/)
    expect(await traces(place, 'zebra')).toEqual([])
    const chunksOf = async ({ id }) => {
      const chunks = []
      for await (const { chunk } of journal.run(id).stream()) chunks.push(chunk)
      return chunks
    }
    expect((await chunksOf(run))[0]).toEqual({ type: 'text-delta', id: 't1', delta: '*****' })
    expect(await chunksOf(other)).toEqual(['Gladly'])
  })

  test('leaves an equal message alone, drops the thinking that rested on it, and names what remains', async () => {
    const journal = await open(target(), { postponeVacuum: true })
    const session = journal.session('chat')
    const thought = (id) => ({
      id,
      role: 'assistant',
      content: [
        { type: 'thinking', thinking: 'Hm', signature: `signed-${id}` },
        { type: 'text', text: 'Fine' },
      ],
    })
    const said = `The same long text, with ${S}`
    await session.append([say('m1', said), thought('a1'), say('m2', said)])
    const fork = await session.fork()
    const path = scratch()
    await journal.backup(path)
    const result = { count: 1, pending: true, remaining: { files: [], forks: [fork.id], sinks: [], backups: [path] } }
    expect(await session.erase({ messageIds: ['m1'] })).toEqual(result)
    expect(await session.erase({ messageIds: ['m1'] })).toEqual(result)
    await session.append(thought('a2'))
    expect(await texts(session)).toEqual([stars(said), 'Fine', said, 'Fine'])
    expect(await texts(fork)).toEqual([said, 'Fine', said])
    expect(JSON.stringify(await session.context({ as: 'anthropic' })).match(/signed-\w+/g)).toEqual(['signed-a2'])
  })

  test('refuses bad input, an unknown id and another handle under a lease, and changes nothing', async () => {
    const journal = await open(target())
    const session = journal.session('chat')
    await session.append(say('m1', S))
    for (const options of [undefined, {}, { messageIds: [] }, { messageIds: 'm1' }, { messageIds: [1] }])
      expect(await code(session.erase(options))).toBe('invalid_input')
    expect(await code(session.erase({ messageIds: ['m1', 'm9'] }))).toBe('message_not_found')
    expect(await code(journal.session('none').erase({ messageIds: ['m1'] }))).toBe('session_not_found')
    const lease = await session.acquireLease()
    expect(await code(session.erase({ messageIds: ['m1'] }))).toBe('lease_held')
    expect(await texts(session)).toEqual([S])
    await lease.session.erase({ messageIds: ['m1'] })
    expect(await texts(session)).toEqual([stars(S)])
  })
})

test.each([
  ['gzip', 'chat.jsonl.gz', (text) => gzipSync(text, { level: 0 })],
  ['UTF-16', 'chat.jsonl', (text) => Buffer.from(`\ufeff${text}`, 'utf16le')],
])('erasing a message of a file in %s takes it from the stored bytes too', async (_, name, encode) => {
  const place = engines[0].target()
  const journal = await open(place)
  const path = join(scratch(), name)
  writeFileSync(path, encode(jsonl([say('m1', S), say('m2', 'Stays')])))
  await journal.sync({ path, sessionId: 'chat' })
  const session = journal.session('chat')
  expect((await session.erase({ messageIds: ['m1'] })).remaining.files).toEqual([path])
  expect(await texts(session)).toEqual([stars(S), 'Stays'])
  expect(String(await allPayloads(place)).replaceAll('\0', '')).not.toContain(S)
})

test('a record that quotes an erased message in many strings is read a few times, and not once for each', async () => {
  const journal = await open(':memory:')
  const session = journal.session('chat')
  const said = `A long text about the ${S}`
  const quotes = Array.from({ length: 300 }, (_, n) => `${n}: ${said}`)
  const call = {
    id: 'm3',
    role: 'assistant',
    content: [{ type: 'tool_use', id: 'c1', name: 'look', input: { quotes } }],
  }
  await session.append([say('m1', said), { ...say('m2', 'Stays'), quotes }, call])
  const parse = vi.spyOn(JSON, 'parse')
  onTestFinished(() => parse.mockRestore())
  await session.erase({ messageIds: ['m1'] })
  expect(parse.mock.calls.filter(([json]) => String(json).includes('"299: ')).length).toBeLessThan(40)
  const [first, second, third] = (await session.transcript()).items
  expect([first.text, second.text, third.parts[0].input]).toEqual([stars(said), 'Stays', { quotes }])
  expect(JSON.stringify(await journal.events())).toContain(`"299: ${stars(said)}"`)
})

test('the masking of one wide record can be stopped between its strings', async () => {
  const record = Buffer.from(JSON.stringify({ words: Array.from({ length: 50 }, (_, n) => `w${n}`) }))
  const pause = vi.fn(async () => {
    if (pause.mock.calls.length === 40) throw new Error('stopped')
  })
  const masking = {
    erased: new MessageTexts(),
    targets: [],
    isOwn: () => true,
    read: () => [{}],
    mayChange: () => true,
    pause,
  }
  await expect(async () => maskRecord(record, masking)).rejects.toThrow('stopped')
})

test('a text that overlaps itself is found in one step for each stretch', () => {
  const bytes = Buffer.from(`x${'ab'.repeat(1000)}a-ababab`)
  const indexOf = vi.spyOn(bytes, 'indexOf')
  expect(findTexts(bytes, ['abab'])).toEqual([
    [1, 2001],
    [2003, 2009],
  ])
  expect(indexOf.mock.calls.length).toBeLessThan(10)
})

test("a chat of the AI SDK goes on without the erased messages' files and signatures", async () => {
  const journal = await open(':memory:')
  const chats = chatStore(journal)
  const [prompt, answer] = CONVERSATIONS['ai-sdk']
  const next = { id: 'q2', role: 'user', parts: [{ type: 'text', text: 'And now?' }] }
  await chats.save('chat', [{ id: 'q1', ...prompt }, { id: 'a1', ...answer }, next])
  await journal.session('chat').erase({ messageIds: ['q1', 'a1'] })
  let sent = []
  const stream = await chats.answer('chat', async ({ messages }) => {
    sent = await convertToModelMessages(messages)
    return simulateReadableStream({ chunks: [] })
  })
  for await (const _ of stream);
  expect(sent.map(({ role }) => role)).toEqual(['user', 'assistant', 'tool', 'user'])
  expect(sent[0].content).toEqual([{ type: 'text', text: '[Erased attachment]' }])
  expect(JSON.stringify(sent)).not.toMatch(/signature|zebra/)
})

test('a graph goes on from a thread whose messages were erased', async () => {
  const place = engines[0].target()
  const journal = await open(place)
  const graph = agent(checkpointer(journal))
  const ask = (city) =>
    graph.invoke({ messages: [{ role: 'user', content: `I am in ${city}` }] }, { configurable: { thread_id: 'chat' } })
  await ask(S)
  const session = journal.session('chat')
  await session.erase({ messageIds: (await session.transcript()).items.map(({ id }) => id) })
  const { messages } = await ask('Lima')
  expect(messages.map((message) => message.getType()).join()).toBe('human,ai,tool,ai,human,ai,tool,ai')
  expect(await traces(place, S)).toEqual([])
})
