import crypto from 'node:crypto'
import { appendFileSync, mkdirSync, readFileSync, rmSync, statSync, symlinkSync } from 'node:fs'
import { syncBuiltinESMExports } from 'node:module'
import { dirname, join } from 'node:path'
import Sqlite from 'better-sqlite3'
import { beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest'
import { enterScratchHome } from '../../scripts/scratch-home.js'
import { AGENTS } from '../../src/agents/agents.js'
import { NO_USAGE } from '../../src/model/message.js'
import { addTurn, saveFiles } from '../agents/sample.js'
import { SESSION, transcriptPath, turn, turns, uuid } from '../support/claude-code.js'
import * as codex from '../support/codex.js'
import { copyCorpus, soaksCorpus } from '../support/corpus.js'
import { engines, open } from '../support/engines.js'
import {
  AWKWARD,
  AWKWARD_GIST,
  AWKWARD_LOSSES,
  assistant,
  call,
  expectPortable,
  image,
  PNG,
  result,
  TARGETS,
  text,
  user,
} from '../support/handover.js'
import { jsonl, scratch, tree, write } from '../support/scratch.js'

let home: string
let cwd: string

beforeEach(() => {
  ;[home, cwd] = [scratch(), scratch()]
  enterScratchHome(home)
})

async function withChat(messages = [user('Count the pears'), assistant('Seven')], target = ':memory:') {
  const journal = await open(target)
  const chat = journal.session('chat')
  await chat.append(messages, { model: 'model-a', usage: { ...NO_USAGE, inputTokens: 10, outputTokens: 5 } })
  return { journal, chat }
}

/** Hands a session over, and reads the new one back. */
async function handOver(journal, id, to = 'claude-code', options = {}) {
  const handover = await journal.handover(id, { to, cwd, ...options })
  const session = journal.session(handover.sessionId)
  return { ...handover, session, context: await session.context() }
}

const partsOf = (context, type) => context.flatMap(({ parts }) => parts).filter((part) => part.type === type)
const said = (context) => context.map(({ role, text }) => `${role}: ${text}`)

describe.each(TARGETS)('to %s', (to) => {
  test('an awkward conversation keeps the rules of every API, and the notes say what changed', async () => {
    const { journal, chat } = await withChat(AWKWARD)
    const before = await chat.info()
    const { context, path, notes } = await handOver(journal, 'chat', to)

    expect(expectPortable(context)).toBe(6)
    expect(readFileSync(path, 'utf8')).toMatch(AWKWARD_GIST)
    expect(readFileSync(path, 'utf8')).not.toMatch(AWKWARD_LOSSES)
    expect(readFileSync(path, 'utf8').split(PNG)).toHaveLength(3)
    expect(notes).toEqual([
      'Tool calls without a result, now answered with an error: 1.',
      'Tool results without a call, left out: 1.',
      'Tool results of over 100,000 characters, cut in the middle: 1.',
      "Parts that only the first agent's API knows, left out: 1.",
    ])
    expect(await chat.info()).toEqual(before)
  })

  test.each(engines)('it names its parent and adds no usage, in any journal ($name)', async ({ target }) => {
    const { journal, chat } = await withChat(undefined, target())
    await chat.update({ title: 'Pears' })
    const usage = await journal.usage({ by: 'model' })
    const { sessionId, path } = await handOver(journal, 'chat', to)
    const expected = { format: to, cwd, title: 'Pears', parent: { id: 'chat', relation: 'fork' }, usage: NO_USAGE }

    expect([statSync(path).mode & 0o777, statSync(dirname(path)).mode & 0o777]).toEqual([0o600, 0o700])
    expect(await journal.session(sessionId).info()).toMatchObject({ ...expected, sources: [{ path }] })
    expect((await journal.audit()).items).toEqual([])
    await journal.rebuild()
    expect(await journal.session(sessionId).info()).toMatchObject(expected)
    expect(await journal.usage({ by: 'model' })).toEqual(usage)
    expect(await journal.sync(undefined, { discover: true })).toMatchObject({ changed: 0, warnings: [] })

    const fresh = await open(target())
    await fresh.sync(undefined, { discover: true })
    expect((await fresh.sessions()).items).toMatchObject([{ id: sessionId, ...expected }])
    expect(await fresh.usage()).toEqual({ total: NO_USAGE, costUsd: 0, unpriced: [], groups: [] })

    const files = tree(home)
    rmSync(home, { recursive: true })
    await journal.restore({ ids: [sessionId] })
    expect(tree(home)).toEqual(files)
  })

  test('a dry run writes nothing, even to a read-only journal', async () => {
    const file = join(scratch(), 'journal.db')
    await withChat(undefined, file)
    const journal = await open(file, { readOnly: true })
    const { path, resume, sessionId } = await journal.handover('chat', { to, cwd, dryRun: true })
    expect([path.startsWith(home), resume.endsWith(sessionId), tree(home)]).toEqual([true, true, {}])
    await expect(journal.handover('chat', { to, cwd })).rejects.toMatchObject({ code: 'read_only' })
    expect(tree(home)).toEqual({})
  })
})

test('the last turn comes along though it was not synced, and the original file stays', async () => {
  const path = write(transcriptPath(scratch()), jsonl(turns(1, 2)))
  const journal = await open(':memory:')
  await journal.sync(path)
  appendFileSync(path, jsonl(turns(3, 4)))
  const { context } = await handOver(journal, SESSION.slice(0, 8), 'codex')
  expect(said(context)).toEqual(['user: turn 1', 'assistant: turn 2', 'user: turn 3', 'assistant: turn 4'])
  expect(readFileSync(path, 'utf8')).toBe(jsonl(turns(1, 4)))
})

const SAMPLES = Object.values(import.meta.glob('../agents/*/sample.ts', { eager: true, import: 'sample' }))

test.each(SAMPLES)('so it does from whichever store $agent keeps', async ({ files, turn }) => {
  saveFiles(home, files)
  const journal = await open(':memory:')
  await journal.sync(undefined, { discover: true })
  addTurn(home, turn)
  const { context } = await handOver(journal, turn.session)
  expectPortable(context)
  for (const text of turn.texts) expect(JSON.stringify(context.map(({ parts }) => parts))).toContain(text)
})

test("it takes none of the agent's other sessions into the journal", async () => {
  write(transcriptPath(join(home, '.claude')), jsonl(turns(1, 2)))
  const { journal } = await withChat()
  const { sessionId } = await handOver(journal, 'chat')
  await journal.sync()
  expect((await journal.sessions()).items.map(({ id }) => id).sort()).toEqual([sessionId, 'chat'].sort())
})

test("a summary stands for what it compacted, and an agent's own instructions are left out", async () => {
  const { header, item, message, rollout, timed } = codex
  const setup = [message('developer', 'You may not write'), message('user', '<environment_context>/old')]
  const compacted = { type: 'compacted', payload: { replacement_history: [...setup, message('user', 'So far')] } }
  const lines = [header(SESSION), ...setup.map(item), ...codex.turn(1, 'Pears'), compacted, ...codex.turn(2, 'Plums')]
  const journal = await open(':memory:')
  await journal.sync(write(rollout(scratch(), SESSION), jsonl(timed(lines))))
  const { context } = await handOver(journal, SESSION)
  expect(said(context)).toEqual(['user: So far', 'user: Plums?', 'assistant: Plums!'])
  expect(context.map(({ raw }) => raw.isMeta)).toEqual([true, undefined, undefined])
})

test.each(
  Object.entries({
    'ai-sdk': [
      { role: 'user', parts: [text('Count')] },
      {
        role: 'assistant',
        parts: [
          { type: 'step-start' },
          { type: 'tool-stock', toolCallId: 'a', state: 'output-available', input: { n: 1 }, output: '42' },
          text('Plenty'),
        ],
      },
    ],
    'openai-agents': [
      user('Count'),
      { type: 'function_call', callId: 'a', name: 'stock', arguments: '{"n":1}' },
      { type: 'function_call_result', callId: 'a', output: text('42') },
      assistant('Plenty'),
    ],
    langgraph: [
      { type: 'human', content: 'Count' },
      { type: 'ai', content: '', tool_calls: [{ id: 'a', name: 'stock', args: { n: 1 } }] },
      { type: 'tool', tool_call_id: 'a', content: '42' },
      { type: 'ai', content: 'Plenty' },
    ].map((message, n) => ({ type: 'message', id: `m${n}`, gist: '', message })),
  }),
)('a session of the adapter for %s is handed over', async (format, records) => {
  const journal = await open(':memory:')
  await journal.session('chat').append(records, { format })
  const { context } = await handOver(journal, 'chat')
  expect(context.flatMap(({ parts }) => parts)).toEqual([
    text('Count'),
    { type: 'tool_call', callId: 'a', name: 'stock', input: { n: 1 } },
    { type: 'tool_result', callId: 'a', output: '42', isError: false },
    text('Plenty'),
  ])
})

test('where the journal cannot take the new file, the error says that it is written', async () => {
  const file = join(scratch(), 'journal.db')
  await withChat(undefined, file)
  const journal = await open(file, { limits: { lockWaitMs: 1 } })
  const other = new Sqlite(file).exec('begin immediate')
  const error = await journal.handover('chat', { to: 'codex', cwd }).catch((error) => error)
  other.close()
  expect([error.code, error.message]).toEqual(['journal_busy', expect.stringContaining(Object.keys(tree(home))[0])])
  expect(error.message).toContain('codex resume')
})

test('only the newest files that fit are kept, and no link', async () => {
  const numbered = (n, length = 0) => `${PNG.slice(0, 12)}N${n}N`.padEnd(length, 'A')
  const link = { type: 'image', source: { type: 'url', url: 'https://example.com/a.png' } }
  const filesAfter = async (images) => {
    const { journal } = await withChat(images.map((one) => user([one])))
    const { context, notes } = await handOver(journal, 'chat')
    expect(context).toHaveLength(images.length)
    return [partsOf(context, 'media').map(({ data }) => Number(/N(\d+)N/.exec(data)[1])), notes[0]]
  }
  const upTo = (count) => Array.from({ length: count }, (_, n) => n)
  const note = (count) => `Attachments that cannot be sent, replaced by a line of text: ${count}.`

  expect(await filesAfter([...upTo(22).map((n) => image(numbered(n))), link])).toEqual([upTo(22).slice(2), note(3)])
  const large = [...upTo(4).map((n) => image(numbered(n, 4_000_000))), image(numbered(4, 5_000_004))]
  expect(await filesAfter(large)).toEqual([[1, 2, 3], note(2)])
})

test('a long context is written whole, with a note', async () => {
  const long = 'pear '.repeat(160_000)
  const { journal } = await withChat([user(long), assistant([call('a', 'weigh')]), user([result('a', 'Heavy')])])
  const { context, notes } = await handOver(journal, 'chat')
  expect([context[0].text === long, notes]).toEqual([true, [expect.stringContaining('about 200,000 tokens')]])
})

test('the copies go to no sink, later turns do, and a private session stays private', async () => {
  const sent = []
  const sink = { name: 'notes', deliver: async ({ content }) => void sent.push(content) }
  const journal = await open(':memory:', { sinks: [sink] })
  const chat = journal.session('chat')
  const goOn = async (word) => {
    const { path, sessionId, context } = await handOver(journal, 'chat')
    const more = { sessionId, parentUuid: context.at(-1).id }
    appendFileSync(path, jsonl([turn(1, word, more), turn(2, 'Done', { sessionId })]))
    await journal.sync()
  }
  await chat.update({ private: true })
  await chat.append([user('Secret'), assistant('Kept')])
  await goOn('Hidden')
  await chat.update({ private: false })
  await goOn('Public')
  await journal.outbox.drain()
  expect(sent.join()).toContain('Public')
  expect(sent.join()).not.toMatch(/Secret|Kept|Hidden/)
})

describe('the folder', () => {
  test("is the session's own, by its real path", async () => {
    const { journal, chat } = await withChat()
    symlinkSync(cwd, join(home, 'link'))
    await chat.update({ cwd: join(home, 'link') })
    const { resume, sessionId, notes } = await journal.handover('chat', { to: 'codex' })
    expect([resume, notes]).toEqual([`cd ${cwd} && codex resume ${sessionId}`, []])
  })

  test('gets a name of its own in Gemini CLI, where another project has its name', async () => {
    const projects = join(home, '.gemini', 'tmp')
    write(join(projects, 'shop', '.project_root'), '/srv/shop')
    const { journal } = await withChat()
    const { path } = await handOver(journal, 'chat', 'gemini-cli', { cwd: join(cwd, 'shop') })
    expect(dirname(path)).toBe(join(projects, 'shop-1', 'chats'))
    expect(tree(projects)).toMatchObject({ 'shop/.project_root': '/srv/shop', 'shop-1/.project_root': `${cwd}/shop` })
  })

  test('gets a note if it is not there', async () => {
    const { journal } = await withChat()
    const { notes } = await handOver(journal, 'chat', 'codex', { cwd: join(cwd, 'gone') })
    expect(notes).toEqual([expect.stringContaining(`${cwd}/gone is not there`)])
  })

  test.each([
    ['qwen-code', '.qwen/settings.json', { advanced: { runtimeOutputDir: 'kept' } }, /^kept\/projects\/[^/]+\/chats$/],
    ['pi', '.pi/settings.json', { sessionDir: 'kept' }, /^kept$/],
  ])('can have a setting that tells %s where its sessions are', async (to, settings, content, folder) => {
    delete process.env.QWEN_RUNTIME_DIR
    write(join(cwd, settings), JSON.stringify(content))
    const { journal } = await withChat()
    const { path, context } = await handOver(journal, 'chat', to)
    expect([dirname(path).slice(cwd.length + 1), context.length]).toEqual([expect.stringMatching(folder), 2])
  })
})

describe('it is refused, and nothing is written', () => {
  async function expectRefusal(journal, id, options, code, message) {
    const [files, { position }] = [tree(home), await journal.health()]
    const error = await journal.handover(id, { to: 'claude-code', cwd, ...options }).catch((error) => error)
    expect([error.code, error.message]).toEqual([code, expect.stringMatching(message)])
    expect([tree(home), (await journal.health()).position]).toEqual([files, position])
  }

  test.each([
    [{ to: 'acme' }, /There is no agent "acme". Use claude-code, .*codex/],
    [{ to: 'hermes' }, /cannot be handed over to Hermes.* Use claude-code/],
    [{ to: undefined }, /to must be/],
    [{ cwd: undefined }, /names no folder.*--cwd/],
    [{ cwd: import.meta.filename }, /is not a folder/],
    [{ cwd: '/srv/\0' }, /is not a folder/],
    [{ force: true }, /force/],
  ])('with %j', async (options, message) => {
    await expectRefusal((await withChat()).journal, 'chat', options, 'invalid_input', message)
  })

  test("for another system's folder", async () => {
    const { journal, chat } = await withChat()
    await chat.update({ cwd: 'C:\\shop' })
    await expectRefusal(journal, 'chat', { cwd: undefined }, 'invalid_input', /C:\\shop.*--cwd/)
  })

  test('for a session that is unknown, empty, deleted or purged', async () => {
    const { journal, chat } = await withChat([assistant([{ type: 'thinking', thinking: 'Hm' }, text(' ')])])
    await expectRefusal(journal, 'other', {}, 'session_not_found', /no session "other"/)
    await expectRefusal(journal, 'chat', {}, 'invalid_input', /nothing to hand over/)
    await chat.append(user('Count the pears'))
    await chat.delete()
    await expectRefusal(journal, 'chat', {}, 'session_deleted', /Undelete/)
    await chat.purge()
    await expectRefusal(journal, 'chat', {}, 'session_deleted', /purged/)
  })

  test('once it is aborted', async () => {
    await expectRefusal((await withChat()).journal, 'chat', { signal: AbortSignal.abort() }, 'aborted', /aborted/)
  })

  test("where the agent's folder cannot be written", async () => {
    write(join(home, '.claude'), 'a file')
    await expectRefusal((await withChat()).journal, 'chat', {}, 'io_error', /\.claude/)
  })

  test("where a link leads out of the agent's folder", async () => {
    const { journal } = await withChat()
    const folder = dirname((await journal.handover('chat', { to: 'claude-code', cwd, dryRun: true })).path)
    mkdirSync(dirname(folder), { recursive: true })
    symlinkSync(cwd, folder)
    await expectRefusal(journal, 'chat', {}, 'io_error', /leads out of/)
    expect(tree(cwd)).toEqual({})
  })

  test('where the file is there already', async () => {
    const { journal } = await withChat()
    const same = vi.spyOn(crypto, 'randomUUID').mockReturnValue(uuid(1))
    syncBuiltinESMExports()
    onTestFinished(() => {
      same.mockRestore()
      syncBuiltinESMExports()
    })
    write((await journal.handover('chat', { to: 'claude-code', cwd, dryRun: true })).path, 'Not ours')
    await expectRefusal(journal, 'chat', {}, 'session_exists', /left as it is/)
  })
})

const RECORDED = AGENTS.map(({ name }) => name).filter(soaksCorpus)

// The quick run takes each session to one agent, in turn.
test.skipIf(RECORDED.length === 0).each(RECORDED)(
  'every recorded session of %s is handed over with its prompts, answers, calls and results',
  { timeout: 600_000 },
  async (agent) => {
    const journal = await open(':memory:')
    await journal.sync(copyCorpus(agent))
    const usage = await journal.usage({ by: 'model' })
    const { items } = await journal.sessions({ includeSubagents: true, limit: 1000 })
    expect(items.length).toBeGreaterThan(0)

    for (const { id } of items) {
      const { messages } = await journal.session(id).resume()
      const spoken = messages.filter(({ role }) => role !== 'system')
      const texts = partsOf(spoken, 'text').flatMap(({ text }) =>
        text.trim() && !AGENTS.some(({ setup }) => setup?.test(text)) ? text.toWellFormed() : [],
      )
      const calls = partsOf(spoken, 'tool_call')
      const outputs = partsOf(spoken, 'tool_result').filter(({ output }) => typeof output === 'string' && output.trim())

      for (const to of TARGETS) {
        if (texts.length + calls.length === 0) {
          await expect(handOver(journal, id, to)).rejects.toThrow('nothing to hand over')
          continue
        }
        const { context, session } = await handOver(journal, id, to)
        expect(expectPortable(context), id).toBe(calls.length)
        const all = context.map(({ text }) => text).join('\n')
        expect(texts.filter((text) => !all.includes(text))).toEqual([])
        const results = JSON.stringify(partsOf(context, 'tool_result'))
        const startOf = (output) => JSON.stringify(output.slice(0, 40).replace(/[\ud800-\udfff].*/s, '')).slice(1, -1)
        expect(outputs.filter(({ output }) => !results.includes(startOf(output)))).toEqual([])
        expect(await session.info()).toMatchObject({ parent: { id }, usage: NO_USAGE })
      }
    }
    expect(await journal.usage({ by: 'model' })).toEqual(usage)
  },
)
