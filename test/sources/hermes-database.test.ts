import { existsSync, readFileSync, utimesSync } from 'node:fs'
import { homedir } from 'node:os'
import { join } from 'node:path'
import Sqlite from 'better-sqlite3'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { hermes } from '../../src/agents/hermes/agent.js'
import { hermesDatabase as store } from '../../src/agents/hermes/database.js'
import { hermesWebui } from '../../src/agents/hermes-webui/agent.js'
import { Sources } from '../../src/sources/sources.js'
import { engines, open } from '../support/engines.js'
import { EPOCH, hermesDatabase, ROUTING, routingRow } from '../support/hermes.js'
import { states, texts } from '../support/messages.js'
import { jsonl, scratch, write } from '../support/scratch.js'
import { openLog } from './open-log.js'

describe.each(engines)('$name', ({ target }) => {
  async function home() {
    const [root, place] = [scratch(), target()]
    const journal = await open(place)
    const path = join(root, 'state.db')
    const database = hermesDatabase(path)
    database.db.exec(ROUTING)
    return {
      ...database,
      root,
      place,
      path,
      journal,
      sync: () => journal.sync(root),
      talk: (...ids) => ids.map((id) => [database.session(id), database.say(id, `in ${id}`)]),
      lead(chat, id, more?) {
        const row = routingRow(chat, id, more)
        database.db.prepare('delete from gateway_routing where scope = ? and session_key = ?').run(row.scope, chat)
        database.insert('gateway_routing', row)
      },
      routes: async (of = journal) => (await of.routes()).items.map(({ key, sessionId }) => `${key}>${sessionId}`),
      async restored(table, options = { all: true }) {
        const to = scratch()
        await journal.restore({ to, ...options })
        const db = new Sqlite(join(to, 'state.db'), { readonly: true })
        onTestFinished(() => db.close())
        return db.prepare(`select * from ${table} order by 1, 2`).all()
      },
    }
  }

  describe('gateway_routing', () => {
    test('gives routes, follows them, comes back, and goes with a purged session', async () => {
      const { journal, db, sync, talk, lead, routes, restored } = await home()
      talk('a', 'b', 'c')
      for (const [chat, id] of Object.entries({ one: 'b', two: 'b', three: 'c', four: 'unborn' })) lead(chat, id)
      lead('one', 'c', { scope: '/before/sessions', updated_at: EPOCH - 9 })
      await sync()
      expect(await routes()).toEqual(['four>unborn', 'one>b', 'three>c', 'two>b'])
      lead('one', 'a')
      db.exec("delete from gateway_routing where session_key = 'two'")
      await sync()
      await journal.rebuild()
      expect(await routes()).toEqual(['four>unborn', 'one>a', 'three>c'])
      expect(await restored('gateway_routing')).toEqual(db.prepare('select * from gateway_routing order by 1, 2').all())

      await journal.session('c').purge()
      lead('three', 'c', { updated_at: EPOCH + 1 })
      await sync()
      expect(await routes()).toEqual(['four>unborn', 'one>a'])
      expect(await restored('gateway_routing')).toEqual([routingRow('four', 'unborn'), routingRow('one', 'a')])
    })

    test.each([true, false])('a pruned session stays whole and has no route (its row is left: %s)', async (isLeft) => {
      const { journal, db, sync, talk, lead, routes, restored } = await home()
      talk('a')
      lead('one', 'a')
      await sync()
      db.exec(`delete from messages; delete from sessions; ${isLeft ? '' : 'delete from gateway_routing'}`)
      await sync()
      expect([await routes(), await states(journal.session('a'))]).toEqual([[], ['in a:active']])
      expect(await restored('messages')).toHaveLength(1)
      db.exec('pragma user_version = 1')
      expect([(await journal.audit()).status, (await sync()).events]).toEqual(['ok', 0])
    })

    test('goes before a sessions.json that is out of date, and before a copy of the database', async () => {
      const { root, db, sync, talk, lead, routes } = await home()
      const index = (chats) => write(join(root, 'sessions/sessions.json'), JSON.stringify(chats))
      talk('a', 'b')
      lead('one', 'a')
      write(join(root, 'backups/state.db'), db.serialize())
      lead('one', 'b')
      index({ one: { session_id: 'a' }, two: { session_id: 'a' } })
      await sync()
      expect(await routes()).toEqual(['one>b', 'two>a'])
      for (const chats of [{ one: { session_id: 'b' } }, {}]) {
        index(chats)
        await sync()
        expect(await routes()).toEqual(['one>b'])
      }
    })

    test("keeps a chat's current session from offload, also if the route is newer than the last sync", async () => {
      const { root, journal, sync, lead } = await home()
      const paths = ['synced', 'unsynced', 'history'].map((id) => join(root, `sessions/${id}.jsonl`))
      for (const path of paths) {
        write(path, jsonl([{ role: 'user', content: 'hello' }]))
        utimesSync(path, EPOCH - 1e8, EPOCH - 1e8)
      }
      lead('one', 'synced')
      await sync()
      lead('two', 'unsynced')
      await journal.offload({ olderThan: '1d', yes: true })
      expect(paths.map(existsSync)).toEqual([true, true, false])
    })

    test('is taken at the next boot from an unchanged database that other versions read', async () => {
      const { place, journal, sync, talk, lead, routes } = await home()
      talk('a')
      lead('one', 'a')
      const prepare = Sqlite.prototype.prepare
      const blind = vi.spyOn(Sqlite.prototype, 'prepare').mockImplementation(function (sql) {
        return prepare.call(this, sql.replace('from gateway_routing', '$& where 0'))
      })
      const { version } = hermes
      Object.assign(hermes, { version: 0 })
      onTestFinished(() => void Object.assign(hermes, { version }))
      await sync()
      expect(await routes()).toEqual([])
      await journal.close()
      blind.mockRestore()
      Object.assign(hermes, { version })
      expect(await routes(await open(place))).toEqual(['one>a'])
    })
  })

  test.each([
    ['messages', 'session_model_usage', 'sessions'],
    ['sessions', 'session_model_usage', 'messages'],
  ])('a session that loses its %s, %s and %s in separate syncs stays whole', async (...tables) => {
    const { journal, db, sync, session, say, insert, restored } = await home()
    session('s', { title: 'Pears', system_prompt: 'Be brief.' })
    insert('session_model_usage', { session_id: 's', model: 'm', input_tokens: 4 })
    for (const text of ['1', '2', 'undone']) say('s', text)
    await sync()
    db.exec("delete from messages where content = 'undone'")
    await sync()
    const rows = tables.map((table) => db.prepare(`select * from ${table}`).all())
    for (const table of tables) {
      db.exec(`delete from ${table}`)
      await sync()
    }
    expect(await Promise.all(tables.map((table) => restored(table)))).toEqual(rows)
    expect(await states(journal.session('s'))).toEqual(['1:active', '2:active', 'undone:dropped'])
    expect((await journal.audit({ deep: true })).status).toBe('ok')
  })

  test('a session with an empty id is named as left out', async () => {
    const { talk, sync } = await home()
    talk('', 'a')
    expect((await sync()).warnings).toMatchObject([{ message: expect.stringContaining("cannot be a session's id") }])
  })

  test('a session that an earlier version saw emptied and then pruned is restored whole', async () => {
    const { root, place, db, talk, restored } = await home()
    const earlier = new Sources(await openLog(place), [{ ...hermes, stores: [{ ...store, remains: undefined }] }])
    const sync = () => earlier.sync(root, {})
    talk('s')
    await sync()
    for (const table of ['messages', 'sessions']) {
      db.exec(`delete from ${table}`)
      await sync()
    }
    expect(await restored('messages')).toMatchObject([{ content: 'in s' }])
  })

  test.each([
    ['a page of messages', (bytes) => bytes.indexOf('needle') & ~4095, ['in b']],
    ['the header', () => 0, undefined],
  ])('with zeros for %s, the warning and the finding name salvage', async (_, pageOf, others) => {
    const { journal, db, path, sync, session, say, talk } = await home()
    session('a')
    for (let n = 0; n < 30; n++) say('a', `${n === 15 ? 'needle' : 'hay'} ${'.'.repeat(900)}`)
    talk('b')
    db.exec('create index by_session on messages (session_id)').close()
    const bytes = readFileSync(path)
    write(path, bytes.fill(0, pageOf(bytes), pageOf(bytes) + 4096))
    const advice = expect.stringContaining(` salvage ${path} --to `)
    expect(await sync()).toMatchObject({ changed: others ? 1 : 0, warnings: [{ kind: 'unreadable', message: advice }] })
    expect((await journal.audit()).items).toMatchObject([{ kind: 'unreadable_source', recommendation: advice }])
    if (others) expect(await texts(journal.session('b'))).toEqual(others)
  })

  test.each(['first', 'middle', 'last'])('a restore of the %s row of a conversation has all its rows', async (id) => {
    const { sync, session, restored } = await home()
    session('first', { end_reason: 'compression' })
    session('middle', { parent_session_id: 'first', end_reason: 'compression' })
    session('last', { parent_session_id: 'middle' })
    session('helper', { parent_session_id: 'last' })
    session('fork', { parent_session_id: 'first', model_config: '{"_branched_from":"first"}' })
    await sync()
    expect((await restored('sessions', { ids: [id] })).map(({ id }) => id)).toEqual([
      'first',
      'helper',
      'last',
      'middle',
    ])
  })

  test('of the children of a compressed session, only the one that goes on is its continuation', async () => {
    const { journal, sync, session } = await home()
    session('first', { end_reason: 'compression', model_config: '{"_branched_from":"earlier"}' })
    const children = {
      continuation: { model_config: '{"_branched_from":"earlier"}' },
      fork: { model_config: '{"_branched_from":"first"}' },
      subagent: { model_config: '{"_delegate_from":"first"}' },
    }
    for (const [id, more] of Object.entries(children)) session(id, { parent_session_id: 'first', ...more })
    await sync()
    for (const id in children) expect((await journal.session(id).info()).parent.relation).toBe(id)
  })
})

test('on Windows, Hermes and its web interface are looked for in the local application data too', () => {
  const platform = Object.getOwnPropertyDescriptor(process, 'platform')
  onTestFinished(() => {
    Object.defineProperty(process, 'platform', platform)
    vi.unstubAllEnvs()
  })
  Object.defineProperty(process, 'platform', { value: 'win32' })
  const [local, older] = [scratch(), join(homedir(), '.hermes')]
  for (const name of ['HERMES_HOME', 'HERMES_WEBUI_STATE_DIR', 'LOCALAPPDATA']) vi.stubEnv(name, '')
  expect(hermes.folders()).toEqual([join(homedir(), 'AppData/Local/hermes'), older])
  vi.stubEnv('LOCALAPPDATA', local)
  write(join(local, 'hermes/profiles/work/state.db'), '')
  expect(hermes.folders()).toEqual([join(local, 'hermes'), join(local, 'hermes/profiles/work'), older])
  expect(hermesWebui.folders()).toEqual([join(local, 'hermes/webui/sessions'), join(older, 'webui/sessions')])
  vi.stubEnv('HERMES_HOME', older)
  expect(hermes.folders()).toEqual([older])
})
