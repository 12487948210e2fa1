import fs, { existsSync, readFileSync, rmSync, statSync, truncateSync } from 'node:fs'
import { syncBuiltinESMExports } from 'node:module'
import { dirname, join } from 'node:path'
import Sqlite from 'better-sqlite3'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { ensureFile, isSafeVersion, openWriter } from '../../src/engines/sqlite/open-file.js'
import { openJournal } from '../../src/index.js'
import { open } from '../support/engines.js'
import { code, say, texts } from '../support/messages.js'
import { scratch, tree, write } from '../support/scratch.js'

async function journalFile() {
  const path = join(scratch(), 'journal.db')
  const journal = await openJournal(path)
  await journal.session('chat').append(say('m1', 'needle in the log'))
  await journal.session('chat').append(say('m2'))
  await journal.close()
  return path
}

function run(path, sql) {
  const db = new Sqlite(path)
  try {
    db.exec(sql)
  } finally {
    db.close()
  }
}

function replaceBytes(path, from, to) {
  write(path, Buffer.from(readFileSync(path, 'latin1').replaceAll(from, to), 'latin1'))
}

test('works in memory', async () => {
  const journal = await open(':memory:')
  await journal.session('chat').append(say('m1'))
  await journal.rebuild()
  expect(await texts(journal.session('chat'))).toEqual(['m1'])
})

test('the journal, its WAL and a new folder are private', async () => {
  const path = join(scratch(), 'new', 'journal.db')
  await open(path)
  expect([path, `${path}-wal`, dirname(path)].map((file) => statSync(file).mode & 0o777)).toEqual([0o600, 0o600, 0o700])
})

test('every commit is synced, also after a reopening', async () => {
  const options = { readOnly: false, create: false, lockWaitMs: 100 }
  const writer = await openWriter(ensureFile(await journalFile(), options), options)
  expect([await writer.pragma('synchronous'), await writer.pragma('journal_mode')]).toEqual([2, 'wal'])
  writer.close()
})

test.each([
  "update events set payload = x'00'",
  "update events set codec = 'erased', payload = x''",
  'delete from events',
  'insert or replace into events select * from events',
])('the database refuses: %s', async (statement) => {
  const path = await journalFile()
  expect(() => run(path, statement)).toThrow('events are immutable')
})

test.each([
  ['text', 'journal_corrupt', (path) => write(path, 'not a database at all\n'.repeat(50))],
  ['one byte', 'journal_corrupt', (path) => write(path, 'x')],
  ['cut off', 'journal_corrupt', (path) => truncateSync(path, 8192)],
  ['from a newer release', 'journal_too_new', (path) => run(path, 'update journal set version = 99')],
  [
    'another database',
    'journal_corrupt',
    (path) => run(write(path, ''), 'pragma journal_mode = wal; create table notes (a)'),
  ],
  ['empty beside a WAL', 'journal_corrupt', (path) => write(path, '') && write(`${path}-wal`, 'frames')],
])('a file that is %s is refused and left untouched', async (_, expected, spoil) => {
  const path = await journalFile()
  spoil(path)
  const before = tree(dirname(path))
  for (const readOnly of [false, true]) expect(await code(openJournal(path, { readOnly }))).toBe(expected)
  expect(tree(dirname(path))).toEqual(before)
})

test('reading makes no journal', async () => {
  const path = join(scratch(), 'none.db')
  expect(await code(openJournal(path, { readOnly: true }))).toBe('journal_not_found')
  expect(existsSync(path)).toBe(false)
})

test.each([
  ['payload', 'needle in the log"', 'noodle in the log"', (journal) => journal.session('chat').transcript()],
  ['envelope', 'chat-rm1-m1', 'chat-rm9-m1', (journal) => journal.events()],
])('a changed byte in a %s is reported, not served', async (_, from, to, read) => {
  const path = await journalFile()
  replaceBytes(path, from, to)
  expect(await code(read(await open(path)))).toBe('journal_corrupt')
})

test.each(['sessions', 'transcript', 'usage', 'receipts', 'watermarks'])(
  'the table %s comes back from the log',
  async (table) => {
    const path = await journalFile()
    run(path, `drop table ${table}`)
    expect(await code(openJournal(path, { readOnly: true }))).toBe('projection_stalled')
    const session = (await open(path)).session('chat')
    expect(await session.append([say('m2'), say('m3')])).toMatchObject({ appended: 1, sequence: 3 })
    expect(await texts(session)).toEqual(['needle in the log', 'm2', 'm3'])
  },
)

test('a write to a WAL that was removed is not acknowledged', async () => {
  const path = await journalFile()
  const session = (await open(path)).session('chat')
  rmSync(`${path}-wal`)
  expect(await code(session.append(say('m3')))).toBe('io_error')
})

