import { copyFileSync, cpSync, readdirSync, readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { sql } from 'kysely'
import { beforeEach, describe, expect, test } from 'vitest'
import { openLog } from '../sources/open-log.js'
import { SESSION, transcriptPath, turns } from '../support/claude-code.js'
import { engines, open } from '../support/engines.js'
import { inputsOf, tokens } from '../support/ledger.js'
import { MASK, SECRET } from '../support/masks.js'
import { joined, say, texts } from '../support/remote.js'
import { describeS3, useKey } from '../support/s3.js'
import { jsonl, scratch, tree, write } from '../support/scratch.js'
import { sized } from '../support/soak.js'

beforeEach(useKey)

const kindsOf = ({ warnings }) => warnings.map(({ kind }) => kind)
const sorted = async (journal, id) => (await texts(journal, id)).sort()

/** Two journals of one id and host that have pushed the same past, as after cloning a disk. */
async function twins(engine, place, begin = (journal) => say(journal, 's', 'shared')) {
  const [from, to] = [engine.target(), engine.target()]
  const first = await open(from)
  await first.remote.add(place)
  await begin(first)
  await first.remote.sync()
  await first.close()
  if (engine.name === 'sqlite') copyFileSync(from, to)
  else {
    await (await open(to)).close()
    const [source, copy] = [from, to].map((url) => new URL(url).searchParams.get('schema'))
    const { engine: database } = await openLog(to)
    await database.write(async ({ db }) => {
      for (const table of await database.tableNames(db)) {
        if (table !== 'events') await sql`delete from ${sql.id(copy, table)}`.execute(db)
        await sql`insert into ${sql.id(copy, table)} select * from ${sql.id(source, table)}`.execute(db)
      }
    })
  }
  return [await open(from), await open(to)]
}

async function settle(...journals) {
  for (const journal of [...journals, ...journals]) await journal.remote.sync()
  for (const journal of journals) expect(await journal.remote.sync()).toEqual({ pushed: 0, pulled: 0, warnings: [] })
}

async function pushAtOnce(engine, place) {
  const both = await twins(engine, place)
  for (const [nth, journal] of both.entries()) await say(journal, 's', `only ${nth}`)

  const reports = await Promise.all(both.map((journal) => journal.remote.sync()))

  expect(reports.flatMap(kindsOf)).toEqual(['copied'])
  // Both may be lost now.
  const third = await joined(place, 'third', engine)
  expect(kindsOf(await third.remote.sync())).toEqual([])
  expect(await sorted(third, 's')).toEqual(['only 0', 'only 1', 'shared'])
  expect((await third.remote.status()).machines).toHaveLength(3)
}

describe.each(engines)('on $name', (engine) => {
  test('a copy leaves the backup alone, says so, and goes on as a machine of its own', async () => {
    const place = scratch()
    const answer = (journal, id, input) =>
      journal.session('s').append({ id, role: 'assistant', content: id }, { usage: tokens(input) })
    const [desk, copy] = await twins(engine, place, (journal) => answer(journal, 'shared', 1))
    await answer(desk, 'desk', 2)
    await answer(copy, 'copy', 3)
    for (const journal of [desk, copy]) await answer(journal, 'both', 4)
    await say(desk, 's', 'no id')
    await say(copy, 's', 'none either')
    await desk.remote.sync()
    const [folder] = readdirSync(place)
    const backup = tree(join(place, folder))

    const report = await copy.remote.sync()

    expect(report.warnings).toMatchObject([{ kind: 'copied', message: expect.stringContaining(folder) }])
    expect(tree(join(place, folder))).toEqual(backup)
    expect(await copy.remote.status()).toMatchObject({ behind: 0, copiedAt: expect.any(String) })
    expect(kindsOf(await desk.remote.sync())).toEqual(['copied'])
    const third = await joined(place, 'third', engine)
    await settle(desk, copy, third)
    expect(await sorted(third, 's')).toEqual(['both', 'copy', 'desk', 'no id', 'none either', 'shared'])
    for (const journal of [desk, copy, third]) {
      expect(await texts(journal, 's')).toEqual(await texts(third, 's'))
      expect((await inputsOf(journal)).sort()).toEqual([1, 2, 3, 4])
      expect((await journal.audit({ backup: place, deep: true })).items).toEqual([])
    }

    await copy.remote.remove()
    await copy.remote.add(place)
    await copy.remote.sync()
    expect(readdirSync(place)).toHaveLength(3)
  })

  test('two copies that push at the same moment both keep their events', async () => {
    for (let round = 0; round < sized({ quick: 1, soak: 2 }); round++) await pushAtOnce(engine, scratch())
  })

  test('an older copy that is put back gets the rest again, removals too, and outlives the old backup', async () => {
    const place = scratch()
    const [lost, older] = await twins(engine, place, async (journal) => {
      for (const id of ['s', 'purged', 'erased']) await say(journal, id, id === 's' ? 'shared' : SECRET)
    })
    await lost.session('purged').purge()
    await lost.erase({ text: SECRET, yes: true })
    await say(lost, 's', 'later')
    await lost.remote.sync()
    const [folder] = readdirSync(place)

    expect(kindsOf(await older.remote.sync())).toEqual(['copied'])
    expect(await texts(older, 's')).toEqual(['shared', 'later'])

    rmSync(join(place, folder), { recursive: true })
    await older.remote.sync()
    const third = await joined(place, 'third', engine)
    expect(kindsOf(await third.remote.sync())).toEqual([])
    expect(await texts(third, 's')).toEqual(['shared', 'later'])
    for (const journal of [older, third]) {
      expect(await texts(journal, 'erased')).toEqual([MASK])
      expect((await journal.session('purged').info()).status).toBe('purged')
    }
  })
})

const [sqlite] = engines

test("a third machine carries the events of a copy whose backup is gone, though the original's is longer", async () => {
  const place = scratch()
  const [desk, copy] = await twins(sqlite, place)
  const third = await joined(place, 'third')
  for (const text of ['a', 'b', 'c']) await say(desk, 't', text)
  await say(copy, 's', 'copy')
  for (const journal of [desk, copy, third]) await journal.remote.sync()

  const { folder } = (await copy.remote.status()).machines.find(({ isThis }) => isThis)
  rmSync(join(place, folder), { recursive: true })
  await third.remote.sync()

  const late = await joined(place, 'late')
  expect(kindsOf(await late.remote.sync())).toEqual([])
  expect(await texts(late, 's')).toEqual(['shared', 'copy'])
})

test("a segment that a synced drive brings before its manifest is not deleted as one's own", async () => {
  const [place, before] = [scratch(), scratch()]
  const [desk, copy] = await twins(sqlite, place)
  cpSync(place, before, { recursive: true })
  await say(desk, 's', 'desk')
  await say(copy, 's', 'copy')
  await desk.remote.sync()
  const [folder] = readdirSync(place)
  cpSync(before, place, { recursive: true })
  const backup = tree(join(place, folder))

  expect(kindsOf(await copy.remote.sync())).toEqual(['copied'])

  expect(tree(join(place, folder))).toEqual(backup)
  await settle(desk, copy)
  expect(await sorted(copy, 's')).toEqual(['copy', 'desk', 'shared'])
})

test("a copy whose push a synced drive dropped for the other's sends it again", async () => {
  const [place, before] = [scratch(), scratch()]
  const [desk, copy] = await twins(sqlite, place)
  const third = await joined(place, 'third')
  cpSync(place, before, { recursive: true })
  await say(copy, 's', 'copy')
  for (const journal of [copy, third]) await journal.remote.sync()
  rmSync(place, { recursive: true })
  cpSync(before, place, { recursive: true })
  await say(desk, 's', 'desk')

  await settle(desk, third, copy)

  for (const journal of [desk, copy, third]) expect(await sorted(journal, 's')).toEqual(['copy', 'desk', 'shared'])
})

test('two copies go on with one file, and a third machine restores the longer version', async () => {
  const [place, root, to] = [scratch(), scratch(), scratch()]
  const save = (journal, records) => write(transcriptPath(root), jsonl(records)) && journal.sync(root)
  const [desk, copy] = await twins(sqlite, place, (journal) => save(journal, turns(1, 2)))
  await save(desk, turns(1, 4))
  await save(copy, turns(1, 6))
  const third = await joined(place, 'third')

  await settle(desk, copy, third)

  for (const journal of [desk, copy, third]) {
    expect(await texts(journal, SESSION)).toEqual([1, 2, 3, 4, 5, 6].map((n) => `turn ${n}`))
    expect((await journal.session(SESSION).info()).usage.inputTokens).toBe(30)
  }
  await third.restore({ ids: [SESSION], to })
  expect(readFileSync(transcriptPath(to), 'utf8')).toBe(jsonl(turns(1, 6)))
})

describeS3((server) => {
  test('two copies that push to a bucket at the same moment both keep their events', () =>
    pushAtOnce(sqlite, server.place()))
})
