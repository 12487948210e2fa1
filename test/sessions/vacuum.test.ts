import { EventEmitter, once } from 'node:events'
import { dirname } from 'node:path'
import Sqlite from 'better-sqlite3'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { openEngine } from '../../src/engines/open-engine.js'
import { planErasure } from '../../src/erasure/apply-masks.js'
import { served } from '../server/client.js'
import { cliFor, outcomeOf, startCli } from '../support/cli.js'
import { engines, open } from '../support/engines.js'
import { masksOf, never, openEraser, traces } from '../support/masks.js'
import { code, say } from '../support/messages.js'
import { tree } from '../support/scratch.js'

const SECRET = 'zebrasecret'
const [sqlite] = engines

const isOnDisk = (path) => Object.values(tree(dirname(path))).some((bytes) => bytes.includes(SECRET))

/** SQLite raises this number at each vacuum. */
function vacuums(path) {
  const db = new Sqlite(path, { readonly: true })
  const version = db.pragma('schema_version', { simple: true })
  db.close()
  return version
}

async function filled(place, count, options) {
  const journal = await open(place, options)
  const ids = Array.from({ length: count }, (_, n) => `chat-${n}`)
  await Promise.all(ids.map((id) => journal.session(id).append(say('m', SECRET))))
  await journal.search(SECRET)
  return { journal, ids }
}

async function enginePrototype() {
  const engine = await openEngine(':memory:', { lockWaitMs: 1 })
  await engine.close()
  return Object.getPrototypeOf(engine)
}

/** Makes the next vacuum keep the write lock, as that of a large file does, until it is let go. */
async function slowVacuum(path) {
  const prototype = await enginePrototype()
  const { scrub } = prototype
  const gate = new EventEmitter()
  const spy = vi.spyOn(prototype, 'scrub').mockImplementationOnce(async function (waitMs) {
    const lock = new Sqlite(path).exec('begin immediate')
    gate.emit('begun')
    await once(gate, 'go')
    lock.close()
    spy.mockRestore()
    return scrub.call(this, waitMs)
  })
  return { begun: once(gate, 'begun'), letGo: () => gate.emit('go') }
}

describe.each(engines)('a postponed vacuum on $name', ({ target }) => {
  test('shows in the result, health and audit, outlasts a rebuild, a boot and a sync, and runs when asked', async () => {
    const place = target()
    const { journal, ids } = await filled(place, 2, { postponeVacuum: true })
    for (const id of ids) expect((await journal.session(id).purge()).pending).toBe(true)
    expect((await journal.search(SECRET)).items).toEqual([])
    expect(JSON.stringify(await journal.events())).not.toContain(SECRET)
    await journal.rebuild()

    const other = await open(place)
    await other.sync()
    expect(await other.health()).toMatchObject({
      status: 'ok',
      watermarks: { pendingPurges: 2, vacuumPendingSince: expect.stringMatching(/Z$/) },
    })
    expect(await other.audit({ deep: true })).toMatchObject({ status: 'ok', items: [{ kind: 'postponed_vacuum' }] })

    expect(await journal.vacuum()).toEqual({})
    const { watermarks } = await other.health()
    expect([watermarks.pendingPurges, watermarks.vacuumPendingSince]).toEqual([0, undefined])
    expect(await code((await open(place, { readOnly: true })).vacuum())).toBe('read_only')
  })
})

describe.each(engines)('an erasure that another program left unfinished on $name', ({ target }) => {
  test.each([false, true])(
    'degrades health, and a vacuum finishes it, with postponeVacuum %s',
    async (postponeVacuum) => {
      const place = target()
      const { journal } = await filled(place, 1, { postponeVacuum })
      const other = await openEraser(place)
      await planErasure(other, await masksOf(other), never).finally(() => other.close())
      expect((await journal.health()).status).toBe('degraded')
      expect(await journal.vacuum()).toEqual({})
      expect((await journal.health()).status).toBe('ok')
      expect(await traces(place)).toEqual([])
    },
  )
})

describe("a vacuum of SQLite's file", () => {
  test('is one for all that were postponed, and none when nothing is pending', async () => {
    const path = sqlite.target()
    const { journal, ids } = await filled(path, 5, { postponeVacuum: true })
    const before = vacuums(path)
    for (const id of ids) await journal.session(id).purge()
    expect(vacuums(path)).toBe(before)
    const cli = cliFor(path)
    expect((await cli('health')).stdout).toMatch(/vacuum +pending since/)
    expect(await cli.json('vacuum')).toMatchObject({ status: 0, body: {} })
    await journal.vacuum()
    expect([vacuums(path), isOnDisk(path)]).toEqual([before + 1, false])
  })

  test('is shared by purges that are made at once, through several connections', async () => {
    const path = sqlite.target()
    const { journal, ids } = await filled(path, 30)
    const journals = [journal, await open(path), await open(path)]
    const before = vacuums(path)
    const results = await Promise.all(ids.map((id, n) => journals[n % 3].session(id).purge()))
    expect(results.filter(({ pending }) => pending)).toEqual([])
    expect(vacuums(path) - before).toBeLessThanOrEqual(2)
    expect(isOnDisk(path)).toBe(false)
  })

  test('is shared by erasures and purges that are made at once', async () => {
    const path = sqlite.target()
    const { journal, ids } = await filled(path, 12)
    const before = vacuums(path)
    const remove = (session, n) => (n % 3 ? session.erase({ messageIds: ['m'] }) : session.purge())
    const scrubs = vi.spyOn(await enginePrototype(), 'scrub')
    onTestFinished(() => scrubs.mockRestore())
    const results = await Promise.all(ids.map((id, n) => remove(journal.session(id), n)))
    expect(results.filter(({ pending }) => pending)).toEqual([])
    expect(scrubs.mock.calls.length).toBeLessThanOrEqual(3)
    expect(vacuums(path)).toBeGreaterThan(before)
    expect(isOnDisk(path)).toBe(false)
  })

  test('is left to the process that is at it, when that serves the purge too', async () => {
    const path = sqlite.target()
    const { journal, ids } = await filled(path, 3, { postponeVacuum: true })
    for (const id of ids) await journal.session(id).purge()
    const before = vacuums(path)
    const others = ids.map((id) => outcomeOf(startCli(['purge', id, '--yes', '--journal', path])))
    expect((await Promise.all(others)).map(({ status }) => status)).toEqual([0, 0, 0])
    expect([vacuums(path), isOnDisk(path)]).toEqual([before + 1, false])
  })

  test('does not count for a purge that came after it began', async () => {
    const path = sqlite.target()
    const { journal, ids } = await filled(path, 2)
    const { begun, letGo } = await slowVacuum(path)
    const first = journal.session(ids[0]).purge()
    await begun
    const second = journal.session(ids[1]).purge()
    letGo()
    expect([(await first).pending, (await second).pending, isOnDisk(path)]).toEqual([undefined, undefined, false])
  })

  test('leaves GET /health at 200 while it runs and writes wait', async () => {
    const path = sqlite.target()
    const { journal, api } = await served(path)
    const tenant = journal.forTenant('acme')
    await tenant.session('gone').append(say('m', SECRET))
    const { begun, letGo } = await slowVacuum(path)
    const purged = tenant.session('gone').purge()
    await begun
    const written = journal.session('chat').append(say('m'))
    const answer = await api('GET', '/health').finally(letGo)
    expect(answer).toMatchObject({ status: 200, body: { watermarks: { vacuumPendingSince: expect.any(String) } } })
    await Promise.all([purged, written])
  })
})
