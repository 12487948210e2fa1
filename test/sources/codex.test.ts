import { mkdirSync, renameSync } from 'node:fs'
import { basename, join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { agentFolder, contextTexts } from '../support/agent-folder.js'
import { uuid } from '../support/claude-code.js'
import { count, event, header, item, message, rollout as rolloutOf, timed, usageOf } from '../support/codex.js'
import { engines } from '../support/engines.js'
import { texts } from '../support/messages.js'
import { jsonl } from '../support/scratch.js'

const [ID, FORK] = [uuid(1), uuid(2)]
const rollout = (root, id = ID) => rolloutOf(root, id)

const exchange = (n, prompt = `ask ${n}`) => [
  { type: 'turn_context', payload: { model: 'model-c' } },
  item(message('user', prompt)),
  event('user_message', { message: prompt }),
  item(message('assistant', `answer ${n}`)),
  count(n),
  count(n),
]

describe.each(engines)('Codex on $name', ({ target }) => {
  test('shows each error once, outside the context, and rolls it back only with its turn', async () => {
    const { root, journal, save, expectRecoverable } = await agentFolder(target())
    const failure = { message: 'Usage limit reached' }
    const lines = timed([
      header(ID),
      item(message('user', 'one')),
      event('error', failure),
      event('task_complete', { error: failure }),
      item(message('user', 'two')),
      event('task_complete', { error: failure }),
      event('thread_rolled_back', { num_turns: 1 }),
      item(message('user', 'three')),
      event('task_complete', { error: null }),
    ])
    await save(rollout(root), lines.slice(0, 3))
    await save(rollout(root), lines)
    const session = journal.session(ID)
    expect(
      (await session.transcript({ includeRewound: true })).items.map(({ text, state, error }) => [text, state, error]),
    ).toEqual([
      ['one', 'active', undefined],
      [failure.message, 'active', true],
      ['two', 'rewound', undefined],
      [failure.message, 'rewound', true],
      ['three', 'active', undefined],
    ])
    expect(await contextTexts(session)).toEqual(['one', 'three'])
    await expectRecoverable()
  })

  test('shows each item once, and takes usage from the running totals across syncs', async () => {
    const { root, journal, save, expectRecoverable } = await agentFolder(target())
    const lines = timed([
      header(ID),
      item(message('user', '<environment_context>')),
      ...exchange(1),
      item({ type: 'reasoning', summary: [{ type: 'summary_text', text: 'hm' }] }),
      item({ type: 'function_call', call_id: 'c1', name: 'shell', arguments: '{"cmd":"ls"}' }),
      item({ type: 'custom_tool_call', call_id: 'c2', name: 'patch', input: 'diff' }),
      item({ type: 'function_call_output', call_id: 'c1', output: 'a.txt' }),
      count(3),
      // The totals start again.
      count(1),
    ])
    await save(rollout(root), lines.slice(0, 7))
    await save(rollout(root), lines)
    const session = journal.session(ID)

    expect((await session.transcript()).items.slice(1)).toMatchObject([
      { role: 'user', text: 'ask 1' },
      { role: 'assistant', model: 'model-c' },
      { parts: [{ type: 'reasoning', text: 'hm' }] },
      { parts: [{ callId: 'c1', input: { cmd: 'ls' } }] },
      { parts: [{ callId: 'c2', input: 'diff' }] },
      { role: 'tool', parts: [{ output: 'a.txt' }] },
    ])
    expect(await session.info()).toMatchObject({ format: 'codex', title: 'ask 1', cwd: '/srv/shop' })
    expect((await journal.usage({ by: 'model' })).groups).toEqual([
      { key: 'model-c', usage: usageOf(4), costUsd: 0, unpriced: ['model-c'] },
    ])
    expect((await journal.search('answer')).items).toHaveLength(1)
    expect(await session.resume({ as: 'anthropic' })).toMatchObject({ status: 'interrupted_turn', repairs: [{}] })
    await expectRecoverable()
  })

  test('compacts and rolls back, also in a fork and an export', async () => {
    const { root, journal, save, exported, expectRecoverable } = await agentFolder(target())
    const session = journal.session(ID)
    const compaction = { type: 'compacted', payload: { replacement_history: [message('user', 'summary')] } }
    const rollBack = (turns) => event('thread_rolled_back', { num_turns: turns })
    const lines = [header(ID), ...exchange(1), ...exchange(2), compaction, ...exchange(3), ...exchange(4), rollBack(1)]
    await save(rollout(root), timed(lines))
    for (const copy of [session, await session.fork(), await exported(ID, target())]) {
      expect((await texts(copy)).slice(3)).toEqual(['answer 2', 'ask 3', 'answer 3'])
      expect(await contextTexts(copy)).toEqual(['summary', 'ask 3', 'answer 3'])
    }

    await save(rollout(root), timed([...lines, rollBack(2), event('thread_name_updated', { thread_name: 'Mine' })]))
    expect([await texts(session), await contextTexts(session)]).toEqual(Array(2).fill(['ask 1', 'answer 1']))
    expect(await session.info()).toMatchObject({ title: 'Mine', messageCount: 2, usage: usageOf(4) })
    await expectRecoverable()
  })

  test.each([
    ['at once', 0, 1],
    ['slowly', 1000, 3],
  ])("a fork's history that was copied %s adds nothing to the total", async (_, stepMs, own) => {
    const { root, journal, save } = await agentFolder(target())
    const history = [header(ID), ...exchange(1, 'again'), ...exchange(2, 'again')]
    await save(rollout(root), timed([...history, ...exchange(4)]))
    const copy = timed([header(FORK, { forked_from_id: ID }), ...history], 10, stepMs)
    await save(rollout(root, FORK), [...copy, ...timed(exchange(3), 20)])

    const fork = journal.session(FORK)
    expect(await texts(fork)).toEqual(['again', 'answer 1', 'again', 'answer 2', 'ask 3', 'answer 3'])
    expect(await fork.info()).toMatchObject({ parent: { id: ID, relation: 'fork' }, usage: usageOf(own) })
    expect((await journal.usage()).total).toEqual(usageOf(5))
  })

  test('a fork whose header is damaged does not become its parent', async () => {
    const { root, journal, save } = await agentFolder(target())
    await save(rollout(root, FORK), `{"timestamp":"20\n${jsonl(timed([header(ID), ...exchange(1)]))}`)
    expect((await journal.sessions()).items).toMatchObject([{ id: FORK, messageCount: 2 }])
  })

  test('a subagent names its parent, and does not inherit its totals', async () => {
    const { root, journal, save } = await agentFolder(target())
    const source = { subagent: { thread_spawn: { parent_thread_id: ID } } }
    await save(join(root, 'any.jsonl'), timed([header(FORK, { source, forked_from_id: ID }), ...exchange(7)]))
    const info = await journal.session(FORK).info()
    expect(info).toMatchObject({ parent: { id: ID, relation: 'subagent' }, usage: usageOf(1) })
  })

  test('reads the format of 2025, and follows a rollout into the archive', async () => {
    const { root, journal, save } = await agentFolder(target())
    const yes = message('user', 'yes')
    await save(rollout(root), [
      { id: ID, timestamp: '2025-06-01T00:00:00Z', instructions: null },
      { record_type: 'state' },
      yes,
      yes,
    ])
    const path = join(root, 'archived_sessions', basename(rollout(root)))
    mkdirSync(join(root, 'archived_sessions'))
    renameSync(rollout(root), path)
    await journal.sync(root)
    expect(await texts(journal.session(ID))).toEqual(['yes', 'yes'])
    expect(await journal.session(ID).info()).toMatchObject({ format: 'codex', sources: [{ path }] })
  })
})
