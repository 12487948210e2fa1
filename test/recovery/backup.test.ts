import { cpSync, existsSync, readdirSync, readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import Sqlite from 'better-sqlite3'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { openJournal, replay } from '../../src/index.js'
import { decodeSegment } from '../../src/recovery/backup/segment.js'
import { succession } from '../crash/child.js'
import { answers, digests, everything } from '../support/answers.js'
import { SESSION, turns } from '../support/claude-code.js'
import { copyCorpus, soaksCorpus } from '../support/corpus.js'
import { engines, open } from '../support/engines.js'
import { hermesDatabase } from '../support/hermes.js'
import { code, say, texts } from '../support/messages.js'
import { jsonl, scratch, tree, write } from '../support/scratch.js'
import { seeded } from '../support/seeded.js'
import { soakTest } from '../support/soak.js'
import { syncedFolder } from '../support/synced.js'

const eventsOf = (journal) => everything((page) => journal.events(page))
const segmentsIn = (folder) =>
  readdirSync(folder)
    .filter((name) => name.endsWith('.segment'))
    .map((name) => join(folder, name))
const edit = (path, change) => write(path, Buffer.from(change(readFileSync(path, 'latin1')), 'latin1'))
const sqlite = engines[0].target

function copyOf(folder) {
  const copy = scratch()
  cpSync(folder, copy, { recursive: true })
  return copy
}

/** Sessions a and b take turns, at the positions 1 to 6. */
async function backedUp(target) {
  const place = target()
  const journal = await open(place)
  for (const n of [1, 2, 3, 4, 5, 6]) await journal.session(n % 2 ? 'a' : 'b').append(say(`m${n}`, `needle${n}`))
  const folder = scratch()
  await journal.backup(folder)
  return { place, journal, folder }
}

describe.each(engines)('backup and replay on $name', ({ target }) => {
  test.each([
    [
      'a made-up folder',
      () => write(join(scratch(), `${SESSION}.jsonl`), `${jsonl(turns(1, 900))}{"torn`).replace(/[^/]+$/, ''),
    ],
    ...(soaksCorpus('') ? [['recorded transcripts', () => copyCorpus('')]] : []),
  ])('the drill, on %s: the journal and the folder are deleted, and every byte comes back', async (_, make) => {
    const [root, folder, first] = [make(), scratch(), sqlite()]
    for (const name of ['expected.json', 'sources.tsv', 'licences'])
      rmSync(join(root, name), { recursive: true, force: true })
    const journal = await open(first)
    await journal.sync(root)
    const [files, events, before] = [
      digests(root),
      (await eventsOf(journal)).map(({ id, hash }) => id + hash),
      await answers(journal),
    ]
    expect(await journal.backup(folder)).toEqual({ events: events.length, position: events.length })
    await journal.close()
    for (const path of [first, root]) rmSync(path, { recursive: true })

    const to = target()
    expect(await replay(folder, { to })).toMatchObject({
      events: events.length,
      lost: [],
      tailUnknown: false,
      warnings: [],
    })
    const again = await open(to)
    await again.restore({ all: true })
    expect(digests(root)).toEqual(files)
    expect((await again.sync()).events).toBe(0)
    expect(
      (await eventsOf(again)).map(({ id, hash, type }) => (type === 'journal.recovered' ? type : id + hash)),
    ).toEqual([...events, 'journal.recovered'])
    expect(await answers(again)).toEqual(before)
  })

  test('a journal moves to the other engine, and goes on there', async () => {
    const { place, journal } = await backedUp(target)
    const to = engines.find((other) => other.target !== target)?.target() ?? target()
    expect(await replay(place, { to })).toMatchObject({ events: 6, sessions: 2 })
    const moved = await open(to)
    expect((await eventsOf(moved)).slice(0, 6)).toEqual(await eventsOf(journal))
    expect(await moved.session('a').append([say('m1', 'needle1'), say('m7')])).toMatchObject({
      duplicates: 1,
      sequence: 4,
    })
    expect((await moved.search('needle3')).items).toHaveLength(1)
  })

  test('is incremental, follows, mends a lost segment, and shows in health', async () => {
    const { journal, folder } = await backedUp(target)
    expect(await journal.backup(folder)).toEqual({ events: 0, position: 6 })
    await journal.session('a').append(say('m7'))
    await journal.rebuild()
    expect((await journal.health()).backups).toMatchObject([{ path: folder, position: 6, lag: 1 }])
    rmSync(segmentsIn(folder)[0])

    const stop = new AbortController()
    const following = journal.backup(folder, { follow: true, signal: stop.signal })
    await vi.waitUntil(async () => (await journal.health()).backups[0].position === 7, { timeout: 20_000 })
    await journal.session('a').append(say('m8'))
    expect(await code(journal.backup(folder))).toBe('journal_busy')
    await vi.waitUntil(async () => (await journal.health()).backups[0].position === 8, { timeout: 20_000 })
    stop.abort()
    expect(await following).toEqual({ events: 2, position: 8 })
    expect(await replay(folder, { to: sqlite() })).toMatchObject({ events: 8, lost: [] })
  })

  test('a purge reaches the backup, and holds in a replay from an older copy and to an earlier point', async () => {
    const { journal, folder } = await backedUp(target)
    const older = copyOf(folder)
    expect((await journal.session('a').purge()).remaining.backups).toEqual([folder])
    await journal.backup(folder)
    expect(
      Object.values(tree(folder))
        .join()
        .match(/needle\d/g),
    ).toEqual(['needle2', 'needle4', 'needle6'])

    const to = target()
    expect(await replay([older, folder], { to, until: 4 })).toMatchObject({ events: 4, sessions: 1, lost: [] })
    const replayed = await open(to)
    expect(JSON.stringify(await eventsOf(replayed)).match(/needle\d/g)).toEqual(['needle2', 'needle4'])
    expect((await replayed.session('a').info()).status).toBe('purged')
  })

  test('refuses the wrong folder, the wrong inputs and an existing target, and leaves nothing behind', async () => {
    const [one, two] = [await backedUp(target), await backedUp(target)]
    const before = tree(one.folder)
    expect(await code(two.journal.backup(one.folder))).toBe('invalid_input')
    expect(tree(one.folder)).toEqual(before)
    expect(await code(replay(one.folder, { to: two.place }))).toBe('journal_exists')
    expect(await texts(two.journal.session('a'))).toHaveLength(3)
    const to = target()
    const refused = [
      await code(replay([one.folder, two.folder], { to })),
      await code(replay(scratch(), { to })),
      await code(openJournal(to, { create: false })),
    ]
    expect(refused).toEqual(['invalid_input', 'journal_not_found', 'journal_not_found'])
  })

  test('a damaged segment costs only its damaged events, which another copy fills, and the rest works', async () => {
    const { folder } = await backedUp(target)
    const good = copyOf(folder)
    edit(segmentsIn(folder)[0], (text) => text.replace('needle1', 'noodle1').replace('"position":6', '"position":7'))
    expect((await replay([folder, good], { to: sqlite() })).lost).toEqual([])

    const to = target()
    const lost = [
      { from: 1, to: 1, sessions: ['a'] },
      { from: 6, to: 6, sessions: ['b'] },
    ]
    expect(await replay(folder, { to })).toMatchObject({
      events: 4,
      lost,
      warnings: [expect.stringContaining('checksum')],
    })
    const journal = await open(to)
    await journal.rebuild()
    const { items } = await journal.audit({ deep: true })
    expect(items).toMatchObject([1, 6].map((position) => ({ kind: 'lost_events', position })))
    await journal.session('a').append(say('after'))
    expect(await texts(journal.session('a'))).toEqual(['needle3', 'needle5', 'after'])
    expect((await journal.sessions({ tags: ['recovered-stub'] })).items).toMatchObject([{ id: 'a' }])
    const next = scratch()
    await journal.backup(next)
    expect((await replay(next, { to: sqlite() })).lost).toEqual(lost)
    const whole = sqlite()
    expect((await replay([next, good], { to: whole })).lost).toEqual([])
    expect((await (await open(whole)).audit({ deep: true })).items).toEqual([])

    expect((await journal.session('a').purge()).remaining.backups).toEqual([next, folder])
    await journal.session('b').append(say('in the place of m6'))
    await expect(replay([to, good], { to: sqlite() })).rejects.toThrow('without the event at position 6')
  })
})

test('an audit verifies a backup', async () => {
  const { journal, folder } = await backedUp(sqlite)
  const kinds = async (backup) => (await journal.audit({ backup })).items.map(({ kind }) => kind)
  expect([await kinds(folder), await kinds((await backedUp(sqlite)).folder)]).toEqual([[], ['backup_foreign']])
  await journal.session('a').append(say('m7'))
  edit(segmentsIn(folder)[0], (text) => text.replace('needle1', 'noodle1'))
  expect(await kinds(folder)).toEqual(['backup_damaged', 'backup_behind'])
})

test('a replay stops at a time', async () => {
  const { journal, folder } = await backedUp(sqlite)
  const until = (await eventsOf(journal)).at(-1).recordedAt
  await vi.waitUntil(() => Date.now() > Date.parse(until))
  await journal.session('a').append(say('later'))
  await journal.backup(folder)
  expect(await replay(folder, { to: sqlite(), until })).toMatchObject({ events: 6, lost: [], tailUnknown: false })
})

test('without its manifest a backup is still replayed, but not added to', async () => {
  const { journal, folder } = await backedUp(sqlite)
  edit(join(folder, 'manifest.json'), (text) => text.replace('"position":6', '"position":5'))
  expect(await code(journal.backup(folder))).toBe('journal_corrupt')
  expect(await replay(folder, { to: sqlite() })).toMatchObject({ events: 6, tailUnknown: true })
})

test('neither a damaged journal nor an older copy of it harms the backup', async () => {
  const { place, journal, folder } = await backedUp(sqlite)
  await journal.close()
  const older = write(sqlite(), readFileSync(place))
  const current = await open(place)
  await current.session('a').append(say('m7'))
  await current.backup(folder)
  await current.session('a').append(say('m8'))
  await current.close()
  edit(place, (text) => text.replaceAll('needle1"', 'noodle1"'))
  const before = tree(folder)
  expect([await code((await open(older)).backup(folder)), await code((await open(place)).backup(folder))]).toEqual([
    'invalid_input',
    'journal_corrupt',
  ])
  expect(tree(folder)).toEqual(before)
})

test('a file that lost a slice is journaled afresh by the next sync', async () => {
  const { journal, save, path, root } = await syncedFolder(sqlite())
  for (const last of [1, 2, 3]) await save(jsonl(turns(1, last)))
  const folder = scratch()
  await journal.backup(folder)
  edit(segmentsIn(folder)[0], (text) => text.replace('"sequence":3', '"sequence":9'))
  const to = sqlite()
  expect((await replay(folder, { to })).warnings.at(-1)).toContain(path)
  const again = await open(to)
  expect(await texts(again.session(SESSION))).toEqual(['turn 1', 'turn 2', 'turn 3'])
  expect((await again.restore({ all: true, to: scratch() })).conflicts).toEqual([])
  rmSync(root, { recursive: true })
  await again.restore({ all: true })
  expect(readFileSync(path, 'utf8')).toBe(jsonl(turns(1, 3)))
})

test("whichever event of a database's session is lost, no restore is silently short, and a sync mends it", async () => {
  const [journal, root, folder] = [await open(sqlite()), scratch(), scratch()]
  const store = hermesDatabase(join(root, 'state.db'))
  const said = ['one', 'two', 'three']
  store.session('h')
  for (const text of said) {
    store.say('h', text)
    await journal.sync(root)
  }
  await journal.backup(folder)
  const restored = async (again) => {
    const to = scratch()
    const { warnings } = await again.restore({ all: true, to })
    if (warnings.length > 0) return warnings[0].message
    const db = new Sqlite(join(to, 'state.db'))
    onTestFinished(() => db.close())
    return db.prepare('select content from messages').pluck().all()
  }

  // Without the last event, the session is simply as it was one sync earlier.
  for (const { position } of (await eventsOf(journal)).filter(({ sessionId }) => sessionId === 'h').slice(0, -1)) {
    const [copy, to] = [copyOf(folder), sqlite()]
    edit(segmentsIn(copy)[0], (text) => text.replace(`{"position":${position},`, `{"pXsition":${position},`))
    await replay(copy, { to })
    const again = await open(to, { reconcile: false })
    expect(await restored(again)).toBeOneOf([said, expect.stringContaining('A recovery lost records')])
    await again.sync(root)
    expect([await texts(again.session('h')), await restored(again)]).toEqual([said, said])
  }
})

test('a subagent is purged with its parent, even if its own tombstone is lost', async () => {
  const [journal, folder, to] = [await open(sqlite()), scratch(), sqlite()]
  await journal.session('parent').append(say('m1'))
  await journal.session('child').create({ parent: { id: 'parent', relation: 'subagent' } })
  await journal.session('child').append(say('m2', 'needle'))
  await journal.backup(folder)
  const older = copyOf(folder)
  await journal.session('parent').purge()
  await journal.backup(folder)
  for (const path of segmentsIn(folder)) edit(path, (text) => text.replaceAll('child', 'chXld'))
  await replay([older, folder], { to })
  expect(readFileSync(to, 'latin1')).not.toContain('needle')
  expect((await (await open(to)).session('child').info()).status).toBe('purged')
})

test('a fork that lost its last event outlives its purged parent', async () => {
  const [journal, folder, to] = [await open(sqlite()), scratch(), sqlite()]
  await journal.session('parent').append(say('m1', 'kept'))
  await journal.session('parent').fork({ id: 'fork' })
  const { position } = (await eventsOf(journal)).at(-1)
  await journal.session('parent').purge()
  await journal.backup(folder)
  edit(segmentsIn(folder)[0], (text) => text.replace(`{"position":${position},`, `{"pXsition":${position},`))
  expect((await replay(folder, { to })).lost).toMatchObject([{ from: position, to: position }])
  expect(await texts((await open(to)).session('fork'))).toEqual(['kept'])
})

test('a replay that is under way cannot be opened, and one that is aborted leaves nothing', async () => {
  const { folder } = await backedUp(sqlite)
  const [to, stop] = [sqlite(), new AbortController()]
  let copy: string | undefined
  const onProgress = () => {
    copy ??= join(copyOf(join(to, '..')), 'journal.db')
    stop.abort()
  }
  expect(await code(replay(folder, { to, onProgress, signal: stop.signal }))).toBe('aborted')
  expect([existsSync(to), await code(openJournal(copy))]).toEqual([false, 'journal_corrupt'])
})

soakTest('a kill in mid-backup harms nothing', async () => {
  const [target, folder] = [sqlite(), scratch()]
  const draw = seeded('killed backups')
  const start = succession('backup')
  for (let round = 0; round < 10; round++) {
    const child = start({ target, folder })
    await child.until('backed up')
    await child.killAfter(draw(0, 25))
    const { events, lost } = await replay(folder, { to: ':memory:' })
    expect([events >= child.reported('backed up').at(-1).position, lost]).toEqual([true, []])
  }
})

test('however a segment is damaged, its reader gives the untouched rows and no other', async () => {
  const { folder } = await backedUp(sqlite)
  const content = readFileSync(segmentsIn(folder)[0])
  const rows = [...decodeSegment(content)]
  const starts = [...content.toString('latin1').matchAll(/\{"position":/g)].map(({ index }) => index)
  const draw = seeded('segments')
  for (let round = 0; round < 500; round++) {
    const [at, removed] = [draw(0, content.length), draw(0, 2) ? draw(0, 3) : draw(0, 2000)]
    const noise = Buffer.from(Array.from({ length: draw(0, 40) }, () => draw(0, 255)))
    const found = [...decodeSegment(Buffer.concat([content.subarray(0, at), noise, content.subarray(at + removed)]))]
    const untouched = rows.filter(
      (_, index) => (starts[index + 1] ?? content.length) <= at || starts[index] >= at + removed,
    )
    expect(rows).toEqual(expect.arrayContaining(found))
    expect(found).toEqual(expect.arrayContaining(untouched))
  }
  expect([rows.length, ...decodeSegment(Buffer.from('{"position":'.repeat(200_000)))]).toEqual([6])
})
