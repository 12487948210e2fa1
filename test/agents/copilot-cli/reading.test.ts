import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { copilotReader } from '../../../src/agents/copilot-cli/reader.js'
import { agentFolder, contextTexts } from '../../support/agent-folder.js'
import { engines } from '../../support/engines.js'
import { jsonl, scratch, write } from '../../support/scratch.js'
import {
  answers,
  asks,
  calls,
  EARLY,
  early,
  event,
  FORK,
  ID,
  inSession,
  resumes,
  returns,
  shutsDown,
  starts,
} from './events.js'

const rewinds = (n) => event(n, 'session.info', { infoType: 'rewind', message: 'Rewound the conversation.' })
const forks = (n, from, to) => event(n, 'session.info', { infoType: 'fork', message: `Forked from ${from} as ${to}.` })
const records = (n, usage) => event(n, 'session.usage_record', { usage: { model: 'small', ...usage } })
const compacts = (n, summaryContent, data = {}) =>
  event(n, 'session.compaction_complete', { success: true, summaryContent, ...data })
const respelt = (events) => events.map(({ id, ...rest }) => ({ id, ...rest }))
const bySubagent = (one) => ({ ...one, agentId: 'helper' })

const tokens = (inputTokens, outputTokens, cacheReadTokens = 0, cacheWriteTokens = 0) => ({
  inputTokens,
  outputTokens,
  cacheReadTokens,
  cacheWriteTokens,
})

