import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { chmodSync, cpSync, mkdirSync, rmSync, symlinkSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { inspect } from 'node:util'
import pg from 'pg'
import { describe, expect, inject, onTestFinished, test, vi } from 'vitest'
import { commandLine, findProgram, freePort } from '../../scripts/postgres-cluster.js'
import { openJournal } from '../../src/index.js'
import { answers, everything } from '../support/answers.js'
import { SESSION, transcriptPath, turn } from '../support/claude-code.js'
import { runCli } from '../support/cli.js'
import { copyCorpus, soaksCorpus } from '../support/corpus.js'
import { inNewSchema, open, postgresUrl } from '../support/engines.js'
import { code, say, texts } from '../support/messages.js'
import { proxyTo } from '../support/proxy.js'
import { jsonl, scratch, write } from '../support/scratch.js'

async function run(sql) {
  const client = new pg.Client(postgresUrl)
  await client.connect()
  return client.query(sql).finally(() => client.end())
}

const anonymous = (content) => ({ role: 'user', content })

describe.skipIf(!postgresUrl)('PostgreSQL', () => {
  test('each schema is a journal of its own, whatever its name', async () => {
    const names = ['Odd "name"; --', 'plain']
    const journals = await Promise.all(names.map((schema) => open(postgresUrl, { schema })))
    await Promise.all(journals.map((journal, index) => journal.session('chat').append(say(names[index]))))
    const again = await open(`${postgresUrl}?schema=${encodeURIComponent(names[0])}`)
    expect([await texts(again.session('chat')), await texts(journals[1].session('chat'))]).toEqual(
      names.map((name) => [name]),
    )
    const listed = await runCli(['list', '--json', '--journal', `${postgresUrl}?schema=plain`])
    expect(JSON.parse(listed.stdout).items).toMatchObject([{ id: 'chat' }])
  })

  test("a schema with somebody else's tables is refused, and reading makes none", async () => {
    await run("create schema theirs; create table theirs.sessions as select 'precious' as value")
    expect(await code(openJournal(postgresUrl, { schema: 'theirs' }))).toBe('journal_corrupt')
    expect((await run('select * from theirs.sessions')).rows).toEqual([{ value: 'precious' }])
    expect(await code(openJournal(postgresUrl, { schema: 'absent', readOnly: true }))).toBe('journal_not_found')
    expect((await run("select from pg_namespace where nspname = 'absent'")).rowCount).toBe(0)
  })

  test('the database refuses to change an event', async () => {
    await (await open(postgresUrl, { schema: 'guarded' })).session('chat').append(say('m1'))
    const changes = [
      "update guarded.events set codec = 'erased', payload = ''",
      'delete from guarded.events',
      'truncate guarded.events',
    ]
    for (const change of changes) await expect(run(change)).rejects.toThrow('events are immutable')
  })

  test.each(['before', 'after'])(
    'a connection lost %s the server commits stores a message with no id once',
    async (when) => {
      const proxy = await proxyTo(postgresUrl)
      const session = (await open(inNewSchema(proxy.url))).session('chat')
      proxy.next = when
      const results = await Promise.all(['a', 'b'].map((text) => session.append(anonymous(text))))
      expect([proxy.cuts, results.map(({ sequence }) => sequence), await texts(session)]).toEqual([
        1,
        [1, 2],
        ['a', 'b'],
      ])
    },
  )

  test('a commit whose outcome cannot be looked up is not reported as refused', async () => {
    const proxy = await proxyTo(postgresUrl)
    const session = (await open(proxy.url, { schema: 'doubt', limits: { lockWaitMs: 300 } })).session('chat')
    const blocker = new pg.Client(postgresUrl)
    await blocker.connect()
    onTestFinished(() => blocker.end())
    proxy.next = 'after'
    proxy.beforeCut = () => blocker.query('begin; lock doubt.events')
    await expect(session.append(anonymous('a'))).rejects.toThrow('may or may not be stored')
    await blocker.query('rollback')
    expect(await texts(session)).toEqual(['a'])
  })

  test('readers and writers reconnect after the server ends their connections', async () => {
    const session = (await open(`${inNewSchema(postgresUrl)}&application_name=doomed`)).session('chat')
    await session.append(anonymous('a'))
    await run("select pg_terminate_backend(pid, 5000) from pg_stat_activity where application_name = 'doomed'")
    await session.append(anonymous('b'))
    expect(await texts(session)).toEqual(['a', 'b'])
  })

  test("leases and runs go by the database's clock", async () => {
    const place = inNewSchema(postgresUrl)
    await (await (await open(place)).session('chat').acquireLease()).session.startRun()
    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 86_400_000 })
    onTestFinished(() => vi.useRealTimers())
    const fast = await open(place)
    expect([fast.boot.interruptedRuns, await code(fast.session('chat').append(say('m')))]).toEqual([0, 'lease_held'])
  })

  test("one host neither reads another's files nor reports them missing", async () => {
    const place = inNewSchema(postgresUrl)
    const as = (host) => {
      process.env.SESSION_JOURNAL_HOST = host
      return open(place)
    }
    const root = scratch()
    const path = write(transcriptPath(root), jsonl([turn(1)]))
    await (await as('one')).sync(root)
    write(path, jsonl([turn(1), turn(2)]))
    const other = await as('two')
    expect(other.boot).toMatchObject({ sources: 0, events: 0 })
    rmSync(path)
    expect((await other.session(SESSION).info()).sources).toEqual([{ path, machine: 'one', missing: false }])
    expect([(await other.sync()).missing, (await other.restore({ all: true })).restored]).toEqual([0, []])
    expect((await other.restore({ all: true, to: scratch() })).restored).toHaveLength(1)
    expect((await (await as('one')).restore({ missing: true })).restored).toEqual([path])
  })

  test.skipIf(!soaksCorpus('claude-code'))(
    'recorded transcripts give the same event ids, answers and bytes as on SQLite',
    async () => {
      const root = copyCorpus('claude-code')
      const both = [await open(inNewSchema(postgresUrl)), await open(':memory:')]
      for (const journal of both) await journal.sync(root)
      expect(await answers(both[0])).toEqual(await answers(both[1]))
    },
  )

  test.skipIf(!findProgram('pgbouncer'))('works through a transaction-mode pooler', async () => {
    const [folder, port] = [scratch(), await freePort()]
    chmodSync(folder, 0o755)
    const settings = `[databases]\npostgres = host=127.0.0.1 port=${new URL(postgresUrl).port} user=postgres\n[pgbouncer]
listen_addr = 127.0.0.1\nlisten_port = ${port}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 2\n`
    const pooler = spawn(...commandLine('pgbouncer', [write(join(folder, 'pooler.ini'), settings)]), {
      stdio: 'ignore',
      cwd: folder,
    })
    onTestFinished(() => pooler.kill('SIGKILL') && once(pooler, 'close'))
    const places = [1, 2].map(() => inNewSchema(`postgres://postgres@127.0.0.1:${port}/postgres`))
    await vi.waitFor(() => open(places[0]), { timeout: 20_000 })

    const journals = await Promise.all([...places, ...places].map((place) => open(place)))
    const work = async (journal, writer) => {
      for (let n = 0; n < 15; n++) await journal.session('chat').append(anonymous(`writer${writer} ${n}`))
    }
    await Promise.all([...journals.map(work), journals[0].rebuild()])
    for (const [writer, journal] of journals.entries()) {
      expect((await everything((page) => journal.events(page))).map(({ position }) => position)).toEqual(
        Array.from({ length: 30 }, (_, n) => n + 1),
      )
      expect((await journal.search(`writer${writer}`)).items).toHaveLength(15)
    }
    expect(await answers(journals[0])).toEqual(await answers(journals[2]))
    expect((await journals[0].session('chat').purge()).pending).toBeUndefined()
  })
})

