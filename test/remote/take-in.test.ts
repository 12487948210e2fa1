import { cpSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { checkpointer } from '../../src/adapters/langgraph/index.js'
import { rowHash, sha256, unpack } from '../../src/log/event-row.js'
import { finishMerges } from '../../src/log/merges.js'
import { finishRemovals } from '../../src/remote/removals.js'
import { takeIn, takenUpTo } from '../../src/remote/take-in.js'
import { allSessions } from '../support/answers.js'
import { engines } from '../support/engines.js'
import { inputsOf, ledgerOf, tokens } from '../support/ledger.js'
import { logOf, machine, pull, senderOf, storedRows, syncAll, targetOf } from '../support/machines.js'
import { image, timesStored } from '../support/media.js'
import { code, say, texts } from '../support/messages.js'
import { scratch } from '../support/scratch.js'
import { seeded } from '../support/seeded.js'
import { sized } from '../support/soak.js'

const answer = (id, usage?) => ({ id, role: 'assistant', content: id, usage })
const picture = (id, data) => say(id, [{ type: 'image', source: { type: 'base64', media_type: 'image/png', data } }])
const faults = async (journal) =>
  (await journal.audit({ deep: true })).items.filter(({ kind }) => /projection/.test(kind))

function fixture(version) {
  const target = join(scratch(), 'journal.db')
  cpSync(`test/fixtures/format-${version}/journal.db`, target)
  return machine(engines[0], 'old', { target, reconcile: false })
}

/** The row with other columns or another payload, and hashes that fit. */
function forged(row, { payload, ...columns }) {
  const bytes = payload === undefined ? undefined : Buffer.from(payload)
  const content = bytes && { codec: 'plain', payload: bytes, size: bytes.length, payloadHash: sha256(bytes) }
  const changed = { ...row, ...columns, ...content }
  return { ...changed, hash: rowHash(changed) }
}

describe.each(engines)('taking in on $name', (engine) => {
  /** The laptop's positions are ahead of the desk's. */
  async function two(options?) {
    const [desk, laptop] = [await machine(engine, 'desk', options), await machine(engine, 'laptop', options)]
    await laptop.session('other').append(say('first here'))
    return [desk, laptop]
  }

  test('a session arrives with its ids and times, once, and is found', async () => {
    const [desk, laptop] = await two()
    await desk.session('s').append([{ role: 'user', content: 'Any pears?' }, answer('a')], { usage: tokens(7) })
    await desk.session('s').update({ title: 'Plans' })
    await new Promise((resolve) => setTimeout(resolve, 5))

    expect(await pull(laptop, desk)).toEqual({ taken: 2, refused: [] })
    expect(await pull(desk, laptop)).toEqual({ taken: 1, refused: [] })
    expect(await pull(laptop, desk)).toEqual({ taken: 0, refused: [] })
    await laptop.rebuild()
    expect((await takenUpTo(logOf(laptop).db)).get('desk').position).toBe(3)
    expect(await takeIn(logOf(laptop), await storedRows(desk), senderOf(desk))).toEqual({ taken: 0, refused: [] })

    expect(await laptop.session('s').transcript()).toEqual(await desk.session('s').transcript())
    expect(await laptop.session('s').info()).toEqual(await desk.session('s').info())
    expect(await ledgerOf(laptop)).toEqual([{ ...(await ledgerOf(desk))[0], position: 2 }])
    expect((await laptop.search('pears')).items).toMatchObject([{ sessionId: 's' }])
    expect((await laptop.events()).items.map((event) => event.machine)).toEqual([undefined, 'desk', 'desk'])
  })

  test('media is stored once, and each machine can refer to what the other stored', async () => {
    const [desk, laptop] = await two()
    const data = image('cat')
    await desk.session('s').append(picture('one', data))
    await desk.session('s').append(picture('two', data))
    await pull(laptop, desk)
    await laptop.session('s').append(picture('three', data))
    await pull(desk, laptop)
    for (const journal of [desk, laptop]) {
      const { items } = await journal.session('s').records()
      expect(items).toEqual(['one', 'two', 'three'].map((id) => picture(id, data)))
      expect(await timesStored(targetOf(journal), data)).toBe(1)
    }
  })

  test("a reference to media that never came reads as lost, and cannot reach another session's", async () => {
    const [desk, laptop] = await two()
    await laptop.session('secret').append(picture('mine', image('cat')))
    for (const id of ['one', 'two']) await desk.session('s').append(picture(id, image('cat')))
    await takeIn(logOf(laptop), await storedRows(desk, 1), senderOf(desk))
    expect((await laptop.session('s').records()).items[0].content[0].source.data).toMatch(/^\[lost media/)
  })

  test('a rewind and a compaction name the same record here', async () => {
    const [desk, laptop] = await two()
    for (const id of ['a', 'b', 'c']) await desk.session('s').append(say(id))
    await pull(laptop, desk)
    await laptop.session('s').rewind({ from: 'c' })
    await laptop.session('s').compact({ summary: 'so far', keepFrom: 'b' })
    await pull(desk, laptop)
    const places = (await storedRows(desk)).flatMap(({ meta }) => JSON.parse(meta)?.place?.[0] ?? [])
    expect(places).toEqual([3, 2, 2])
    expect(await desk.session('s').context()).toEqual(await laptop.session('s').context())
  })

  test("a LangGraph thread is read from this log, not from another machine's outlines", async () => {
    const [desk, laptop] = await two()
    const saver = checkpointer(desk)
    const thread = { configurable: { thread_id: 'chat' } }
    const checkpoint = (id, step) => ({ v: 4, id, ts: '', channel_values: { step }, channel_versions: {} })
    const parent = await saver.put(thread, checkpoint('1', 1), {}, {})
    const writes = Array.from({ length: 300 }, (_, nth) => [`channel${nth}`, `${nth}`.repeat(600)])
    await saver.putWrites(parent, writes, 'task')
    await saver.put(parent, checkpoint('2', 2), {}, {})
    await saver.put(parent, checkpoint('3', 3), {}, {})
    expect((await desk.events({ type: 'langgraph.outlined' })).items).not.toEqual([])
    await pull(laptop, desk)
    for (const config of [thread, parent])
      expect(await checkpointer(laptop).getTuple(config)).toEqual(await saver.getTuple(config))
  })

  test('a call that both machines stored is paid for once, and other calls each', async () => {
    const [desk, laptop] = await two()
    const third = await machine(engine, 'third')
    const both = [answer('a', tokens(1)), answer('b', tokens(2))]
    await desk.session('s').append(both)
    await laptop.session('s').append([...both, answer('c', tokens(4))])
    await desk.session('s').append(answer('imported', tokens(8)), { charge: false })
    await laptop.session('s').append(answer('imported', tokens(8)))
    await syncAll(desk, laptop, third)
    for (const journal of [desk, laptop, third]) {
      expect((await inputsOf(journal)).sort()).toEqual([1, 2, 4, 8])
      expect((await journal.session('s').info()).usage.inputTokens).toBe(15)
    }
  })

  test("another machine's run is shown, and is neither interrupted nor cancelled here", async () => {
    const [desk, laptop] = await two()
    const run = await desk.session('s').startRun({ input: say('q') })
    await run.write('Half')
    await pull(laptop, desk)
    const again = await machine(engine, 'laptop', { target: targetOf(laptop) })
    await again.session('s').append(say('meanwhile'))
    expect(await code(again.run(run.id).cancel())).toBe('invalid_input')
    expect([(await again.run(run.id).info()).status, await texts(again.session('s'))]).toEqual([
      'running',
      ['q', 'meanwhile'],
    ])

    await pull(desk, laptop)
    expect(run.signal.aborted).toBe(false)
    await run.fail(new Error('Overloaded'), { usage: tokens(5) })
    await pull(laptop, desk)
    expect(await laptop.run(run.id).info()).toEqual(await desk.run(run.id).info())
    expect(await texts(laptop.session('s'))).toEqual(await texts(desk.session('s')))
    expect([await inputsOf(laptop), await laptop.usage()]).toEqual([[5], await desk.usage()])
  })

  test('a sink gets what its machine stored first-hand, also across a merge, and is not pulled', async () => {
    const [desk, laptop] = await two()
    const waiting = async (journal) =>
      (await journal.outbox.drain({ dryRun: true })).flatMap(({ deliveries }) =>
        deliveries.flatMap(({ content }) => content.match(/(desk|laptop|both)-\d/g) ?? []),
      )
    const add = (journal, name) => journal.outbox.add(name, { webhook: 'http://127.0.0.1:9/' })
    await add(desk, 'at-desk')
    await desk.session('s').append(say('desk-1'))
    await pull(laptop, desk)
    expect(await laptop.outbox.drain({ dryRun: true })).toEqual([])

    await add(laptop, 'on-laptop')
    await desk.session('s').append([say('desk-2'), say('both-1')])
    await laptop.session('s').append([say('laptop-1'), say('both-1')])
    await syncAll(desk, laptop)
    expect([...new Set(await waiting(desk))].sort()).toEqual(['both-1', 'desk-1', 'desk-2'])
    expect([...new Set(await waiting(laptop))].sort()).toEqual(['both-1', 'laptop-1'])
  })

  test("tenants are kept, and one's events never enter another's session", async () => {
    const [desk, laptop] = await two()
    await desk
      .forTenant('acme')
      .session('own')
      .append(answer('a', tokens(3)))
    await desk.forTenant('acme').session('taken').append(say('of acme'))
    await laptop.forTenant('zeta').session('taken').append(say('of zeta'))
    expect((await pull(laptop, desk)).refused).toEqual([expect.stringMatching(/"taken" has another tenant/)])
    const [acme, zeta] = [laptop.forTenant('acme'), laptop.forTenant('zeta')]
    expect([await texts(acme.session('own')), await inputsOf(acme)]).toEqual([['a'], [3]])
    expect([await texts(zeta.session('taken')), await inputsOf(zeta)]).toEqual([['of zeta'], []])
    expect((await zeta.events()).items).toHaveLength(1)
  })

  test.each([1, 2])('every event of the format %i fixture is taken, and reads the same', async (version) => {
    const [old, [, laptop]] = [await fixture(version), await two()]
    expect((await pull(laptop, old)).refused).toEqual([])
    const shared = ({ sources: _, sequence: __, ...info }) => info
    for (const info of await allSessions(old)) {
      const [here, there] = [laptop.session(info.id), old.session(info.id)]
      expect(shared(await here.info())).toEqual(shared(info))
      expect(await here.transcript({ includeRewound: true })).toEqual(await there.transcript({ includeRewound: true }))
    }
    const rows = async (journal) => (await ledgerOf(journal)).map((row) => ({ ...row, position: 0 }))
    expect([await rows(laptop), await laptop.usage()]).toEqual([await rows(old), await old.usage()])
    const targets = async (journal) => (await journal.routes()).items.map(({ key, sessionId }) => [key, sessionId])
    expect(await targets(laptop)).toEqual(await targets(old))
  })

  test('a row that fails its hash, or is of a later release, stops the pull and moves nothing', async () => {
    const [desk, laptop] = await two()
    await desk.session('s').append(say('a'))
    await desk.session('s').append(say('b'))
    const [first, row] = await storedRows(desk)
    const outcome = (changed) => code(takeIn(logOf(laptop), [first, changed], senderOf(desk)))
    expect(await outcome({ ...row, recordedAt: 1 })).toBe('journal_corrupt')
    expect(await outcome({ ...row, payload: Buffer.from('{}') })).toBe('journal_corrupt')
    expect(await outcome(forged(row, { version: 3 }))).toBe('journal_too_new')
    expect(await outcome(forged(row, { header: '{"format":"future"}' }))).toBe('journal_too_new')
    expect([await takenUpTo(logOf(laptop).db), await laptop.session('s').info()]).toEqual([new Map(), undefined])
  })

  test('a failure of the database here stops the pull, and the next one takes the event', async () => {
    const [desk, laptop] = await two()
    await desk.session('s').append(say('a'))
    const rename = (from, to) =>
      logOf(laptop).submit({ bytes: 0, decide: ({ db }) => db.schema.alterTable(from).renameTo(to).execute() })
    await rename('sessions', 'elsewhere')
    expect(await code(takeIn(logOf(laptop), await storedRows(desk), senderOf(desk)))).toBe('internal_error')
    await rename('elsewhere', 'sessions')
    expect(await pull(laptop, desk)).toEqual({ taken: 1, refused: [] })
    expect(await texts(laptop.session('s'))).toEqual(['a'])
  })

  test('a malformed event is left out with a message, and those after it are taken', async () => {
    const [desk, laptop] = await two()
    await desk.session('s').update({ title: 'Plans' })
    await desk.session('s').append(say('a'))
    const [row, next] = await storedRows(desk)
    const deep = `{"metadata":${'{"a":'.repeat(20_000)}1${'}'.repeat(20_000)}}`
    const malformed = [
      { payload: '{"title":7}' },
      { payload: '{"addTags":{}}' },
      { payload: 'the private text' },
      { payload: deep },
      { header: '{"path":7}' },
      { meta: '{"stat":"x"}' },
      { meta: '{"reports":["\\u0000"]}' },
      { meta: '{"receipt":{"scope":"","key":"k","fingerprint":"f","charge":{}}}' },
      { meta: '{"mediaBytes":1}', payload: 'the private text\n{}' },
      { meta: '{"mediaBytes":1}', payload: '{"references":[null],"stored":[]}\n{}' },
      { stream: '$sink/memory' },
      { type: 'session.exploded' },
      { recordedAt: 1e17 },
    ].map((change) => forged(row, change))
    const { taken, refused } = await takeIn(logOf(laptop), [...malformed, next], senderOf(desk))
    expect([taken, refused.length]).toEqual([1, malformed.length])
    expect(refused[0]).toBe('Event 1 of desk was left out. Its body must be an object whose title is text.')
    expect(refused.join()).not.toContain('private')
    expect([await texts(laptop.session('s')), await ledgerOf(laptop)]).toEqual([['a'], []])
  })

  test('no value in a header, a body or meta wedges the journal', { timeout: 120_000 }, async () => {
    const rows = (await storedRows(await fixture(2))).filter(({ codec }) => codec !== 'replaced')
    const VALUES = [null, -1, 1.5, 2 ** 53 - 1, 'x', '\0', true, [], [null], {}, { id: 1 }, undefined]
    const draw = seeded('malformed')
    function garbled(value) {
      const fields = typeof value === 'object' && value !== null ? Object.keys(value) : []
      if (fields.length === 0 || draw(0, 9) === 0) return VALUES[draw(0, VALUES.length - 1)]
      const field = fields[draw(0, fields.length - 1)]
      return Object.assign(value, { [field]: garbled(value[field]) })
    }
    function damaged(row) {
      const column = ['header', 'meta', 'payload'][draw(0, 2)]
      const text = column === 'payload' ? row.codec !== 'erased' && unpack(row).toString() : row[column]
      if (!text || !/^\{.*\}$/.test(text)) return row
      const value = garbled(JSON.parse(text))
      // An unknown format is a later release's.
      if (column === 'header' && typeof value?.format === 'string') value.format = JSON.parse(text).format
      return forged(row, { [column]: JSON.stringify(value) ?? '' })
    }

    for (let round = 0; round < sized({ quick: 1, soak: Number(process.env.ROUNDS ?? 2) }); round++) {
      const journal = await machine(engine, 'laptop')
      const sender = { name: 'old', machine: 'old', originAt: async () => undefined }
      const { taken, refused } = await takeIn(
        logOf(journal),
        rows.map((row) => (draw(0, 1) ? damaged(row) : row)),
        sender,
      )
      expect(Math.min(taken, refused.length)).toBeGreaterThan(5)
      expect(await finishMerges(logOf(journal))).toEqual([])
      await finishRemovals(logOf(journal), logOf(journal).signal())
      for (const { id, status } of await allSessions(journal)) {
        await journal.session(id).context()
        if (status === 'active') await journal.session(id).append(say('more'))
      }
      await Promise.all([ledgerOf(journal), journal.usage({ by: 'day' }), journal.runs(), journal.search('pears')])
      expect(await faults(journal)).toEqual([])
      await journal.close()
    }
  })
})
