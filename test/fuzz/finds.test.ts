import { existsSync, readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import Sqlite from 'better-sqlite3'
import { describe, expect, test } from 'vitest'
import { AGENTS, FORMATS } from '../../src/agents/agents.js'
import { childOf } from '../../src/agents/claude-code/repair.js'
import { movedWorkspace } from '../../src/agents/copilot-cli/workspace.js'
import { partOf } from '../../src/agents/openclaw/transcript.js'
import { readTime } from '../../src/formats/read-time.js'
import { findSecrets } from '../../src/formats/secrets/findings.js'
import { replay } from '../../src/index.js'
import { rowHash } from '../../src/log/event-row.js'
import { splitBoilerplate, withParts } from '../../src/model/boilerplate.js'
import { hasChangedNumber } from '../../src/model/exact-json.js'
import {
  decodeSegment,
  encodeSegment,
  MANIFEST,
  readManifest,
  writeManifest,
} from '../../src/recovery/backup/segment.js'
import { folderPlace } from '../../src/recovery/places/folder.js'
import { Pages } from '../../src/recovery/salvage/pages.js'
import { readHead } from '../../src/remote/machines.js'
import { programOf } from '../../src/sources/hook/hook-command.js'
import { hookInSettings } from '../../src/sources/hook/hook-settings.js'
import { addMember } from '../../src/sources/hook/json-edits.js'
import { olderFiles, text } from '../agents/opencode/store.js'
import { saveFiles } from '../agents/sample.js'
import { open } from '../support/engines.js'
import { webuiMessage, webuiSession } from '../support/hermes.js'
import { header, ONE } from '../support/openclaw.js'
import { asks } from '../support/pi.js'
import { jsonl, scratch, write } from '../support/scratch.js'

const TOO_DEEP = `{"a":${'['.repeat(100_000)}${']'.repeat(100_000)}}`

test('settings that nest too deeply to be edited are refused, and left as they are', async () => {
  const path = write(join(scratch(), 'settings.json'), TOO_DEEP)
  await expect(hookInSettings(AGENTS[0].hook, path).install('run')).rejects.toThrow('nests deeper than 256 levels')
  expect(readFileSync(path, 'utf8')).toBe(TOO_DEEP)
})

test('a text of many megabytes overflows no pattern', async () => {
  const long = 'x'.repeat(9_000_000)
  const start = `{"a\\"b":"${long}"`
  expect(addMember(`${start}}`, [], 1, 'c').slice(start.length)).toBe(',"c":1}')
  const digits = '1'.repeat(9_000_000)
  expect(readTime(digits)).toBeUndefined()
  expect(hasChangedNumber(`[${digits}]`)).toBe(true)
  expect(await findSecrets(`Bearer ${long}`)).toEqual([])
  expect(programOf(long)).toBeUndefined()
  const fork = { type: 'session.info', data: { infoType: 'fork', message: `Forked from "${long}` } }
  expect(FORMATS.named('copilot-cli').read(fork, {}).parent).toBeUndefined()
  expect(movedWorkspace(`cwd: /a${'\n'.repeat(9_000_000)}`, '/b').trim()).toBe('cwd: "/b"')
})

test("the version of a page that goes with another is found without going through all of a WAL's", () => {
  const path = join(scratch(), 'db')
  const db = new Sqlite(path)
  db.exec('pragma page_size = 512; pragma journal_mode = wal; pragma synchronous = off; create table t (a)')
  for (let version = 1; version <= 500; version++) db.pragma(`user_version = ${version}`)
  const pages = new Pages(path)
  const from = pages.at(pages.slots - 101)
  let reads = 0
  const frame = new Proxy(from.frame, { get: (holder, key) => ++reads && holder[key] })
  expect(pages.read(pages.find(1, { ...from, frame })).readUInt32BE(60)).toBe(400)
  expect(reads).toBeLessThan(20)
  pages.close()
  db.close()
})

test('OpenClaw: a parent that is longer than any path is none', () => {
  const parentOf = (parentSession) => partOf('s', [{ type: 'session', parentSession }], () => {}).parent?.id
  expect(parentOf('/sessions/one-topic-7.jsonl')).toBe('one')
  expect(parentOf(`/${'-topic-'.repeat(1000)}`.concat('.jsonl'))).toBeUndefined()
})

describe('a time or an id that has no primitive value', () => {
  const odd = { toString: null }
  const entry = (session_id) => ({ session_id, updated_at: odd, pinned: [odd] })
  const asked = (id) => [{ id, role: 'user', time: { created: odd } }, text(id)]
  const stored = olderFiles({ id: 'ses_a', time: { created: odd } }, [asked('msg_a'), asked('msg_b')])

  test.each([
    [
      '.hermes/webui/sessions',
      {
        '_index.json': JSON.stringify([entry('a'), entry('b')]),
        'a.json': JSON.stringify(webuiSession([webuiMessage(1)], { session_id: 'a' })),
        'b.json': JSON.stringify(webuiSession([webuiMessage(1)], { session_id: 'b' })),
      },
    ],
    ['.local/share/opencode/storage', { ...stored, 'part/msg_a/prt_odd.json': JSON.stringify({ id: odd }) }],
    [
      '.openclaw/agents/main/sessions',
      {
        'sessions.json': JSON.stringify({ 'agent:main:main': { sessionId: ONE, updatedAt: odd } }),
        [`${ONE}.jsonl`]: jsonl([header(ONE, { version: 3 }), asks(1, 'hello')]),
      },
    ],
  ])('is synced and restored from %s', async (name, files) => {
    const folder = join(scratch(), name)
    saveFiles(folder, files)
    const journal = await open(':memory:')
    expect((await journal.sync(folder)).warnings).toEqual([])
    rmSync(folder, { recursive: true })
    await journal.restore({ ids: (await journal.sessions()).items.map(({ id }) => id) })
    expect(Object.keys(files).filter((file) => !existsSync(join(folder, file)))).toEqual([])
  })

  test("is a parent like any other in a repaired copy of Claude Code's", () => {
    expect(childOf({ uuid: odd }, 'user', {})).toMatchObject({ parentUuid: odd, uuid: expect.any(String) })
  })
})

test('the work on boilerplate is in proportion to the parts of a message', () => {
  let reads = 0
  const counted = (list) => new Proxy(list, { get: (holder, key) => ++reads && holder[key] })
  const parts = Array.from({ length: 300 }, () => ({ type: 'text', text: 'note' }))
  const boilerplate = counted(parts.map((_, part) => ({ part, start: 0, end: 4, label: 'note' })))
  const message = { role: 'user', parts, boilerplate }
  expect(splitBoilerplate(message)).toEqual(parts.map(() => ({ type: 'boilerplate', label: 'note', text: 'note' })))
  expect(withParts(message, counted(parts.slice(1))).boilerplate).toHaveLength(299)
  expect(reads).toBeLessThan(20 * parts.length)
})

describe('a backup whose checksums are right', () => {
  async function backedUp() {
    const journal = await open(':memory:')
    for (const id of ['one', 'two']) await journal.session(id).append([{ role: 'user', content: id }])
    const place = folderPlace(scratch())
    await journal.backup(place.location)
    const replayed = () => replay(place.location, { to: join(scratch(), 'new.db') })
    return { journal, place, manifest: await readManifest(place), replayed }
  }

  test.each([
    { format: { toString: null } },
    { segments: null },
    { segments: [null] },
    { heads: { one: null } },
    { position: 'last' },
  ])('is replayed without a manifest that has %j', async (change) => {
    const { journal, place, manifest, replayed } = await backedUp()
    await writeManifest(place, { ...manifest, ...change })
    expect(await replayed()).toMatchObject({ sessions: 2, warnings: [expect.stringContaining('missing or damaged')] })
    await expect(journal.backup(place.location)).rejects.toThrow('missing or damaged')
  })

  test.each([{ type: 'session.updated' }, { header: '{"format":{"toString":null}}' }])(
    'is refused with the position of an event that has %j',
    async (change) => {
      const { journal, place, replayed } = await backedUp()
      await journal.session('two').append(['a', 'b'].map((content) => ({ role: 'user', content })))
      await journal.backup(place.location)
      const { file } = (await readManifest(place)).segments.at(-1)
      const rows = [...decodeSegment(await place.get(file))]
      const forged = { ...rows.at(-1), ...change }
      await place.put(file, encodeSegment(place, rows.with(-1, { ...forged, hash: rowHash(forged) })).content)
      const message = expect.stringContaining(`position ${forged.position} `)
      await expect(replayed()).rejects.toMatchObject({ code: 'journal_corrupt', message })
    },
  )

  test.each([{ owner: ['a', 'b'] }, { type: { toString: null } }, { header: '{' }])(
    'loses only the event that has %j',
    async (change) => {
      const { place, manifest, replayed } = await backedUp()
      const [{ file }] = manifest.segments
      const rows = [...decodeSegment(await place.get(file))]
      const forged = { ...rows.at(-1), ...change }
      await place.put(file, encodeSegment(place, rows.with(-1, { ...forged, hash: rowHash(forged) })).content)
      expect((await replayed()).lost).toMatchObject([{ from: forged.position, to: forged.position }])
    },
  )
})

test('a manifest or a head that nests too deeply to be summed is damaged', async () => {
  const place = folderPlace(scratch())
  for (const name of [MANIFEST, 'head.json']) await place.put(name, Buffer.from(TOO_DEEP))
  expect(await readManifest(place)).toBeUndefined()
  await expect(readHead({ place, folder: '' })).rejects.toThrow('does not match its checksum')
})