test('a held lock gives journal_busy without blocking the thread that holds it', async () => {
  const path = await journalFile()
  const [patient, hasty] = [await open(path), await open(path, { limits: { lockWaitMs: 20 } })]
  const holder = new Sqlite(path).exec('begin immediate')
  const waiting = patient.session('chat').append(say('m3'))
  expect(await code(hasty.session('chat').append(say('m4')))).toBe('journal_busy')
  holder.exec('rollback').close()
  expect((await waiting).appended).toBe(1)
})

test('releases of SQLite with the WAL-reset bug are known', () => {
  const versions = ['3.44.5', '3.44.6', '3.45.0', '3.50.6', '3.50.7', '3.51.2', '3.51.3', '3.53.0']
  expect(versions.filter(isSafeVersion)).toEqual(['3.44.6', '3.50.7', '3.51.3', '3.53.0'])
})

describe('a leftover WAL', () => {
  const COMMITS = 8
  const FRAME = 24 + 4096
  const frameAt = (index) => 32 + index * FRAME
  const flip = (wal, offset) => wal.fill(wal[offset] ^ 1, offset, offset + 1)

  /** The files as a kill leaves them. `spoil` gets the WAL, and for each append the offset at which its frames end. */
  async function killed(spoil = () => undefined) {
    const live = await journalFile()
    const session = (await open(live)).session('chat')
    const ends = []
    // The search index commits on a timer, and each commit here must be an append.
    vi.useFakeTimers({ toFake: ['setTimeout'] })
    for (let n = 0; n < COMMITS; n++) {
      await session.append(say(`w${n}`))
      ends.push(statSync(`${live}-wal`).size)
    }
    vi.useRealTimers()
    const wal = readFileSync(`${live}-wal`)
    const path = write(join(scratch(), 'journal.db'), readFileSync(live))
    write(`${path}-wal`, spoil(wal, ends) ?? wal)
    return path
  }

  test.each([
    ['a bit flipped in a page', (wal) => flip(wal, frameAt(2) + 100)],
    ['a bit flipped in a salt', (wal) => flip(wal, frameAt(2) + 9)],
    ['a bit flipped in the page that ends the last commit but one', (wal, ends) => flip(wal, ends.at(-2) - 1)],
    ['a bit flipped in the checksum that ends it', (wal, ends) => flip(wal, ends.at(-2) - FRAME + 17)],
    ['a bit flipped in its header', (wal) => flip(wal, 17)],
    ['its header zeroed', (wal) => wal.fill(0, 0, 32)],
    ['its first blocks zeroed', (wal) => wal.fill(0, 0, 16_384)],
  ])('with %s is refused and left untouched', async (_, spoil) => {
    const path = await killed(spoil)
    const before = tree(dirname(path))
    for (const readOnly of [false, true]) expect(await code(openJournal(path, { readOnly }))).toBe('journal_corrupt')
    expect(tree(dirname(path))).toEqual(before)
  })

  test.each([
    ['whole', COMMITS, (wal) => wal],
    ['cut off in its last commit', COMMITS - 1, (wal) => wal.subarray(0, wal.length - 100)],
    ['torn in its last commit', COMMITS - 1, (wal, ends) => wal.fill(0, ends.at(-1) - 2 * FRAME, ends.at(-1) - FRAME)],
  ])('that is %s opens with each commit that was synced', async (_, kept, spoil) => {
    const session = (await open(await killed(spoil))).session('chat')
    expect((await session.info()).messageCount).toBe(2 + kept)
  })

  test('is moved into the file before anything is written behind it', async () => {
    const path = await killed()
    const writer = await openWriter(path, { readOnly: false, create: false, lockWaitMs: 100 })
    const walBytes = statSync(`${path}-wal`).size
    writer.close()
    expect(walBytes).toBe(0)
  })

  test('that was started again, and still has the frames of its last round, opens', async () => {
    const path = await journalFile()
    const session = (await open(path)).session('chat')
    for (let n = 0; n < COMMITS; n++) await session.append(say(`w${n}`))
    run(path, 'pragma wal_checkpoint(restart)')
    await session.append(say('last'))
    expect((await texts((await open(path)).session('chat'))).at(-1)).toBe('last')
  })

  test('that is overwritten while it is checked opens', async () => {
    const path = await killed()
    const whole = readFileSync(`${path}-wal`)
    write(`${path}-wal`, Buffer.from(whole).fill(0, frameAt(2), frameAt(3)))
    // As a live writer does: by the time that the later frames are seen, the earlier one is there too.
    const close = fs.closeSync
    const spy = vi.spyOn(fs, 'closeSync').mockImplementationOnce((descriptor) => {
      close(descriptor)
      write(`${path}-wal`, whole)
    })
    syncBuiltinESMExports()
    onTestFinished(() => {
      spy.mockRestore()
      syncBuiltinESMExports()
    })
    expect((await (await open(path)).session('chat').info()).messageCount).toBe(2 + COMMITS)
  })
})
