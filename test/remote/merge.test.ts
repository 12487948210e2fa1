import { join } from 'node:path'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { defineProjection, replay } from '../../src/index.js'
import { takeIn } from '../../src/remote/take-in.js'
import { allSessions } from '../support/answers.js'
import { SESSION, transcriptPath, turns } from '../support/claude-code.js'
import { engines } from '../support/engines.js'
import { inputsOf, tokens } from '../support/ledger.js'
import { logOf, machine, pull, senderOf, storedRows, syncAll, targetOf } from '../support/machines.js'
import { say, texts } from '../support/messages.js'
import { scratch, write } from '../support/scratch.js'
import { seeded } from '../support/seeded.js'
import { sized } from '../support/soak.js'

const unnamed = (content) => ({ role: 'user', content })
const faults = async (journal) =>
  (await journal.audit({ deep: true })).items.filter(({ kind }) => /damaged_event|projection/.test(kind))

/** Only SQLite takes its time from this process. */
function setClock(time) {
  vi.useFakeTimers({ toFake: ['Date'], now: time })
  onTestFinished(() => vi.useRealTimers())
}

/** It depends on the order of events. */
const trail = defineProjection({
  name: 'trail',
  version: 1,
  columns: { words: 'text' },
  keys: () => [''],
  evolve(rows, { messages, session }) {
    rows.put('', { words: [rows.get('')?.words, ...messages.map(({ text }) => text), ...session.tags].join() })
  },
})

/** All that must be equal on machines that have the same events. */
async function stateOf(journal) {
  const sessions = {}
  for (const { sources: _, sequence: __, ...info } of await allSessions(journal)) {
    const session = journal.session(info.id)
    const [all, context] = [await session.transcript({ includeRewound: true }), await session.context()]
    sessions[info.id] = { info, messages: all.items, context }
  }
  const routes = (await journal.routes()).items.map(({ key, sessionId }) => [key, sessionId])
  const ledger = (await inputsOf(journal)).sort((a, b) => a - b)
  return { sessions, routes, ledger, usage: await journal.usage({ by: 'day' }) }
}

