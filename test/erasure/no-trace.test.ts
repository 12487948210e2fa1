import { readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { gzipSync } from 'node:zlib'
import { describe, expect, test } from 'vitest'
import { replay } from '../../src/index.js'
import { scanEvents, scanStored } from '../../src/log/event-queries.js'
import { unpack } from '../../src/log/event-row.js'
import { SLICE_BYTES } from '../../src/model/limits.js'
import { openLog } from '../sources/open-log.js'
import { allSessions, everything } from '../support/answers.js'
import { transcriptPath, turn, uuid } from '../support/claude-code.js'
import { zstd } from '../support/codex.js'
import { engines, open } from '../support/engines.js'
import { hermesDatabase } from '../support/hermes.js'
import { keptTexts } from '../support/kept-texts.js'
import { image } from '../support/media.js'
import { say } from '../support/messages.js'
import { jsonl, scratch, tree, write } from '../support/scratch.js'
import { seeded } from '../support/seeded.js'
import { sized } from '../support/soak.js'

const ROUNDS = Array.from({ length: sized({ quick: 1, soak: 2 }) }, (_, round) => round)

const utf16 = (text) => Buffer.from(text, 'utf16le')
const asUnicode = (text) => text.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)

/** A word at each end, which any escaping leaves as it is and the search index takes whole. */
function drawSecret(draw) {
  const from = (characters, length) => Array.from({ length }, () => characters[draw(0, characters.length - 1)]).join('')
  const ends = [from('bcdfghjklmnpqrstvwxz', 12), from('bcdfghjklmnpqrstvwxz', 12)]
  return { ends, secret: `${ends[0]}"${from([...'\\/\té🦭<{ '], draw(2, 6))}\\${ends[1]}` }
}

