import { fork } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import Database from 'better-sqlite3'
import { describe, expect, inject, onTestFinished, test, vi } from 'vitest'
import { chatStore } from '../../src/adapters/ai-sdk/index.js'
import { sessionStore } from '../../src/adapters/claude-agent-sdk/index.js'
import { agentSession } from '../../src/adapters/openai-agents/index.js'
import { openJournal } from '../../src/index.js'
import { SliceCache } from '../../src/log/slice-cache.js'
import { engines, open } from '../support/engines.js'
import { say, texts } from '../support/messages.js'
import { scratch } from '../support/scratch.js'
import { seeded } from '../support/seeded.js'
import { STEPS } from '../support/session-client.js'
import { sized } from '../support/soak.js'

async function otherProcess(place) {
  const library = pathToFileURL(join(inject('dist'), 'index.js')).href
  const program = new URL('../support/session-client.js', import.meta.url)
  const child = fork(program, ['serve', library, place], { execArgv: [], serialization: 'advanced' })
  onTestFinished(() => void child.kill('SIGKILL'))
  const ended = new AbortController()
  child.on('exit', () => ended.abort())
  const answer = () => once(child, 'message', { signal: ended.signal })
  await answer()
  return async (...step) => {
    child.send(step)
    return (await answer())[0]
  }
}

/** How many stored records with this text the work parses. */
async function parsed(text, work) {
  const parse = vi.spyOn(JSON, 'parse')
  await work()
  const { length } = parse.mock.calls.filter(([json]) => String(json).includes(text) && String(json).includes('"role"'))
  parse.mockRestore()
  return length
}

describe.each(engines)('the context cache on $name', ({ name, target }) => {
  test('a cached read equals a cold one, whatever two processes do', { timeout: 300_000 }, async () => {
    const [place, draw] = [target(), seeded(`slice cache ${name}`)]
    const journal = await open(place)
    const processes = [(step, ...args) => STEPS[step](journal, ...args), await otherProcess(place)]
    const ids = ['a', 'b']
    const kinds = ['prompt', 'call', 'result', 'revise', 'linked', 'rewind', 'compact', 'prompt', 'call', 'linked']
    const rare = { 17: 'rebuild', 29: 'clear', 37: 'purge' }

    for (let n = 1; n <= sized({ quick: 45, soak: 200 }); n++) {
      const [run, slot] = [processes[draw(0, 1)], draw(0, 1)]
      const id = ids[slot]
      const active = await journal.session(id).context()
      const some = active[draw(0, Math.max(active.length - 1, 0))]?.id
      const kind = some ? (rare[n % 40] ?? kinds[draw(0, kinds.length - 1)]) : 'prompt'
      const call = { type: 'tool_use', id: `c${draw(0, 3)}`, name: 'look', input: { at: [n] } }
      const result = { type: 'tool_result', tool_use_id: call.id, content: [{ type: 'text', text: `seen ${n}` }] }
      const linked = { type: 'user', uuid: `u${n}`, parentUuid: some, message: { role: 'user', content: `or ${n}` } }
      const steps = {
        prompt: ['append', id, [say(`m${n}`), { role: 'assistant', content: `no id ${n}` }]],
        call: ['append', id, { id: `m${n}`, role: 'assistant', content: [call] }, { usage: { inputTokens: n } }],
        result: ['append', id, say(`m${n}`, [result])],
        revise: ['append', id, say(some, `revised ${n}`)],
        linked: ['append', id, linked, { format: 'claude-code' }],
        rewind: ['rewind', id, some],
        compact: ['compact', id, `summary ${n}`, draw(0, 1) ? some : undefined],
      }
      await run(...(steps[kind] ?? [kind, id]))

      const fresh = await openJournal(place, { readOnly: true, limits: { cacheBytes: 1 } })
      const cold = await STEPS.read(fresh, id).finally(() => fresh.close())
      for (const reader of processes) expect(await reader('read', id), `step ${n}, ${kind}`).toEqual(cold)
      if (kind === 'purge') ids[slot] = `${id}${n}`
    }
  })

  test('each load decodes only what is new', async () => {
    const journal = await open(target())
    const [session, agent] = [journal.session('plain'), agentSession(journal, 'agent')]
    const [chats, store, key] = [chatStore(journal), sessionStore(journal), { projectKey: 'p', sessionId: 'claude' }]
    const addToAll = async (id) => {
      await session.append(say(id, `${id} text`))
      await agent.addItems([{ role: 'user', content: `${id} text` }])
      await chats.append('chat', { id, role: 'user', parts: [{ type: 'text', text: `${id} text` }] })
      await store.append(key, [{ type: 'user', uuid: id, message: { role: 'user', content: `${id} text` } }])
      await journal.search(id)
    }
    const loads = [
      () => session.context({ as: 'anthropic' }),
      () => session.resume(),
      () => session.transcript(),
      () => agent.getItems(),
      () => chats.load('chat'),
      () => store.load(key),
    ]
    const loadAll = async () => JSON.stringify(await Promise.all(loads.map((load) => load())))
    await addToAll('old')
    expect(await parsed('old text', loadAll)).toBeGreaterThan(0)
    await loadAll()
    await addToAll('new')
    expect(await parsed('old text', loadAll)).toBe(0)
    expect((await loadAll()).match(/"(content|text)":"new text"/g).length).toBeGreaterThanOrEqual(loads.length)
  })

  test('a context that has only grown is not put together again, and one that was revised is', async () => {
    const session = (await open(target())).session('chat')
    const { reader } = SliceCache.prototype
    const asked = []
    const spy = vi.spyOn(SliceCache.prototype, 'reader').mockImplementation(async function () {
      const log = await reader.call(this)
      const { eventsAt } = log.cached
      log.cached.eventsAt = (positions) => {
        asked.push(...positions)
        return eventsAt(positions)
      }
      return log
    })
    onTestFinished(() => spy.mockRestore())
    const turn = async (message) => {
      await session.append(message)
      asked.length = 0
      return [(await session.context()).map(({ text }) => text).join(), asked.join()]
    }
    expect(await turn(say('a'))).toEqual(['a', '1'])
    expect(await turn(say("ü\n'😀"))).toEqual(["a,ü\n'😀", '2'])
    expect(await turn(say('c'))).toEqual(["a,ü\n'😀,c", '3'])
    await session.append(say('a', 'revised'))
    expect(await turn(say('d'))).toEqual(["revised,ü\n'😀,c,d", '5,4,2,3,5'])
  })

  test('a purge takes the session out at once, and one by another process at the next read', async () => {
    const place = target()
    const [journal, other] = [await open(place), await open(place)]
    const reader = vi.spyOn(SliceCache.prototype, 'reader')
    onTestFinished(() => reader.mockRestore())
    const ids = ['own', 'foreign', 'kept']
    for (const id of ids) await journal.session(id).append(say(id))
    for (const id of ids) await journal.session(id).context()
    const { cached } = await reader.mock.results[0].value
    const held = async () =>
      (await cached.eventsAt([1, 2, 3])).flatMap((event) => (event.decoded ? event.sessionId : []))

    await journal.session('own').purge()
    expect(await held()).toEqual(['foreign', 'kept'])
    await other.session('foreign').purge()
    expect(await journal.session('foreign').context()).toEqual([])
    expect(await held()).toEqual(['kept'])
  })
})

