import { describe, expect, test } from 'vitest'
import { agentFolder, contextTexts } from '../support/agent-folder.js'
import { allSessions } from '../support/answers.js'
import { uuid } from '../support/claude-code.js'
import { engines } from '../support/engines.js'
import { states, texts } from '../support/messages.js'
import { answers, asks, CHAT, chatPath, inProject, system, tokens } from '../support/qwen-code.js'
import { jsonl, write } from '../support/scratch.js'

const call = { functionCall: { id: 'c1', name: 'read', args: { path: 'a' } } }
const failure = { functionResponse: { id: 'c1', name: 'read', response: { error: 'denied' } } }
const compressedHistory = [
  { role: 'user', parts: [{ text: 'summary' }] },
  { role: 'model', parts: [{ text: 'noted' }] },
]

describe.each(engines)('Qwen Code on $name', ({ target }) => {
  test('shows the session’s own API errors, outside the context', async () => {
    const { root, journal, save, expectRecoverable } = await agentFolder(target())
    const fails = (n, more) => system(n, 'ui_telemetry', { uiEvent: { 'event.name': 'qwen-code.api_error', ...more } })
    await save(chatPath(root), [
      asks(1, 'go'),
      fails(2, { error_message: 'Too many requests' }),
      fails(3, { error_message: 'Elsewhere', subagent_name: 'Explore' }),
      fails(4),
      answers(5, 'gone'),
    ])
    const session = journal.session(CHAT)
    expect((await session.transcript({ includeRewound: true })).items.map(({ text, error }) => [text, error])).toEqual([
      ['go', undefined],
      ['Too many requests', true],
      ['The request failed.', true],
      ['gone', undefined],
    ])
    expect(await contextTexts(session)).toEqual(['go', 'gone'])
    await expectRecoverable()
  })

  test('joins fragments across syncs, also in a fork, an export, a search and a resume', async () => {
    const { root, journal, save, exported, expectRecoverable } = await agentFolder(target())
    const first = [asks(1, 'go'), answers(2, [{ text: 'hm', thought: true }, { text: 'walrus' }])]
    await save(chatPath(root), first)
    await save(chatPath(root), [
      ...first,
      answers(2, [{ text: 'narwhal' }, call], { usageMetadata: tokens(9) }),
      asks(3, [failure], { type: 'tool_result' }),
    ])
    const session = journal.session(CHAT)
    const usage = { inputTokens: 6, outputTokens: 9, cacheReadTokens: 4, cacheWriteTokens: 0 }

    expect(await session.info()).toMatchObject({ format: 'qwen-code', title: 'go', cwd: '/srv/shop', usage })
    for (const word of ['walrus', 'narwhal'])
      expect((await journal.search(word)).items).toMatchObject([{ messageId: uuid(2) }])
    for (const copy of [session, await session.fork(), await exported(CHAT, target())]) {
      expect((await copy.transcript()).items).toMatchObject([
        { role: 'user' },
        { text: 'walrus\nnarwhal', usage, parts: [{ type: 'reasoning' }, {}, {}, { input: { path: 'a' } }] },
        { role: 'tool', parts: [{ callId: 'c1', output: 'denied', isError: true }] },
      ])
      const { status, repairs, messages } = await copy.resume({ as: 'openai' })
      expect([status, repairs, messages.length]).toEqual(['interrupted_turn', [], 3])
    }
    expect((await journal.usage()).total).toEqual(usage)
    await expectRecoverable()
  })

  test('a compression replaces the context, and a rewind past it takes it back', async () => {
    const { root, journal, save, exported, expectRecoverable } = await agentFolder(target())
    const session = journal.session(CHAT)
    const compressed = [
      asks(1, 'one'),
      answers(2, 'two'),
      system(3, 'ui_telemetry'),
      system(4, 'chat_compression', { compressedHistory }),
      asks(5, 'five'),
      answers(6, 'six'),
    ]
    await save(chatPath(root), compressed)
    for (const copy of [session, await session.fork(), await exported(CHAT, target())]) {
      expect(await states(copy)).toEqual(['one:compacted', 'two:compacted', 'five:active', 'six:active'])
      expect(await contextTexts(copy)).toEqual(['summary', 'noted', 'five', 'six'])
      expect(await copy.resume()).toMatchObject({ status: 'clean' })
    }

    await save(chatPath(root), [...compressed, system(7, 'rewind', {}, { parentUuid: uuid(3) }), asks(8, 'eight')])

    for (const copy of [session, await session.fork(), await exported(CHAT, target())]) {
      expect(await texts(copy)).toEqual(['one', 'two', 'eight'])
      expect(await contextTexts(copy)).toEqual(['one', 'two', 'eight'])
    }
    expect((await journal.search('six', { sessionId: CHAT })).items).toEqual([])
    expect(await session.info()).toMatchObject({ messageCount: 3, usage: { outputTokens: 10 } })
    await expectRecoverable()
  })

  test('a rewind to just after a compression keeps its summary', async () => {
    const { root, journal, save } = await agentFolder(target())
    const compression = system(2, 'chat_compression', { compressedHistory })
    const rewind = system(4, 'rewind', {}, { parentUuid: uuid(2) })
    await save(chatPath(root), [asks(1, 'one'), compression, asks(3, 'three'), rewind])
    expect(await contextTexts(journal.session(CHAT))).toEqual(['summary', 'noted'])
  })

  test('a rewind can keep nothing, and a missing parent is reported', async () => {
    const { root, journal, save } = await agentFolder(target())
    await save(chatPath(root), [
      asks(1, 'one'),
      system(2, 'rewind', {}, { parentUuid: null }),
      asks(3, 'three'),
      answers(5, 'five'),
    ])
    expect(await journal.session(CHAT).resume()).toMatchObject({
      status: 'degraded_history',
      messages: [{ text: 'three' }, { text: 'five' }],
      repairs: [{ kind: 'history_gap', messageId: uuid(5) }],
    })
  })

  test('has titles, forks, subagents and side files', async () => {
    const { root, journal, expectRecoverable } = await agentFolder(target())
    const history = [asks(1, 'one'), answers(2, 'two')]
    const forkedFrom = { sessionId: CHAT }
    const files = {
      [`chats/${CHAT}.jsonl`]: [
        ...history,
        system(3, 'custom_title', { customTitle: 'Mine', titleSource: 'manual' }),
        system(4, 'custom_title', { customTitle: 'Guess', titleSource: 'auto' }),
      ],
      'chats/child.jsonl': [system(9, 'parent_session', { parentSessionId: CHAT }), ...history],
      'chats/branch.jsonl': history.map((record) => ({ ...record, forkedFrom })),
      [`chats/${CHAT}.ledger.jsonl`]: [{ role: 'user', content: 'not a message' }],
      [`chats/${CHAT}.pr.json`]: [[{ role: 'user', content: 'nor this' }]],
      [`subagents/${CHAT}/agent-a.jsonl`]: [answers(7, 'found')],
      [`subagents/${CHAT}/agent-a.meta.json`]: [{ name: 'a' }],
    }
    for (const [path, records] of Object.entries(files)) write(inProject(root, path), jsonl(records))
    expect((await journal.sync(root)).warnings).toEqual([])

    const sessions = Object.fromEntries((await allSessions(journal)).map((info) => [info.id, info]))
    expect(Object.keys(sessions)).toHaveLength(4)
    expect(sessions).toMatchObject({
      [CHAT]: { title: 'Mine', messageCount: 2, sources: [{}, {}, {}, {}] },
      [`${CHAT}:agent-a`]: { parent: { id: CHAT, relation: 'subagent' }, format: 'qwen-code' },
      child: { parent: { id: CHAT, relation: 'fork' } },
      branch: { parent: { id: CHAT, relation: 'fork' }, messageCount: 2, usage: { outputTokens: 0 } },
    })
    expect((await journal.usage()).total.outputTokens).toBe(10)
    await expectRecoverable()
  })

  test('is known by content anywhere, and ids that differ only by case stay apart', async () => {
    const { root, journal, save } = await agentFolder(target())
    await save(`${root}/mailed.jsonl`, [asks(1, 'mailed')])
    await save(chatPath(root, 'abc'), [asks(1, 'lower')])
    await save(chatPath(`${root}/elsewhere`, 'ABC'), [asks(1, 'upper')])
    const read = await Promise.all([CHAT, 'abc', 'ABC'].map((id) => texts(journal.session(id))))
    expect(read).toEqual([['mailed'], ['lower'], ['upper']])
  })
})
