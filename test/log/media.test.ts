import { createHash } from 'node:crypto'
import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { setTimeout } from 'node:timers/promises'
import Sqlite from 'better-sqlite3'
import { describe, expect, test } from 'vitest'
import { defineProjection, replay, salvage } from '../../src/index.js'
import { eventsAt, scanStored } from '../../src/log/event-queries.js'
import { unpack } from '../../src/log/event-row.js'
import { canonicalJson, eventDigest } from '../../src/model/ids.js'
import { appendTombstones } from '../../src/sessions/lifecycle/purge.js'
import { submit } from '../../src/sessions/session-command.js'
import { openLog } from '../sources/open-log.js'
import { engines, open } from '../support/engines.js'
import { image, timesStored } from '../support/media.js'
import { code, say } from '../support/messages.js'
import { scratch } from '../support/scratch.js'
import { seeded } from '../support/seeded.js'

const [CAT, DOG] = [image('cat'), image('dog')]
const sha256 = (text) => createHash('sha256').update(text).digest('hex')
const asUrl = (data) => `data:image/png;base64,${data}`

/** Odd numbers take OpenAI's form, a data URL, and even ones Anthropic's, bare base64. */
function prompt(number, data = CAT) {
  const picture =
    number % 2
      ? { type: 'image_url', image_url: { url: asUrl(data) } }
      : { type: 'image', source: { type: 'base64', media_type: 'image/png', data } }
  return say(`m${number}`, [{ type: 'text', text: `Look ${number}` }, picture])
}
const PROMPTS = [1, 2, 3, 4].map((number) => prompt(number))

async function chat(journal, id = 'chat') {
  const session = journal.session(id)
  await session.append(say('m0', 'Hello'))
  for (const message of PROMPTS) await session.append(message)
  return session
}

const rawOf = async (session) => (await session.transcript()).items.map(({ raw }) => raw)
const WHOLE = [say('m0', 'Hello'), ...PROMPTS]
const findings = async (journal) =>
  (await journal.audit({ deep: true })).items.filter(({ kind }) => /damaged|projection|lost/.test(kind))
const filesOf = (folder) => readdirSync(folder).map((name) => readFileSync(join(folder, name), 'latin1'))

async function rowsOf(target) {
  const rows = []
  for await (const row of scanStored((await openLog(target)).db, {})) rows.push(row)
  return rows
}

