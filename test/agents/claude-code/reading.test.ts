import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { sessionStore } from '../../../src/adapters/claude-agent-sdk/index.js'
import { agentFolder } from '../../support/agent-folder.js'
import { SESSION, transcriptPath, turn, turns, uuid } from '../../support/claude-code.js'
import { cliFor } from '../../support/cli.js'
import { engines } from '../../support/engines.js'
import { jsonl, scratch, write } from '../../support/scratch.js'
import { answer, CASES, other, wordsOf } from './cases.js'

const KEY = { projectKey: '-srv-shop', sessionId: SESSION }
const idOf = (n) => SESSION.replace(/1$/, n)

async function folder(target) {
  const made = await agentFolder(target())
  const save = (records, id = SESSION) => made.save(transcriptPath(made.root, id), records)
  const saveSubagent = (records) =>
    made.save(join(transcriptPath(made.root).replace('.jsonl', ''), 'subagents', 'agent-a1.jsonl'), records)
  return { ...made, save, saveSubagent, session: made.journal.session(SESSION) }
}

describe.each(engines)('Claude Code on $name', ({ target }) => {
  describe.each(Object.entries(CASES))('%s', (_, { records, context, transcript = context }) => {
    async function expectRead(session, shown = transcript) {
      const { items } = await session.transcript({ includeRewound: true })
      expect([wordsOf(await session.context()), wordsOf(items)]).toEqual([context, shown])
      expect((await session.info()).messageCount).toBe(items.filter(({ state }) => state !== 'rewound').length)
    }

    test('in one sync, in a fork, in an export, in a longer copy, and rewritten', async () => {
      const { journal, session, save, exported } = await folder(target)
      await save(records)
      await expectRead(session)
      const standing = transcript.replace(/~\w+ /g, '')
      await expectRead(await session.fork(), standing)
      await expectRead(await exported(SESSION, target()), standing)

      await save([{ type: 'mode', sessionId: SESSION }, ...records])
      await expectRead(session)
      const copy = scratch()
      write(transcriptPath(copy), jsonl([...records, { type: 'mode' }, { type: 'mode' }]))
      await journal.sync(copy)
      await expectRead(session)
    })

    test('line by line beside a copy, and after a rebuild', async () => {
      const { journal, session, save } = await folder(target)
      const copy = scratch()
      for (let lines = 1; lines <= records.length; lines++) {
        await save(records.slice(0, lines))
        if (lines % 2) continue
        write(transcriptPath(copy), jsonl(records.slice(0, lines + 1)))
        await journal.sync(copy)
      }
      await expectRead(session)
      await journal.rebuild()
      await expectRead(session)
    })

    test("through the SDK's store, repeated, and then synced", async () => {
      const { journal, session, save } = await folder(target)
      const entries = JSON.parse(JSON.stringify(records))
      for (const entry of entries) await sessionStore(journal).append(KEY, [entry])
      await expectRead(session)
      expect(await session.append(entries, { format: 'claude-code' })).toMatchObject({ appended: 0 })
      await save(records)
      await expectRead(session)
    })
  })

  test('a rewind is undone when its lines are cut off, and its tokens count', async () => {
    const { session, save } = await folder(target)
    const { records } = CASES['a rewind']
    await save(records)
    expect((await session.info()).usage.outputTokens).toBe(15)
    await save(records.slice(0, 4))
    expect(wordsOf(await session.context())).toBe('a A b B')
  })

  test('a prompt that got only errors is still to be answered', async () => {
    const { session, save } = await folder(target)
    await save(CASES['API errors'].records.slice(0, 2))
    expect(await session.resume()).toMatchObject({ status: 'interrupted_prompt', repairs: [] })
    expect((await session.transcript()).items[1]).toMatchObject({ role: 'system', transcriptOnly: true })
  })

  test.each([
    ['<command-name>/clear</command-name>', '/clear'],
    ['<command-message>init</command-message>\n<command-name>/init</command-name>', '/init'],
    ['<bash-input>ls</bash-input>', '! ls'],
    ['<ide_selection>x</ide_selection>', undefined],
    ['[Request interrupted by user]', undefined],
  ])('%s is no title once there is a prompt', async (markup, standIn) => {
    const { session, save } = await folder(target)
    await save([turn(1, markup)])
    expect((await session.info()).title).toBe(standIn)
    const blocks = ['<ide_opened_file>a.ts</ide_opened_file>', 'Fix it'].map((text) => ({ type: 'text', text }))
    await save([turn(1, markup), turn(2), turn(3, blocks), turn(4), turn(5)])
    expect((await session.info()).title).toBe('Fix it')
  })

  test('the last move sets the cwd, whatever a later record or an older copy says', async () => {
    const { journal, root, session, save } = await folder(target)
    const move = (relocatedCwd) => ({ type: 'relocated', sessionId: SESSION, relocatedCwd })
    const records = [turn(1), move('/srv/one'), turn(2), move('/srv/two'), turn(3, 'x', { cwd: '/tmp' })]
    await save(records)
    await journal.sync(write(transcriptPath(scratch()), jsonl(records.slice(0, 2))))
    expect((await session.info()).cwd).toBe('/srv/two')
    rmSync(transcriptPath(root))
    expect((await journal.restore({ missing: true })).sessions).toMatchObject([{ cwd: '/srv/two' }])
  })

  const findings = async (journal) => (await journal.audit()).items.map(({ kind }) => kind)
  const result = [{ type: 'tool_result', tool_use_id: 'gone', content: 'ok' }]

  test.each([
    ['broken_parent_chain', [...turns(1, 2), other(4, 3, { type: 'system' }), turn(5)]],
    ['orphan_tool_result', [...turns(1, 2), turn(3, result)]],
    ['empty_text', [turn(1), turn(2, ' ')]],
    ['lone_surrogate', [turn(1, 'half \ud83d')]],
    ['byte_order_mark', `\uFEFF${jsonl(turns(1, 2))}`],
    ['torn_line', jsonl(turns(1, 2)).trimEnd()],
  ])('audit tells of %s until the file is repaired', async (kind, content) => {
    const { journal, save } = await folder(target)
    await save(content)
    expect(await findings(journal)).toEqual([kind])
    await journal.restore({ ids: [SESSION], repaired: true, force: true })
    await journal.sync()
    expect(await findings(journal)).not.toContain(kind)
  })

  test('audit tells of a conversation that was lost before the first sync', async () => {
    const { journal, save, saveSubagent } = await folder(target)
    await save('', idOf(2))
    await save([{ type: 'summary', summary: 'Elsewhere', leafUuid: uuid(9) }], idOf(3))
    await save([{ type: 'custom-title', customTitle: 'Named', sessionId: SESSION }])
    expect(await findings(journal)).toEqual([])
    await saveSubagent([turn(1, 'Look', { isSidechain: true })])
    await save([{ type: 'last-prompt', lastPrompt: 'Go on', sessionId: idOf(4) }], idOf(4))
    const lost = (await journal.audit()).items.map(({ kind, sessionId }) => `${kind} ${sessionId}`)
    expect(lost.sort()).toEqual([SESSION, idOf(4)].map((id) => `lost_conversation ${id}`))
  })
})