describe.each(engines)('on $name', (engine) => {
  async function synced(events) {
    const folder = await agentFolder(engine.target())
    const save = (all, id = ID) => folder.save(inSession(folder.root, undefined, id), all)
    const session = folder.journal.session(ID)
    const shown = async (options?) => (await session.transcript(options)).items
    return { ...folder, report: await save(events), save, session, shown }
  }

  test("a shutdown's totals are priced as short prompts, and a call's own record by its size", async () => {
    const model = 'claude-sonnet-4-5'
    const { journal } = await synced([
      starts(),
      records(1, { model, inputTokens: 250_000 }),
      shutsDown(2, { [model]: [550_000, 0] }),
    ])
    expect((await journal.usage()).costUsd).toBe(2.4)
  })

  test('shows each prompt, thought, call and result once, and keeps what it does not know', async () => {
    const { session, shown, report, expectRecoverable } = await synced([
      starts(),
      event(1, 'system.message', { role: 'system', content: 'You are a program' }),
      asks(2, 'a skill', { source: 'skill-pdf' }),
      event(3, 'tool.user_requested', { toolCallId: 'mine', toolName: 'local_shell', arguments: { command: 'pwd' } }),
      event(4, 'tool.execution_complete', { toolCallId: 'mine', isUserRequested: true, result: { content: '/srv' } }),
      asks(5, 'List them', { attachments: [{ type: 'blob', mimeType: 'image/png', data: 'AAAA' }] }),
      calls(6, 'a'),
      event(7, 'tool.execution_start', { toolCallId: 'a', toolName: 'bash', arguments: { command: 'ls' } }),
      event(8, 'tool.execution_complete', { toolCallId: 'a', success: false, error: { message: 'Denied' } }),
      event(9, 'session.never_seen', { content: 'something new' }),
      asks(12, 'Be brief', { delivery: 'steering' }),
      answers(10, 'I cannot', 5, { reasoningText: 'It failed' }),
      event(11, 'session.error', { errorType: 'quota', message: 'No credits' }),
    ])
    const text = (text) => ({ type: 'text', text })
    expect((await shown()).map(({ role, parts }) => [role, ...parts])).toEqual([
      ['user', text('a skill')],
      ['user', text('! pwd')],
      ['user', text('/srv')],
      ['user', text('List them'), { type: 'media', mediaType: 'image/png', data: 'AAAA' }],
      ['assistant', { type: 'tool_call', callId: 'a', name: 'bash', input: { command: 'ls' } }],
      ['tool', { type: 'tool_result', callId: 'a', output: 'Denied', isError: true }],
      ['user', text('Be brief')],
      ['assistant', { type: 'reasoning', text: 'It failed' }, text('I cannot')],
      ['system', text('No credits')],
    ])
    expect((await shown()).filter(({ queued }) => queued)).toMatchObject([{ text: 'Be brief' }])
    expect((await shown()).filter(({ error }) => error)).toMatchObject([{ text: 'No credits' }])
    expect((await contextTexts(session)).at(-1)).toBe('I cannot')
    expect(await session.info()).toMatchObject({ title: 'List them', cwd: '/srv/shop', format: 'copilot-cli' })
    expect(report.warnings).toEqual([])
    await expectRecoverable()
  })

  const first = [starts(), asks(1, 'one'), answers(2, 'first', 5)]

  test.each([
    ['a live session has its output', [], tokens(0, 5)],
    ['the input has both caches inside', [shutsDown(3, { small: [100, 5, 60, 30] })], tokens(10, 5, 60, 30)],
    [
      'totals run on across resumes, also past empty ones',
      [
        shutsDown(3, { small: [100, 5] }),
        resumes(4),
        shutsDown(5, {}),
        resumes(6),
        answers(7, 'b', 7),
        shutsDown(8, { small: [300, 12] }),
      ],
      tokens(300, 12),
    ],
    [
      'a kill after a resume adds output',
      [shutsDown(3, { small: [100, 5] }), resumes(4), answers(5, 'b', 7)],
      tokens(100, 12),
    ],
    [
      'totals lack a run that was killed',
      [resumes(3), answers(4, 'b', 7), shutsDown(5, { small: [200, 9] })],
      tokens(200, 14),
    ],
    [
      'totals start again at a rewind',
      [rewinds(3), answers(4, 'b', 7), shutsDown(5, { small: [200, 9] })],
      tokens(200, 14),
    ],
    [
      'early totals are of one run, whether larger or smaller',
      [
        shutsDown(3, { small: [100, 5] }),
        resumes(4),
        answers(5, 'b', 7),
        shutsDown(6, { small: [200, 7] }),
        resumes(7),
        shutsDown(8, { small: [50, 1] }),
      ],
      tokens(350, 13),
    ],
    [
      "each message of one response may have that response's output",
      [
        ...[answers(3, 'b', 7, { apiCallId: 'x' }), answers(4, 'c', 7, { apiCallId: 'x' })],
        ...[answers(5, 'd', 7, { apiCallId: 'y' }), shutsDown(6, { small: [100, 19] })],
      ],
      tokens(100, 19),
    ],
    ['totals may name a model otherwise', [shutsDown(3, { 'small-2': [100, 6] })], tokens(100, 6)],
    ['totals hold subagents', [bySubagent(answers(3, 'b', 7)), shutsDown(4, { small: [100, 12] })], tokens(100, 12)],
    [
      'totals leave a compaction out',
      [
        compacts(3, 'So far', { compactionTokensUsed: { inputTokens: 50, outputTokens: 9, cacheReadTokens: 20 } }),
        shutsDown(4, { small: [100, 5] }),
      ],
      tokens(130, 14, 20),
    ],
    [
      "a call's own record outlasts a kill, and stands for its answer",
      [
        shutsDown(3, { small: [100, 5] }),
        ...[resumes(4), records(5, tokens(200, 7, 50)), answers(6, 'b', 7)],
        ...[resumes(7), records(8, tokens(400, 9)), answers(9, 'c', 9), shutsDown(10, { small: [700, 21, 50] })],
      ],
      tokens(650, 21, 50),
    ],
  ])('counts each call once: %s', async (_, later, usage) => {
    const events = [...first, ...later]
    const [atOnce, byLine] = [await synced(events), await synced(first)]
    for (const index of later.keys()) await byLine.save(events.slice(0, first.length + index + 1))
    // A copy is the same session again.
    await atOnce.journal.sync(write(inSession(scratch()), jsonl(events)))
    for (const { session } of [atOnce, byLine]) expect((await session.info()).usage).toEqual(usage)
  })

  test('gives each model its own tokens', async () => {
    const later = [event(3, 'session.model_change', { newModel: 'large' }), answers(4, 'b', 7, { model: undefined })]
    const { journal } = await synced([...first, ...later, shutsDown(5, { small: [100, 5], large: [200, 8] })])
    expect((await journal.usage({ by: 'model' })).groups).toMatchObject([
      { key: 'large', usage: tokens(200, 8) },
      { key: 'small', usage: tokens(100, 5) },
    ])
  })

  test('takes the lines that a rewind cut for rewound, and still counts them', async () => {
    const { session, save, shown, expectRecoverable } = await synced([
      ...first,
      asks(3, 'two'),
      answers(4, 'second', 7),
    ])
    await save([...first, rewinds(5), asks(6, 'three'), answers(7, 'third', 9), shutsDown(8, { small: [100, 9] })])
    expect((await shown({ includeRewound: true })).map(({ text, state }) => `${text} ${state}`)).toEqual([
      ...['one active', 'first active', 'two rewound', 'second rewound', 'three active', 'third active'],
    ])
    expect(await session.info()).toMatchObject({ messageCount: 4, usage: tokens(100, 21) })

    await save([starts(), rewinds(9), asks(10, 'anew')])
    expect((await shown()).map(({ text }) => text)).toEqual(['anew'])
    await expectRecoverable()
  })

  test('keeps what follows an earlier rewind when the agent spells the whole file anew', async () => {
    const { session, save, shown } = await synced([...first, asks(3, 'two')])
    const kept = [...first, rewinds(4), asks(5, 'three'), compacts(6, 'So far'), asks(7, 'four')]
    await save([...kept, asks(8, 'five')])
    await save(respelt([...kept, rewinds(9)]))
    expect((await shown()).map(({ text }) => text)).toEqual(['one', 'first', 'three', 'four'])
    expect(await contextTexts(session)).toEqual(['So far', 'four'])
    expect((await session.info()).messageCount).toBe(4)
  })

  test('gives a model an image whose bytes are in another event as a note', async () => {
    const attachments = [{ type: 'blob', mimeType: 'image/png', assetId: 'sha256:0' }]
    const { session } = await synced([starts(), asks(1, 'look', { attachments })])
    const [{ content }] = await session.context({ as: 'openai' })
    expect(JSON.stringify(content)).toMatch(/look.*image\/png/)
    expect(JSON.stringify(content)).not.toContain('image_url')
  })

  test('keeps in the context what came while a summary was written, until a rewind cuts that summary', async () => {
    const during = [event(3, 'session.compaction_start'), asks(4, 'two'), answers(5, 'second')]
    const compacted = [...first, ...during, compacts(6, 'So far'), compacts(7, 'Half', { success: false })]
    const { session, save, shown } = await synced([...compacted, asks(8, 'three')])
    expect(await contextTexts(session)).toEqual(['So far', 'two', 'second', 'three'])
    expect((await shown()).map(({ text }) => text)).toEqual(['one', 'first', 'two', 'second', 'three'])

    await save(respelt([...compacted, rewinds(9)]))
    expect(await contextTexts(session)).toEqual(['So far', 'two', 'second'])
    await save([...first, rewinds(10)])
    expect(await contextTexts(session)).toEqual(['one', 'first'])
    await save([...first, rewinds(10), compacts(11, 'All of it'), rewinds(12)])
    expect(await contextTexts(session)).toEqual(['All of it'])
  })

  test("shows a subagent's work, and leaves it out of the context", async () => {
    const work = [
      asks(4, 'look about'),
      calls(5, 'b'),
      returns(6, 'b', 'gulls'),
      compacts(7, 'Its own'),
      answers(8, 'found'),
    ]
    const { session, shown } = await synced([
      ...first,
      calls(3, 'a', 'task'),
      ...work.map(bySubagent),
      returns(9, 'a', 'found'),
    ])
    expect((await shown()).map(({ id }) => id)).toEqual(['e1', 'e2', 'e3', 'e4', 'e5', 'e6', 'e8', 'e9'])
    expect((await session.context()).map(({ id }) => id)).toEqual(['e1', 'e2', 'e3', 'e9'])
  })

  test('knows a fork by its note, and counts none of its copies', async () => {
    const parent = [...first, shutsDown(3, { small: [100, 5] })]
    const fork = [starts(10, { sessionId: FORK }), ...parent.slice(1), forks(11, `"Of \\" (${FORK})" (${ID})`, FORK)]
    const own = [resumes(12), asks(13, 'two'), answers(14, 'second', 7), shutsDown(15, { small: [300, 12] })]
    const { journal, save } = await synced(parent)
    await save([...fork, ...own], FORK)
    await save([starts(20), ...fork.slice(1), forks(21, FORK, 'next')], 'next')

    const forkOf = (id) => ({ id, relation: 'fork' })
    expect(await journal.session(FORK).info()).toMatchObject({
      parent: forkOf(ID),
      usage: tokens(200, 7),
      messageCount: 4,
    })
    expect(await journal.session('next').info()).toMatchObject({ parent: forkOf(FORK), usage: tokens(0, 0) })
  })

  test('shows an early session once after a later version has imported it', async () => {
    const legacySession = early([
      {
        role: 'user',
        content: '<current_datetime>now</current_datetime>\n\nweigh them\n\n<reminder>Be brief</reminder>',
      },
      { role: 'assistant', content: null, tool_calls: [{ id: 'a', function: { name: 'bash', arguments: '{}' } }] },
      { role: 'tool', tool_call_id: 'a', content: 'heavy' },
    ])
    const { root, journal, save } = await agentFolder(engine.target())
    await save(join(root, EARLY), JSON.stringify(legacySession))
    await save(join(root, 'session-state/early-one.jsonl'), [
      starts(),
      event(1, 'session.import_legacy', { legacySession }),
      asks(2, 'again'),
    ])
    const session = journal.session('early-one')
    expect((await session.context()).map(({ role }) => role)).toEqual(['user', 'assistant', 'tool', 'user'])
    expect(await session.info()).toMatchObject({ title: 'weigh them', messageCount: 4 })
  })

  test('warns of a version that it does not know, and reads on', async () => {
    const { report, shown } = await synced([starts(0, { version: 2 }), asks(1, 'one')])
    expect(report.warnings).toMatchObject([{ kind: 'unknown_version', line: 1 }])
    expect(await shown()).toHaveLength(1)
  })
})

test('the reader takes any value in any field', () => {
  const sound = [
    starts(),
    asks(1, 'a'),
    calls(2, 'a'),
    returns(3, 'a', 'b'),
    records(4, tokens(1, 1)),
    compacts(5, 'c'),
    resumes(6),
    rewinds(7),
    forks(8, ID, FORK),
    shutsDown(9, { small: [1, 1] }),
    event(10, 'session.import_legacy', { legacySession: {} }),
  ]
  const state = {}
  for (const one of sound)
    for (const odd of [null, -1, 1e308, '', '__proto__', [null], { toString: 1, usage: null }])
      for (const name of Object.keys(one.data))
        expect(() => copilotReader.read({ ...one, data: { ...one.data, [name]: odd } }, state)).not.toThrow()
})