describe.each(engines)('machines that share a session on $name', (engine) => {
  async function two(options?) {
    const [desk, laptop] = [await machine(engine, 'desk', options), await machine(engine, 'laptop', options)]
    await desk.session('s').append([say('a'), say('b')])
    await pull(laptop, desk)
    return [desk, laptop]
  }

  async function expectEqual(first, ...others) {
    await syncAll(first, ...others)
    const state = await stateOf(first)
    for (const other of others) expect(await stateOf(other)).toEqual(state)
    return state
  }

  test('two continuations stay whole, with ids of their own, also in a projection', async () => {
    const [desk, laptop] = await two({ projections: [trail] })
    for (const nth of [1, 2]) {
      await desk.session('s').append(unnamed(`desk${nth}`))
      await laptop.session('s').append(unnamed(`laptop${nth}`))
    }
    const { messages } = (await expectEqual(desk, laptop)).sessions.s
    const order = messages.map(({ text }) => text).join()
    expect(order).toMatch(/^a,b,(desk1,desk2,laptop1,laptop2|laptop1,laptop2,desk1,desk2)$/)
    expect(new Set(messages.map(({ id }) => id)).size).toBe(6)
    for (const journal of [desk, laptop]) {
      expect(await journal.read(trail).selectAll().execute()).toMatchObject([{ words: `,${order}` }])
      expect(await faults(journal)).toEqual([])
    }
  })

  test('taking turns needs no merge', async () => {
    const [desk, laptop] = await two()
    for (const [nth, journal] of [laptop, desk, desk, laptop].entries()) {
      await journal.session('s').append(say(`m${nth}`))
      await syncAll(desk, laptop)
    }
    for (const journal of [desk, laptop]) expect((await journal.events({ type: 'journal.merged' })).items).toEqual([])
  })

  test('two machines that each began the session lose no message, and a fork under its id hides none', async () => {
    const [desk, laptop] = await two()
    await desk.session('new').append(unnamed('desk'))
    await laptop.session('new').append(unnamed('laptop'))
    await desk.session('taken').append(say('written'))
    await laptop.session('s').fork({ id: 'taken' })
    await expectEqual(desk, laptop)
    expect((await texts(desk.session('new'))).sort()).toEqual(['desk', 'laptop'])
    expect((await texts(desk.session('taken'))).sort()).toEqual(['a', 'b', 'written'])
  })

  test.each([
    ['rewind', (session) => session.rewind({ from: 'b' }), ['a', 'unseen']],
    ['clear', (session) => session.clear(), ['unseen']],
    ['compaction', (session) => session.compact({ summary: 'sum' }), ['sum', 'unseen']],
  ])('a later %s hides nothing that its machine had not seen', async (_, edit, expected) => {
    const [desk, laptop] = await two()
    setClock(Date.now())
    await laptop.session('s').append(say('unseen'))
    setClock(Date.now() + 1000)
    await edit(desk.session('s'))
    const { context } = (await expectEqual(desk, laptop)).sessions.s
    expect(context.map(({ text }) => text)).toEqual(expected)
  })

  test('where both rewrote one message, the two versions are branches', async () => {
    const [desk, laptop] = await two()
    await desk.session('s').rewind({ from: 'b', append: say('desk') })
    await laptop.session('s').rewind({ from: 'b', append: say('laptop') })
    await expectEqual(desk, laptop)
    for (const id of ['desk', 'laptop']) {
      await desk.session('s').switchTo(id)
      await pull(laptop, desk)
      expect(await texts(laptop.session('s'))).toEqual(['a', id])
    }
  })

  test('a change made after seeing another wins, though its clock is years behind', async () => {
    const [desk, laptop] = await two()
    setClock(new Date('2040-01-01'))
    await desk.session('s').update({ title: 'First', addTags: ['old'], metadata: { by: 'desk' } })
    await desk.session('s').delete()
    await desk.route('chat').reset({ id: 'first' })
    await pull(laptop, desk)
    setClock(new Date('2001-01-01'))
    await laptop.session('s').undelete()
    await laptop.session('s').update({ title: 'Second', removeTags: ['old'], metadata: { by: 'laptop' } })
    await laptop.route('chat').reset({ id: 'second' })
    // So that the session is merged.
    await desk.session('s').undelete()
    const { sessions, routes } = await expectEqual(desk, laptop)
    expect(sessions.s.info).toMatchObject({ status: 'active', title: 'Second', tags: [], metadata: { by: 'laptop' } })
    expect(routes).toEqual([['chat', 'second']])
  })

  test('a deletion stands although another machine archives the session later', async () => {
    const [desk, laptop] = await two()
    setClock(Date.now())
    await desk.session('s').delete()
    setClock(Date.now() + 1000)
    await laptop.session('s').archive()
    expect((await expectEqual(desk, laptop)).sessions.s.info.status).toBe('deleted')
  })

  test('a route to a session that was purged leads nowhere on any machine', async () => {
    const [desk, laptop] = await two()
    await desk.route('chat').switchTo('s')
    await pull(laptop, desk)
    await (await desk.route('chat').reset()).purge()
    await pull(laptop, desk)
    expect(await laptop.route('chat').current()).toBeUndefined()
  })

  test('a purge wins over what another machine wrote meanwhile, whose calls stay paid for', async () => {
    const [desk, laptop] = await two()
    await desk.session('s').purge()
    await laptop.session('s').append({ role: 'assistant', content: 'late' }, { usage: tokens(9) })
    const { sessions, ledger } = await expectEqual(desk, laptop)
    expect([sessions.s.info.status, sessions.s.messages, ledger]).toEqual(['purged', [], [9]])
    expect((await laptop.events({ type: 'journal.merged' })).items).toEqual([])
  })

  test('an erasure, which folds a session again, leaves it in its merged order', async () => {
    const [desk, laptop] = await two({ projections: [trail] })
    await laptop.session('s').append(say('unseen'))
    await desk.session('s').rewind({ from: 'b', append: say('c', 'my-private-word') })
    await syncAll(desk, laptop)
    await laptop.erase({ text: 'my-private-word', yes: true })
    await expectEqual(desk, laptop)
    for (const journal of [desk, laptop]) {
      expect(await texts(journal.session('s'))).toEqual(['a', '*'.repeat(15), 'unseen'])
      expect(await journal.read(trail).selectAll().execute()).toMatchObject([{ words: ',a,b,***************,unseen' }])
      expect(await faults(journal)).toEqual([])
    }
  })

  test('a file that both journaled gives each message and call once', async () => {
    const [desk, laptop] = [await machine(engine, 'desk'), await machine(engine, 'laptop')]
    for (const [journal, last] of [
      [desk, 2],
      [laptop, 3],
    ]) {
      const root = scratch()
      write(transcriptPath(root), turns(1, last).join(''))
      await journal.sync(root)
    }
    const [transcript, usage] = [await texts(laptop.session(SESSION)), await laptop.usage()]
    await expectEqual(desk, laptop)
    expect([await texts(desk.session(SESSION)), await desk.usage()]).toEqual([transcript, usage])
  })

  test('a boot finishes the merge that a kill cut off', async () => {
    const [desk, laptop] = await two()
    await desk.session('s').rewind({ from: 'b' })
    await laptop.session('s').append(say('unseen'))
    await takeIn(logOf(laptop), await storedRows(desk), senderOf(desk))
    expect(await texts(laptop.session('s'))).toEqual(['a'])
    const again = await machine(engine, 'laptop', { target: targetOf(laptop), reconcile: { budgetMs: 60_000 } })
    expect(await texts(again.session('s'))).toEqual(['a', 'unseen'])
  })

  const SEEDS = Array.from({ length: sized({ quick: 1, soak: Number(process.env.ROUNDS ?? 2) }) }, (_, seed) => seed)

  test.each(SEEDS)('three machines end equal, and so do a rebuild and a replay: run %i', async (seed) => {
    const draw = seeded(`machines ${seed}`)
    const pick = (list) => list[draw(0, list.length - 1)]
    const machines = []
    for (const name of ['desk', 'laptop', 'server']) machines.push(await machine(engine, name))
    const written = []
    let paid = 0

    async function append(session, record, options?) {
      await session.append(record, options)
      written.push([session.id, record.content])
    }
    const idIn = async (session, options?) => pick((await session.transcript(options)).items)?.id ?? 'none'
    const steps = [
      (session, word) => append(session, say(word)),
      (session, word) => append(session, unnamed(word)),
      (session, word) => append(session, unnamed(word)),
      (session, word) => session.append(say(pick(['x', 'y']), word)),
      async (session, content) => {
        await append(session, { role: 'assistant', content }, { usage: tokens(paid + 1) })
        paid++
      },
      async (session, word) => (await session.startRun({ input: say(word) })).finish(unnamed(`${word}!`)),
      async (session) => session.rewind({ from: await idIn(session) }),
      async (session) => session.switchTo(await idIn(session, { includeRewound: true })),
      async (session, summary) => session.compact({ summary, keepFrom: draw(0, 1) ? await idIn(session) : undefined }),
      (session, title) =>
        session.update({ title, addTags: [pick(['p', 'q'])], metadata: { [pick(['k', 'l'])]: title } }),
      (session) => session.update({ removeTags: [pick(['p', 'q'])], pinned: draw(0, 1) === 1 }),
      (session) => session[pick(['archive', 'unarchive', 'unarchive', 'delete', 'undelete', 'clear', 'end'])](),
      (session) => session.undelete().then(() => session.unarchive()),
      (session, id) => session.fork({ id }),
      (session, _, journal) => (draw(0, 3) ? journal.route(session.id).reset() : journal.route(session.id).clear()),
      ...Array(4).fill((_, __, journal) => pull(journal, pick(machines))),
    ]
    for (let step = 0; step < sized({ quick: 80, soak: 150 }); step++) {
      const journal = pick(machines)
      setClock(Date.UTC(2030, 0, draw(1, 3), 0, 0, draw(0, 2)))
      await pick(steps)(journal.session(pick(['s', 's', 't'])), `w${step}`, journal).catch((error) => {
        if (!/^(session|message)_|^invalid_input/.test(error.code)) throw error
      })
    }

    const state = await expectEqual(...machines)
    const has = ([id, word]) => state.sessions[id].messages.some(({ text }) => text === word)
    expect(written.filter((each) => !has(each))).toEqual([])
    expect(state.ledger).toEqual(Array.from({ length: paid }, (_, nth) => nth + 1))

    const [desk, laptop] = machines
    expect(await faults(desk)).toEqual([])
    await laptop.rebuild()
    expect(await stateOf(laptop)).toEqual(state)
    const [folder, target] = [join(scratch(), 'backup'), engine.target()]
    await desk.backup(folder)
    await replay(folder, { to: target })
    const replayed = await machine(engine, 'replayed', { target })
    expect(await pull(replayed, laptop)).toEqual({ taken: 0, refused: [] })
    expect(await stateOf(replayed)).toEqual(state)
  })
})
