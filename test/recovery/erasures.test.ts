import { cpSync, readdirSync, readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { planErasure } from '../../src/erasure/apply-masks.js'
import { replay, salvage } from '../../src/index.js'
import * as queries from '../../src/log/event-queries.js'
import { unpack } from '../../src/log/event-row.js'
import { decodeSegment } from '../../src/recovery/backup/segment.js'
import { succession } from '../crash/child.js'
import { engines, open } from '../support/engines.js'
import { MASK, masksOf, never, openEraser, SECRET, traces } from '../support/masks.js'
import { code, say, texts } from '../support/messages.js'
import { scratch, tree, write } from '../support/scratch.js'
import { seeded } from '../support/seeded.js'

const SECOND = 'giraffetoken'
const BOTH_MASKED = `${MASK} and ${'*'.repeat(SECOND.length)}`
const sqlite = engines[0].target

const erase = (journal, text = SECRET) => journal.erase({ text, yes: true })
const segmentsIn = (folder) =>
  readdirSync(folder)
    .filter((name) => name.endsWith('.segment'))
    .map((name) => join(folder, name))

function copyOf(folder) {
  const copy = scratch()
  cpSync(folder, copy, { recursive: true })
  return copy
}

/** The files that have the text, as it is or compressed. */
const filesWith = (folder, text = SECRET) =>
  Object.entries(tree(folder)).flatMap(([name, content]) => {
    const rows = [...decodeSegment(Buffer.from(content, 'latin1'), ({ payload }) => payload.length > 0)]
    return content.includes(text) || rows.some((row) => unpack(row).includes(text)) ? name : []
  })

/** A copy of a backup without the rows that `isLost` takes. */
function losing(folder, isLost) {
  const copy = copyOf(folder)
  for (const path of segmentsIn(copy)) {
    let content = readFileSync(path, 'latin1')
    for (const { position } of [...decodeSegment(readFileSync(path))].filter(isLost))
      content = content.replace(`{"position":${position},"`, `{"pXsition":${position},"`)
    write(path, Buffer.from(content, 'latin1'))
  }
  return copy
}
const isReplacement = ({ type }) => type === 'journal.replaced'
const isOfErasure = (row) => isReplacement(row) || row.type === 'journal.erasure_planned'

/** Enough to close a segment, even when it is compressed. */
function filler() {
  const draw = seeded('filler')
  return Array.from({ length: 170_000 }, () => draw(1e9, 2e9).toString(36)).join(' ')
}

/** The secrets are at position 2. `older` is a copy of the backup that no erasure reaches. */
async function backedUp(target, { closesSegment = false } = {}) {
  const [place, folder] = [target(), scratch()]
  const journal = await open(place)
  for (const text of ['first', `${SECRET} and ${SECOND}`, 'last']) await journal.session('a').append(say(text[0], text))
  for (const text of closesSegment ? [filler(), 'in the next segment'] : []) {
    await journal.session('b').append(say(`${text.length}`, text))
    await journal.backup(folder)
  }
  await journal.backup(folder)
  return { place, journal, folder, older: copyOf(folder) }
}

/** Checks that a recovered journal has no trace before it is first opened, and that it verifies. */
async function recovered(to, erased = [SECRET]) {
  for (const text of erased) expect(await traces(to, text)).toEqual([])
  const journal = await open(to)
  const { items } = await journal.audit({ deep: true })
  return { journal, said: await texts(journal.session('a')), findings: items.map(({ kind }) => kind) }
}
const WHOLE = { said: ['first', `${MASK} and ${SECOND}`, 'last'], findings: [] }

describe.each(engines)('an erasure on $name', ({ target }) => {
  test('reaches each segment of a backup at its next run, and so do a second one and a purge', async () => {
    const { journal, folder } = await backedUp(target, { closesSegment: true })
    for (const text of [SECRET, SECOND]) {
      expect((await erase(journal, text)).remaining.backups).toEqual([folder])
      expect(await erase(journal, text)).toMatchObject({ count: 0, remaining: { backups: [folder] } })
      expect(filesWith(folder, text)).not.toEqual([])
      // The first replacement is then in a closed segment too.
      await journal.session('b').append(say(`after ${text[0]}`, filler()))
      await journal.backup(folder)
      expect([filesWith(folder, text), (await erase(journal, text)).remaining.backups]).toEqual([[], []])
      expect((await journal.audit({ backup: folder })).items).toEqual([])
    }
    expect(segmentsIn(folder)).toHaveLength(2)
    const to = target()
    expect(await replay(folder, { to })).toMatchObject({ lost: [], warnings: [] })
    expect(await recovered(to, [SECRET, SECOND])).toMatchObject({ said: ['first', BOTH_MASKED, 'last'], findings: [] })

    await journal.session('a').purge()
    await journal.backup(folder)
    expect(filesWith(folder, BOTH_MASKED)).toEqual([])
    expect((await journal.audit({ backup: folder })).items).toEqual([])
  })

  test('holds in a replay with an older copy, up to any position', async () => {
    const { place, journal, folder, older } = await backedUp(target)
    await erase(journal)
    await journal.backup(folder)
    const between = copyOf(folder)
    await erase(journal, SECOND)
    const { position } = await journal.backup(folder)
    for (let until = 1; until <= position; until++) {
      const to = target()
      const inputs = [older, between, until % 2 ? folder : place]
      expect(await replay(inputs, { to, until })).toMatchObject({ events: until, lost: [], warnings: [] })
      const said = ['first', BOTH_MASKED, 'last'].slice(0, until)
      expect(await recovered(to, [SECRET, SECOND])).toMatchObject({ said, findings: [] })
    }
  })

  test.each([3, undefined])('gives way to a later purge in a replay until %s', async (until) => {
    const { place, journal, folder, older } = await backedUp(target)
    await erase(journal)
    await journal.backup(folder)
    await journal.session('a').purge()
    const to = target()
    expect(await replay([older, folder, place], { to, until })).toMatchObject({ sessions: 0, lost: [], warnings: [] })
    expect(await traces(to, SECOND)).toEqual([])
    expect((await (await open(to)).audit({ deep: true })).items).toEqual([])
  })

  test.each([2, undefined])('that is only planned is carried out by a replay until %s', async (until) => {
    const { place, journal, older } = await backedUp(target)
    await journal.close()
    const log = await openEraser(place)
    await planErasure(log, await masksOf(log), never).finally(() => log.close())
    const to = target()
    await replay([older, place], { to, until })
    expect(await recovered(to)).toMatchObject({ said: WHOLE.said.slice(0, until), findings: [] })
  })

  test('whose replacement is lost is made again from its plan and an older copy', async () => {
    const { journal, folder, older } = await backedUp(target)
    await erase(journal)
    await journal.backup(folder)
    const to = target()
    expect((await replay([losing(folder, isReplacement), older], { to })).lost).toMatchObject([{ from: 5, to: 5 }])
    expect(await recovered(to)).toMatchObject({ said: WHOLE.said, findings: ['lost_events'] })
  })

  test('that cannot be made again costs its event, says so, and holds in later replays', async () => {
    const { journal, folder, older } = await backedUp(target)
    await erase(journal)
    await journal.backup(folder)
    const onlyManifest = copyOf(folder)
    rmSync(segmentsIn(onlyManifest)[0])
    const [first, whole] = [target(), target()]
    const cases = [
      [first, [losing(folder, isOfErasure)]],
      [target(), [older, first]],
      [target(), [older, losing(folder, isOfErasure)]],
      [target(), [older, onlyManifest]],
    ]
    for (const [to, inputs] of cases) {
      const { lost, warnings } = await replay(inputs, { to })
      expect(lost[0]).toEqual({ from: 2, to: 2, sessions: ['a'] })
      expect(warnings.join()).toContain('erased from the event of "a" at position 2')
      expect(await recovered(to)).toMatchObject({ said: ['first', 'last'], findings: ['lost_events', 'lost_events'] })
    }
    expect((await replay([first, folder], { to: whole })).lost).toEqual([])
    expect(await recovered(whole)).toMatchObject(WHOLE)
  })

  test('does not fall back on a replacement that a lost one has replaced', async () => {
    const { journal, folder } = await backedUp(target)
    await erase(journal)
    await journal.backup(folder)
    const between = copyOf(folder)
    await erase(journal, SECOND)
    await journal.backup(folder)
    const [withPlan, without] = [target(), target()]
    await replay([between, losing(folder, ({ position }) => position === 7)], { to: withPlan })
    expect((await recovered(withPlan, [SECOND])).said).toEqual(['first', BOTH_MASKED, 'last'])
    await replay([between, losing(folder, ({ position }) => position >= 6)], { to: without })
    expect(await recovered(without, [SECOND])).toMatchObject({
      said: ['first', 'last'],
      findings: ['lost_events', 'lost_events'],
    })
  })

  test('that comes in the middle of a run leaves a backup with every event', async () => {
    const { journal } = await backedUp(target)
    const [folder, to] = [scratch(), target()]
    // The run has read how far it goes, and no event yet.
    const scanStored = queries.scanStored
    const scan = vi.spyOn(queries, 'scanStored').mockImplementationOnce(async function* (db, query) {
      await erase(journal)
      yield* scanStored(db, query)
    })
    onTestFinished(() => scan.mockRestore())
    expect(await journal.backup(folder)).toEqual({ events: 3, position: 3 })
    expect(filesWith(folder)).toEqual([])
    expect(await replay(folder, { to })).toMatchObject({ events: 3, lost: [], warnings: [] })
    expect(await recovered(to)).toMatchObject(WHOLE)
  })

  test('races a backup that follows', async () => {
    const { journal, folder } = await backedUp(target, { closesSegment: true })
    const stop = new AbortController()
    const following = journal.backup(folder, { follow: true, signal: stop.signal })
    const keys = Array.from({ length: 3 }, (_, index) => `okapi${index}password`)
    for (const [index, key] of keys.entries()) {
      const files = readdirSync(folder).join()
      await journal.session('a').append(say(`k${index}`, keys.slice(index).join(' ')))
      await erase(journal, key)
      // The next erasure starts as a run does.
      await vi.waitUntil(() => readdirSync(folder).join() !== files, { interval: 1, timeout: 20_000 })
    }
    await erase(journal)
    await vi.waitUntil(async () => (await journal.health()).backups[0].lag === 0, { timeout: 20_000 })
    stop.abort()
    await following
    expect([SECRET, ...keys].flatMap((text) => filesWith(folder, text))).toEqual([])
    expect((await journal.audit({ backup: folder })).items).toEqual([])
    const to = target()
    await replay(folder, { to })
    expect(await recovered(to)).toMatchObject({ said: await texts(journal.session('a')), findings: [] })
  })

  test('survives a kill before each step of the backup, and the next run removes the text', async () => {
    const { place, journal, older } = await backedUp(target, { closesSegment: true })
    await erase(journal)
    const start = succession('backup-until')
    let step = 0
    for (let isDone = false; !isDone; step++) {
      const [folder, to] = [copyOf(older), sqlite()]
      const child = start({ target: place, folder, step })
      await child.until('stopped')
      await child.killAfter(0)
      isDone = child.reported('stopped')[0].isDone
      expect(await replay(folder, { to })).toMatchObject({ lost: [], warnings: [] })
      const said = step === 0 ? ['first', `${SECRET} and ${SECOND}`, 'last'] : WHOLE.said
      expect(await texts((await open(to)).session('a'))).toEqual(said)
      await journal.backup(folder)
      expect([filesWith(folder), (await journal.audit({ backup: folder })).items]).toEqual([[], []])
    }
    expect(step).toBeGreaterThan(4)
  })
})

test('a backup that lost the segment of a replacement still has its event', async () => {
  const { journal, folder } = await backedUp(sqlite, { closesSegment: true })
  await erase(journal)
  await journal.backup(folder)
  rmSync(segmentsIn(folder)[1])
  const to = sqlite()
  expect(await replay(folder, { to })).toMatchObject({ events: 5, lost: [{ from: 5, to: 6 }] })
  expect((await recovered(to)).said).toEqual(WHOLE.said)
})

test('a journal whose replacement is damaged does not take the original from a backup', async () => {
  const { place, journal, folder } = await backedUp(sqlite, { closesSegment: true })
  await erase(journal)
  await journal.close()
  write(place, Buffer.from(readFileSync(place, 'latin1').replaceAll(`${MASK} and`, `${MASK} end`), 'latin1'))
  const before = tree(folder)
  expect(await code((await open(place)).backup(folder))).toBe('journal_corrupt')
  expect(tree(folder)).toEqual(before)
})

test('a first backup that did not finish is among the copies that remain', async () => {
  const [journal, folder, stop] = [await open(sqlite()), scratch(), new AbortController()]
  await journal.session('a').append(say('m1', SECRET))
  expect(await code(journal.backup(folder, { signal: stop.signal, onProgress: () => stop.abort() }))).toBe('aborted')
  expect((await erase(journal)).remaining.backups).toEqual([folder])
})

describe('salvage', () => {
  /** The file has the original, and the WAL has the erasure. */
  async function caughtBeforeVacuum() {
    const { place, journal, older } = await backedUp(sqlite)
    await journal.close()
    await erase(await open(place, { postponeVacuum: true }))
    const [file, wal] = [readFileSync(place), readFileSync(`${place}-wal`)]
    expect(file.includes(SECRET)).toBe(true)
    return { file, wal, older }
  }
  function damaged(file, wal) {
    const path = write(sqlite(), file)
    write(`${path}-wal`, wal)
    return path
  }

  test.each(engines)('into $name applies an erasure that a stale page and a backup are behind', async ({ target }) => {
    const { file, wal, older } = await caughtBeforeVacuum()
    const to = target()
    expect(await salvage(damaged(file, wal), { to, with: older })).toMatchObject({ lost: [], warnings: [] })
    expect(await recovered(to)).toMatchObject(WHOLE)
  })

  test.each([
    ['masks the stale page when the replacement is destroyed', /\*{11} and/g, WHOLE.said],
    ['leaves the stale page out when the plan is destroyed too', /\*{11} and|"spans"/g, ['first', 'last']],
  ])('%s', async (_, destroyed, said) => {
    const { file, wal } = await caughtBeforeVacuum()
    const rest = wal.toString('latin1').replace(destroyed, (found) => 'x'.repeat(found.length))
    const to = sqlite()
    expect((await salvage(damaged(file, Buffer.from(rest, 'latin1')), { to })).lost).not.toEqual([])
    expect((await recovered(to)).said).toEqual(said)
  })

  test('applies an erasure that only the other input has', async () => {
    const { place, journal, folder } = await backedUp(sqlite)
    const before = damaged(readFileSync(place), readFileSync(`${place}-wal`))
    await erase(journal)
    await journal.backup(folder)
    const to = sqlite()
    await salvage(before, { to, with: folder })
    expect(await recovered(to)).toMatchObject(WHOLE)
  })
})

test.each(engines)('a format 1 journal and its backup are erased from, and replay into $name', async ({ target }) => {
  vi.stubEnv('SESSION_JOURNAL_HOST', 'laptop')
  const [copy, text] = [copyOf('test/fixtures/format-1'), 'Any pears']
  const [place, folder] = [write(sqlite(), readFileSync(join(copy, 'journal.db'))), join(copy, 'backup')]
  const journal = await open(place, { reconcile: false })
  expect(filesWith(folder, text)).not.toEqual([])
  expect((await erase(journal, text)).count).toBeGreaterThan(0)
  await journal.backup(folder)
  expect([filesWith(folder, text), await traces(place, text)]).toEqual([[], []])
  expect(JSON.parse(readFileSync(join(folder, 'manifest.json'), 'utf8')).format).toBe(2)
  expect((await journal.audit({ backup: folder })).items.filter(({ kind }) => /backup/.test(kind))).toEqual([])

  const to = target()
  const until = JSON.parse(readFileSync(join(copy, 'answers.json'), 'utf8')).events.length
  expect(await replay(['test/fixtures/format-1/backup', folder], { to, until })).toMatchObject({ lost: [] })
  expect(await traces(to, text)).toEqual([])
  const replayed = await open(to, { reconcile: false })
  expect(await texts(replayed.session('chat'))).toEqual(await texts(journal.session('chat')))
  expect((await replayed.audit({ deep: true })).items.filter(({ kind }) => /damaged|mismatch/.test(kind))).toEqual([])
})
