import { cpSync, mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import Database from 'better-sqlite3'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { served } from '../server/client.js'
import { engines, open } from '../support/engines.js'
import { inputsOf, ledgerOf, tokens } from '../support/ledger.js'
import { scratch } from '../support/scratch.js'

const prompt = { id: 'q', role: 'user', content: 'Any pears?' }
const answer = (id, more) => ({ id, role: 'assistant', content: 'Three pears.', ...more })
const result = (id) => ({ id, role: 'tool', tool_call_id: id, content: 'Three.' })
const claudeLine = (uuid, output_tokens, id = 'msg_1') => ({
  type: 'assistant',
  uuid,
  parentUuid: null,
  sessionId: 'chat',
  requestId: `req_${id}`,
  message: { id, role: 'assistant', model: 'large', content: uuid, usage: { input_tokens: 10, output_tokens } },
})

describe.each(engines)('the ledger on $name', (engine) => {
  async function setUp() {
    const journal = await open(engine.target())
    const chat = journal.session('chat')
    await chat.append(prompt)
    return { journal, chat }
  }

  test('a row stays as it was through later saves, a rewind, a delete, a purge and a rebuild', async () => {
    const { journal, chat } = await setUp()
    await chat.append(answer('a'), { usage: tokens(10), model: 'large' })
    await chat.append(answer('b', { usage: tokens(20), model: 'large', timestamp: '2001-01-01T00:00:00Z' }))
    const [, first, second] = (await journal.events()).items
    const rowOf = ({ position, recordedAt }, usage) => ({
      position,
      recordedAt,
      sessionId: 'chat',
      model: 'large',
      usage,
    })
    const rows = [rowOf(first, tokens(10)), rowOf(second, tokens(20))]
    const steps = [
      () => chat.append(answer('a'), { usage: tokens(10), model: 'large' }),
      () => chat.append(answer('a', { liked: true })),
      () => chat.append(answer('a', { liked: false }), { usage: tokens(10), model: 'small' }),
      () => chat.append(answer('b', { usage: tokens(20), model: 'small' })),
      () => chat.append(answer('b', { usage: tokens(1) })),
      () => chat.rewind({ from: 'b', append: answer('b', { usage: tokens(20), content: 'Edited.' }) }),
      () => chat.update({ addTags: ['other'] }),
      () => chat.fork({ id: 'early', at: 'q' }),
      () => chat.fork({ id: 'whole' }),
      () => chat.compact({ summary: answer('b', { usage: tokens(20) }) }),
      () => chat.clear(),
      () => chat.delete(),
      () => chat.purge(),
      () => journal.rebuild(),
      () => journal.session('early').append(answer('b', { usage: tokens(20) })),
      () => journal.session('whole').append(answer('a', { liked: 1 }), { usage: tokens(10) }),
    ]
    for (const step of steps) {
      await step()
      expect(await ledgerOf(journal), String(step)).toEqual(rows)
    }
    expect((await journal.audit({ deep: true })).items).toEqual([])
  })

  test('another call under the same id has a row of its own', async () => {
    const { journal, chat } = await setUp()
    await chat.append(answer('a'), { usage: tokens(10) })
    await chat.append(answer('a'), { usage: tokens(11) })
    await chat.append(answer('a', { content: 'Four pears.', usage: tokens(12) }))
    await chat.rewind({ from: 'a', append: answer('a'), usage: tokens(12) })
    for (const content of ['Five.', 'Six.', 'Six.']) {
      const run = await chat.startRun()
      await run.finish(answer('a', { content }), { usage: tokens(13) })
    }
    expect(await inputsOf(journal)).toEqual([10, 11, 12, 12, 13, 13, 13])
  })

  test('a call is charged although its write has no record to store', async () => {
    const { journal, chat } = await setUp()
    for (const _retry of [1, 2]) await chat.append([], { usage: tokens(1), idempotencyKey: 'empty answer' })
    await chat.append([], { usage: tokens(99), charge: false })
    await chat.append([answer('a'), result('t')], { usage: tokens(2) })
    for (const _retry of [1, 2]) await chat.append([answer('a'), result('t')], { usage: tokens(3) })
    const run = await chat.startRun()
    for (const _retry of [1, 2]) await run.append(answer('a'), { usage: tokens(2) })
    await run.finish(answer('a'), { usage: tokens(2) })
    await chat.rewind({ from: 'a', usage: tokens(4) })
    expect(await inputsOf(journal)).toEqual([1, 2, 3, 2, 4])

    const acme = journal.forTenant('acme')
    await acme.session('new').append([], { usage: tokens(5), model: 'large' })
    expect(await ledgerOf(acme)).toMatchObject([{ sessionId: 'new', model: 'large', usage: tokens(5) }])
  })

  test('an answer that comes again with its usage, and with more behind it, is one call', async () => {
    const { journal, chat } = await setUp()
    const run = await chat.startRun()
    await run.append(answer('a'), { usage: tokens(1) })
    await run.append([answer('a'), result('t1')], { usage: tokens(1) })
    await run.finish([answer('a'), result('t1'), result('t2')], { usage: tokens(1) })
    await chat.append(answer('b'))
    for (const _retry of [1, 2]) await chat.append([answer('b'), result('t3')], { usage: tokens(2) })
    expect(await inputsOf(journal)).toEqual([1, 2])
  })

  test('each call of one write has its own position, and the session has only its one event', async () => {
    const { journal, chat } = await setUp()
    const answers = [1, 2, 3].map((n) => answer(`a${n}`, { usage: tokens(n) }))
    expect(await chat.append(answers, { idempotencyKey: 'k' })).toMatchObject({ sequence: 2 })
    await chat.append(answers, { idempotencyKey: 'k' })
    await chat.purge()
    const rows = await ledgerOf(journal)
    expect(rows).toMatchObject([1, 2, 3].map((n) => ({ sessionId: 'chat', usage: tokens(n) })))
    expect((await journal.ledger({ after: rows[0].position, limit: 1 })).items).toEqual([rows[1]])
  })

  test('what is appended with charge: false is never charged, and usage() counts it', async () => {
    const { journal, chat } = await setUp()
    await chat.append(answer('a', { usage: tokens(10) }), { charge: false })
    await chat.append(answer('a', { usage: tokens(10), liked: true }))
    const run = await chat.startRun()
    await run.write('Four.')
    await run.finish([], { usage: tokens(5), charge: false })
    expect(await inputsOf(journal)).toEqual([])
    expect((await journal.usage()).total.inputTokens).toBe(15)
  })

  test('usage() leaves a call at its time and model when its message is saved again', async () => {
    const { journal, chat } = await setUp()
    await chat.append(answer('a', { usage: tokens(10), model: 'large' }))
    const [{ recordedAt: until }] = await ledgerOf(journal)
    await sleep(5)
    await chat.append(answer('a', { usage: tokens(10), model: 'small' }))
    expect((await journal.usage({ by: 'model', until })).groups).toEqual([
      { key: 'large', usage: tokens(10), costUsd: 0, unpriced: ['large'] },
    ])
  })

  test.each(['', 'Half'])('a run that fails with the text "%s" is paid for, once', async (text) => {
    const { journal, chat } = await setUp()
    const run = await chat.startRun()
    await run.write(text)
    await expect(run.fail('Overloaded', { usage: { words: 3 } })).rejects.toMatchObject({ code: 'invalid_input' })
    const cost = { usage: { input_tokens: 10, output_tokens: 1 }, model: 'large' }
    await run.fail('Overloaded', cost)
    await run.fail('Overloaded', cost)
    expect(await ledgerOf(journal)).toMatchObject([{ runId: run.id, model: 'large', usage: tokens(10) }])
    expect(await journal.run(run.id).info()).toMatchObject({ status: 'failed' })
    expect((await journal.usage()).total).toEqual(tokens(10))
  })

  test('fail() after finish() charges nothing more', async () => {
    const { journal, chat } = await setUp()
    const run = await chat.startRun()
    await run.append(answer('a'), { usage: tokens(10) })
    await run.finish(answer('a'), { usage: tokens(10) })
    await run.fail('Later', { usage: tokens(10) })
    await chat.purge()
    await run.fail('Later still', { usage: tokens(10) })
    expect(await ledgerOf(journal)).toMatchObject([{ runId: run.id, usage: tokens(10) }])
  })

  test.each([
    ['cancelled', ({ journal, run }) => journal.run(run.id).cancel()],
    ['rewound', ({ chat }) => chat.rewind({ from: 'q' })],
    ['taken for dead', ({ run }) => run.abandon()],
    ['deleted', ({ chat }) => chat.delete()],
    ['purged', ({ chat }) => chat.purge()],
  ])('a call is paid for although its run was %s meanwhile', async (_, disturb) => {
    const { journal, chat } = await setUp()
    const run = await chat.startRun()
    await run.write('Half')
    await disturb({ journal, chat, run })
    for (const _retry of [1, 2]) await run.charge({ usage: tokens(10), idempotencyKey: 'step 1' })
    for (const _retry of [1, 2]) await run.fail('Stopped', { usage: tokens(20) })
    expect(await ledgerOf(journal)).toMatchObject(
      [10, 20].map((n) => ({ sessionId: 'chat', runId: run.id, usage: tokens(n) })),
    )
    expect((await journal.audit({ deep: true })).items.filter(({ category }) => category === 'unsafe')).toEqual([])
  })

  test("Claude Code's lines give a call once, with what a later line adds, and a copy gives nothing", async () => {
    const { journal } = await setUp()
    const format = 'claude-code'
    const lines = [claudeLine('u1', 1), claudeLine('u2', 5), claudeLine('u3', 5), claudeLine('u4', 8)]
    await journal.session('first').append(lines.slice(0, 2), { format })
    for (const line of lines.slice(2)) await journal.session('first').append(line, { format })
    await journal.session('first').purge()
    await journal.session('copy').append([...lines, claudeLine('u5', 2, 'msg_2')], { format })
    expect(await ledgerOf(journal)).toMatchObject([
      { sessionId: 'first', model: 'large', usage: tokens(10, 5) },
      { sessionId: 'first', model: 'large', usage: tokens(0, 3) },
      { sessionId: 'copy', model: 'large', usage: tokens(10, 2) },
    ])
  })

  test('a synced transcript counts in usage() alone', async () => {
    const { journal } = await setUp()
    const folder = join(scratch(), 'projects', '-shop')
    mkdirSync(folder, { recursive: true })
    writeFileSync(join(folder, 'synced.jsonl'), `${JSON.stringify({ ...claudeLine('u1', 1), sessionId: 'synced' })}\n`)
    await journal.sync(folder)
    expect((await journal.usage()).total).toEqual(tokens(10))
    expect(await ledgerOf(journal)).toEqual([])
  })

  test('since and until include their bounds, and a bad option is refused', async () => {
    const { journal, chat } = await setUp()
    for (const n of [1, 2, 3]) await sleep(3).then(() => chat.append(answer(`a${n}`), { usage: tokens(n) }))
    const { recordedAt } = (await ledgerOf(journal))[1]
    expect(await inputsOf(journal, { since: recordedAt })).toEqual([2, 3])
    expect(await inputsOf(journal, { until: new Date(recordedAt) })).toEqual([1, 2])
    for (const options of [{ after: -1 }, { since: 'May' }, { tenant: '' }, { cursor: 'x' }, { model: 'large' }])
      await expect(journal.ledger(options)).rejects.toMatchObject({ code: 'invalid_input' })
  })

  test('a record cannot pass for a charge, and any model name is stored', async () => {
    const { journal, chat } = await setUp()
    const run = await chat.startRun({ id: '"charge":{', input: { role: 'user', content: 'Hi', charge: { usage: 1 } } })
    await run.finish([], { usage: tokens(1), model: `\0"\ud800${'x'.repeat(999)}` })
    expect((await ledgerOf(journal)).map(({ model }) => model.length)).toEqual([200])
  })

  test('over HTTP a run is charged and fails with usage, also after it has ended', async () => {
    const { journal, api } = await served(engine.target())
    const start = () => api.ok('POST', '/v1/sessions/chat/runs', { input: [prompt] })
    const { id } = await start()
    await api.ok('POST', `/v1/runs/${id}/charge`, { usage: tokens(1), model: 'small' })
    await api.ok('POST', `/v1/runs/${id}/fail`, { error: 'Overloaded', usage: tokens(2), model: 'large' })
    await api.ok('POST', `/v1/runs/${id}/fail`, { error: 'Overloaded', usage: tokens(2), model: 'large' })
    await api.ok('POST', `/v1/runs/${id}/charge`, { usage: tokens(3) })
    const rows = await ledgerOf(journal)
    expect(rows).toMatchObject([1, 2, 3].map((n) => ({ runId: id, usage: tokens(n) })))
    expect(await api.ok('GET', `/v1/ledger?after=${rows[0].position}`)).toEqual({ items: rows.slice(1) })
  })
})

test('format 1 gives the usage that was passed beside records, read as it is or upgraded and purged', async () => {
  const path = join(scratch(), 'journal.db')
  cpSync('test/fixtures/format-1/journal.db', path)
  const reader = await open(path, { readOnly: true })
  const rows = await ledgerOf(reader)
  expect(rows).toContainEqual(expect.objectContaining({ sessionId: 'chat', model: 'model-a', usage: tokens(7, 3) }))
  await reader.close()
  const journal = await open(path, { reconcile: false })
  await journal.session('chat').purge()
  expect(await ledgerOf(journal)).toEqual(rows)
})

test('on SQLite a read touches only the events that have a charge', async () => {
  const path = join(scratch(), 'journal.db')
  const journal = await open(path)
  const prepare = vi.spyOn(Database.prototype, 'prepare')
  await journal.ledger()
  await journal.ledger({ tenant: 'acme', since: '2026-01-01' })
  await journal.forTenant('acme').ledger()
  const queries = prepare.mock.calls.map(([text]) => text).filter((text) => text.includes('"charge"'))
  prepare.mockRestore()
  const db = new Database(path, { readonly: true })
  onTestFinished(() => void db.close())
  const indexOf = (text) => {
    const [{ detail }] = db.prepare(`explain query plan ${text}`).all(text.match(/\?/g).map(() => 1))
    return /INDEX (\w+)/.exec(detail)?.[1]
  }
  expect(queries.map(indexOf)).toEqual(['charges', 'charges_by_tenant', 'charges_by_tenant'])
})

test("one tenant's call does not hide another's that has the same names", async () => {
  const journal = await open(':memory:')
  for (const tenant of ['acme', 'globex']) {
    const own = journal.forTenant(tenant)
    await own.session().append(claudeLine('u1', 1), { format: 'claude-code' })
    await (await own.route('chat').reset()).append(answer('a', { usage: tokens(20) }))
  }
  for (const tenant of ['acme', 'globex']) expect(await inputsOf(journal, { tenant })).toEqual([10, 20])
})
