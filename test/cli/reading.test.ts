import { appendFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { SESSION, turn, turns, uuid } from '../support/claude-code.js'
import { runCli, synced } from '../support/cli.js'
import { open } from '../support/engines.js'
import { jsonl, write } from '../support/scratch.js'

const OTHER = '11112222-0000-4000-8000-000000000002'
const twoSessions = () =>
  synced({ [SESSION]: turns(1, 4), [OTHER]: [turn(5, 'Write a post', { cwd: '/srv/blog', sessionId: OTHER })] })
const idsOf = ({ body }) => body.items.map(({ id }) => id)

describe('list', () => {
  test("prints a table for people, and the library's page for programs", async () => {
    const { cli, journal } = await twoSessions()
    expect((await cli('list')).stdout.split('\n')).toEqual([
      'ID                                    UPDATED (UTC)        AGENT        PROJECT  MESSAGES      COST  TITLE',
      `${OTHER}  2026-01-01 00:00:05  claude-code  blog            1         -  Write a post`,
      `${SESSION}  2026-01-01 00:00:04  claude-code  shop            4  no price  turn 1`,
      '',
    ])
    expect((await cli.json('list')).body).toEqual(await (await open(journal, { readOnly: true })).sessions())
  })

  test('fits a terminal, with ids that commands accept, and never shows a blank title', async () => {
    const answer = turn(2)
    Object.assign(answer.message, { model: 'claude-sonnet-4-5', usage: { input_tokens: 100_000, output_tokens: 0 } })
    const { cli, journal, root, files } = await synced({
      [SESSION]: [turn(1, `${'購物車 '.repeat(40)}needle`), answer],
      '11111111-2222-4000-8000-000000000002': [],
    })
    write(join(files[0], '..', SESSION, 'subagents', 'agent-a1.jsonl'), jsonl([turn(1, 'Look', { isSidechain: true })]))
    await cli('sync', root)
    const linesOf = async (...args) =>
      (await runCli(['--journal', journal, ...args], { env: { COLUMNS: '80' } })).stdout.trimEnd().split('\n')
    const widthOf = (line) => line.replace(/[購物車]/g, 'xx').length

    const sessions = await linesOf('list')
    expect(sessions[1]).toMatch(/^11111111-0000 +2026-01-01 +claude-code +shop +\$0\.30 +購物車.*…$/)
    expect(sessions[2]).toMatch(/^11111111-2222 .* \(no messages\)$/)
    const hits = await linesOf('search', 'needle')
    expect(hits[1]).toContain('needle')
    const all = await linesOf('list', '--subagents')
    for (const line of [...sessions, ...hits, ...all]) expect(widthOf(line)).toBeLessThanOrEqual(80)
    expect(all[2]).toMatch(/^11111111:agent-a1 .*\[subagent\] Look$/)
    expect((await cli.json('show', '11111111:agent-a1')).body.session.id).toBe(`${SESSION}:agent-a1`)
  })

  test('filters', async () => {
    const { cli, files } = await twoSessions()
    write(join(files[0], '..', SESSION, 'subagents', 'agent-a1.jsonl'), jsonl([turn(1, 'Look', { isSidechain: true })]))
    rmSync(files[1])
    await cli('sync')

    expect(idsOf(await cli.json('list', '--cwd', '/srv/shop/'))).toEqual([SESSION])
    expect(idsOf(await cli.json('list', '--since', '2026-01-01T00:00:04.500Z'))).toEqual([OTHER])
    expect(idsOf(await cli.json('list', '--subagents'))).toEqual([OTHER, SESSION, `${SESSION}:agent-a1`])
    expect(idsOf(await cli.json('list', '--missing'))).toEqual([OTHER])
    expect((await cli('list', '--missing')).stdout).toContain('[missing] Write a post')
    expect(await cli('list', '--status', 'archived')).toEqual({ status: 0, stdout: '', stderr: 'No sessions match.\n' })

    expect((await cli('list', '--missing')).stderr).toBe('')
    await cli('archive', OTHER)
    rmSync(join(files[0], '..', SESSION), { recursive: true })
    expect(idsOf(await cli.json('list', '--missing'))).toEqual([])
    expect((await cli('list', '--missing')).stderr).toContain('Add: --status kept --subagents')
    const gone = await cli.json('list', '--missing', '--status', 'kept', '--subagents')
    expect(idsOf(gone)).toEqual([OTHER, `${SESSION}:agent-a1`])
  })

  test('pages with --limit and --cursor, and prints everything with --all', async () => {
    const ids = Array.from({ length: 230 }, (_, index) => uuid(index))
    const { cli } = await synced(Object.fromEntries(ids.map((id, index) => [id, [turn(index * 2 + 1)]])))
    const newestFirst = ids.toReversed()

    expect(idsOf(await cli.json('list'))).toEqual(newestFirst.slice(0, 50))
    expect((await cli('list')).stderr).toContain('--all')
    const first = await cli.json('list', '--limit', '70')
    const rest = await cli.json('list', '--all', '--cursor', first.body.nextCursor)
    expect([idsOf(first), idsOf(rest)]).toEqual([newestFirst.slice(0, 70), newestFirst.slice(70)])
    expect(rest.body).not.toHaveProperty('nextCursor')
    expect((await cli('list', '--all')).stdout.match(/^0\S+/gm)).toEqual(newestFirst)
  })
})

describe('show', () => {
  test('prints each kind of part', async () => {
    const saying = (n, role, content) => turn(n, '', { message: { role, content } })
    const outputBlocks = [
      { type: 'input_text', text: 'Two files' },
      { type: 'input_image', image_url: 'data:image/png;base64,AAAA' },
      { type: 'media', mediaType: 'application/pdf', url: 'data:application/pdf;base64,AAAA' },
      { type: 'other', count: 2 },
    ]
    const { cli } = await synced({
      [SESSION]: [
        turn(1, 'List\nthe files'),
        saying(2, 'assistant', [
          { type: 'thinking', thinking: 'Use ls.' },
          { type: 'tool_use', id: 't1', name: 'Bash', input: { command: 'ls' } },
        ]),
        saying(3, 'user', [{ type: 'tool_result', tool_use_id: 't1', content: 'Denied', is_error: true }]),
        saying(4, 'user', [{ type: 'tool_result', tool_use_id: 't2', content: outputBlocks }]),
        saying(5, 'user', [{ type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'AAAA' } }]),
      ],
    })
    const [head, ...messages] = (await cli('show', '1111')).stdout.split('\n\n')
    expect(head).toContain(`id       ${SESSION}`)
    expect(messages).toEqual([
      'user  2026-01-01 00:00:01\n  List\n  the files',
      'assistant  2026-01-01 00:00:02\n  [reasoning] Use ls.\n  → Bash {"command":"ls"}',
      'tool  2026-01-01 00:00:03\n  ← error: Denied',
      'tool  2026-01-01 00:00:04\n  ← Two files\n  [image/png]\n  [application/pdf]\n  {"type":"other","count":2}',
      'user  2026-01-01 00:00:05\n  [image/png]\n',
    ])
  })

  test('folds boilerplate unless asked for all, and takes the last turns', async () => {
    const prompt = '<system-reminder>\nBe brief\n</system-reminder>\nturn 3'
    const note = turn(5, 'Go on', { isMeta: true })
    const { cli } = await synced({ [SESSION]: [...turns(1, 2), turn(3, prompt), turn(4), note, turn(6)] })
    const bodyOf = async (...flags) => (await cli('show', SESSION, ...flags)).stdout.match(/(?<=^ {2}).*/gm)

    const last = [
      '[system reminder: 3 lines, see --full]',
      'turn 3',
      'turn 4',
      '[injected text: 1 line, see --full]',
      'turn 6',
    ]
    expect(await bodyOf('--last', '1')).toEqual(last)
    expect(await bodyOf('--last', '9', '--context')).toEqual(['turn 1', 'turn 2', ...last])
    expect(await bodyOf('--full')).toEqual(['turn 1', 'turn 2', ...prompt.split('\n'), 'turn 4', 'Go on', 'turn 6'])
    const [first] = (await cli.json('show', SESSION, '--last', '1')).body.messages
    expect(first.text).toBe(prompt)
    expect(first).not.toHaveProperty('boilerplate')
  })

  test('gives programs the session and all of its messages', async () => {
    const { cli, journal } = await synced({ [SESSION]: turns(1, 1500) })
    const session = (await open(journal, { readOnly: true })).session(SESSION)
    const { body } = await cli.json('show', SESSION)
    expect(body.messages).toHaveLength(1500)
    expect(body).toEqual({ session: await session.info(), messages: (await session.transcript()).items })
  })

  test('--context has the summary in place of what it compacted', async () => {
    const { cli, journal } = await twoSessions()
    const session = (await open(journal)).session(SESSION)
    await session.compact({ summary: 'So far', keepFrom: uuid(3) })

    const { body } = await cli.json('show', SESSION, '--context')
    expect(body.messages.map(({ text }) => text)).toEqual(['So far', 'turn 3', 'turn 4'])
    expect((await cli('show', SESSION, '--context')).stdout.match(/^ {2}.*/gm)).toEqual([
      '  So far',
      '  turn 3',
      '  turn 4',
    ])
  })

  test("--as and --max-tokens give the context in an API's form, and within a budget", async () => {
    const { cli } = await twoSessions()
    const newest = [
      { role: 'user', parts: [{ text: 'turn 3' }] },
      { role: 'model', parts: [{ text: 'turn 4' }] },
    ]
    const flags = ['--as', 'gemini', '--max-tokens', '15']
    expect(JSON.parse((await cli('show', SESSION, ...flags)).stdout)).toEqual(newest)
    expect((await cli.json('show', SESSION, ...flags)).body.messages).toEqual(newest)
    expect((await cli.json('show', SESSION, '--max-tokens', '5')).body.error.code).toBe('limit_exceeded')
  })

  test('fails for an id that names no session, or several', async () => {
    const { cli } = await twoSessions()
    expect(await cli.json('show', '9')).toMatchObject({ status: 1, body: { error: { code: 'session_not_found' } } })
    expect(await cli.json('show', '1111')).toMatchObject({ status: 1, body: { error: { code: 'session_ambiguous' } } })
  })
})

