import { appendFileSync, existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { sql } from 'kysely'
import { describe, expect, test } from 'vitest'
import { openJournal } from '../../src/index.js'
import { SESSION, transcriptPath, turn, turns, uuid } from '../support/claude-code.js'
import { engines, open } from '../support/engines.js'
import { hermesDatabase } from '../support/hermes.js'
import { code, texts } from '../support/messages.js'
import { jsonl, scratch, write } from '../support/scratch.js'
import { syncedFolder } from '../support/synced.js'
import { openLog } from './open-log.js'

const HEALTHY = uuid(7)
const remove = (db, position) => db.deleteFrom('events').where('position', '=', position).execute()
const alter = (db, position) =>
  db.updateTable('events').set({ recordedAt: 1 }).where('position', '=', position).execute()

async function spoilLog(place, spoil, position) {
  const { engine } = await openLog(place)
  const onTable = engine.dialect === 'postgres' ? sql`on events` : sql``
  await engine.write(async ({ db }) => {
    for (const name of ['events_are_only_erased', 'events_stay'])
      await sql`drop trigger ${sql.id(name)} ${onTable}`.execute(db)
    await spoil(db, position)
  })
}

describe.each(engines)('a damaged log on $name', ({ target }) => {
  /** A file in two slices, then another session, with `spoil` applied to the second slice or to the log's last event. */
  async function damaged(spoil, { rewritten = false, last = false } = {}) {
    const place = target()
    const folder = await syncedFolder(place)
    await folder.save(jsonl([turn(1)]))
    await folder.save(jsonl(turns(1, 2)))
    const head = async () => (await folder.journal.events({ order: 'desc', limit: 1 })).items[0].position
    const second = await head()
    if (rewritten) await folder.save(jsonl([turn(9)]))
    await folder.journal.sync(write(transcriptPath(folder.root, HEALTHY), jsonl([turn(1)])) && folder.root)
    const position = last ? await head() : second
    await spoilLog(place, spoil, position)
    return { ...folder, place }
  }

  test.each([
    ['a missing event', remove, {}],
    ['an event missing from an earlier generation', remove, { rewritten: true }],
    ['an altered event', alter, {}],
  ])('%s fails the restore of its session alone', async (_, spoil, options) => {
    const { journal } = await damaged(spoil, options)
    const to = scratch()
    expect(await journal.restore({ all: true, to, generation: 1 })).toMatchObject({
      restored: [transcriptPath(to, HEALTHY)],
      conflicts: [transcriptPath(to)],
    })
    expect(existsSync(transcriptPath(to))).toBe(false)
  })

  test('force does not replace a whole file with what is left of it', async () => {
    const { journal, path } = await damaged(remove)
    expect((await journal.restore({ ids: [SESSION], force: true })).conflicts).toEqual([path])
    expect(readFileSync(path, 'utf8')).toBe(jsonl(turns(1, 2)))
  })

  test.each([
    ['missing', remove],
    ['altered', alter],
  ])('sync names the session whose event is %s, and goes on', async (_, spoil) => {
    const { journal, root, path } = await damaged(spoil)
    for (const file of [path, transcriptPath(root, HEALTHY)]) appendFileSync(file, jsonl([turn(3)]))
    const { warnings } = await journal.sync()
    expect(warnings).toEqual([{ kind: 'unreadable', path, message: expect.stringContaining(`"${SESSION}"`) }])
    expect(await texts(journal.session(HEALTHY))).toEqual(['turn 1', 'turn 3'])
  })

  /** A database of two sessions that have both gone on, with `spoil` applied to the first's messages or the last event. */
  async function damagedDatabase(spoil, { last = false } = {}) {
    const [place, root] = [target(), scratch()]
    const [journal, path] = [await open(place), join(root, 'state.db')]
    const { session, say } = hermesDatabase(path)
    for (const id of ['a', 'b']) {
      session(id)
      say(id, 'first')
    }
    await journal.sync(root)
    const { items } = await journal.events(last ? { order: 'desc', limit: 1 } : { sessionId: 'a' })
    await spoilLog(place, spoil, items.find(({ type }) => last || type === 'messages.appended').position)
    for (const id of ['a', 'b']) say(id, 'second')
    return { journal, root, path }
  }

  test("each sync names a database's session whose event is missing, and takes the other sessions and files", async () => {
    const { journal, root, path } = await damagedDatabase(remove)
    write(transcriptPath(root, HEALTHY), jsonl([turn(1)]))
    const warnings = [{ kind: 'unreadable', path, message: expect.stringContaining('"a"') }]
    for (const _ of [1, 2]) expect((await journal.sync()).warnings).toEqual(warnings)
    expect(await texts(journal.session('b'))).toEqual(['first', 'second'])
    expect(await texts(journal.session(HEALTHY))).toEqual(['turn 1'])
  })

  test('a log that lost its end is refused by the sync of a database', async () => {
    const { journal } = await damagedDatabase(remove, { last: true })
    expect(await code(journal.sync())).toBe('journal_corrupt')
  })

  test('a rebuild refuses a gap', async () => {
    const { journal, session } = await damaged(remove)
    expect(await code(journal.rebuild())).toBe('journal_corrupt')
    expect((await session.info()).messageCount).toBe(2)
  })

  test('a log that lost its end is refused by open, rebuild and sync', async () => {
    const { journal, place, path } = await damaged(remove, { last: true })
    for (const readOnly of [false, true]) expect(await code(openJournal(place, { readOnly }))).toBe('journal_corrupt')
    expect(await code(journal.rebuild())).toBe('journal_corrupt')
    appendFileSync(path, jsonl(turns(3, 6000)))
    expect(await code(journal.sync())).toBe('journal_corrupt')
  })
})
