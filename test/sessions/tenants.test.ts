import { describe, expect, test } from 'vitest'
import { defineProjection, replay } from '../../src/index.js'
import { engines, open } from '../support/engines.js'
import { say } from '../support/messages.js'
import { scratch } from '../support/scratch.js'

const idsOf = async (page) => (await page).items.map(({ id, sessionId }) => id ?? sessionId).sort()
const NOT_FOUND = { code: 'session_not_found' }

describe.each(engines)('tenants on $name', ({ target }) => {
  async function twoTenants(options?) {
    const journal = await open(target(), options)
    return { journal, acme: journal.forTenant('acme'), bolt: journal.forTenant('bolt') }
  }

  test("a session is its first writer's for good, and its forks and subagents with it", async () => {
    const { journal, acme, bolt } = await twoTenants()
    await acme.session('chat').append(say('m1', 'walrus'))
    await journal.session('chat').append(say('m2'))
    await journal.session('chat').fork({ id: 'fork' })
    await journal.session('sub').create({ parent: { id: 'chat', relation: 'subagent' } })
    await journal.session('plain').append(say('m1', 'walrus'))
    await journal.rebuild()

    const all = { includeSubagents: true }
    expect(await idsOf(acme.sessions(all))).toEqual(['chat', 'fork', 'sub'])
    expect(await idsOf(journal.sessions({ ...all, tenant: 'acme' }))).toEqual(['chat', 'fork', 'sub'])
    expect(await idsOf(journal.search('walrus', { tenant: 'acme' }))).toEqual(['chat', 'fork'])
    expect(await idsOf(acme.search('walrus'))).toEqual(['chat', 'fork'])
    expect(await idsOf(journal.search('walrus'))).toEqual(['chat', 'fork', 'plain'])
    expect(await idsOf(bolt.sessions({ tenant: 'acme' }))).toEqual([])
    expect(await idsOf(bolt.search('walrus', { tenant: 'acme' }))).toEqual([])
    expect(await acme.session('chat').info()).toMatchObject({ tenant: 'acme', messageCount: 2 })
    expect(await journal.session('plain').info()).not.toHaveProperty('tenant')
    await expect(acme.session('plain').append(say('m2'))).rejects.toMatchObject(NOT_FOUND)
    await expect(bolt.session('spy').create({ parent: { id: 'chat', relation: 'fork' } })).rejects.toMatchObject(
      NOT_FOUND,
    )
  })

  test('any name is a tenant of its own, and a bad one is refused', async () => {
    const { journal } = await twoTenants()
    const names = ['a', 'A', 'a"', 'a\\', "a' or ''='", '%', '?', '$1', '1', '日本語😀', '\u2028']
    for (const [index, name] of names.entries())
      await journal.forTenant(name).session(`s${index}`).append(say('m', 'hi'))
    for (const [index, name] of names.entries()) {
      const tenant = journal.forTenant(name)
      for (const page of [tenant.events(), tenant.search('hi')])
        expect((await page).items.map(({ sessionId }) => sessionId)).toEqual([`s${index}`])
    }
    for (const bad of [undefined, null, '', 7, 'a\n', '\ud800'])
      expect(() => journal.forTenant(bad)).toThrow(expect.objectContaining({ code: 'invalid_input' }))
  })

  test("route keys are each tenant's own, and the journal's are its own", async () => {
    const { journal, acme, bolt } = await twoTenants()
    const options = { idempotencyKey: 'k', expectedSequence: 0 }
    const scopes = [journal, acme, bolt]
    for (const [index, scope] of scopes.entries()) await scope.route('chat').reset({ id: `s${index}`, ...options })
    await journal.route('support').switchTo('s1')
    await journal.rebuild()
    const routesOf = async (scope) => (await scope.routes()).items.map(({ key, sessionId }) => `${key} ${sessionId}`)
    expect(await Promise.all(scopes.map(routesOf))).toEqual([['chat s0', 'support s1'], ['chat s1'], ['chat s2']])
    await acme.route('chat').clear()
    expect(await acme.route('chat').current()).toBeUndefined()
    expect((await bolt.route('chat').current()).id).toBe('s2')
  })

  test('on an id that nobody has yet, one idempotency key is still two', async () => {
    const { acme, bolt } = await twoTenants()
    const lease = await acme.session('new').acquireLease({ idempotencyKey: 'k' })
    await expect(bolt.session('new').acquireLease({ idempotencyKey: 'k' })).rejects.toMatchObject(NOT_FOUND)
    await lease.release()
    expect(await bolt.session('new').append(say('m1'), { idempotencyKey: 'k' })).toMatchObject({ appended: 1 })
  })

  test("a lease on an id that nobody has yet never ends up on another's session", async () => {
    const { journal, acme, bolt } = await twoTenants()
    const lease = await acme.session('new').acquireLease()
    await expect(journal.route('chat').reset({ id: 'new' })).rejects.toMatchObject({ code: 'session_exists' })
    await bolt.session('old').append(say('m1'))
    await expect(bolt.route('chat').reset({ id: 'new' })).rejects.toMatchObject(NOT_FOUND)
    await expect(bolt.session('old').fork({ id: 'new' })).rejects.toMatchObject(NOT_FOUND)
    await expect(acme.session('new').append(say('m1'))).rejects.toMatchObject({ code: 'lease_held' })
    await lease.session.append(say('m1'))
    expect(await acme.session('new').info()).toMatchObject({ tenant: 'acme', messageCount: 1 })
  })

  test("another's run id is not found, also after a purge, and one's own exists", async () => {
    const { journal, acme, bolt } = await twoTenants()
    await (await acme.session('secret').startRun({ id: 'run' })).finish()
    const start = (scope) => scope.session().startRun({ id: 'run', input: say('m1') })
    for (const scope of [acme, journal]) await expect(start(scope)).rejects.toMatchObject({ code: 'run_exists' })
    const hidden = { ...NOT_FOUND, message: expect.not.stringContaining('secret') }
    await expect(start(bolt)).rejects.toMatchObject(hidden)
    await acme.purge()
    await expect(start(bolt)).rejects.toMatchObject(hidden)
    expect(await idsOf(bolt.sessions())).toEqual([])
  })

  test("a record cannot name another's session as its parent", async () => {
    const { journal, acme, bolt } = await twoTenants()
    await acme.session('chat').append(say('m1'))
    const header = { type: 'session_meta', payload: { id: 'child', forked_from_id: 'chat' } }
    await expect(bolt.session('spy').append(header, { format: 'codex' })).rejects.toMatchObject(NOT_FOUND)
    await acme.session('child').append(header, { format: 'codex' })
    expect(await idsOf(journal.sessions({ parent: 'chat' }))).toEqual(['child'])
  })

  test.each(['a-b', 'a--b', 'a-'])('a projection named %s is held to the tenant', async (name) => {
    const evolve = (rows) => rows.put('row', { count: 1 })
    const counts = defineProjection({ name, version: 1, columns: { count: 'integer' }, evolve })
    const { acme, bolt } = await twoTenants()
    await acme.session('a').append(say('m1'))
    await bolt.session('b').append(say('m1'))
    expect(await bolt.read(counts).select('sessionId').orderBy('key', 'desc').execute()).toEqual([{ sessionId: 'b' }])
  })

  test.each(['cancel', 'stop'])("%s on another's run fails as every write does, and names no session", async (end) => {
    const { acme, bolt } = await twoTenants()
    const run = await acme.session('private').startRun()
    const refusal = await bolt
      .run(run.id)
      [end]()
      .catch((error) => error)
    expect(refusal).toMatchObject(NOT_FOUND)
    expect(refusal.message).not.toContain('private')
    await expect(bolt.run('none')[end]()).rejects.toMatchObject({ code: 'run_not_found' })
    expect(await acme.run(run.id).info()).toMatchObject({ status: 'running' })
  })

  test('a projection that only another program defines is held to the tenant', async () => {
    const evolve = (rows) => rows.put('row', { count: 1 })
    const [ours, theirs] = ['ours', 'theirs'].map((name) =>
      defineProjection({ name, version: 1, columns: { count: 'integer' }, evolve }),
    )
    const place = target()
    const [journal, other] = [await open(place), await open(place)]
    for (const id of ['acme', 'bolt']) await journal.forTenant(id).session(id).append(say('m1'))
    await other.read(theirs).selectAll().execute()
    const joined = journal
      .forTenant('bolt')
      .read(ours)
      .innerJoin('user_rows_theirs', (join) => join.onTrue())
    expect(await joined.select('user_rows_theirs.sessionId').execute()).toEqual([{ sessionId: 'bolt' }])
  })

  test("a projection of one's own is held to the sessions, whatever its columns say", async () => {
    const notes = defineProjection({
      name: 'notes',
      version: 1,
      columns: { tenant: 'text' },
      evolve: (rows) => rows.put('row', { tenant: 'bolt' }),
    })
    const { acme, bolt } = await twoTenants()
    await acme.session('chat').append(say('m1'))
    expect(await acme.read(notes).select('sessionId').execute()).toEqual([{ sessionId: 'chat' }])
    expect(await bolt.read(notes).selectAll().execute()).toEqual([])
    expect(
      await bolt
        .read(notes)
        .innerJoin('sessions', (join) => join.onTrue())
        .selectAll()
        .execute(),
    ).toEqual([])
  })

  test("naming a parent whose id another tenant takes later gives neither a hold on the other's", async () => {
    const { journal, acme, bolt } = await twoTenants()
    await acme.session('sub').create({ parent: { id: 'later', relation: 'subagent' } })
    await acme.session('fork').create({ parent: { id: 'later', relation: 'fork' } })
    await bolt.session('later').append(say('m1'))
    await bolt.session('later').purge()
    await journal.session('later').purge()
    expect((await bolt.purge()).remaining.forks).toEqual([])
    expect(await acme.session('sub').info()).toMatchObject({ status: 'active', tenant: 'acme' })
  })

  test('purge() erases all that a tenant has, names the copies, and leaves the others', async () => {
    const { journal, acme, bolt } = await twoTenants()
    const ids = Array.from({ length: 120 }, (_, index) => `a${index}`)
    await Promise.all(ids.map((id) => acme.session(id).append(say('m', 'walrus'))))
    await bolt.session('b').append(say('m', 'narwhal'))
    await acme.session('a0').delete()
    await acme.session('a1').archive()
    await acme.session('a2').acquireLease()
    await (await acme.session('a3').startRun()).write('walrus')
    await acme.route('walrus').switchTo('a4')
    const folder = scratch()
    await journal.backup(folder)

    const remaining = { files: [], forks: [], sinks: [], backups: [folder] }
    expect(await acme.purge()).toEqual({ sessions: 120, remaining })
    expect(await acme.purge()).toEqual({ sessions: 0, remaining })
    expect(JSON.stringify(await journal.events({ limit: 1000 }))).not.toContain('walrus')
    expect((await acme.sessions({ status: 'purged', limit: 1000 })).items).toHaveLength(120)
    await expect(bolt.session('a0').append(say('m'))).rejects.toMatchObject(NOT_FOUND)

    await journal.backup(folder)
    const place = target()
    await replay(folder, { to: place })
    const replayed = await open(place)
    expect(await idsOf(replayed.forTenant('bolt').search('narwhal'))).toEqual(['b'])
    expect((await replayed.forTenant('acme').session('a0').info()).status).toBe('purged')
  })
})
