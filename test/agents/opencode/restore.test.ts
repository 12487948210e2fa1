import { readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { engines, open } from '../../support/engines.js'
import { scratch, tree, write } from '../../support/scratch.js'
import { readJson, saveFiles } from '../sample.js'
import { olderFiles, opencodeStore, rowsIn, text } from './store.js'

describe.each(engines)('$name', ({ target }) => {
  /** A journal of two sessions, on a machine without the `opencode` program. */
  async function synced() {
    const [root, project] = [scratch(), scratch()]
    vi.stubEnv('PATH', root)
    onTestFinished(() => void vi.unstubAllEnvs())
    const path = join(root, 'opencode.db')
    const store = opencodeStore(path)
    onTestFinished(() => void store.db.close())
    for (const id of ['ses_a', 'ses_b']) {
      store.session(id, { directory: id === 'ses_a' ? project : '/shop' })
      store.ask(id, `in ${id}`)
    }
    store.insert('credential', { id: 'c', value: 'only here' })
    const journal = await open(target())
    await journal.sync(root)
    return { ...store, root, path, project, journal }
  }

  test('a database that exists is never written, even by force: the person is told how to import', async () => {
    const { db, root, path, journal } = await synced()
    expect(await journal.restore({ all: true })).toMatchObject({ unchanged: [path], conflicts: [] })
    expect(await journal.restore({ missing: true })).toMatchObject({ restored: [], conflicts: [] })
    db.exec('delete from session').close()
    const before = readFileSync(path)
    expect(await journal.restore({ missing: true, dryRun: true })).toMatchObject({ restored: [path] })
    expect(Object.keys(tree(root))).toEqual(['opencode.db'])

    const { conflicts, warnings } = await journal.restore({ all: true, force: true })
    const file = join(root, 'to-import/ses_a.json')
    expect(conflicts).toEqual([path])
    expect(warnings.map(({ message }) => message).sort()).toEqual([
      expect.stringContaining(`opencode import ${file}`),
      expect.stringContaining('/shop is gone'),
    ])
    expect(readFileSync(path).equals(before)).toBe(true)
    expect(readJson(file)).toMatchObject({ info: { id: 'ses_a' }, messages: [{ parts: [text('in ses_a')] }] })
  })

  test('a session that has gone on in the database is a conflict, and so is a file that is no database', async () => {
    const { db, ask, path, journal } = await synced()
    ask('ses_a', 'newer')
    const warningOf = async (options) => (await journal.restore({ ids: ['ses_a'], ...options })).warnings[0].message
    expect(await warningOf({})).toContain('not as the journal does')
    db.close()
    write(path, 'torn, but perhaps with a credential in it')
    expect(await warningOf({ force: true })).toContain('cannot be read')
    expect(readFileSync(path, 'utf8')).toContain('torn')
  })

  test('a new database has the newest tables, and sessions that were deleted before those', async () => {
    const { db, path, journal } = await synced()
    db.exec(`delete from session where id = 'ses_a'; delete from part where session_id = 'ses_a';
      alter table session add cost not null default 0; alter table session drop slug; update session set cost = 5`)
    await journal.sync()
    db.close()
    rmSync(path)
    expect(await journal.restore({ all: true })).toMatchObject({ restored: [path], warnings: [] })
    expect(rowsIn(path, ['session', 'part', 'credential'])).toMatchObject({
      session: [{ cost: 0 }, { cost: 5 }],
      part: [{}, {}],
      credential: [],
    })
  })

  test('a map gives sessions their new folder in either store, and is remembered', async () => {
    const { db, root, path, journal } = await synced()
    saveFiles(join(root, 'storage'), olderFiles({ id: 'ses_c' }, [[{ id: 'msg_1', role: 'user' }, text('old')]]))
    await journal.sync()
    db.close()
    rmSync(path)
    const { sessions, conflicts } = await journal.restore({ map: { '/shop': '/new/shop' } })
    expect({ conflicts, cwds: sessions.map(({ cwd }) => cwd) }).toEqual({
      conflicts: [],
      cwds: ['/new/shop', '/new/shop'],
    })
    expect(rowsIn(path).session).toMatchObject([{ id: 'ses_b', directory: '/new/shop', path: 'new/shop' }])
    expect(readJson(join(root, 'storage/session/p1/ses_c.json')).directory).toBe('/new/shop')
    for (const id of ['ses_b', 'ses_c']) expect((await journal.session(id).info()).cwd).toBe('/new/shop')
  })

  test.each(['message', 'part'])(
    'a session stays whole when the folder %s is removed, and comes back',
    async (name) => {
      const { root, journal } = await synced()
      const storage = join(root, 'storage')
      saveFiles(storage, olderFiles({ id: 'ses_c' }, [[{ id: 'msg_1', role: 'user' }, text('old')]]))
      await journal.sync()
      const before = tree(storage)
      rmSync(join(storage, name), { recursive: true })
      await journal.sync()
      expect((await journal.session('ses_c').transcript()).items).toMatchObject([{ text: 'old', state: 'active' }])
      expect(await journal.restore({ missing: true })).toMatchObject({ conflicts: [] })
      expect(tree(storage)).toEqual(before)
      await journal.sync()
      expect((await journal.audit({ deep: true })).status).toBe('ok')
    },
  )

  test('one of the older files comes back alone, and is replaced only by force, once it is journaled', async () => {
    const { root, journal } = await synced()
    const save = (words) =>
      saveFiles(join(root, 'storage'), olderFiles({ id: 'ses_c' }, [[{ id: 'msg_1', role: 'user' }, text(words)]]))
    save('first')
    await journal.sync()
    const part = join(root, 'storage/part/msg_1/prt_msg_1_0.json')
    rmSync(part)
    expect(await journal.restore({ missing: true })).toMatchObject({ restored: [part], conflicts: [] })
    save('second')
    expect(await journal.restore({ ids: ['ses_c'] })).toMatchObject({ conflicts: [part] })
    expect(await journal.restore({ ids: ['ses_c'], force: true })).toMatchObject({ restored: [part] })
    expect(readJson(part).text).toBe('first')
    expect(JSON.stringify(await journal.events({ sessionId: 'ses_c' }))).toContain('second')

    save('third')
    write(join(root, 'storage/session/p1/ses_c.json'), '{"id":')
    expect((await journal.restore({ ids: ['ses_c'], force: true })).conflicts).toContain(part)
    expect(readJson(part).text).toBe('third')
  })

  test('erase looks into a database that only a variable once named', async () => {
    const [journal, path] = [await open(target()), join(scratch(), 'work.sqlite')]
    const { db, session, ask } = opencodeStore(path)
    session('ses_a')
    ask('ses_a', 'zebra-key-7731')
    db.close()
    vi.stubEnv('OPENCODE_DB', path)
    await journal.sync(path).finally(() => vi.unstubAllEnvs())
    await journal.erase({ text: 'zebra-key-7731', yes: true })
    const again = await journal.erase({ text: 'zebra-key-7731', files: true, yes: true })
    expect(again).toMatchObject({ count: 0, remaining: { files: [path] } })
  })
})