/** Puts the secret in every kind of place, as `[secret]`. Gives the sessions that have it. */
async function plant(journal, secret, draw) {
  const root = scratch()
  const said = `kept [${secret}] kept`
  const pieces = () => {
    const all: string[] = []
    for (let at = 0; at < said.length; at += all.at(-1).length) all.push(said.slice(at, at + draw(1, 9)))
    return all
  }
  const ids: string[] = []
  const file = (ending = 'jsonl') => {
    const sessionId = uuid(100 + ids.length)
    ids.push(sessionId)
    const lines = (...texts) => texts.map((text, nth) => turn(nth + 1, text, { sessionId }))
    const path = transcriptPath(root, sessionId).replace(/jsonl$/, ending)
    return { lines, path, side: (name) => join(dirname(path), sessionId, 'tool-results', name) }
  }
  const save = (path, content) => write(path, content) && journal.sync(root)

  const app = journal.session('app')
  await app.update({ title: said, metadata: { note: said, [said]: [said] } })
  await app.append([say('typed', said), say('nested', JSON.stringify({ v: JSON.stringify({ v: said }) }))])
  await app.append([
    {
      id: 'call',
      role: 'assistant',
      content: [{ type: 'tool_use', id: 't1', name: 'run', input: { access_id: said } }],
    },
    { id: 'result', role: 'user', content: [{ type: 'tool_result', tool_use_id: 't1', content: said }] },
    { role: 'user', content: said, timestamp: '2026-01-01T00:00:00Z' },
  ])
  const picture = { type: 'image', source: { type: 'base64', media_type: 'image/png', data: image('cat') } }
  for (const id of ['carrier', 'reference']) await app.append(say(id, [picture, { type: 'text', text: said }]))
  await app.append(say('large', `${'filler '.repeat(20_000)}${said}`))
  await app.record('noted', { said })
  await app.fork({ id: 'fork' })
  await app.append(say('rewound', said))
  await app.rewind({ from: 'rewound' })
  await app.update({ title: `later ${said}` })

  const strings = await journal.session('strings').startRun({ input: say('ask') })
  for (const piece of pieces()) {
    const written = strings.write(piece)
    if (draw(0, 1)) await written
  }
  await strings.fail(new Error(said))
  const parts = await journal.session('parts').startRun({ input: say('ask') })
  for (const delta of pieces()) {
    parts.write({ type: 'text-delta', id: 'one', delta })
    await parts.write({ type: 'text-delta', id: 'two', delta: 'kept' })
  }
  await parts.finish()

  const escaped = file()
  await save(escaped.path, jsonl(escaped.lines(said, 'HERE')).replace('HERE', asUnicode(said)))
  const rewritten = file()
  await save(rewritten.path, jsonl(rewritten.lines('kept', said)))
  await save(rewritten.path, jsonl(rewritten.lines('kept')))
  const torn = file()
  const whole = jsonl(torn.lines('kept', said))
  await save(torn.path, whole.slice(0, whole.indexOf('kept [') + draw(18, 19)))
  await save(torn.path, whole)

  const sided = file()
  write(sided.path, jsonl(sided.lines('kept')))
  // The first cut is between two stored pieces, and the second also between two passages of the search.
  for (const pieceCount of [1, 4]) {
    const filler = 'x'.repeat(pieceCount * SLICE_BYTES - draw(8, 30))
    write(sided.side(`cut-${pieceCount}.txt`), `${filler}${said}`)
  }
  write(sided.side('wide.txt'), utf16(`\uFEFF${'é'.repeat(SLICE_BYTES / 2 - draw(9, 30))}${said}`))
  write(sided.side('packed.txt.gz'), gzipSync(said, { level: 0 }))
  await save(sided.side('grown.txt'), said.slice(0, 18))
  await save(sided.side('grown.txt'), said)
  await save(sided.side('changed.txt'), `${said.slice(0, 18)} other`)
  await save(sided.side('changed.txt'), said)

  for (const [ending, encode] of [
    ['jsonl', (records) => utf16(`\uFEFF${jsonl(records)}`)],
    ['jsonl', (records) => utf16(jsonl(records)).swap16()],
    ['jsonl.gz', (records) => gzipSync(jsonl(records), { level: 0 })],
    ['jsonl.zst', (records) => zstd(jsonl(records))],
    ['json', (records) => JSON.stringify(records, null, 2)],
    ['json.gz', (records) => gzipSync(utf16(JSON.stringify(records)), { level: 0 })],
  ]) {
    const { path, lines } = file(ending)
    for (const texts of [[said], [said, said]]) await journal.sync(write(path, encode(lines(...texts))))
  }

  const database = join(scratch(), 'state.db')
  const hermes = hermesDatabase(database)
  hermes.session('document', { title: said, system_prompt_hash: 'h' })
  hermes.insert('system_prompts', { hash: 'h', prompt: said })
  hermes.say('document', said)
  hermes.say('document', Buffer.from(said))
  await journal.sync(database)

  await journal.session('clean').append(say('clean'))
  return { sessions: [...ids, 'app', 'document', 'fork', 'parts', 'strings'], runs: [strings.id, parts.id] }
}

/** All that a program can read, but for times and hashes. */
async function reads(journal, runs) {
  const all = { echo: await journal.read(keptTexts).select('text').orderBy('sessionId').orderBy('key').execute() }
  for (const { id, title, metadata, messageCount, usage } of await allSessions(journal)) {
    const { items } = await journal.session(id).transcript({ includeRewound: true })
    all[id] = { title, metadata, messageCount, usage, items: items.map(({ raw: _, ...message }) => message) }
  }
  for (const id of runs) {
    all[id] = ''
    for await (const { chunk } of journal.run(id).stream()) if (chunk.id !== 'two') all[id] += chunk.delta ?? chunk
  }
  return JSON.stringify(all)
}

/** The rows as they are stored, and all payloads as they are read, one after the other. */
async function logOf(target) {
  const { db } = await openLog(target)
  const [rows, payloads] = [[], []]
  for await (const row of scanStored(db, {})) rows.push(row)
  for await (const row of scanEvents(db, {})) payloads.push(unpack(row))
  return { rows, payloads: Buffer.concat(payloads) }
}

