import { setTimeout } from 'node:timers/promises'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { RunKeeper } from '../../src/sessions/runs/run-keeper.js'
import { everything } from '../support/answers.js'
import { engines, open } from '../support/engines.js'
import { code, say, texts } from '../support/messages.js'
import { Child, race } from './child.js'

async function streaming(job) {
  const child = new Child('stream-answer')
  child.begin(job)
  await child.until('written', ({ n }) => n >= 5)
  return child
}

describe.each(engines)('$name', ({ target }) => {
  test('a process killed in mid-answer, with a tool call open, resumes with its prompt and its partial answer', async () => {
    const place = target()
    const child = await streaming({ target: place })
    const meanwhile = await open(place)
    expect([meanwhile.boot.interruptedRuns, await code(meanwhile.session('chat').append(say('x')))]).toEqual([
      0,
      'lease_held',
    ])
    await meanwhile.close()
    await child.killAfter(0)

    const journal = await open(place)
    const session = journal.session('chat')
    expect(journal.boot.interruptedRuns).toBe(1)
    const acknowledged = child
      .reported('written')
      .map(({ n }) => `${n} `)
      .join('')
    const partial = (await session.transcript()).items[2]
    expect([partial.partial, partial.text.slice(0, acknowledged.length)]).toEqual([true, acknowledged])

    const { status, messages, repairs } = await session.resume({ as: 'anthropic' })
    expect([status, repairs.map(({ kind }) => kind)]).toEqual(['interrupted_turn', ['missing_tool_result']])
    expect(JSON.stringify(messages[0])).toContain('List the files')
    expect(messages[2].content).toMatchObject([{ type: 'tool_result', tool_use_id: 'call', is_error: true }])
    expect(JSON.stringify(messages[3])).toContain('1 2 3 4 5')
    // The dead holder's lease has not run out, and needs no clearing.
    expect((await session.append(say('next'))).appended).toBe(1)
  })

  test.each([
    ['an append', (session) => session.append(say('next'))],
    ['a run', (session) => session.startRun({ input: say('next') })],
    ['a lease', async (session) => (await session.acquireLease()).session.append(say('next'))],
  ])('in a journal that was open, the answer of a killed process is resumed, and comes before %s', async (_, goOn) => {
    const place = target()
    const sweep = vi.spyOn(RunKeeper.prototype, 'sweep').mockResolvedValue(0)
    onTestFinished(() => sweep.mockRestore())
    const journal = await open(place)
    const session = journal.session('chat')
    const child = await streaming({ target: place })
    expect((await session.resume()).messages.some(({ partial }) => partial)).toBe(false)
    await child.killAfter(0)

    const { position } = await journal.health()
    const partial = (await session.resume()).messages.at(-1)
    expect(partial).toMatchObject({ partial: true, text: expect.stringContaining('1 2 3 4 5') })
    expect((await journal.health()).position).toBe(position)
    await goOn(session)
    expect((await session.transcript()).items.slice(2)).toMatchObject([partial, { text: 'next' }])
  })

  test('a holder keeps its lease and run while it beats, and cannot write once it was paused past them', async () => {
    const place = target()
    const journal = await open(place)
    const heartbeatMs = 1500
    const child = await streaming({ target: place, limits: { heartbeatMs } })
    await setTimeout(heartbeatMs * 1.2)
    expect([(await journal.run('run').info()).status, await code(journal.session('chat').acquireLease())]).toEqual([
      'running',
      'lease_held',
    ])

    // Paused inside a commit, it would hold the journal's lock. So it is woken and paused again until it does not.
    const hasty = await open(place, { limits: { lockWaitMs: 200 } })
    await vi.waitUntil(
      async () => {
        child.signal('SIGSTOP')
        await setTimeout(20)
        return (await code(hasty.session('other').record('probe'))) === undefined || child.signal('SIGCONT')
      },
      { timeout: 20_000 },
    )
    await vi.waitUntil(async () => (await journal.run('run').info()).status === 'interrupted', { timeout: 20_000 })
    await vi.waitUntil(async () => (await code(journal.session('chat').append(say('mine')))) === undefined, {
      timeout: 20_000,
    })
    child.signal('SIGCONT')
    await child.succeeds()
    expect(child.reported('refused')).toMatchObject([{ writing: 'lease_lost', appending: 'lease_lost' }])
    expect((await texts(journal.session('chat'))).at(-1)).toBe('mine')
  })

  test('processes that archive, unarchive, read and append at once never see the session missing or doubled', async () => {
    const place = target()
    const journal = await open(place)
    await journal.session('chat').create()
    const roles = ['archive', 'unarchive', 'append', 'read']
    const [, , appender, reader] = await race(
      'shuffle-status',
      roles.map((role) => ({ target: place, role, rounds: 150 })),
    )

    for (const seen of reader.reported('saw'))
      expect(seen).toMatchObject({ listed: ['chat'], status: expect.stringMatching(/^(active|archived)$/) })
    expect((await journal.session('chat').transcript()).items.map(({ id }) => id)).toEqual(
      appender.reported('appended').map(({ id }) => id),
    )
    const history = (await everything((page) => journal.events(page))).map(({ type }) => type.split('.')[1]).join(' ')
    expect(history).toContain('archived')
    expect(history).not.toMatch(/ archived (archived|appended)|unarchived unarchived/)
  })

  test('a rebuild that was killed goes on from where it was', async () => {
    const place = target()
    const journal = await open(place)
    await Promise.all(Array.from({ length: 1200 }, (_, n) => journal.session('chat').append(say(`m${n}`))))
    await journal.search('settled')
    const child = new Child('rebuild')
    child.begin({ target: place })
    await child.until('midway')
    await child.killAfter(0)

    await journal.session('chat').append(say('after'))
    const progress = []
    await journal.rebuild({ projections: ['transcript'], onProgress: ({ done }) => progress.push(done) })
    expect(progress[0]).toBeGreaterThan(0)
    expect(await texts(journal.session('chat'))).toHaveLength(1201)
  })
})