describe.each(engines)("Claude Code's usage on $name", ({ target }) => {
  const advice = { type: 'advisor_message', model: 'model-b', input_tokens: 500, output_tokens: 70 }
  const own = { input_tokens: 10, output_tokens: 5 }
  const usage = { ...own, iterations: [{ type: 'message', ...own }, advice, advice] }
  const line = (n, more) => answer(n, n - 1, 'x', { requestId: 'req', ...more }, { id: 'msg', usage })
  const outputs = async (journal) =>
    Object.fromEntries((await journal.usage({ by: 'model' })).groups.map(({ key, usage }) => [key, usage.outputTokens]))

  test("an advisor's steps count once, under its model", async () => {
    const { journal, session, save, exported } = await folder(target)
    await save([turn(1), line(2), line(3)])
    await session.fork()
    expect(await outputs(journal)).toEqual({ 'model-a': 5, 'model-b': 140 })
    expect((await (await exported(SESSION, target())).info()).usage.outputTokens).toBe(145)
  })

  test('copies count once, whichever ids they keep, and a reused message id counts again', async () => {
    const { journal, save, saveSubagent } = await folder(target)
    const from = (n) => ({ forkedFrom: { sessionId: SESSION, messageUuid: uuid(n) } })
    await saveSubagent([line(2, { isSidechain: true, requestId: 'replayed' })])
    await save([turn(1), line(2)])
    await save([line(12, { ...from(2), requestId: undefined })], idOf(2))
    await save([line(22, from(12))], idOf(3))
    expect(await outputs(journal)).toEqual({ 'model-a': 5, 'model-b': 140 })
    await save([line(32, { requestId: 'another' })], idOf(4))
    expect(await outputs(journal)).toEqual({ 'model-a': 10, 'model-b': 280 })
  })
})

test('show keeps the turns of a branch that was left, and marks them', async () => {
  const cli = cliFor(join(scratch(), 'journal.db'))
  await cli('sync', write(transcriptPath(scratch()), jsonl(CASES['a rewind'].records)))
  expect(wordsOf((await cli.json('show', SESSION)).body.messages)).toBe('a A ~b ~B c C')
  expect((await cli('show', SESSION)).stdout).toContain('rewound\n  b\n')
})