describe.each(engines)('media on $name', ({ target: newTarget }) => {
  test('is stored once in a session, and comes back wherever its messages do', async () => {
    const pictures = defineProjection({
      name: 'pictures',
      version: 1,
      columns: { hash: 'text' },
      evolve(rows, { messages }) {
        for (const { id, parts } of messages) if (parts[1]) rows.put(id, { hash: sha256(parts[1].data) })
      },
    })
    const target = newTarget()
    const writer = await open(target)
    await chat(writer)
    expect(await timesStored(target, CAT)).toBe(1)

    const journal = await open(target, { projections: [pictures] })
    const session = journal.session('chat')
    for (let read = 0; read < 3; read++) expect(await rawOf(session)).toEqual(WHOLE)
    expect((await session.transcript({ ids: ['m4'] })).items[0].raw).toEqual(PROMPTS[3])
    expect((await session.records()).items).toEqual(WHOLE)
    const recordsOf = (events) => events.flatMap(({ data }) => data.records)
    expect(recordsOf((await journal.events()).items)).toEqual(WHOLE)
    for await (const event of journal.subscribe({ after: 4 })) {
      expect(recordsOf([event])).toEqual([PROMPTS[3]])
      break
    }
    for (const as of ['anthropic', 'openai', 'ai-sdk'])
      expect(JSON.stringify(await session.context({ as })).split(CAT)).toHaveLength(5)
    let exported = ''
    for await (const piece of session.export({ format: 'jsonl' })) exported += piece
    expect(exported.split(CAT)).toHaveLength(5)
    expect((await journal.read(pictures).selectAll().execute()).map(({ hash }) => hash)).toEqual(
      PROMPTS.map(() => sha256(CAT)),
    )
    expect((await journal.search('look')).items).toHaveLength(4)

    expect(await findings(journal)).toEqual([])
    await journal.rebuild()
    await session.append(prompt(5))
    expect(await timesStored(target, CAT)).toBe(1)
    await chat(journal, 'other')
    expect(await timesStored(target, CAT)).toBe(2)
  })

  test('is shared between runs, own events and messages, also within one event or one commit', async () => {
    const target = newTarget()
    const journal = await open(target)
    const session = journal.session('chat')
    const run = await session.startRun({ input: say('q', 'Draw') })
    const chunk = { type: 'file', url: asUrl(CAT), thumbnail: CAT }
    await run.write(chunk)
    await run.write(chunk)
    await run.finish(prompt(1))
    await Promise.all([session.append(prompt(2, DOG)), session.append([prompt(3, DOG), prompt(4)])])
    await session.record('avatar.set', DOG)
    expect([await timesStored(target, CAT), await timesStored(target, DOG)]).toEqual([1, 1])

    const reader = await open(target, { readOnly: true })
    const chunks = []
    for await (const piece of reader.run(run.id).stream()) chunks.push(piece.chunk)
    expect(chunks).toEqual([chunk, chunk])
    expect((await rawOf(reader.session('chat'))).slice(1)).toEqual([
      prompt(1),
      prompt(2, DOG),
      prompt(3, DOG),
      prompt(4),
    ])
    expect((await reader.events({ type: 'avatar.set' })).items[0].data).toBe(DOG)
    expect(await findings(journal)).toEqual([])
  })

  test('takes no part in ids: they come from the whole content, and a retry stores nothing', async () => {
    const journal = await open(newTarget())
    const session = await chat(journal)
    for (const { id, sequence, data } of (await journal.events()).items) {
      const digest = eventDigest(
        'chat',
        sequence,
        'messages.appended',
        { format: 'native' },
        sha256(canonicalJson(WHOLE[sequence - 1])),
      )
      expect(id).toBe(`chat-r${data.records[0].id}-${data.records[0].id}.${digest}`)
    }
    expect(await session.append(PROMPTS)).toMatchObject({ appended: 0, duplicates: 4 })
    const keyed = () => session.append({ ...prompt(5), id: undefined }, { idempotencyKey: 'once' })
    expect((await keyed()).eventId).toBe((await keyed()).eventId)
    expect(await session.append(prompt(4, DOG))).toMatchObject({ appended: 1, sequence: 7 })
  })

  test('never changes a value: random JSON, with media and what looks like references to it, comes back exactly', async () => {
    const target = newTarget()
    const session = await chat(await open(target))
    const referring = unpack((await rowsOf(target)).at(-1)).toString()
    const draw = seeded('media')
    const pick = (items) => items[draw(0, items.length - 1)]
    const [short, long] = [CAT.slice(0, 16_383), CAT.slice(0, 16_384)]
    const texts = [
      ...[
        short,
        long,
        CAT,
        DOG,
        asUrl(long),
        `data:é;base64,${long}`,
        `data:\n;base64,${long}`,
        `"${long}`,
        `${long}"`,
      ],
      ...[`\\${long}`, `${long}\\`, `\n${long}`, `${long}é`, JSON.stringify({ data: long }), ':', '"', '\\', 'é', ''],
      ...['1e999', '__proto__', '7', referring, sha256(CAT)],
    ]
    const leaves = [...texts, 1e308, null, JSON.parse(referring.split('\n')[0]), { mediaBytes: 1 }, Array(9000).fill(1)]
    const value = (depth) => {
      if (depth === 0 || draw(0, 3) === 0) return pick(leaves)
      const members = Array.from({ length: draw(1, 3) }, () => [pick(texts), value(depth - 1)])
      return draw(0, 1) ? Object.fromEntries(members) : members.map(([, member]) => member)
    }
    const records = Array.from({ length: 120 }, (_, index) => ({ id: `r${index}`, value: value(3) }))
    for (let at = 0; at < records.length; at += 6) await session.append(records.slice(at, at + 6))

    const { items } = await (await open(target, { readOnly: true })).session('chat').records()
    const exactly = (record) => sha256(JSON.stringify(record))
    expect(items.slice(WHOLE.length).map(exactly)).toEqual(records.map(exactly))
    expect(await code(session.append({ value: Number.POSITIVE_INFINITY }))).toBe('invalid_input')
  })

  test('takes room in the cache once, however many messages have it', async () => {
    const target = newTarget()
    const session = (await open(target)).session('chat')
    const large = image('large', 300_000)
    for (let number = 1; number <= 12; number++) await session.append(prompt(number, large))
    const { slices } = await openLog(target, { cacheBytes: 2_000_000 })
    const read = async () => (await slices.reader()).cached.eventsAt(Array.from({ length: 12 }, (_, at) => at + 1))
    const [first, second] = [await read(), await read()]
    expect(second.filter((event) => first.includes(event))).toHaveLength(12)
    expect(new Set(first.flatMap(({ sharedTexts }) => sharedTexts)).size).toBe(2)
  })

  test('outlasts a rewind of its first message, and in a fork the purge of the parent', async () => {
    const target = newTarget()
    const journal = await open(target)
    const session = await chat(journal)
    const fork = await session.fork({ id: 'fork' })
    await session.rewind({ from: 'm1', append: prompt(9) })
    expect(await rawOf(session)).toEqual([WHOLE[0], prompt(9)])
    expect(await timesStored(target, CAT)).toBe(2)

    await session.purge()
    expect(await timesStored(target, CAT)).toBe(1)
    expect(await rawOf((await open(target, { readOnly: true })).session('fork'))).toEqual(WHOLE)
    await fork.purge()
    const log = await openLog(target)
    expect(await log.db.selectFrom('media').selectAll().execute()).toEqual([])
    const left = JSON.stringify(await rowsOf(target)) + (target.includes('://') ? '' : filesOf(dirname(target)))
    expect([left.includes(CAT.slice(500, 540)), left.includes(sha256(CAT))]).toEqual([false, false])
    await journal.rebuild()
    expect(await findings(journal)).toEqual([])
  })

  test('whose carrier a purge has just erased reads as erased, not as damaged', async () => {
    const target = newTarget()
    const journal = await open(target)
    await chat(journal)
    const log = await openLog(target)
    await submit({ log, sessionId: 'chat' }, {}, appendTombstones())
    const erased = { codec: 'erased', payload: Buffer.alloc(0) }
    await log.engine.write(({ db }) => db.updateTable('events').set(erased).where('position', '=', 2).execute())
    const events = await eventsAt(log, [3, 4, 5])
    expect(events.map(({ type }) => type)).toEqual(['erased', 'erased', 'erased'])
  })

  test('does not keep the text beside it from a sink', async () => {
    const target = newTarget()
    const sent = []
    const sinks = [{ name: 'notes', deliver: async ({ content }) => void sent.push(content) }]
    const journal = await open(target, { sinks })
    await chat(await open(target))
    await journal.outbox.drain()
    expect(new Set(sent.join().match(/Look \d/g)).size).toBe(4)
  })

  test('goes with a session that is pruned', async () => {
    const target = newTarget()
    const journal = await open(target)
    await chat(journal)
    await setTimeout(20)
    await journal.prune({ olderThan: 1, purge: true, yes: true })
    expect(await timesStored(target, CAT)).toBe(0)
  })

  test('is once in a backup, comes back in a replay, and leaves the backup after a purge', async () => {
    const [folder, to] = [join(scratch(), 'backup'), newTarget()]
    const journal = await open(newTarget())
    const session = await chat(journal)
    await journal.backup(folder)
    expect(filesOf(folder).join().split(CAT)).toHaveLength(2)

    expect(await replay([folder], { to })).toMatchObject({ events: 5, lost: [], warnings: [] })
    const replayed = await open(to)
    expect(await rawOf(replayed.session('chat'))).toEqual(WHOLE)
    await replayed.session('chat').append(prompt(5))
    expect(await timesStored(to, CAT)).toBe(1)
    expect(await findings(replayed)).toEqual([])

    await session.purge()
    await journal.backup(folder)
    expect(filesOf(folder).join().split(CAT)).toHaveLength(1)
  })

  test('whose carrier is lost is reported, its messages are kept with a note, and another copy brings it back', async () => {
    const [folder, good, to] = [join(scratch(), 'backup'), join(scratch(), 'good'), newTarget()]
    const journal = await open(newTarget())
    await chat(journal)
    await journal.backup(folder)
    cpSync(folder, good, { recursive: true })
    damage(segmentIn(folder))

    await expectLoss(await replay([folder], { to }), to)
    const merged = newTarget()
    expect(await replay([to, good], { to: merged })).toMatchObject({ lost: [], warnings: [] })
    expect((await rawOf((await open(merged)).session('chat'))).slice(0, 5)).toEqual(WHOLE)
  })

  test('that is lost is sent to no model API as a file, which would fail every request', async () => {
    const session = (await open(newTarget())).session('chat')
    const note = `[lost media: sha256 ${sha256(CAT)}]`
    await session.append([
      prompt(2, note),
      { role: 'user', parts: [{ inlineData: { mimeType: 'image/png', data: note } }] },
    ])
    for (const as of ['anthropic', 'openai', 'openai-responses', 'gemini', 'ai-sdk'])
      expect(JSON.stringify(await session.context({ as })).split('[Attachment image/png]'), as).toHaveLength(3)
  })

  test("stays a tenant's through a backup and a replay, with its charge, also as a note for what is lost", async () => {
    const [folder, whole, partial] = [join(scratch(), 'backup'), newTarget(), newTarget()]
    const journal = await open(newTarget())
    const session = await chat(journal.forTenant('acme'))
    const usage = { inputTokens: 7, outputTokens: 3 }
    await session.append({ ...prompt(5), role: 'assistant' }, { usage, model: 'painter' })
    const { items: charges } = await journal.ledger()
    expect(charges).toMatchObject([{ tenant: 'acme', model: 'painter', usage }])
    await journal.backup(folder)
    await replay([folder], { to: whole })
    damage(segmentIn(folder))
    await replay([folder], { to: partial })

    for (const [to, data] of [
      [whole, CAT],
      [partial, `[lost media: sha256 ${sha256(CAT)}]`],
    ]) {
      const replayed = await open(to)
      const { items } = await replayed.forTenant('acme').events({ after: 4, limit: 1 })
      expect(items[0].data.records).toEqual([prompt(4, data)])
      expect((await rawOf(replayed.forTenant('acme').session('chat'))).at(-2)).toEqual(prompt(4, data))
      expect((await replayed.ledger()).items).toEqual(charges)
      expect((await replayed.forTenant('other').events()).items).toEqual([])
    }
  })

  test('in rows of format 2 stands beside rows of format 1, which stay as they were, and the backup says so', async () => {
    const folder = scratch()
    cpSync('test/fixtures/format-1', folder, { recursive: true })
    const [path, backup] = [join(folder, 'journal.db'), join(folder, 'backup')]
    const formats = () => [
      JSON.parse(readFileSync(join(backup, 'manifest.json'), 'utf8')).format,
      Math.max(...filesOf(backup).map((text) => Number(/^session-journal segment (\d+)/.exec(text)?.[1] ?? 0))),
    ]
    const before = new Sqlite(path)
    const old = before.prepare('select * from events').all()
    before.close()
    expect(await replay([path], { to: newTarget() })).toMatchObject({ events: old.length, lost: [] })

    await (await open(path, { readOnly: true })).backup(backup)
    expect(formats()).toEqual([1, 1])
    const journal = await open(path, { reconcile: false })
    await chat(journal, 'pictures')
    await journal.backup(backup)
    expect(formats()).toEqual([2, 2])

    const to = newTarget()
    expect(await replay([backup], { to })).toMatchObject({ lost: [] })
    const rows = await rowsOf(to)
    expect(rows.slice(0, old.length)).toEqual(old)
    expect(new Set(rows.slice(old.length).map(({ version }) => version))).toEqual(new Set([2]))
    const replayed = await open(to, { reconcile: false })
    expect(await rawOf(replayed.session('pictures'))).toEqual(WHOLE)
    expect(await findings(replayed)).toEqual([])
  })
})

