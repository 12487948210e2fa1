import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { gzipSync } from 'node:zlib'
import { describe, expect, test } from 'vitest'
import { bodyOf } from '../../src/log/event-row.js'
import { planStream } from '../../src/log/replacements.js'
import { takeIn } from '../../src/remote/take-in.js'
import { SESSION, transcriptPath, turn, uuid } from '../support/claude-code.js'
import { engines, open } from '../support/engines.js'
import { hermesDatabase } from '../support/hermes.js'
import { inputsOf, tokens } from '../support/ledger.js'
import { logOf, machine, pull, senderOf, storedRows, syncAll, targetOf } from '../support/machines.js'
import { MASK, SECRET, traces } from '../support/masks.js'
import { image } from '../support/media.js'
import { code, say, texts } from '../support/messages.js'
import { jsonl, scratch, write } from '../support/scratch.js'

const OTHER = 'okapisecret'
const answer = (id, content) => ({ id, role: 'assistant', content })
const idsOf = async (session) => (await session.transcript()).items.map(({ id }) => id)

async function expectGone(journals, ...secrets) {
  for (const journal of journals) {
    for (const secret of secrets) {
      expect(await traces(targetOf(journal), secret)).toEqual([])
      expect((await journal.search(secret)).items).toEqual([])
    }
    const { status, items } = await journal.audit({ deep: true })
    expect(status, JSON.stringify(items)).toBe('ok')
  }
}

async function syncFile(journal, content, ending = 'jsonl', root = scratch()) {
  const path = write(transcriptPath(root).replace(/jsonl$/, ending), content)
  await journal.sync(root)
  return { root, path }
}

