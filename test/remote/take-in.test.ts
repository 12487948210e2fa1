import { describe, expect, test } from 'vitest'
import { engines } from '../support/engines.js'
import { machine, pull, syncAll } from '../support/machines.js'

const say = (content, more) => ({ role: 'user', content, ...more })
const texts = async (session) => (await session.transcript()).items.map(({ parts }) => parts[0].text)

describe.each(engines)('taking in on $name', (engine) => {
  const two = async () => [await machine(engine, 'desk'), await machine(engine, 'laptop')]

  test('a session arrives with its ids and times, once', async () => {
    const [desk, laptop] = await two()
    await laptop.session('other').append(say('first here'))
    await desk.session('s').append([say('one'), { role: 'assistant', content: 'two' }])
    await desk.session('s').update({ title: 'Plans' })

    expect(await pull(laptop, desk)).toEqual({ taken: 2, refused: [] })
    expect(await pull(desk, laptop)).toEqual({ taken: 1, refused: [] })
    expect(await pull(laptop, desk)).toEqual({ taken: 0, refused: [] })
    expect(await laptop.session('s').transcript()).toEqual(await desk.session('s').transcript())
    expect(await laptop.session('s').info()).toEqual(await desk.session('s').info())
  })

  test('two continuations stay whole, in one order', async () => {
    const [desk, laptop] = await two()
    await desk.session('s').append(say('start'))
    await pull(laptop, desk)
    for (const nth of [1, 2]) {
      await desk.session('s').append(say(`desk ${nth}`))
      await laptop.session('s').append(say(`laptop ${nth}`))
    }
    await syncAll(desk, laptop)

    const all = await texts(desk.session('s'))
    expect(all.join()).toMatch(/^start,(desk 1,desk 2,laptop 1,laptop 2|laptop 1,laptop 2,desk 1,desk 2)$/)
    const transcript = await laptop.session('s').transcript()
    expect(transcript).toEqual(await desk.session('s').transcript())
    expect(new Set(transcript.items.map(({ id }) => id)).size).toBe(5)
    for (const journal of [desk, laptop]) expect((await journal.audit({ deep: true })).items).toEqual([])
  })
})
