import { readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { gzipSync } from 'node:zlib'
import Sqlite from 'better-sqlite3'
import { describe, expect, test } from 'vitest'
import { everything } from '../support/answers.js'
import { engines, open } from '../support/engines.js'
import { EPOCH, hermesDatabase, webuiMessage, webuiSession } from '../support/hermes.js'
import { states, texts } from '../support/messages.js'
import { jsonl, scratch, tree, write } from '../support/scratch.js'
import { sized } from '../support/soak.js'

const readJson = (path) => JSON.parse(readFileSync(path, 'utf8'))
const numbered = (...numbers) => numbers.map((n) => webuiMessage(n))
const context = async (session) => (await session.context()).map(({ text }) => text)

function dump(path) {
  const db = new Sqlite(path, { readonly: true })
  const rowsOf = (table) => db.prepare(`select * from ${table} order by 1`).safeIntegers().all()
  const tables = ['sessions', 'messages', 'session_model_usage', 'system_prompts'].map(rowsOf)
  db.close()
  return tables
}

describe.each(engines)('$name', ({ target }) => {
  async function home(options?) {
    const root = scratch()
    const journal = await open(target())
    const save = (path, value) => write(join(root, path), JSON.stringify(value))
    const database = options && hermesDatabase(join(root, 'state.db'), options)
    return { root, journal, save, sync: () => journal.sync(root), ...database }
  }

  describe("Hermes' database", () => {
    test.each([true, false])(
      'compacted, rewound and pruned, yields each message once (synced between the steps: %s)',
      async (between) => {
        const { journal, sync, db, session, say } = await home({})
        const step = () => between && sync()
        session('s')
        for (const text of ['1', '2', '3', '4']) say('s', text)
        await step()
        db.exec('update messages set active = 0, compacted = id < 3')
        say('s', 'summary')
        db.exec(
          'insert into messages (session_id, role, content, timestamp) select session_id, role, content, timestamp from messages where id in (3, 4)',
        )
        say('s', 'mistake')
        await step()
        db.exec("update messages set active = 0 where content = 'mistake'")
        say('s', '5')
        await sync()
        const expected = [
          '1:compacted',
          '2:compacted',
          'summary:active',
          '3:active',
          '4:active',
          'mistake:rewound',
          '5:active',
        ]
        expect(await states(journal.session('s'))).toEqual(expected)

        db.exec('delete from messages; delete from sessions')
        await sync()
        await journal.rebuild()
        expect((await sync()).events).toBe(0)
        expect(await states(journal.session('s'))).toEqual(expected)
        expect(await journal.session('s').info()).toMatchObject({
          format: 'hermes',
          messageCount: 6,
          sources: [{ missing: true }],
        })
      },
    )

    test('follows rows that are changed, deleted and renumbered in place', async () => {
      const { journal, sync, db, session, say } = await home({})
      session('s')
      for (const text of ['same', 'same', 'draft']) say('s', text, { timestamp: EPOCH })
      say('s', 'old', { message_uid: 'u' })
      await sync()
      db.exec("update messages set content = 'final' where id = 3; update messages set active = 0 where id = 4")
      say('s', 'new', { message_uid: 'u' })
      await sync()
      expect(await states(journal.session('s'))).toEqual(['same:active', 'same:active', 'final:active', 'new:active'])
      db.exec('delete from messages')
      for (const text of ['same', 'final']) say('s', text)
      await sync()
      expect(await states(journal.session('s'))).toEqual(['same:active', 'same:dropped', 'final:active', 'new:dropped'])
    })

    test('neither an older copy nor a database made anew takes messages away', async () => {
      const { root, journal, sync, db, session, say } = await home({})
      session('s', { title: 'Then' })
      for (const text of ['1', '2']) say('s', text)
      write(join(root, 'backups/state.db'), db.serialize())
      db.exec("update sessions set title = 'Now'")
      say('s', '3')
      await sync()
      expect([await context(journal.session('s')), (await journal.session('s').info()).title]).toEqual([
        ['1', '2', '3'],
        'Now',
      ])
      expect((await journal.restore({ all: true, to: scratch() })).restored).toHaveLength(2)

      db.exec('delete from messages')
      say('s', '4', { id: 3 })
      await sync()
      expect(await states(journal.session('s'))).toEqual(['1:active', '2:active', '3:dropped', '4:active'])
    })

    test('gives titles, lineage, tool calls and usage, through an upgrade of its columns', async () => {
      const { journal, sync, db, upgrade, session, say } = await home({ old: true })
      session('root', { end_reason: 'compression', model: 'model-a', input_tokens: 7, output_tokens: 3 })
      say('root', '\0json:[{"type":"text","text":"structured"}]')
      say('root', null, { role: 'assistant', tool_calls: '[{"id":"c","function":{"name":"ls","arguments":"{}"}}]' })
      say('root', Buffer.from('from a blob'), { role: 'tool', tool_call_id: 'c' })
      await sync()
      upgrade()
      db.exec("update sessions set title = 'Named', output_tokens = 9")
      session('next', { parent_session_id: 'root', session_key: 'k' })
      session('again', { parent_session_id: 'next', session_key: 'k' })
      session('branch', { parent_session_id: 'root', model_config: '{"_branched_from":"root"}' })
      session('child', { parent_session_id: 'next' })
      await sync()
      expect(await journal.session('root').info()).toMatchObject({
        title: 'Named',
        usage: { inputTokens: 7, outputTokens: 9 },
      })
      expect((await journal.session('root').transcript()).items.map(({ parts }) => parts)).toMatchObject([
        [{ text: 'structured' }],
        [{ type: 'tool_call', name: 'ls' }],
        [{ callId: 'c', output: 'from a blob' }],
      ])
      const relations = await Promise.all(
        ['next', 'again', 'branch', 'child'].map(async (id) => (await journal.session(id).info()).parent.relation),
      )
      expect(relations).toEqual(['continuation', 'reset', 'fork', 'subagent'])
    })

    test('is read without a trace, never replaced, and restored cell for cell but for what was purged', async () => {
      const { root, journal, sync, db, insert, session, say } = await home({})
      for (const id of ['a', 'b', 'secret']) {
        session(id, { system_prompt: 'long '.repeat(99), system_prompt_hash: 'h' })
        say(id, Buffer.from([0, 255]), { token_count: 2n ** 60n })
        insert('session_model_usage', { session_id: id, model: 'm', input_tokens: 4 })
      }
      insert('system_prompts', { hash: 'h', prompt: 'shared' })
      db.close()
      const before = tree(root)
      await sync()
      expect(tree(root)).toEqual(before)
      const path = join(root, 'state.db')
      const rows = dump(path).map((table) => table.filter((row) => (row.session_id ?? row.id) !== 'secret'))
      expect((await journal.restore({ all: true })).unchanged).toEqual([path])

      expect((await journal.session('secret').purge()).remaining.files).toEqual([path])
      new Sqlite(path)
        .exec("delete from messages where session_id = 'a'; update sessions set title = 'x' where id = 'secret'")
        .close()
      expect((await journal.restore({ all: true, force: true })).conflicts).toEqual([path])
      rmSync(root, { recursive: true })
      expect((await journal.restore({ missing: true })).restored).toEqual([path])
      expect(dump(path)).toEqual(rows)
    })
  })

  test("the gateway's files join the database's session, lead its routes, and come back", async () => {
    const { root, journal, save, sync, session, say } = await home({})
    session('old')
    say('old', 'hello')
    const messages = [
      { role: 'user', content: 'hello' },
      { role: 'assistant', content: 'hi' },
    ]
    const lines = `${jsonl([{ role: 'session_meta' }, ...messages.map((message) => ({ ...message, timestamp: '2026-01-01T09:00:00' }))])}{"cut`
    write(join(root, 'sessions/old.jsonl'), lines)
    const saved = { session_id: 'old', session_start: '2026-01-01T09:00:00', system_prompt: 'p'.repeat(999), messages }
    save('sessions/session_old.json', saved)
    save('sessions/request_dump_1.json', { session_id: 'dump', session_start: '', messages })
    save('sessions/sessions.json', { 'agent:dm:1': { session_id: 'old' }, 'agent:dm:2': { session_id: 'old' } })
    expect((await sync()).warnings).toMatchObject([{ kind: 'damaged_line', line: 4 }])
    expect(await texts(journal.session('old'))).toEqual(['hello', 'hi'])

    const index = { _note: 'not a chat', 'agent:dm:1': { session_id: 'new' } }
    save('sessions/sessions.json', index)
    await sync()
    expect((await journal.routes()).items).toMatchObject([{ key: 'agent:dm:1', sessionId: 'new' }])
    expect((await journal.sessions()).items.map(({ id }) => id).sort()).toEqual(['new', 'old'])
    const to = scratch()
    await journal.restore({ all: true, to })
    expect(['session_old.json', 'sessions.json'].map((name) => readJson(join(to, 'sessions', name)))).toEqual([
      saved,
      index,
    ])
    expect(readFileSync(join(to, 'sessions/old.jsonl'), 'utf8')).toBe(lines)
  })

  describe('hermes-webui', () => {
    const FILE = 'webui/sessions/web.json'

    const SAVES = sized({ quick: 30, soak: 200 })
    test(`${SAVES} saves store each message once, and a save that empties the session loses nothing`, async () => {
      const { root, journal, save, sync } = await home()
      const messages = []
      const sizeSince = async (after) =>
        JSON.stringify(await everything((page) => journal.events({ ...page, after }))).length
      const ends = []
      for (let n = 1; n <= SAVES; n++) {
        messages.push(webuiMessage(n, { content: `${n} ${'word '.repeat(400)}` }))
        save(FILE, webuiSession(messages, { context_messages: messages, output_tokens: n }))
        ends.push((await journal.events({ order: 'desc', limit: 1 })).items[0]?.position ?? 0)
        await sync()
      }
      const [all, lastHalf] = [await sizeSince(0), await sizeSince(ends[SAVES / 2])]
      expect(lastHalf / all).toBeCloseTo(0.5, 1)
      expect(all).toBeLessThan(3 * JSON.stringify(messages).length)

      const full = readJson(join(root, FILE))
      save(FILE, webuiSession([]))
      await sync()
      expect(await states(journal.session('web'))).toEqual(messages.map(({ content }) => `${content}:dropped`))
      expect((await journal.audit()).items).toMatchObject([
        { kind: 'source_shrunken', recommendation: expect.stringContaining('--generation 1') },
      ])
      expect((await journal.restore({ ids: ['web'], generation: 1, force: true })).restored).toHaveLength(1)
      expect(readJson(join(root, FILE))).toEqual(full)
      expect(await context(journal.session('web'))).toHaveLength(SAVES)
    }, 120_000)

    test("is one session with the database's, whichever is seen first", async () => {
      for (const databaseFirst of [true, false]) {
        const { journal, save, sync, session, say } = await home({})
        const inFile = () => save(FILE, webuiSession(numbered(1, 2, 4), { output_tokens: 5 }))
        const inDatabase = () => {
          session('web', { output_tokens: 5 })
          for (const { content, role, timestamp } of numbered(1, 3, 4, 5))
            say('web', content, { role, timestamp: timestamp + 0.2 })
          say('web', '1', { timestamp: EPOCH + 9 })
        }
        for (const store of databaseFirst ? [inDatabase, inFile] : [inFile, inDatabase]) {
          store()
          await sync()
        }
        expect(await texts(journal.session('web'))).toEqual(['1', '2', '3', '4', '5', '1'])
        expect(await journal.session('web').info()).toMatchObject({
          format: 'hermes-webui',
          cwd: '/srv/shop',
          usage: { outputTokens: 5 },
        })
      }
    })

    test("follows the database's rewind, and takes a context that lags for no compaction", async () => {
      const { journal, save, sync, db, session, say } = await home({})
      session('web')
      for (const { content, ...more } of numbered(1, 2, 3)) say('web', content, more)
      db.exec('update messages set active = 0 where id = 3')
      save(
        FILE,
        webuiSession(numbered(1, 2, 3), {
          context_messages: [webuiMessage(1, { content: '[shop] 1' }), webuiMessage(2)],
        }),
      )
      await sync()
      expect(await states(journal.session('web'))).toEqual(['1:active', '2:active', '3:rewound'])
    })

    test.each([
      [`${FILE}.gz`, gzipSync(JSON.stringify(webuiSession(numbered(1, 2)))), 'web'],
      ['20260101_000000_abc.jsonl.gz', gzipSync(jsonl(numbered(1, 2))), '20260101_000000_abc'],
      ['20260101_000000_abc.jsonl', Buffer.from(`\uFEFF${jsonl(numbered(1, 2))}`, 'utf16le'), '20260101_000000_abc'],
    ])('reads and restores the encoded %s', async (name, bytes, id) => {
      const { root, journal, sync } = await home()
      write(join(root, name), bytes)
      expect([(await sync()).warnings, await texts(journal.session(id))]).toEqual([[], ['1', '2']])
      const to = scratch()
      await journal.restore({ all: true, to })
      expect(readFileSync(join(to, name)).subarray(0, 2)).toEqual(bytes.subarray(0, 2))
      expect((await journal.restore({ all: true, to })).unchanged).toEqual([join(to, name)])
    })

    test('a prompt that repeats an earlier one is still found missing, and is active once repaired', async () => {
      const { root, journal, save, sync } = await home()
      const messages = numbered(1, 2, 100)
      save(FILE, webuiSession(messages, { context_messages: messages }))
      const submitted = {
        event: 'submitted',
        session_id: 'web',
        turn_id: 't',
        role: 'user',
        content: '1',
        created_at: EPOCH + 50,
      }
      write(join(root, 'webui/sessions/_turn_journal/web~7.jsonl'), jsonl([submitted]))
      await sync()
      expect((await journal.repair()).repaired).toMatchObject([{ kind: 'turn_journal_pending_turn' }])
      expect(await context(journal.session('web'))).toEqual(['1', '2', '1', '100'])
    })

    test('revises a message that grows, and reads a compaction from the context', async () => {
      const { journal, save, sync } = await home()
      save(FILE, webuiSession([...numbered(1, 2, 3), webuiMessage(4, { content: 'half' })]))
      await sync()
      save(
        FILE,
        webuiSession(numbered(1, 2, 3, 4, 5), {
          context_messages: [{ role: 'user', content: 'summary' }, ...numbered(3, 4)],
        }),
      )
      await sync()
      expect(await states(journal.session('web'))).toEqual([
        '1:compacted',
        '2:compacted',
        '3:active',
        '4:active',
        '5:active',
      ])
      expect(await context(journal.session('web'))).toEqual(['summary', '3', '4', '5'])
    })

    test('keeps what only a backup or the turn journal has, shows no secret, and revives nothing deleted', async () => {
      const { root, journal, save, sync } = await home()
      const files = {
        [FILE]: webuiSession(numbered(1), { share_token: 'hunter2' }),
        [`${FILE}.bak`]: webuiSession(numbered(1, 2), { title: 'Older' }),
        'webui/sessions/_index.json': [{ session_id: 'web' }],
        'webui/sessions/_deleted_webui_sessions.json': { version: 1, ids: ['gone', 'unknown'] },
      }
      for (const [path, value] of Object.entries(files)) save(path, value)
      save('webui/sessions/gone.json', webuiSession(numbered(1), { session_id: 'gone' }))
      write(join(root, `${FILE}.tmp`), '{"session_id')
      const turn = (turn_id, content, n) => ({
        event: 'submitted',
        session_id: 'web',
        turn_id,
        role: 'user',
        content,
        created_at: EPOCH + n,
      })
      write(join(root, 'webui/sessions/_turn_journal/web~7.jsonl'), jsonl([turn('a', '1', 0), turn('b', '1', 60)]))
      expect((await sync()).warnings).toEqual([])
      expect(await states(journal.session('web'))).toEqual(['1:active', '2:dropped', '1:active'])
      expect((await journal.session('web').info()).title).toBe('On the web')
      expect(JSON.stringify([await journal.events(), await journal.session('web').records()])).not.toContain('hunter2')

      const to = scratch()
      await journal.restore({ all: true, to })
      for (const [path, value] of Object.entries(files)) expect(readJson(join(to, path))).toEqual(value)
      expect(Object.keys(tree(to))).not.toContain('webui/sessions/gone.json')
    })

    test('a torn save is reported and changes nothing, and two syncs at once store a session once', async () => {
      const root = scratch()
      const place = target()
      const journals = [await open(place), await open(place)]
      const path = write(join(root, FILE), JSON.stringify(webuiSession(numbered(1, 2))))
      await Promise.all(journals.map((journal) => journal.sync(root)))
      expect((await journals[0].session('web').records()).items).toHaveLength(3)
      write(path, '{"session_id":"web","messages":[')
      expect(await journals[0].sync()).toMatchObject({ events: 0, warnings: [{ kind: 'unreadable', path }] })
      expect(await states(journals[0].session('web'))).toEqual(['1:active', '2:active'])
    })
  })
})