describe('search', () => {
  test("prints a table for people, and the library's page for programs", async () => {
    const { cli, journal } = await twoSessions()
    expect((await cli('search', 'post', 'WRITE')).stdout.split('\n')).toEqual([
      'SESSION                               TIME (UTC)           IN    TEXT',
      `${OTHER}  2026-01-01 00:00:05  user  Write a post`,
      '',
    ])
    const library = await open(journal, { readOnly: true })
    expect((await cli.json('search', 'turn', '--limit', '3')).body).toEqual(await library.search('turn', { limit: 3 }))
  })

  test('filters, and takes any text', async () => {
    const { cli } = await twoSessions()
    expect((await cli.json('search', 'turn', '--session', '11111')).body.items).toHaveLength(4)
    expect((await cli.json('search', 'turn', '--session', '11112')).body).toEqual({ items: [] })
    expect((await cli.json('search', 'turn', '--cwd', '/srv/blog')).body).toEqual({ items: [] })
    expect(await cli('search', '--', '--"a OR (*')).toEqual({ status: 0, stdout: '', stderr: 'Nothing was found.\n' })
  })
})

test("health reports another process's run, and sources that are behind", async () => {
  const { cli, journal, files } = await twoSessions()
  const run = await (await open(journal)).session('chat').startRun({ id: 'run-1' })
  appendFileSync(files[0], jsonl(turns(5, 6)))

  const { stdout } = await cli('health')
  expect(stdout).toContain('\nruns       1 active\nrun        run-1 in chat, since ')
  expect(stdout).toContain('\nsources    2 known, 1 behind, 0 missing\n')
  await run.finish()
  expect(await cli.json('health')).toMatchObject({ status: 0, body: { status: 'ok', activeRuns: 0, runs: [] } })
})

