import { cpSync, existsSync } from 'node:fs'
import { dirname, join } from 'node:path'
import Sqlite from 'better-sqlite3'
import { expect, onTestFinished, test, vi } from 'vitest'
import { openSqlite } from '../../src/engines/sqlite/sqlite-engine.js'
import { openJournal } from '../../src/index.js'
import { dropRetired } from '../../src/log/shadow-tables.js'
import { cliFor } from '../support/cli.js'
import { open } from '../support/engines.js'
import { code, say, texts } from '../support/messages.js'
import { scratch } from '../support/scratch.js'

const newPath = () => join(scratch(), 'journal.db')

async function openEngine(path) {
  const engine = await openSqlite(path, { readOnly: false, create: true, lockWaitMs: 100 })
  onTestFinished(() => engine.close())
  return engine
}

test.skipIf(process.platform === 'win32')(
  'after a copy of its folder lets another process delete the WAL, no write is acknowledged and lost',
  async () => {
    const path = newPath()
    const journal = await open(path)
    await journal.session('chat').append(say('before'))
    await journal.search('before')
    cpSync(dirname(path), scratch(), { recursive: true })
    expect((await cliFor(path)('rebuild')).status).toBe(0)
    expect(existsSync(`${path}-wal`), 'the other process took itself for the last').toBe(false)

    expect(await code(journal.session('chat').append(say('after')))).toBe('io_error')
    await journal.close()
    const session = (await open(path)).session('chat')
    await session.append(say('after'))
    expect(await texts(session)).toEqual(['before', 'after'])
  },
)

test('two writers in one thread take turns', async () => {
  const path = newPath()
  const journals = await Promise.all([open(path), open(path)])
  await Promise.all(
    journals.map(async (journal, writer) => {
      for (let n = 0; n < 20; n++) await journal.session('chat').append(say(`${writer}-${n}`))
    }),
  )
  expect((await journals[0].session('chat').info()).messageCount).toBe(40)
})

test('a transaction has the lock before it reads, and one that fails leaves no table behind', async () => {
  const path = newPath()
  const [engine, rival] = [await openEngine(path), await openEngine(path)]
  const migration = engine.write(async ({ db }) => {
    expect(await code(rival.write(async () => undefined))).toBe('journal_busy')
    await db.schema.createTable('half').addColumn('done', 'text').execute()
    throw new Error('halfway')
  })
  await expect(migration).rejects.toThrow('halfway')
  expect(await engine.tableNames(engine.reader)).toEqual([])
})

test('a big table is cleared in commits of 2,000 rows at most', async () => {
  const path = newPath()
  await (await openJournal(path)).close()
  const db = new Sqlite(path)
  onTestFinished(() => void db.close())
  db.exec(`create table retired_big as
    with recursive numbers(n) as (values (1) union all select n + 1 from numbers where n < 5000)
    select '' as sessionId, n as key from numbers`)

  const engine = await openEngine(path)
  const write = engine.write.bind(engine)
  const rowsBeforeEachCommit = []
  vi.spyOn(engine, 'write').mockImplementation((work) => {
    rowsBeforeEachCommit.push(db.prepare('select count(*) from retired_big').pluck().get())
    return write(work)
  })
  await dropRetired(engine)
  expect(rowsBeforeEachCommit).toEqual([5000, 3000, 1000])
  expect(await engine.tableNames(engine.reader)).not.toContain('retired_big')
})

test('a release of SQLite with the WAL-reset bug is refused', async () => {
  const { prepare } = Sqlite.prototype
  const spy = vi.spyOn(Sqlite.prototype, 'prepare').mockImplementation(function (sql) {
    return prepare.call(this, sql.replace('sqlite_version()', "'3.51.2'"))
  })
  onTestFinished(() => spy.mockRestore())
  expect(await code(openJournal(newPath()))).toBe('journal_unavailable')
})
