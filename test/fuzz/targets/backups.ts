import assert from 'node:assert/strict'
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { openJournal } from '../../../src/index.js'
import { rowHash, sha256 } from '../../../src/log/event-row.js'
import { DEFAULT_LIMITS } from '../../../src/model/limits.js'
import { replay } from '../../../src/recover.js'
import { decodeSegment, encodeSegment, MANIFEST } from '../../../src/recovery/backup/segment.js'
import { folderPlace } from '../../../src/recovery/places/folder.js'
import { folderOf, Problem, readHead } from '../../../src/remote/machines.js'
import { BackupReader, Diverged } from '../../../src/remote/read-backup.js'
import type { Chance } from '../chance.js'
import { mutateBytes, mutateValue, toJson } from '../mutate.js'
import { type Target, unlessRefused } from '../target.js'

const WORDS = [
  '{"position":',
  ',"stored":',
  '}\n',
  'brotli',
  'plain',
  'erased',
  'replaced',
  'omitted',
  'session.purged',
]

function readBackup(folder: string) {
  const { checksum: _, ...manifest } = JSON.parse(readFileSync(join(folder, 'backup', MANIFEST), 'utf8'))
  const content = readFileSync(join(folder, 'backup', manifest.segments[0].file))
  return { manifest, content, rows: [...decodeSegment(content)] }
}

/** A segment with other values in some envelopes, under hashes that are right. */
function forge(chance: Chance, rows): Buffer {
  const pieces = rows.flatMap(({ payload, position, ...rest }) => {
    const envelope = { position, ...rest, stored: payload.length }
    const column = chance.pick(['header', 'meta'])
    const inner = () => ({ ...envelope, [column]: toJson(mutateValue(chance, JSON.parse(envelope[column]), WORDS)) })
    const change = envelope[column] && chance.oneIn(2) ? inner : () => mutateValue(chance, envelope, WORDS)
    const forged = chance.oneIn(rows.length) ? change() : envelope
    const hash = typeof forged.version === 'number' ? rowHash(forged) : envelope.hash
    return [Buffer.from(`\n${toJson({ ...forged, hash })}\n`), payload]
  })
  return Buffer.concat(pieces)
}

function writeSealed(chance: Chance, path: string, content: object): void {
  const value = chance.oneIn(2) ? JSON.parse(JSON.stringify(mutateValue(chance, content, WORDS))) : content
  const bytes = Buffer.from(toJson({ ...value, checksum: sha256(JSON.stringify(value)).slice(0, 32) }))
  writeFileSync(path, chance.oneIn(10) ? mutateBytes(chance, bytes, WORDS) : bytes)
}

function writeBackup(chance: Chance, folder: string, manifest, rows): void {
  mkdirSync(folder)
  const [content, [{ first, last, file }]] = [forge(chance, rows), manifest.segments]
  const segment = {
    first,
    last,
    bytes: content.length,
    file: file.replace(/\w{16}(?=\.)/, sha256(content).slice(0, 16)),
  }
  writeFileSync(join(folder, segment.file), content)
  writeSealed(chance, join(folder, MANIFEST), { ...manifest, segments: [segment] })
}

/** A damaged segment gives every row whose bytes are still there, and none that was not written. */
export const segments: Target = ({ folder }) => {
  const { content, rows } = readBackup(folder)
  const place = folderPlace(folder)
  const bytesOf = (row) => {
    const alone = encodeSegment(place, [row]).content
    return alone.subarray(alone.indexOf('\n') + 1)
  }
  return (chance) => {
    const damaged = mutateBytes(chance, content, WORDS)
    const hashes = [...decodeSegment(damaged)].map(({ hash }) => hash)
    assert.ok(hashes.every((hash) => rows.some((row) => row.hash === hash)))
    for (const row of rows) assert.ok(hashes.includes(row.hash) || !damaged.includes(bytesOf(row)))

    const forged = forge(chance, rows).toString('latin1')
    const lengths = forged.replace(/"stored":\d+/g, (stored) =>
      chance.oneIn(4) ? `"stored":${chance.pick([-1, -1000, 0, 1, 2 ** 40])}` : stored,
    )
    assert.ok([...decodeSegment(Buffer.from(lengths, 'latin1'))].length <= rows.length)
  }
}

/** A backup with wrong values under right checksums is replayed or refused, and added to or refused. */
export const backup: Target = ({ folder }) => {
  const { manifest, rows } = readBackup(folder)
  return async (chance, home) => {
    writeBackup(chance, join(home, 'backup'), manifest, rows)
    await unlessRefused(() => replay(join(home, 'backup'), { to: join(home, 'new.db') }))
    copyFileSync(join(folder, 'journal.db'), join(home, 'journal.db'))
    const journal = await openJournal(join(home, 'journal.db'), { reconcile: false })
    await unlessRefused(() => journal.backup(join(home, 'backup'))).finally(() => journal.close())
  }
}

/** Another machine's head, manifest and segment, as they are once decrypted: rows come in order, or there is a `Problem`. */
export const remote: Target = ({ folder }) => {
  const { manifest, rows } = readBackup(folder)
  const { format, position, hash, updatedAt } = manifest
  const shared = { writer: 'writer', omits: { other: 1 } }
  const lost = [{ from: 2, to: 2 }]
  const head = { ...shared, format, position, hash, updatedAt, name: 'a', holds: {}, lost, segments: 1, listing: 'a' }
  return async (chance, home) => {
    const machine = { folder: folderOf('writer'), place: folderPlace(join(home, 'backup')) }
    writeBackup(chance, machine.place.location, { ...manifest, ...shared }, rows)
    writeSealed(chance, join(machine.place.location, 'head.json'), head)
    const start = chance.pick([{ position: 0, hash: null }, chance.pick(rows)])
    const read = async () => {
      const reader = new BackupReader({ ...machine, head: await readHead(machine) }, DEFAULT_LIMITS)
      let last = start.position
      for await (const row of reader.rowsAfter(start)) {
        assert.ok(Number.isSafeInteger(row.position) && row.position > last && rowHash(row) === row.hash)
        last = row.position
      }
    }
    await unlessRefused(() =>
      read().catch((error) => error instanceof Problem || error instanceof Diverged || Promise.reject(error)),
    )
  }
}