test('events lists the log, or a part of it', async () => {
  const { cli, journal } = await twoSessions()
  const { items } = await (await open(journal, { readOnly: true })).events()
  const itemsOf = async (...args) => (await cli.json('events', ...args)).body.items

  expect(await itemsOf()).toEqual(items)
  expect(await itemsOf('11112')).toEqual(items.filter(({ sessionId }) => sessionId === OTHER))
  expect(await itemsOf('--after', '2')).toEqual(items.slice(2))
  expect(await itemsOf('--order', 'desc', '--limit', '1')).toEqual(items.slice(-1))
  expect((await cli('events', '--type', 'messages.appended')).stdout.match(/ [a-z]+\.[a-z]+ /g)).toEqual([
    ' messages.appended ',
    ' messages.appended ',
  ])
})

test('usage counts tokens', async () => {
  const { cli } = await twoSessions()
  expect((await cli('usage', '--by', 'model')).stdout.split('\n')).toEqual([
    'MODEL    INPUT  OUTPUT  CACHE READ  CACHE WRITE      COST',
    'model-a     20      10           0            0  no price',
    'Total       20      10           0            0  no price',
    '',
    'US dollars at API list prices. Your bill may differ.',
    'Left out, with no price: model-a. Give theirs with --prices.',
    '',
  ])
  expect((await cli.json('usage')).body.total).toMatchObject({ inputTokens: 20, outputTokens: 10 })
  expect((await cli.json('usage', '--cwd', '/srv/blog')).body.total).toMatchObject({ inputTokens: 0 })
})

test('reading adds no event, even when a source has grown', async () => {
  const { cli, files } = await twoSessions()
  const before = await cli.json('events')
  appendFileSync(files[0], jsonl(turns(5, 6)))
  const lines = [
    'list',
    'show 11111',
    'usage',
    'search turn',
    'health',
    'export 11111 --format json',
    'prune --older-than 1s',
  ]
  for (const line of lines) expect((await cli(...line.split(' '))).status).toBe(0)
  expect(await cli.json('events')).toEqual(before)
})

test('rebuild changes no answer, and refuses a projection that does not exist', async () => {
  const { cli } = await twoSessions()
  const answers = () => Promise.all([cli.json('list'), cli.json('show', SESSION), cli.json('usage', '--by', 'day')])
  const before = await answers()

  expect((await cli('rebuild')).stdout).toMatch(/^Rebuilt .*sessions.* from \d+ events\.\n$/)
  expect((await cli.json('rebuild', 'usage')).body.projections).toContain('usage')
  expect(await answers()).toEqual(before)
  expect((await cli('rebuild', 'horoscope')).status).toBe(2)
})

test('secrets does not let a misspelt agent pass for one without secrets', async () => {
  const { cli } = await twoSessions()
  expect((await cli('secrets', '--agent', 'claude')).stderr).toContain('No agent has that name')
})