describe('errors hold no password', () => {
  const failure = async (url) => {
    const error = await openJournal(url).catch((thrown) => thrown)
    expect(inspect(error, { depth: 9 })).not.toContain('hunter2')
    return `${error.code}: ${error.message}`
  }

  test('when the server is down', async () => {
    const place = `127.0.0.1:${await freePort()}`
    expect(await failure(`postgres://me:hunter2@${place}/db?password=hunter2`)).toMatch(
      `journal_unavailable: PostgreSQL at postgres://me@${place}/db`,
    )
  })

  test.skipIf(!postgresUrl)('when the login fails, or there is no such database', async () => {
    expect(await failure(postgresUrl.replace('postgres@', 'nobody:hunter2@'))).toMatch(
      /^journal_unavailable: The login .* failed/,
    )
    expect(await failure(`${postgresUrl.replace('@', ':hunter2@')}_typo`)).toMatch(
      /^journal_not_found: There is no database/,
    )
  })

  test.each([
    'postgres://me:hunter2/x@localhost/db',
    'postgres://me:hunter2',
    'mysql://me:hunter2@localhost/db',
    'postgres:/me:hunter2@localhost/db',
    'host=localhost password=hunter2',
    'postgres://me@localhost/db&password=hunter2',
  ])('for the URL %s', async (url) => {
    expect(await failure(url)).toMatch(/^invalid_input/)
  })

  test('when pg is not installed', async () => {
    const app = scratch()
    cpSync(inject('dist'), app, { recursive: true })
    write(join(app, 'package.json'), '{"type":"module"}')
    mkdirSync(join(app, 'node_modules'))
    symlinkSync(resolve('node_modules/better-sqlite3'), join(app, 'node_modules/better-sqlite3'))
    const url = `postgres://me:hunter2@127.0.0.1:${await freePort()}/db`
    const child = spawn(process.execPath, [join(app, 'cli.cjs'), 'list', '--json', '--journal', url])
    const { error } = JSON.parse(Buffer.concat(await child.stdout.toArray()))
    expect(error).toEqual({ code: 'journal_unavailable', message: expect.stringMatching(/^[^2]*npm install pg$/) })
  })
})