describe.each(engines)('on $name', (engine) => {
  const machines = (...names) => Promise.all(names.map((name) => machine(engine, name)))

  test("a purge of another machine's session reaches it, what it wrote meanwhile, and a late machine", async () => {
    const [desk, laptop, late] = await machines('desk', 'laptop', 'late')
    await desk.session('s').append(answer('a1', SECRET), { usage: tokens(10) })
    await desk.session('kept').append(say('k'))
    await pull(laptop, desk)
    await laptop.session('s').purge()
    await desk.session('s').append(answer('a2', `again ${SECRET}`), { usage: tokens(20) })
    await desk.session('helper').create({ parent: { id: 's', relation: 'subagent' }, title: SECRET })
    await pull(late, desk)

    await syncAll(laptop, desk, late)
    await syncAll(laptop, desk, late)

    await expectGone([desk, laptop, late], SECRET)
    for (const journal of [desk, laptop, late]) {
      expect((await inputsOf(journal)).sort()).toEqual([10, 20])
      expect((await journal.sessions()).items.map(({ id }) => id)).toEqual(['kept'])
      expect(await code(journal.session('s').append(say('x')))).toBe('session_deleted')
    }
  })

  test('two purges at once, and a fork under the purged id, leave one purged session', async () => {
    const [desk, laptop, third, late] = await machines('desk', 'laptop', 'third', 'late')
    await desk.session('s').append(answer('a1', SECRET), { usage: tokens(10) })
    await pull(laptop, desk)
    for (const journal of [desk, laptop]) await journal.session('s').purge()
    await third.session('parent').append(say('p'))
    const fork = await third.session('parent').fork({ id: 's' })
    await fork.append(say('q', SECRET))

    await syncAll(desk, laptop, third, late)

    await expectGone([desk, laptop, third, late], SECRET)
    for (const journal of [desk, laptop, third, late]) {
      expect((await journal.session('s').info()).status).toBe('purged')
      expect(await inputsOf(journal)).toEqual([10])
    }
  })

  test('a file that still lies on a machine does not bring its purged session back', async () => {
    const [desk, laptop] = await machines('desk', 'laptop')
    const { root, path } = await syncFile(desk, jsonl([turn(1, SECRET)]))
    await pull(laptop, desk)
    await laptop.session(SESSION).purge()
    await pull(desk, laptop)

    await syncFile(desk, jsonl([turn(1, SECRET), turn(2, SECRET)]), 'jsonl', root)
    await syncAll(desk, laptop)

    await expectGone([desk, laptop], SECRET)
    expect(readFileSync(path, 'utf8')).toContain(SECRET)
  })

  test('two erasures of one event hold on both machines and a late one, and the message keeps its id', async () => {
    const [desk, laptop, late] = await machines('desk', 'laptop', 'late')
    const record = { role: 'user', content: `${SECRET} and ${OTHER}`, timestamp: '2026-01-01T00:00:00.000Z' }
    await desk.session('s').append(record)
    const { path } = await syncFile(desk, jsonl([turn(1, record.content, { uuid: undefined })]))
    const ids = [await idsOf(desk.session('s')), await idsOf(desk.session(SESSION))]
    await pull(laptop, desk)
    await desk.erase({ text: SECRET, yes: true })
    await laptop.erase({ text: OTHER, yes: true })

    await syncAll(desk, laptop, late)

    await expectGone([desk, laptop, late], SECRET, OTHER)
    for (const journal of [desk, laptop, late]) {
      for (const id of ['s', SESSION]) expect(await texts(journal.session(id))).toEqual([`${MASK} and ${MASK}`])
      expect([await idsOf(journal.session('s')), await idsOf(journal.session(SESSION))]).toEqual(ids)
    }
    expect(readFileSync(path, 'utf8')).toContain(record.content)
    // The machines stop answering each other's replacements.
    for (let round = 0; round < 2; round++) await syncAll(desk, laptop, late)
    expect([await pull(desk, laptop), await pull(desk, late)]).toMatchObject([{ taken: 0 }, { taken: 0 }])
  })

  test("another machine's own copy of the lines is masked, whether it journaled them before or after", async () => {
    const [desk, before, after] = await machines('desk', 'before', 'after')
    const content = jsonl([turn(1, `use ${SECRET}`), turn(2)])
    await syncFile(desk, content)
    await syncFile(before, content)
    await desk.erase({ text: SECRET, yes: true })

    // This machine may never sync again.
    await pull(desk, before)
    await expectGone([desk], SECRET)
    for (const journal of [before, after]) await pull(journal, desk)
    const { path } = await syncFile(after, content + jsonl([turn(3)]))
    await syncAll(desk, before, after)

    await expectGone([desk, before, after], SECRET)
    for (const journal of [desk, before, after])
      expect(await texts(journal.session(SESSION))).toEqual([`use ${MASK}`, 'turn 2', 'turn 3'])
    expect(readFileSync(path, 'utf8')).toContain(SECRET)
  })

  test('two machines that each masked their own copy of a line end with both masks in both', async () => {
    const [desk, laptop, packed] = await machines('desk', 'laptop', 'packed')
    const content = jsonl([turn(1, `${SECRET} and ${OTHER}`)])
    for (const journal of [desk, laptop]) await syncFile(journal, content)
    await syncFile(packed, gzipSync(content), 'jsonl.gz')
    await desk.erase({ text: SECRET, yes: true })
    await laptop.erase({ text: OTHER, yes: true })

    await syncAll(desk, laptop, packed)

    await expectGone([desk, laptop, packed], SECRET, OTHER)
    for (const journal of [desk, laptop, packed])
      for (const text of [SECRET, OTHER]) expect((await journal.erase({ text })).count).toBe(0)
  })

  test("an erased message is masked in another machine's copy of its file, and where it is said again it stays", async () => {
    const [desk, laptop] = await machines('desk', 'laptop')
    const line = (text) => turn(1, text, { uuid: undefined, timestamp: undefined })
    await syncFile(desk, jsonl([line('go on'), line(SECRET), line('go on')]))
    await syncFile(laptop, jsonl([line('go on'), line(SECRET)]))
    await desk.session(SESSION).erase({ messageIds: (await idsOf(desk.session(SESSION))).slice(0, 2) })

    await syncAll(desk, laptop)

    await expectGone([desk, laptop], SECRET)
    for (const journal of [desk, laptop])
      expect(await texts(journal.session(SESSION))).toEqual(['*****', MASK, 'go on'])
  })

  test("another machine's own copy of a database is masked, and stays so when it is synced again", async () => {
    const [desk, laptop] = await machines('desk', 'laptop')
    const [own, copy] = [join(scratch(), 'state.db'), join(scratch(), 'state.db')]
    const [, hermes] = [own, copy].map((path) => {
      const database = hermesDatabase(path)
      database.session('chat', { title: `about ${SECRET}` })
      database.say('chat', `use ${SECRET}`)
      return database
    })
    await desk.sync(own)
    await laptop.sync(copy)
    await desk.erase({ text: SECRET, yes: true })

    await syncAll(desk, laptop)
    await expectGone([desk, laptop], SECRET)
    hermes.say('chat', 'more')
    await laptop.sync(copy)
    await syncAll(desk, laptop)

    await expectGone([desk, laptop], SECRET)
    for (const journal of [desk, laptop]) expect(await texts(journal.session('chat'))).toEqual([`use ${MASK}`, 'more'])
  })

  test('a pulled message with media is erased at its writer, whose positions have other lengths', async () => {
    const [desk, laptop] = await machines('desk', 'laptop')
    for (let nth = 0; nth < 12; nth++) await laptop.session('filler').append(say(`f${nth}`))
    const data = image('photo')
    const picture = { type: 'image', source: { type: 'base64', media_type: 'image/png', data } }
    await desk.session('s').append(say('q1', [picture, { type: 'text', text: SECRET }]))
    await desk.session('s').append(say('q2', [picture, { type: 'text', text: 'stays' }]))
    await pull(laptop, desk)

    await laptop.session('s').erase({ messageIds: ['q1'] })
    await pull(desk, laptop)

    await expectGone([desk], SECRET, data.slice(100, 140))
    expect(await texts(desk.session('s'))).toEqual([MASK, 'stays'])
    expect((await desk.session('s').transcript()).items).toEqual((await laptop.session('s').transcript()).items)
  })

  test('the next opening carries out what was taken in before a kill', async () => {
    const [desk, laptop] = await machines('desk', 'laptop')
    await desk.session('erased').append(say('q', SECRET))
    await desk.session('purged').append(say('q', OTHER))
    await pull(laptop, desk)
    await laptop.erase({ text: SECRET, yes: true })
    await laptop.session('purged').purge()

    await takeIn(logOf(desk), await storedRows(laptop), senderOf(laptop))
    expect(await traces(targetOf(desk))).toContain('a payload')
    await open(targetOf(desk))

    await expectGone([desk], SECRET, OTHER)
  })

  test('a plan that is malformed or would wreck a record is refused, and the rest is masked', async () => {
    const [desk, laptop] = await machines('desk', 'laptop')
    await desk.session('s').append(say('q1', 'whole'))
    await desk.session('s').append(say('q2', SECRET))
    await pull(laptop, desk)
    const { position, hash } = (await storedRows(desk)).find(({ type }) => type === 'messages.appended')
    const plans = [
      { spans: [[0, 'all']] },
      { spans: [[0, 5, 'a whole new text']] },
      { spans: [], pins: { pieces: [[-1, 4, uuid(1)]] } },
      { spans: [[0, 1e9]] },
      { spans: [[0, 3]] },
      { spans: [], pins: { pieces: [[0, 1e9, uuid(1)]] } },
    ]
    await laptop.erase({ text: SECRET, yes: true })
    for (const mask of plans) {
      const plan = { stream: planStream(undefined), type: 'journal.erasure_planned' }
      const masks = [{ position, hash, ...mask }]
      await logOf(laptop).submit({ bytes: 0, decide: (commit) => commit.emit({ ...plan, ...bodyOf({ masks }) }) })
    }

    const { refused } = await pull(desk, laptop)

    expect(refused.map((message) => /left out|could not be carried out/.exec(message)?.[0])).toEqual([
      ...Array(3).fill('left out'),
      ...Array(3).fill('could not be carried out'),
    ])
    expect(await texts(desk.session('s'))).toEqual(['whole', MASK])
    await expectGone([desk], SECRET)
  })
})
