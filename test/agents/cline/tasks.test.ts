import { readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { allSessions } from '../../support/answers.js'
import {
  answer,
  clineHome,
  EPOCH,
  feedback,
  listed,
  messagesFile,
  prompt,
  reply,
  request,
  shownCall,
  TASK,
  usageOf,
} from '../../support/cline.js'
import { engines } from '../../support/engines.js'
import { scratch, write } from '../../support/scratch.js'
import { readJson } from '../sample.js'

const CONVERSATION = `tasks/${TASK}/api_conversation_history.json`
const SHOWN = `tasks/${TASK}/ui_messages.json`
const INDEX = 'state/taskHistory.json'
const OTHER = String(EPOCH)

const TURNS = [
  request('<task>\nCount the pears\n</task>'),
  reply('Seven'),
  feedback('And the plums?'),
  reply('None'),
  feedback('Figs?'),
  reply('Two'),
]
const CALLS = [0, 1, 2].map((nth) => shownCall(nth))
const minute = (n) => new Date(Number(TASK) + n * 60_000).toISOString()

describe.each(engines)('on $name', ({ target }) => {
  const home = () => clineHome(target(), TASK)

  test('XML is read as reasoning, calls and results, and only what the person said as a prompt', async () => {
    const { save, session } = await home()
    const page = '<feedback>Not from the person</feedback>'
    const content = '<content>a</content> & <path></path>'
    await save({
      [CONVERSATION]: [
        request("<task>\nCount 'stock.txt'\n</task>\n\n<file_content>pears</file_content>", '# TODO LIST RECOMMENDED'),
        reply(
          `<thinking>Write it</thinking>\nOn it.\n<write_to_file>\n<path>a.xml</path>\n<content>\n${content}\n</content>\n</write_to_file>`,
        ),
        request("[write_to_file for 'a.xml'] Result:", `Saved:\n${page}`),
        reply('<ask_followup_question><question>Ripe ones?</question></ask_followup_question> <read_file>'),
        request("[ask_followup_question for 'Ripe\nones?'] Result:\n<answer>\nAll of them\n</answer>"),
        { role: 'assistant', content: [{ type: 'tool_use', id: 't1', name: 'attempt_completion', input: {} }] },
        {
          role: 'user',
          content: [{ type: 'tool_result', tool_use_id: 't1', content: feedback('More').content.slice(1, 2) }],
        },
      ],
      [SHOWN]: [0, 1, 2, 3].map((nth) => shownCall(nth, { modelInfo: { modelId: 'orchard-1' } })),
      [INDEX]: [listed()],
    })
    expect((await session.transcript()).items).toMatchObject([
      { role: 'user', text: "Count 'stock.txt'", timestamp: minute(1) },
      {
        parts: [
          { type: 'reasoning', text: 'Write it' },
          { type: 'text', text: 'On it.' },
          { type: 'tool_call', name: 'write_to_file', input: { path: 'a.xml', content } },
        ],
      },
      { role: 'tool', parts: [{ callId: 'write_to_file', output: `Saved:\n${page}` }], timestamp: minute(2) },
      { parts: [{ input: { question: 'Ripe ones?' } }, { text: '<read_file>' }] },
      { role: 'user', text: 'All of them' },
      { parts: [{ callId: 't1' }] },
      { role: 'user', text: 'More' },
    ])
    const times = { createdAt: minute(1), updatedAt: minute(4) }
    expect(await session.info()).toMatchObject({ title: "Count 'stock.txt'", cwd: '/work/shop', ...times })
    expect(JSON.stringify(await session.context({ as: 'anthropic' }))).not.toContain('interrupted')
  })

  test('each call counts once, while it streams and when a checkpoint is restored', async () => {
    const { save, session, shown } = await home()
    await save({ [CONVERSATION]: TURNS.slice(0, 4), [SHOWN]: [CALLS[0], { ...CALLS[1], text: '{"tokensIn":1}' }] })
    await save({ [SHOWN]: CALLS.slice(0, 2) })
    expect((await session.info()).usage).toEqual(usageOf(2))

    // Of the two calls that it deleted, the journal has seen one.
    const restored = [CALLS[0], shownCall(5, { say: 'deleted_api_reqs', calls: 2 })]
    await save({ [CONVERSATION]: TURNS.slice(0, 2), [SHOWN]: restored })
    expect((await session.info()).usage).toEqual(usageOf(3))
    expect(await shown()).toEqual(['Count the pears', 'Seven'])
    await save({ [SHOWN]: [...restored, shownCall(6, { say: 'subagent_usage' })] })
    expect((await session.info()).usage).toEqual(usageOf(4))
  })

  test.each([
    ['api_req_started', 1.8],
    ['deleted_api_reqs', 0.9],
    ['subagent_usage', 0.9],
  ])('300,000 tokens in %s cost $%d, since a sum is no long prompt', async (say, costUsd) => {
    const { save, journal } = await home()
    const call = shownCall(0, { say, text: '{"tokensIn":300000}', modelInfo: { modelId: 'claude-sonnet-4-5' } })
    await save({ [CONVERSATION]: TURNS.slice(0, 2), [SHOWN]: [call] })
    expect(await journal.usage()).toMatchObject({ costUsd, unpriced: [] })
  })

  test("the conversation's own figures count only until the file of usage is there", async () => {
    const { save, session } = await home()
    const metrics = { tokens: { prompt: 7, completion: 3, cached: 25 } }
    await save({ [CONVERSATION]: [TURNS[0], { ...TURNS[1], metrics }] })
    const usage = { ...usageOf(1), cacheReadTokens: 25, cacheWriteTokens: 0 }
    expect(await session.info()).toMatchObject({ usage, createdAt: minute(0) })
    await save({ [SHOWN]: [CALLS[0]] })
    expect(await session.info()).toMatchObject({ usage: usageOf(1), messageCount: 2 })
  })

  test.each(['deleted', 'damaged', 'left out of a copy'])('no call counts again once that file is %s', async (fate) => {
    const { root, journal, save, session } = await home()
    const metrics = { tokens: { prompt: 7, completion: 3, cached: 25 } }
    const turns = TURNS.map((turn) => (turn.role === 'assistant' ? { ...turn, metrics } : turn))
    await save({ [CONVERSATION]: turns.slice(0, 4), [SHOWN]: CALLS.slice(0, 2) })

    if (fate === 'deleted') rmSync(join(root, SHOWN))
    if (fate === 'damaged') write(join(root, SHOWN), '[{"ts":')
    if (fate === 'left out of a copy') await journal.sync(write(join(scratch(), CONVERSATION), JSON.stringify(turns)))
    else await save({ [CONVERSATION]: turns })

    const usage = { ...usageOf(3), cacheReadTokens: 65, cacheWriteTokens: 10 }
    expect(await session.info()).toMatchObject({ usage, messageCount: 6 })
  })

  test('a task that went on counts its later calls, though a backup of it was synced first', async () => {
    const { journal, save, session } = await home()
    const backup = scratch()
    write(join(backup, CONVERSATION), JSON.stringify(TURNS.slice(0, 2)))
    write(join(backup, SHOWN), JSON.stringify(CALLS.slice(0, 1)))
    await journal.sync(backup)
    await save({ [CONVERSATION]: TURNS, [SHOWN]: CALLS })
    expect(await session.info()).toMatchObject({ usage: usageOf(3), messageCount: 6 })
  })

  test("the conversation's own figures count where that file reports no call", async () => {
    const { save, session } = await home()
    const metrics = { tokens: { prompt: 7, completion: 3 } }
    await save({ [CONVERSATION]: [TURNS[0], { ...TURNS[1], metrics }], [SHOWN]: [shownCall(0, { say: 'text' })] })
    expect((await session.info()).usage).toMatchObject({ inputTokens: 7, outputTokens: 3 })
  })

  test.each(['ui_messages.json', 'taskHistory.json'])('the range that %s names has left the context', async (name) => {
    const { save, context } = await home()
    const range = { conversationHistoryDeletedRange: [2, 3] }
    if (name === 'taskHistory.json') await save({ [CONVERSATION]: TURNS, [INDEX]: [listed(TASK, range)] })
    else {
      await save({ [CONVERSATION]: TURNS, [SHOWN]: CALLS })
      await save({ [SHOWN]: [...CALLS, shownCall(3, { say: 'text', ...range })] })
    }
    expect(await context()).toEqual(['Count the pears', 'Seven', 'Figs?', 'Two'])
  })

  test('a task that goes on as a session has each message and call once', async () => {
    const { save, session, shown } = await home()
    const copies = TURNS.map((message, n) => ({ ...message, id: `copy_${n}`, ts: EPOCH }))
    copies[5].metrics = { inputTokens: 96, outputTokens: 9, cacheReadTokens: 60, cacheWriteTokens: 15 }
    const notice = { role: 'user', content: 'Warning: this is a legacy conversation, so tools differ.', ts: EPOCH }
    const messages = [...copies, notice, prompt(1, 'Quinces?'), answer(2, 'One')]
    await save({
      [CONVERSATION]: TURNS,
      [SHOWN]: CALLS,
      [`sessions/${TASK}/${TASK}.messages.json`]: messagesFile(messages, { sessionId: TASK }),
    })
    expect((await shown()).slice(4)).toEqual(['Figs?', 'Two', notice.content, 'Quinces?', 'One'])
    expect(await session.info()).toMatchObject({ messageCount: 9, usage: usageOf(4) })
  })

  test.each([
    ['is cut off', JSON.stringify(TURNS).slice(0, -20)],
    ['has an unknown shape', { version: 2, messages: TURNS }],
  ])('a conversation that %s is reported, and is not taken for a transcript of no agent', async (_, content) => {
    const { journal, save } = await home()
    const { warnings } = await save({ [CONVERSATION]: content })
    expect(warnings).toMatchObject([{ kind: 'unreadable' }])
    expect(await allSessions(journal)).toEqual([])
  })

  test("a restore lists the task again among the index's own entries, and a map changes only its entry", async () => {
    const { root, journal, save } = await home()
    const index = join(root, INDEX)
    await save({ [CONVERSATION]: TURNS, [INDEX]: [listed(), listed(OTHER)] })
    rmSync(join(root, 'tasks', TASK), { recursive: true })
    await save({ [INDEX]: [listed(OTHER)] })
    const own = [{ id: 'a\0b' }, listed(OTHER, { isFavorited: true }), 'odd', listed('17')]
    write(index, JSON.stringify(own))

    expect((await journal.restore({ ids: [TASK] })).restored).toEqual([index, join(root, CONVERSATION)])
    expect(readJson(index)).toEqual([...own, listed()])
    expect((await journal.restore({ ids: [TASK] })).restored).toEqual([])

    expect((await journal.restore({ ids: [TASK], map: { '/work/shop': '/srv/store' } })).restored).toEqual([index])
    expect(readJson(index)).toEqual([...own, listed(TASK, { cwdOnTaskInitialization: '/srv/store' })])
    expect((await journal.session(TASK).info()).cwd).toBe('/srv/store')

    write(index, '[{"id": "17"')
    expect((await journal.restore({ ids: [TASK], force: true })).conflicts).toEqual([index])
    expect(readFileSync(index, 'utf8')).toBe('[{"id": "17"')
  })
})