const bytesIn = (folder) => Buffer.from(Object.values(tree(folder)).join(''), 'latin1')

describe.each(engines)('an erased secret on $name', ({ name, target }) => {
  test.each(ROUNDS)(
    'leaves no trace in any place or read, and all else stays: round %i',
    { timeout: 120_000 },
    async (round) => {
      const draw = seeded(`no trace ${name} ${round}`)
      const { secret, ends } = drawSecret(draw)
      const forms = ends.flatMap((end) => [Buffer.from(end), utf16(end), Buffer.from(asUnicode(end))])
      const tracesIn = (content) => forms.filter((form) => Buffer.from(content).includes(form)).map(String)
      const [place, backup] = [target(), scratch()]
      const journal = await open(place, { projections: [keptTexts], reconcile: false })
      const { sessions, runs } = await plant(journal, secret, draw)
      await journal.backup(backup)
      const faults = async () =>
        (await journal.audit({ deep: true, backup })).items.filter(({ category }) => category !== 'note')
      const before = { faults: await faults(), reads: await reads(journal, runs), ...(await logOf(place)) }
      expect(tracesIn(before.payloads)).toHaveLength(forms.length)
      expect((await journal.search(ends[0])).items).not.toEqual([])

      const dry = await journal.erase({ text: secret })
      expect(await reads(journal, runs)).toBe(before.reads)
      const result = await journal.erase({ text: secret, yes: true })
      expect(result).toEqual({
        count: dry.count,
        sessions,
        blanked: [expect.stringMatching(/packed\.txt\.gz$/)],
        remaining: expect.objectContaining({ backups: [backup] }),
      })
      await journal.backup(backup)

      const expectGone = async (from, where) => {
        const read = await reads(from, runs)
        const withoutSecret = (text) => JSON.parse(text.replace(/kept \[.*?\] kept/g, 'kept [] kept'))
        expect(withoutSecret(read)).toEqual(withoutSecret(before.reads))
        expect(read.match(/kept \[.*?\] kept/g).filter((said) => !/\[\*+\]/.test(said))).toEqual([])
        expect(tracesIn(JSON.stringify(await everything((page) => from.events(page))))).toEqual([])
        expect(tracesIn((await logOf(where)).payloads)).toEqual([])
        for (const end of ends) expect((await from.search(end)).items).toEqual([])
        expect(await from.erase({ text: secret })).toMatchObject({ count: 0, sessions: [] })
      }
      await expectGone(journal, place)
      expect((await journal.search('kept', { sessionId: 'fork' })).items).not.toEqual([])

      const to = scratch()
      await journal.restore({ all: true, to })
      expect(tracesIn(bytesIn(to))).toEqual([])
      const side = Object.keys(tree(to)).filter((path) => /(cut-\d|grown|changed)\.txt$/.test(path))
      expect(side.map((path) => readFileSync(join(to, path), 'utf8').replace(/^x+/, ''))).toEqual(
        Array(4).fill(`kept [${'*'.repeat(Buffer.byteLength(secret))}] kept`),
      )

      // A compressed payload shows no text, so its own bytes are looked for too.
      const { rows } = await logOf(place)
      const blanked = before.rows.filter((row, nth) => row.codec === 'brotli' && rows[nth].payload.length === 0)
      expect(blanked.length).toBeGreaterThan(3)
      for (const bytes of [bytesIn(backup), ...(name === 'sqlite' ? [bytesIn(dirname(place))] : [])]) {
        expect(tracesIn(bytes)).toEqual([])
        expect(blanked.filter(({ payload }) => bytes.includes(payload)).map(({ position }) => position)).toEqual([])
      }

      expect(await faults()).toEqual(before.faults)
      await journal.rebuild()
      await expectGone(journal, place)
      const copy = join(scratch(), 'copy.db')
      await replay(backup, { to: copy })
      await expectGone(await open(copy, { projections: [keptTexts], reconcile: false }), copy)
    },
  )
})
