import pg from 'pg'
import { describe, expect, test, vi } from 'vitest'
import { Guess } from '../../src/engines/postgres/guess.js'
import { inNewSchema, open, postgresUrl } from '../support/engines.js'
import { code, say, texts } from '../support/messages.js'
import { proxyTo } from '../support/proxy.js'

/** A writer whose next commit is guessed however slow the machine is, and another on the same journal. */
async function writers(url = postgresUrl) {
  const target = inNewSchema(url)
  const [ours, theirs] = [await open(target), await open(target)]
  vi.spyOn(performance, 'now').mockReturnValue(performance.now())
  const guesses = vi.spyOn(Guess.prototype, 'check')
  return { ours, theirs, guesses, target, chat: ours.session('chat') }
}

describe.skipIf(!postgresUrl)('a commit that guesses its reads', () => {
  test.afterEach(() => void vi.restoreAllMocks())

  test('is stored whole, with times that never go back', async () => {
    const { ours, chat, guesses } = await writers()
    const ids = ['a', 'quote " and \\', '{b,c}', 'NULL']
    for (const id of ids) await chat.append(say(id))
    const times = (await ours.events()).items.map(({ recordedAt }) => recordedAt)
    expect([await texts(chat), times]).toEqual([ids, times.toSorted()])
    expect(guesses).toHaveBeenCalled()
    expect((await ours.audit({ deep: true })).status).toBe('ok')
  })

  test.each(['a', 'quote " and \\', 'NULL'])('still finds the older message %s', async (id) => {
    const { chat } = await writers()
    await chat.append(say(id))
    await chat.append(say('later'))
    expect(await chat.append(say(id))).toMatchObject({ appended: 0, duplicates: 1, sequence: 2 })
  })

  test.each(['chat', 'other'])("sees another process's write to the session %s", async (id) => {
    const { ours, theirs, chat, guesses } = await writers()
    await chat.append(say('a'))
    await theirs.session(id).append(say('b'))
    expect((await chat.append(say('c'))).sequence).toBe(id === 'chat' ? 3 : 2)
    expect([guesses.mock.calls.length, (await ours.events()).items.map(({ position }) => position)]).toEqual([
      1,
      [1, 2, 3],
    ])
  })

  test('sees a lease, which is taken without an event', async () => {
    const { theirs, chat } = await writers()
    await chat.append(say('a'))
    await theirs.session('chat').acquireLease()
    expect([await code(chat.append(say('b'))), await texts(chat)]).toEqual(['lease_held', ['a']])
  })

  test('sees that a row of its last commit is gone', async () => {
    const { chat } = await writers()
    const [, lease] = await Promise.all([chat.append(say('a')), chat.acquireLease()])
    await lease.release()
    expect(await chat.append(say('b'))).toMatchObject({ sequence: 2 })
  })

  test('is only an append, and not under a lease, whose expiry needs the exact time', async () => {
    const { chat, guesses } = await writers()
    await chat.append(say('a'))
    await chat.update({ title: 'Named' })
    const lease = await chat.acquireLease()
    await lease.session.append(say('b'))
    await lease.session.append(say('c'))
    expect(guesses).not.toHaveBeenCalled()
  })

  test('does not refuse what the journal now allows', async () => {
    const { theirs, chat } = await writers()
    await chat.append(say('a'))
    await theirs.session('chat').append(say('b'))
    expect(await chat.append(say('c'), { expectedSequence: 2 })).toMatchObject({ sequence: 3 })
  })

  test('sees a row that changed in place, as when a newer release rebuilds', async () => {
    const { chat, target } = await writers()
    await chat.append(say('a'))
    const client = new pg.Client(postgresUrl)
    await client.connect()
    const marks = `${new URL(target).searchParams.get('schema')}.watermarks`
    await client
      .query(`update ${marks} set detail = '{"version":99}' where key = 'projection:core'`)
      .finally(() => client.end())
    expect(await code(chat.append(say('b')))).toBe('journal_too_new')
  })

  test("takes the database's time after this process was suspended", async () => {
    const { ours, chat } = await writers()
    await chat.append(say('a'))
    await new Promise((resolve) => setTimeout(resolve, 400))
    await chat.append(say('b'))
    const [first, second] = (await ours.events()).items.map(({ recordedAt }) => Date.parse(recordedAt))
    expect(second - first).toBeGreaterThanOrEqual(399)
  })

  test.each(['before', 'after'])('stores a message with no id once, when cut off %s it commits', async (when) => {
    const proxy = await proxyTo(postgresUrl)
    const { chat, guesses } = await writers(proxy.url)
    await chat.append(say('a'))
    proxy.next = when
    expect(await chat.append({ role: 'user', content: 'b' })).toMatchObject({ sequence: 2 })
    expect([proxy.cuts, guesses.mock.calls.length, await texts(chat)]).toEqual([1, 1, ['a', 'b']])
  })
})