const segmentIn = (folder) =>
  join(
    folder,
    readdirSync(folder).find((name) => name.endsWith('.segment')),
  )

/** Changes one letter of the image in a file. */
function damage(path) {
  const bytes = readFileSync(path)
  bytes[bytes.indexOf(CAT.slice(100, 120))] ^= 1
  writeFileSync(path, bytes)
}

async function expectLoss(report, to) {
  expect(report.lost).toEqual([{ from: 2, to: 2, sessions: ['chat'] }])
  expect(report.warnings).toContainEqual(expect.stringContaining('"chat" stored media for 3 of the later ones'))
  const journal = await open(to)
  const { items } = await journal.session('chat').transcript()
  expect(items.map(({ text }) => text)).toEqual(['Hello', 'Look 2', 'Look 3', 'Look 4'])
  expect(items[1].raw).toEqual(prompt(2, `[lost media: sha256 ${sha256(CAT)}]`))
  const reported = (await findings(journal)).map(({ kind, position }) => `${kind} ${position}`)
  expect(reported.sort()).toEqual([2, 3, 4, 5].map((position) => `lost_events ${position}`))
  await journal.session('chat').append(prompt(5))
  expect((await rawOf(journal.session('chat'))).at(-1)).toEqual(prompt(5))
}

describe('media in a damaged file', () => {
  async function damagedJournal() {
    const path = join(scratch(), 'journal.db')
    const journal = await open(path)
    await chat(journal)
    await journal.close()
    damage(path)
    return path
  }

  test('fails the reads that need it, and is stored again by the next message', async () => {
    const journal = await open(await damagedJournal(), { reconcile: false })
    const session = journal.session('chat')
    await expect(session.transcript({ ids: ['m4'] })).rejects.toMatchObject({
      code: 'journal_corrupt',
      message: expect.stringContaining('position 2'),
    })
    expect((await journal.events({ limit: 1 })).items).toHaveLength(1)
    expect(await findings(journal)).toContainEqual(expect.objectContaining({ kind: 'damaged_event', position: 2 }))
    await session.append(prompt(5))
    expect((await session.transcript({ ids: ['m5'] })).items[0].raw).toEqual(prompt(5))
  })

  test('is reported by salvage', async () => {
    const to = join(scratch(), 'new.db')
    await expectLoss(await salvage(await damagedJournal(), { to }), to)
  })

  test('whose carrier is gone without a recovery is an error, not a note', async () => {
    const path = await damagedJournal()
    const db = new Sqlite(path)
    db.exec('drop trigger events_stay; delete from events where position = 2')
    db.close()
    const session = (await open(path, { readOnly: true })).session('chat')
    expect(await code(session.transcript({ ids: ['m4'] }))).toBe('journal_corrupt')
  })
})
