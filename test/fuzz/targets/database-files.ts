import assert from 'node:assert/strict'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import Sqlite from 'better-sqlite3'
import { WalFile } from '../../../src/engines/sqlite/wal-file.js'
import { salvage } from '../../../src/recover.js'
import { Pages } from '../../../src/recovery/salvage/pages.js'
import { scanRecords } from '../../../src/recovery/salvage/scan-records.js'
import type { Chance } from '../chance.js'
import { mutateBytes } from '../mutate.js'
import { type Target, unlessRefused } from '../target.js'

const PAGE = 512
const [WAL_HEADER, FRAME_HEADER] = [32, 24]
const FRAME = FRAME_HEADER + PAGE

/** A database with interior pages, overflow chains and a freelist, and a WAL of several commits. */
function smallDatabase(path: string) {
  const db = new Sqlite(path)
  db.exec(`pragma page_size = ${PAGE}; pragma synchronous = off; create table t (id integer primary key, a, b)`)
  const put = (id) => db.prepare('replace into t values (?, ?, ?)').run(id, id * 1000, 'x'.repeat(id % 7 ? id : 1500))
  for (let id = 1; id <= 40; id++) put(id)
  db.exec('delete from t where id between 10 and 22; pragma journal_mode = wal')
  for (let id = 38; id <= 44; id++) put(id)
  const [file, log] = [readFileSync(path), readFileSync(`${path}-wal`)]
  db.close()
  // SQLite draws the salt, and a case must be the same in each run.
  for (const at of [16, ...framesIn(log).map((frame) => frame + 8)]) log.write('the salt', at)
  return { file, log: seal(log) }
}

const framesIn = (log: Buffer): number[] =>
  Array.from({ length: Math.floor((log.length - WAL_HEADER) / FRAME) }, (_, index) => WAL_HEADER + index * FRAME)

/** Makes every checksum right. */
function seal(log: Buffer): Buffer {
  if (log.length < WAL_HEADER) return log
  let [first, second] = [0, 0]
  const word = (at) => (log[3] & 1 ? log.readUInt32BE(at) : log.readUInt32LE(at))
  const add = (from, to) => {
    for (let at = from; at < to; at += 8) {
      first = (first + word(at) + second) >>> 0
      second = (second + word(at + 4) + first) >>> 0
    }
  }
  const store = (at) => log.writeUInt32BE(second, log.writeUInt32BE(first, at))
  add(0, 24)
  store(24)
  for (const at of framesIn(log)) {
    add(at, at + 8)
    add(at + FRAME_HEADER, at + FRAME)
    store(at + 16)
  }
  return log
}

/** Counts, sizes and pointers, where a page or a frame has them. A pointer may name its own page. */
function mutateFields(chance: Chance, original: Buffer, start: number, step: number): Buffer {
  const bytes = Buffer.from(original)
  const count = Math.floor((bytes.length - start) / step)
  chance.some(12, () => {
    const nth = chance.oneIn(8) ? 0 : chance.below(count)
    const offset = chance.pick([0, 0, 3, 4, 8, 10, 16, 20, 24, 28, 32, 103, step - 4, chance.below(step - 4)])
    const width = chance.pick([1, 2, 4, 4])
    const value = chance.pick([0, 1, 2, 10, 13, nth, nth + 1, chance.below(count + 2), step - 1, 2 ** 31, 2 ** 32 - 1])
    bytes.writeUIntBE(value % 256 ** width, (chance.oneIn(12) ? 0 : start + nth * step) + offset, width)
  })
  return bytes
}

async function scan(path: string) {
  const copy = { name: path, folder: '', pages: new Pages(path) }
  const records = []
  try {
    for await (const record of scanRecords(copy, { carve: [Buffer.from([0, 2])] })) records.push(record)
    assert.equal(typeof copy.pages.endsInDoubt, 'boolean')
  } finally {
    copy.pages.close()
  }
  return records
}

/** What a scan gives is in proportion to the file. */
export const pages: Target = ({ folder }) => {
  const { file } = smallDatabase(join(folder, 'pages.db'))
  return async (chance, home) => {
    const damaged = chance.oneIn(3) ? mutateBytes(chance, file) : mutateFields(chance, file, 0, PAGE)
    writeFileSync(join(home, 'db'), damaged)
    const values = (await scan(join(home, 'db'))).flatMap(({ cells }) => cells)
    assert.ok(values.reduce((sum, value) => sum + (value?.length ?? 1), 0) <= 64 * damaged.length)
  }
}

/** Unless its checksum was made right again, a frame with one bit changed never verifies, and its neighbours do. */
export const wal: Target = ({ folder }) => {
  const { file, log } = smallDatabase(join(folder, 'wal.db'))
  return async (chance, home) => {
    const path = join(home, 'db')
    const damaged = chance.oneIn(3) ? mutateBytes(chance, log) : mutateFields(chance, log, WAL_HEADER, FRAME)
    if (!chance.oneIn(5)) writeFileSync(path, file)
    writeFileSync(`${path}-wal`, chance.oneIn(2) ? seal(damaged) : damaged)
    await scan(path)

    const [flipped, hit] = [Buffer.from(log), chance.pick(framesIn(log))]
    flipped[hit + chance.pick([chance.below(8), 16 + chance.below(FRAME - 16)])] ^= 1 << chance.below(8)
    writeFileSync(`${path}-wal`, flipped)
    const failing = WalFile.use(`${path}-wal`, (wal) => [...wal.frames(wal.header)].filter(({ verifies }) => !verifies))
    assert.deepEqual(
      failing.map(({ offset }) => offset),
      [hit],
    )
  }
}

/** The whole way from damaged pages to a new journal, also for an agent's database whose rows have no hashes. */
export const salvaging: Target = ({ folder }) => {
  const files = ['journal.db', 'homes/hermes/.hermes/state.db'].map((name) => readFileSync(join(folder, name)))
  return async (chance, home) => {
    const file = chance.pick(files)
    const damaged = mutateFields(chance, file, 0, file.readUInt16BE(16))
    const written = [...damaged.keys()].filter((at) => damaged[at] !== 0)
    chance.some(100, () => damaged.writeUInt8(chance.below(256), chance.pick(written)))
    writeFileSync(join(home, 'db'), damaged)
    await unlessRefused(() => salvage(join(home, 'db'), { to: join(home, 'new.db') }))
  }
}
