import { randomBytes } from 'node:crypto'
import { cpSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest'
import { replay } from '../../src/index.js'
import { rowHash } from '../../src/log/event-row.js'
import { decodeSegment, encodeSegment, readManifest, writeManifest } from '../../src/recovery/backup/segment.js'
import { readHead, writeHead } from '../../src/remote/machines.js'
import { engines, open } from '../support/engines.js'
import { folderOfMachine, joined, say, segmentsOf, texts } from '../support/remote.js'
import { useKey } from '../support/s3.js'
import { scratch, tree, write } from '../support/scratch.js'

beforeEach(useKey)

const NOTHING = { pushed: 0, pulled: 0, warnings: [] }
const warned = (kind, message) => [expect.objectContaining({ kind, message: expect.stringMatching(message) })]
/** Large enough to close its segment. */
const long = (start) => start + randomBytes(12_000).toString('hex').replace(/.{40}/g, '$& ')

describe.each(engines)('on $name', (engine) => {
  test('machines get each other’s events once, and a sync with nothing new changes nothing', async () => {
    const place = scratch()
    const [desk, laptop] = [await joined(place, 'desk', engine), await joined(place, 'laptop', engine)]
    await say(desk, 'secret-session', 'one')
    expect((await desk.remote.status()).behind).toBe(1)
    expect(await desk.remote.sync()).toEqual({ ...NOTHING, pushed: 1 })
    expect((await laptop.remote.status()).machines).toContainEqual(
      expect.objectContaining({ name: 'desk', isThis: false, hasNews: true }),
    )
    expect(await laptop.remote.sync()).toEqual({ ...NOTHING, pulled: 1 })
    await say(laptop, 'secret-session', 'two')
    expect(await laptop.remote.sync()).toEqual({ ...NOTHING, pushed: 1 })
    const files = tree(place)
    expect(await desk.remote.sync()).toEqual({ ...NOTHING, pulled: 1 })
    expect(await texts(desk, 'secret-session')).toEqual(['one', 'two'])

    await desk.rebuild()
    for (const journal of [desk, laptop]) {
      const status = await journal.remote.status()
      expect(await journal.remote.sync()).toEqual(NOTHING)
      expect(await journal.remote.status()).toEqual({ ...status, place, behind: 0 })
      expect((await journal.audit({ backup: place, deep: true })).items).toEqual([])
    }
    expect(tree(place)).toEqual(files)
    expect(JSON.stringify(files)).not.toMatch(/secret-session|laptop|"journalId"/)
  })

  test('two connections of one machine may sync at once', async () => {
    const [place, target] = [scratch(), engine.target()]
    const [desk, laptop] = [await joined(place, 'desk', { target: () => target }), await joined(place, 'laptop')]
    const second = await open(target)
    await say(laptop, 'l', 'theirs')
    await laptop.remote.sync()
    const reports = await Promise.all(
      [desk, second, desk, second].map(async (journal, index) => {
        await say(journal, `s${index}`, long(''))
        return journal.remote.sync()
      }),
    )
    const sum = (count) => reports.reduce((total, report) => total + report[count], 0)
    expect([sum('pushed'), sum('pulled')]).toEqual([4, 1])
    expect(await laptop.remote.sync()).toEqual({ ...NOTHING, pulled: 4 })
  })

  test('a replay of a remote has every machine’s events, and syncs on without doubling them', async () => {
    const { place, desk, laptop } = await conversation()
    const to = engine.target()
    const files = tree(place)
    expect(await replay(place, { to })).toEqual({ events: 3, sessions: 1, lost: [], tailUnknown: false, warnings: [] })
    expect(tree(place)).toEqual(files)
    const replayed = await joined(place, 'new', { target: () => to })
    await say(replayed, 's', 'four')
    expect(await replayed.remote.sync()).toEqual({ ...NOTHING, pushed: 1 })
    for (const journal of [desk, laptop]) await journal.remote.sync()
    for (const journal of [desk, laptop, replayed])
      expect(await texts(journal, 's')).toEqual(['one', 'two', 'three', 'four'])
    await expect(replay(place, { to: engine.target(), until: 1 })).rejects.toThrow(/no one order/)
  })
})

/** The desk and the laptop take turns in one session. */
async function conversation() {
  const place = scratch()
  const [desk, laptop] = [await joined(place, 'desk'), await joined(place, 'laptop')]
  for (const [journal, text] of [
    [desk, 'one'],
    [laptop, 'two'],
    [desk, 'three'],
  ]) {
    await journal.remote.sync()
    await say(journal, 's', text)
    await journal.remote.sync()
  }
  await laptop.remote.sync()
  return { place, desk, laptop }
}

/** The desk has sent two segments, which the laptop has not read, and a third machine has sent one. */
async function unread() {
  const place = scratch()
  const [desk, laptop, other] = [
    await joined(place, 'desk'),
    await joined(place, 'laptop'),
    await joined(place, 'other'),
  ]
  for (const text of [long('one'), 'two']) {
    await say(desk, 's', text)
    await desk.remote.sync()
  }
  const folder = await folderOfMachine(place, 'desk')
  const aside = join(scratch(), 'aside')
  renameSync(folder.location, aside)
  await say(other, 'o', 'unrelated')
  await other.remote.sync()
  renameSync(aside, folder.location)
  return { place, desk, laptop, folder, last: segmentsOf(folder).at(-1) }
}

describe('adding', () => {
  test('refuses another key, a second remote and a backup, and leaves them as they are', async () => {
    const [place, backup] = [scratch(), scratch()]
    const desk = await joined(place, 'desk')
    await expect(desk.remote.add(scratch())).rejects.toThrow(/has a remote already/)
    expect((await desk.remote.add(`${place}/`)).machines).toHaveLength(1)
    const files = tree(place)
    await useKey()
    const stranger = await open(':memory:')
    await expect(stranger.remote.add(place)).rejects.toThrow(/not the one that .* was encrypted with/)
    await expect(desk.remote.sync()).rejects.toThrow(/not the one/)
    await expect(desk.backup(place)).rejects.toThrow(/is a remote/)
    await desk.backup(backup)
    await expect(stranger.remote.add(backup)).rejects.toThrow(/is a backup/)
    await expect(stranger.remote.sync()).rejects.toThrow(/has no remote/)
    expect(await stranger.remote.status()).toMatchObject({ place: null, machines: [] })
    expect(tree(place)).toEqual(files)
  })

  test('waits until there is a machine to prove the key on', async () => {
    const place = scratch()
    await joined(place, 'desk')
    writeFileSync(join((await folderOfMachine(place, 'desk')).location, 'head.json.age'), 'age-encryption.org')
    await expect(joined(place, 'laptop')).rejects.toThrow(/to prove the key on/)
    expect(readdirSync(place)).toHaveLength(1)
  })

  test('a folder that is not there is not made, and the failure is kept until a sync works', async () => {
    const { place, desk } = await conversation()
    rmSync(place, { recursive: true })
    await expect(desk.remote.sync()).rejects.toMatchObject({ code: 'journal_unavailable' })
    mkdirSync(place)
    expect(await desk.remote.status()).toMatchObject({ behind: 2, error: expect.stringMatching(/not there/) })
    expect(await desk.remote.sync()).toEqual({ ...NOTHING, pushed: 2 })
    expect((await desk.remote.status()).error).toBeUndefined()
  })
})

describe('order', () => {
  test('a newcomer takes turns between backups, so that nothing comes before its cause', async () => {
    const third = await joined((await conversation()).place, 'third')
    expect(await third.remote.sync()).toEqual({ ...NOTHING, pulled: 3 })
    expect((await third.events()).items.map(({ data }) => data.records[0].content)).toEqual(['one', 'two', 'three'])
  })

  test('what follows events that have not arrived waits, and a replay does not', async () => {
    const { place, laptop } = await conversation()
    rmSync((await folderOfMachine(place, 'desk')).location, { recursive: true })
    const third = await joined(place, 'third')
    expect(await third.remote.sync()).toEqual({ ...NOTHING, warnings: warned('waiting', /follow events of desk/) })
    expect((await third.audit({ backup: place })).items).toMatchObject([{ kind: 'backup_incomplete' }])
    const report = await replay(place, { to: join(scratch(), 'new.db') })
    expect(report).toMatchObject({
      events: 1,
      tailUnknown: true,
      warnings: [expect.stringMatching(/lacks events of desk/)],
    })

    await laptop.remote.sync()
    expect(await third.remote.sync()).toEqual({ ...NOTHING, pulled: 3 })
    expect(await texts(third, 's')).toEqual(['one', 'two', 'three'])
  })

  test('pulled content is not uploaded again, except to a remote that lacks it', async () => {
    const { place, laptop } = await unread()
    await laptop.remote.sync()
    await say(laptop, 's', 'three')
    await laptop.remote.sync()
    const [segment] = segmentsOf(await folderOfMachine(place, 'laptop'))
    expect(statSync(segment).size).toBeLessThan(8000)

    const next = scratch()
    await laptop.remote.remove()
    await laptop.remote.add(next)
    await laptop.remote.sync()
    const third = await joined(next, 'third')
    expect(await third.remote.sync()).toEqual({ ...NOTHING, pulled: 4 })
    expect(await texts(third, 's')).toEqual(await texts(laptop, 's'))
  })

  test('a journal that was replayed from an older backup gets the rest, and doubles nothing', async () => {
    const { place, desk, laptop } = await conversation()
    const [backup, to] = [scratch(), join(scratch(), 'new.db')]
    await desk.backup(backup)
    await say(desk, 's', 'four')
    await desk.remote.sync()
    await replay(backup, { to })
    const heir = await joined(place, 'heir', { target: () => to })
    expect(await heir.remote.sync()).toMatchObject({ pulled: 1, warnings: [] })
    await say(heir, 's', 'five')
    await heir.remote.sync()
    for (const journal of [heir, desk, laptop, await joined(place, 'new')]) {
      expect((await journal.remote.sync()).warnings).toEqual([])
      expect(await texts(journal, 's')).toEqual(['one', 'two', 'three', 'four', 'five'])
    }
  })
})

describe('a synced drive', () => {
  const half = (bytes) => bytes.subarray(0, bytes.length >> 1)
  const deliveries = {
    'not there': (path) => rmSync(path),
    empty: (path) => writeFileSync(path, ''),
    'cut off': (path) => writeFileSync(path, half(readFileSync(path))),
    'padded with zeros': (path) => writeFileSync(path, Buffer.concat([half(readFileSync(path))], statSync(path).size)),
  }

  test('a file that is not delivered whole is waited for, and the other machines still sync', async () => {
    const { laptop, folder, last } = await unread()
    for (const path of [join(folder.location, 'head.json.age'), join(folder.location, 'manifest.json.age'), last]) {
      const whole = readFileSync(path)
      for (const deliver of Object.values(deliveries)) {
        deliver(path)
        expect((await laptop.remote.sync()).warnings).toEqual(warned('waiting', /^Waiting for/))
        expect(await texts(laptop, 'o')).toEqual(['unrelated'])
        writeFileSync(path, whole)
      }
    }
    expect(await texts(laptop, 's')).toHaveLength(1)
    expect(await laptop.remote.sync()).toEqual({ ...NOTHING, pulled: 1 })
  })

  test('a head that arrives before its manifest is waited for', async () => {
    const { desk, laptop, folder } = await unread()
    const path = join(folder.location, 'manifest.json.age')
    const old = readFileSync(path)
    await say(desk, 's', 'three')
    await desk.remote.sync()
    const current = readFileSync(path)
    writeFileSync(path, old)
    expect((await laptop.remote.sync()).warnings).toEqual(warned('waiting', /has not arrived/))
    writeFileSync(path, current)
    expect(await laptop.remote.sync()).toEqual({ ...NOTHING, pulled: 2 })
  })

  test('conflicted copies and strangers are passed over, and left alone', async () => {
    const { place, desk, laptop, folder, last } = await unread()
    cpSync(folder.location, `${folder.location} (conflicted copy)`, { recursive: true })
    const strangers = [
      write(last.replace('.segment', ' (1).segment'), 'x'),
      write(join(folder.location, 'head (conflicted copy).json.age'), 'x'),
      write(join(place, '.DS_Store'), 'x'),
      write(join(place, 'a'.repeat(32), 'desktop.ini'), 'x'),
    ]
    await say(desk, 's', 'three')
    expect((await desk.remote.sync()).warnings).toEqual([])
    expect(await laptop.remote.sync()).toEqual({ ...NOTHING, pulled: 4 })
    for (const path of strangers) expect(readFileSync(path, 'utf8')).toBe('x')
  })

  test('a segment that is replaced while the backup is read is followed to its successor', async () => {
    const place = scratch()
    const [desk, laptop] = [await joined(place, 'desk'), await joined(place, 'laptop')]
    await Promise.all(Array.from({ length: 500 }, (_, index) => say(desk, 's', `${index}`)))
    await desk.remote.sync()
    await say(desk, 's', 'open')
    await desk.remote.sync()
    const { location } = await folderOfMachine(place, 'desk')
    const [before, after] = [scratch(), scratch()]
    cpSync(location, before, { recursive: true })
    await say(desk, 's', 'later')
    await desk.remote.sync()
    cpSync(location, after, { recursive: true })
    restore(before, location)
    const report = await laptop.remote.sync({ onProgress: () => restore(after, location) })
    expect(report).toEqual({ ...NOTHING, pulled: 501 })
    expect(await laptop.remote.sync()).toEqual({ ...NOTHING, pulled: 1 })
  })
})

function restore(copy, folder) {
  rmSync(folder, { recursive: true })
  cpSync(copy, folder, { recursive: true })
}

describe('what arrives is checked', () => {
  test('a damaged segment is refused, found by an audit, and written again once it is deleted', async () => {
    const { place, desk, laptop, last } = await unread()
    const bytes = readFileSync(last)
    bytes[bytes.length - 40] ^= 1
    writeFileSync(last, bytes)
    expect(await laptop.remote.sync()).toEqual({ pushed: 0, pulled: 2, warnings: warned('refused', /is damaged/) })
    expect((await laptop.audit({ backup: place })).items).toMatchObject([{ kind: 'backup_damaged' }])
    rmSync(last)
    await desk.remote.sync()
    expect(await laptop.remote.sync()).toEqual({ ...NOTHING, pulled: 1 })
  })

  test.each(['head.json.age', 'manifest.json.age'])('a sync writes its own %s again', async (name) => {
    const { desk, laptop, folder } = await unread()
    await desk.remote.sync()
    rmSync(join(folder.location, name))
    await desk.remote.sync()
    expect(await laptop.remote.sync()).toEqual({ ...NOTHING, pulled: 3 })
  })

  const rehashed = (row) => ({ ...row, hash: rowHash(row) })
  /** As a faulty writer that has the key would. */
  async function rewrite(folder, change) {
    const manifest = await readManifest(folder)
    const rows = [...decodeSegment(await folder.get(manifest.segments[1].file))].map(change)
    const { segment, content } = encodeSegment(folder, rows)
    await folder.put(segment.file, content)
    await writeManifest(folder, { ...manifest, segments: [manifest.segments[0], segment] })
    const { position, hash } = rows.at(-1)
    await changeHead(folder, { position, hash })
  }
  const changeHead = async (place, change) =>
    writeHead(place, { ...(await readHead({ place, folder: place.location.slice(-32) })), ...change })
  const changeManifest = async (place, change) => {
    const manifest = await readManifest(place)
    await writeManifest(place, { ...manifest, ...change(manifest) })
  }

  test.each([
    ['a payload', (folder) => rewrite(folder, (row) => ({ ...row, payload: Buffer.from('{}\n') })), /damaged/],
    ['a chain', (folder) => rewrite(folder, (row) => rehashed({ ...row, previousHash: 'a' })), /does not follow/],
    ['a gap', (folder) => rewrite(folder, (row) => rehashed({ ...row, position: 5 })), /lacks the event at position 2/],
    ['a size', (folder) => rewrite(folder, (row) => rehashed({ ...row, size: 2 ** 40 })), /limits.writeBytes/],
    ['a time', (folder) => rewrite(folder, (row) => rehashed({ ...row, recordedAt: '1' })), /damaged/],
    ['a row’s format', (folder) => rewrite(folder, (row) => rehashed({ ...row, version: 99 })), /Upgrade/],
    ['a head’s format', (folder) => changeHead(folder, { format: 99 }), /Upgrade/],
    ['a head’s form', (folder) => changeHead(folder, { position: -1 }), /not as session-journal writes/],
    ['a head’s checksum', (folder) => folder.put('head.json', Buffer.from('{}')), /checksum/],
    ['a manifest’s writer', (folder) => changeManifest(folder, () => ({ writer: 'x' })), /another machine's/],
    [
      'a segment’s name',
      (folder) => changeManifest(folder, ({ segments: [one] }) => ({ segments: [{ ...one, file: `../${one.file}` }] })),
      /not as session-journal writes/,
    ],
    [
      'a backup’s folder',
      ({ location }) => renameSync(location, location.slice(0, -32) + 'b'.repeat(32)),
      /belongs in another folder/,
    ],
  ])('%s', async (_, spoil, message) => {
    const { laptop, folder } = await unread()
    await spoil(folder)
    expect((await laptop.remote.sync()).warnings).toEqual(warned('refused', message))
    expect(await texts(laptop, 'o')).toEqual(['unrelated'])
    expect(JSON.stringify(await laptop.events())).not.toContain('"two"')
  })

  test('a backup that went backwards takes nothing away, and its events reach a newcomer', async () => {
    const { place, desk, laptop, folder } = await unread()
    const old = scratch()
    cpSync(folder.location, old, { recursive: true })
    await say(desk, 's', 'three')
    await desk.remote.sync()
    await laptop.remote.sync()
    restore(old, folder.location)
    expect(await laptop.remote.sync()).toEqual({ ...NOTHING, warnings: warned('refused', /no longer has events/) })
    const third = await joined(place, 'third')
    await third.remote.sync()
    expect(await texts(third, 's')).toHaveLength(3)
    expect(await desk.remote.sync()).toEqual({ ...NOTHING, pushed: 1 })
    expect(await laptop.remote.sync()).toEqual(NOTHING)
  })
})

test('a watch syncs as it goes, and journals on while the remote fails', async () => {
  const [place, root] = [scratch(), scratch()]
  const [desk, laptop] = [await open(join(scratch(), 'desk.db')), await joined(place, 'laptop')]
  const failures = []
  const stop = new AbortController()
  const onRemoteSync = ({ warnings }) => failures.push(...warnings.filter(({ kind }) => kind === 'failed'))
  const sources = { path: root, format: 'native' }
  const watching = desk.watch({ sources, rescanMs: 50, remoteMs: 20, onRemoteSync, signal: stop.signal })
  onTestFinished(() => stop.abort())
  const eventually = (check) => vi.waitFor(check, { timeout: 20_000 })
  await desk.remote.add(place)
  await say(laptop, 's', 'one')
  await laptop.remote.sync()
  await eventually(async () => expect(await texts(desk, 's')).toEqual(['one']))

  await eventually(async () => expect((await desk.remote.status()).behind).toBe(0))
  const aside = join(scratch(), 'aside')
  renameSync(place, aside)
  await eventually(() => expect(failures.at(-1).message).toMatch(/is not there/))
  write(join(root, 'chat.jsonl'), '{"role":"user","content":"offline"}\n')
  await eventually(async () => expect((await desk.search('offline')).items).toHaveLength(1))
  renameSync(aside, place)
  await eventually(async () => {
    await laptop.remote.sync()
    expect((await laptop.search('offline')).items).toHaveLength(1)
  })
  stop.abort()
  await watching
  expect(readdirSync(place)).toHaveLength(2)
})

test('a watch reports a backup that is stuck, and keeps sending', async () => {
  const { desk, laptop, last } = await unread()
  writeFileSync(last, randomBytes(statSync(last).size))
  const reports = []
  const stop = new AbortController()
  const watching = laptop.watch({ remoteMs: 20, onRemoteSync: (report) => reports.push(report), signal: stop.signal })
  onTestFinished(() => stop.abort())
  await vi.waitFor(() => expect(reports.length).toBeGreaterThan(3), { timeout: 20_000 })
  expect(reports[3].warnings).toEqual(warned('refused', /is damaged/))
  await say(laptop, 'l', 'sent')
  await vi.waitFor(() => expect(reports.some(({ pushed }) => pushed === 1)).toBe(true), { timeout: 20_000 })
  stop.abort()
  await watching
  await desk.remote.sync()
  expect(await texts(desk, 'l')).toEqual(['sent'])
})