test('the limit pushes out what was read longest ago, and a larger session keeps its start', async () => {
  const journal = await open(':memory:', { limits: { cacheBytes: 100_000 } })
  const long = (id) => say(id, `${id}! ${'x'.repeat(20_000)}`)
  for (const id of ['a', 'b', 'c']) await journal.session(id).append(long(id))
  for (const id of ['d1', 'd2', 'd3']) await journal.session('d').append(long(id))
  await journal.search('x')
  const decodes = (id, text = id) => parsed(`${text}! `, () => journal.session(id).resume())
  const counts = []
  for (const id of ['a', 'b', 'a', 'c', 'a', 'b', 'd']) counts.push(await decodes(id))
  expect(counts).toEqual([1, 1, 0, 1, 0, 1, 0])
  expect([await decodes('d', 'd1'), await decodes('d', 'd2'), await decodes('d', 'd3')]).toEqual([0, 0, 1])
})

test('a database that is put back to an earlier time is not served from the cache', async () => {
  const [place, earlier] = [join(scratch(), 'journal.db'), join(scratch(), 'earlier.db')]
  const copy = async (from, to) => {
    const database = new Database(from)
    await database.backup(to).finally(() => database.close())
  }
  const journal = await open(place)
  await journal.session('chat').append(say('first'))
  await copy(place, earlier)
  await journal.session('chat').append(say('second', 'lost'))
  await journal.session('chat').context()

  await copy(earlier, place)
  await (await open(place)).session('chat').append(say('second', 'written since'))
  expect((await journal.session('chat').context()).map(({ text }) => text)).toEqual(['first', 'written since'])
  expect(await texts(journal.session('chat'))).toEqual(['first', 'written since'])
})

const block = (text) => ({ type: 'text', text })
test.each([
  ['a text that its records repeat', Array.from({ length: 20 }, (_, n) => say(`m${n}`, `big! ${'語'.repeat(5000)}`))],
  ["a message's joined text", say('m', [block(`big! ${'語'.repeat(20_000)}`), block('本'.repeat(20_000))])],
])('the limit counts %s', async (_, records) => {
  const journal = await open(':memory:', { limits: { cacheBytes: 100_000 } })
  await journal.session('chat').append(records)
  await journal.search('x')
  await journal.session('chat').context()
  expect(await parsed('big! ', () => journal.session('chat').context())).toBeGreaterThan(0)
})

test.each([
  [1000, 'object'],
  [30_000, 'string'],
])("a tool's arguments that nest %i deep leave the session readable", async (depth, type) => {
  const session = (await open(':memory:')).session('chat')
  const call = { name: 'look', arguments: `${'{"in":'.repeat(depth)}1${'}'.repeat(depth)}` }
  await session.append({ role: 'assistant', tool_calls: [{ id: 'c', type: 'function', function: call }] })
  const reads = [
    () => session.context(),
    async () => (await session.resume()).messages,
    async () => (await session.transcript()).items,
  ]
  for (const read of [...reads, ...reads]) expect(typeof (await read())[0].parts[0].input).toBe(type)
  for (const as of ['anthropic', 'openai', 'ai-sdk'])
    expect(JSON.stringify(await session.context({ as }))).toContain('look')
})

test.each([
  ['a first transcript', (session) => session.transcript()],
  ['a page', (session) => session.transcript({ limit: 1 })],
])('%s lets go of what another process has purged', async (_, read) => {
  const place = join(scratch(), 'journal.db')
  const [journal, other] = [await open(place), await open(place)]
  const reader = vi.spyOn(SliceCache.prototype, 'reader')
  onTestFinished(() => reader.mockRestore())
  await journal.session('chat').append(say('secret'))
  await journal.session('chat').context()
  const { cached } = await reader.mock.results[0].value
  await other.session('chat').purge()
  await read(journal.session('chat'))
  expect((await cached.eventsAt([1])).map(({ type }) => type)).toEqual(['erased'])
})
