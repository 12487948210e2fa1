import { join } from 'node:path'
import { afterEach, describe, expect, test, vi } from 'vitest'
import { RowCache } from '../../src/log/row-cache.js'
import { agentFolder } from '../support/agent-folder.js'
import { copyCorpus, hasCorpus } from '../support/corpus.js'
import { engines, open } from '../support/engines.js'
import { answers, asks, CHAT, chatPath, inProject, system } from '../support/qwen-code.js'
import { jsonl, scratch, write } from '../support/scratch.js'

const report = (n, output, subagent?) =>
  system(n, 'ui_telemetry', {
    uiEvent: {
      'event.name': 'qwen-code.api_response',
      model: 'model-q',
      input_token_count: 10,
      cached_content_token_count: 4,
      output_token_count: output,
      total_token_count: 10 + output,
      prompt_id: subagent ? `${CHAT}#${subagent}-0a1b#0` : `${CHAT}########0`,
      subagent_name: subagent,
    },
  })

afterEach(() => vi.unstubAllEnvs())

describe.each(engines)("Qwen Code's calls on $name", ({ target }) => {
  // A call that was tried again, a side call between a report and its answer, and two subagents with equal counts.
  const chat = [
    asks(1, 'go'),
    report(2, 5),
    report(3, 5),
    answers(4, 'one'),
    report(5, 5),
    report(6, 100, 'extractor'),
    answers(7, 'two'),
    report(8, 5, 'a'),
    report(9, 5, 'b'),
  ]

  test('each counts once, over syncs, rewrites, subagents and forks', async () => {
    const { root, journal, save, expectRecoverable } = await agentFolder(target())
    for (const agentId of ['a', 'b']) {
      const answer = answers(20, 'found', { agentId, isSidechain: true, model: undefined })
      await save(inProject(root, 'subagents', CHAT, `agent-${agentId}.jsonl`), [answer])
    }
    for (const end of chat.keys()) await save(chatPath(root), chat.slice(0, end + 1))
    await save(chatPath(root), [asks(1, 'go on'), ...chat.slice(1)])
    await save(
      chatPath(root, 'marked'),
      chat.map((record) => ({ ...record, forkedFrom: { sessionId: CHAT } })),
    )
    await save(
      chatPath(root, 'unmarked'),
      chat.map((record) => ({ ...record, sessionId: 'unmarked' })),
    )

    const usage = { inputTokens: 36, outputTokens: 125, cacheReadTokens: 24, cacheWriteTokens: 0 }
    expect((await journal.usage({ by: 'model' })).groups).toEqual([
      { key: 'model-q', usage, costUsd: 0, unpriced: ['model-q'] },
    ])
    expect((await journal.session(CHAT).info()).usage).toEqual(usage)
    expect((await journal.session(`${CHAT}:agent-a`).info()).usage.outputTokens).toBe(5)
    await expectRecoverable()
  })

  test("no call searches all of its session's calls, which would make a long chat quadratic", async () => {
    const { root, journal, save } = await agentFolder(target())
    const find = vi.spyOn(RowCache.prototype, 'find')
    await save(chatPath(root), [...chat, answers(10, 'unreported')])
    const searched = find.mock.calls.map(([{ name }]) => name)
    find.mockRestore()
    expect(searched).not.toContain('usage')
    expect((await journal.usage()).total.outputTokens).toBe(125)
  })

  test.runIf(hasCorpus('qwen-code'))("the recorded chats add up to Qwen Code's own statistics", async () => {
    const journal = await open(target())
    await journal.sync(copyCorpus('qwen-code'))
    expect((await journal.usage()).total).toMatchObject({ inputTokens: 18_450, outputTokens: 4278 })
  })

  test.each(['~/out', '$HOME/out'])('discovery follows a runtimeOutputDir of %s', async (folder) => {
    const [home, journal] = [scratch(), await open(target())]
    vi.stubEnv('HOME', home)
    for (const name of ['QWEN_HOME', 'QWEN_RUNTIME_DIR']) vi.stubEnv(name, undefined)
    write(join(home, '.qwen/settings.json'), `// mine\n{ "advanced": { "runtimeOutputDir": "${folder}" } }`)
    write(chatPath(join(home, 'out'), 'new'), jsonl([asks(1, 'new')]))
    write(chatPath(join(home, '.qwen'), 'old'), jsonl([asks(1, 'old')]))
    await journal.sync(undefined, { discover: true })
    expect((await journal.sessions()).items.map(({ id }) => id).sort()).toEqual(['new', 'old'])
  })
})
