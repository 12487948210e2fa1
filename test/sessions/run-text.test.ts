import { once } from 'node:events'
import { describe, expect, test } from 'vitest'
import { engines, open } from '../support/engines.js'
import { code, say, texts } from '../support/messages.js'

const answer = (id) => ({ id, role: 'assistant', content: id })

describe.each(engines)("a run's text on $name", ({ target }) => {
  async function begun() {
    const journal = await open(target())
    const session = journal.session('chat')
    const run = await session.startRun({ input: say('prompt') })
    return { journal, session, run }
  }

  test("outlives a repeated answer and a user's message", async () => {
    const { session, run } = await begun()
    await Promise.all([run.write('draft'), run.append(answer('one')), run.write('two')])
    await run.append([answer('one'), say('steer')])
    await run.finish([answer('one'), say('last')])
    expect(await texts(session)).toEqual(['prompt', 'one', 'steer', 'two', 'last'])
  })

  test.each([
    ['a clear', (session) => session.clear()],
    ['a rewind of its input', (session) => session.rewind({ from: 'prompt' })],
  ])('does not come back after %s', async (_, remove) => {
    const { journal, session, run } = await begun()
    await run.write('old')
    const aborted = once(run.signal, 'abort')
    await remove(session)
    expect((await journal.run(run.id).info()).status).toBe('cancelled')
    await Promise.all([aborted, session.append(say('new')), run.write('older')])
    await journal.rebuild()
    const late = [run.append(answer('late')), run.finish(answer('late'))]
    expect(await Promise.all(late.map(code))).toEqual(['run_ended', 'run_ended'])
    await run.fail('stopped')
    expect(await texts(session)).toEqual(['new'])
  })

  test('is cleared when it is all that the session has', async () => {
    const session = (await open(target())).session('chat')
    const run = await session.startRun()
    await run.write('old')
    const options = { idempotencyKey: 'k' }
    expect(await session.clear(options)).toEqual(await session.clear(options))
    await run.finish()
    expect(await texts(session)).toEqual([])
  })

  test('stays through a rewind that leaves its input', async () => {
    const { session, run } = await begun()
    await Promise.all([session.append(say('aside')), run.write('kept'), session.rewind({ from: 'aside' })])
    await run.finish()
    expect(await texts(session)).toEqual(['prompt', 'kept'])
  })

  test.each([
    ['no text', '', []],
    ['no text and a repeated prompt', '', [say('prompt')]],
    ['text and a record', 'text', [{ note: 1 }]],
    ['text and an answer', 'text', [answer('whole')]],
  ])('the usage of a finish with %s counts once', async (_, text, records) => {
    const { journal, session, run } = await begun()
    await run.write(text)
    await run.finish(records, { usage: { outputTokens: 7 }, model: 'small' })
    expect((await session.info()).usage.outputTokens).toBe(7)
    await journal.rebuild()
    expect((await journal.usage({ by: 'model' })).groups).toMatchObject([{ key: 'small', usage: { outputTokens: 7 } }])
  })
})
