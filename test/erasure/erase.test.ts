import { dirname, join } from 'node:path'
import { gzipSync } from 'node:zlib'
import { describe, expect, test } from 'vitest'
import { SESSION, turn, turns } from '../support/claude-code.js'
import { outcomeOf, startCli, synced } from '../support/cli.js'
import { engines, open } from '../support/engines.js'
import { image } from '../support/media.js'
import { code, say, texts } from '../support/messages.js'
import { jsonl, scratch, write } from '../support/scratch.js'
import { syncedFolder } from '../support/synced.js'

const KEY = 'zebra-key-7731'
const MASK = '*'.repeat(KEY.length)
const NO_COPIES = { files: [], sinks: [], backups: [] }

describe.each(engines)('erase on $name', ({ target }) => {
  test('counts each occurrence once, changes nothing without yes, and says where copies are', async () => {
    const { journal, session, save, path } = await syncedFolder(target())
    const backup = scratch()
    await save(jsonl([turn(1, `${KEY} and ${KEY}`), turn(2)]))
    await journal.forTenant('acme').session('theirs').append(say('m', KEY))
    await journal.backup(backup)
    const expected = {
      count: 3,
      sessions: [SESSION, 'theirs'],
      remaining: { files: [path], sinks: [], backups: [backup] },
    }

    expect(await journal.erase({ text: KEY })).toEqual(expected)
    expect(await texts(session)).toEqual([`${KEY} and ${KEY}`, 'turn 2'])
    expect(await journal.erase({ text: KEY, yes: true })).toEqual(expected)
    expect(await texts(session)).toEqual([`${MASK} and ${MASK}`, 'turn 2'])
    expect(await texts(journal.forTenant('acme').session('theirs'))).toEqual([MASK])
    await journal.backup(backup)
    expect(await journal.erase({ text: 'never said', yes: true })).toEqual({
      count: 0,
      sessions: [],
      remaining: NO_COPIES,
    })
  })
})

describe.each(engines)('erase on $name', ({ target }) => {
  test('lists a compressed file that has the text beyond what may be unpacked', async () => {
    const { journal, save, path } = await syncedFolder(target(), {
      limits: { writeBytes: 100_000, recordBytes: 100_000 },
    })
    const packed = write(join(dirname(path), SESSION, 'tool-results/log.gz'), gzipSync('.\n'.repeat(500_000) + KEY))
    await save(jsonl([turn(1)]))
    expect(await journal.erase({ text: KEY, files: true, yes: true })).toMatchObject({
      count: 1,
      remaining: { files: [packed] },
    })
  })

  test('refuses what would wreck the records, with the count and without the text', async () => {
    const { journal, save } = await syncedFolder(target())
    const result = { type: 'tool_result', tool_use_id: 't1', content: 'again '.repeat(101) }
    const unread = Array(11).fill({ type: 'text', text: '', cache_control: null })
    await save(jsonl([...turns(1, 2), turn(3, [result]), turn(5, unread)]))
    await journal.session('app').update({ title: 'A chat' })
    const before = await journal.events()

    for (const text of [
      '"',
      'user',
      'assistant',
      'content',
      'parentUuid',
      'tool_use_id',
      'cache_control',
      'again',
      'title',
      '":{"',
    ]) {
      const error = await journal.erase({ text, yes: true }).catch((error) => error)
      expect(error, text).toMatchObject({
        code: 'invalid_input',
        message: expect.stringMatching(/occurs [1-9]\d* time/),
      })
      expect(error.message).not.toContain(text)
    }
    await expect(journal.erase({ text: 'again' })).rejects.toThrow('occurs 101 times')
    for (const options of [
      {},
      { text: '' },
      { text: '****' },
      { text: 4711 },
      { text: 'half \ud83e' },
      { text: KEY, sure: true },
    ])
      expect(await code(journal.erase(options))).toBe('invalid_input')
    expect(await journal.events()).toEqual(before)
  })

  test('a short code that is rare is masked, also as a number, but not in a time or in usage', async () => {
    const { journal, session, save } = await syncedFolder(target())
    const answer = turn(2, 'Noted: 2026')
    answer.message.usage.input_tokens = 2026
    await save(jsonl([turn(1, 'The code is 2026', { extra: { pin: 2026 } }), answer]))

    expect(await journal.erase({ text: '2026', yes: true })).toMatchObject({
      count: 3,
      unmasked: [{ sessionId: SESSION }],
    })
    expect((await session.transcript()).items).toMatchObject([
      { text: 'The code is ****', timestamp: turn(1).timestamp, raw: { extra: { pin: 0 } } },
      { text: 'Noted: ****', usage: { inputTokens: 2026 } },
    ])
  })

  test('says so where the text is in an id or a type, and masks the rest', async () => {
    const journal = await open(target())
    await journal.session('message').append([say('a'), say(KEY, KEY), say('b')])
    await journal.session(`named-${KEY}`).append(say('m', 'hello'))
    await journal.session('routed').append(say('m'))
    await journal.route(`chat:${KEY}`).switchTo('routed')
    await journal.session('typed').record(KEY, {})

    const result = await journal.erase({ text: KEY, yes: true })
    expect(result).toMatchObject({ count: 2, sessions: ['message', 'routed'] })
    expect(result.unmasked.map(({ sessionId }) => sessionId).sort()).toEqual(['message', `named-${MASK}`, 'typed'])
    expect((await journal.session('message').transcript()).items[1]).toMatchObject({ id: KEY, text: MASK })
    expect((await journal.erase({ text: KEY, yes: true })).unmasked).toHaveLength(3)
  })

  test('says beforehand which compressed side files it takes whole', async () => {
    const { journal, save, path } = await syncedFolder(target())
    const folder = join(dirname(path), SESSION, 'tool-results')
    write(join(folder, 'with.gz'), gzipSync(KEY))
    write(join(folder, 'without.gz'), gzipSync('other'))
    await save(jsonl(turns(1, 2)))
    expect(await journal.erase({ text: KEY })).toMatchObject({
      count: 1,
      blanked: [expect.stringMatching(/\/with\.gz$/)],
    })
  })

  test('a repeat still says that bytes are on disk, and removes them where it may', async () => {
    const place = target()
    const server = await open(place, { postponeVacuum: true })
    const other = await open(place)
    await server.session('s').append(say('m', KEY))
    expect(await server.erase({ text: KEY, yes: true })).toMatchObject({ count: 1, pending: true })
    expect(await server.erase({ text: KEY, yes: true })).toMatchObject({ count: 0, pending: true })
    expect(await other.erase({ text: KEY, yes: true })).toEqual({ count: 0, sessions: [], remaining: NO_COPIES })
    expect((await server.health()).watermarks.vacuumPendingSince).toBeUndefined()
  })

  test('masks a part of a large value where it is stored once', async () => {
    const journal = await open(target())
    const [session, value] = [journal.session('s'), image('key')]
    const part = value.slice(1000, 1040)
    for (const id of ['a', 'b']) await session.append(say(id, value))
    await texts(session)

    expect(await journal.erase({ text: part, yes: true })).toMatchObject({ sessions: ['s'] })
    expect(await texts(session)).toEqual(Array(2).fill(value.replaceAll(part, '*'.repeat(40))))
  })

  test('also masks a copy that is made while it searches', async () => {
    const journal = await open(target())
    await journal.session('s').append(say('m', KEY))
    let copying: Promise<unknown> | undefined
    const onProgress = ({ done, total }) => {
      if (done === total) copying ??= journal.session('a').append(say('m', KEY))
    }
    expect(await journal.erase({ text: KEY, yes: true, onProgress })).toMatchObject({ count: 2, sessions: ['a', 's'] })
    await copying
    expect(await texts(journal.session('a'))).toEqual([MASK])
  })

  test('finds a text at every cut of a run that is too long to hold', async () => {
    const journal = await open(target())
    const run = await journal.session('s').startRun()
    // Wherever the run is cut, an occurrence is split.
    const chunk = `${KEY.slice(5)}${' '.repeat(100_000)}${KEY.slice(0, 5)}`
    await Promise.all(Array.from({ length: 100 }, () => run.write({ delta: chunk })))
    expect(await journal.erase({ text: KEY })).toMatchObject({ count: 99 })
  })
})

test('the command takes the text from standard input, and never prints it', async () => {
  const { journal, files, cli } = await synced({ [SESSION]: [turn(1, `use ${KEY}`)] })
  const erase = async (input, ...args) => {
    const child = startCli(['--journal', journal, 'erase', ...args], { stdio: 'pipe' })
    child.stdin.on('error', () => undefined).end(input)
    const outcome = await outcomeOf(child)
    expect(outcome.stdout + outcome.stderr).not.toContain(KEY)
    return outcome
  }

  const [dry, ...wrong] = await Promise.all([
    erase(`${KEY}\r\n`, '--stdin'),
    erase('', KEY, '--yes'),
    erase(KEY, '--yes'),
    erase('\n', '--stdin', '--yes'),
    erase('user\n', '--stdin', '--yes'),
  ])
  expect(dry).toMatchObject({ status: 0, stdout: expect.stringContaining(`would erase from  ${SESSION}`) })
  expect(wrong.map(({ status }) => status)).toEqual([2, 2, 2, 2])

  const { status, stdout, stderr } = await erase(`${KEY}\n`, '--stdin', '--yes', '--json')
  expect(JSON.parse(stdout)).toEqual({ count: 1, sessions: [SESSION], remaining: { ...NO_COPIES, files } })
  expect([status, stderr]).toEqual([3, expect.stringContaining(files[0])])
  expect((await cli('show', SESSION)).stdout).toContain(`use ${MASK}`)
})

test('a text that is split over server-sent events is masked in each, and they stay JSON', async () => {
  const journal = await open(':memory:')
  const run = await journal.session('s').startRun()
  for (const delta of ['a zeb', 'ra"k', 'ey b']) await run.write(`event: delta\ndata: ${JSON.stringify({ delta })}\n\n`)
  expect(await journal.erase({ text: 'zebra"key', yes: true })).toMatchObject({ count: 1 })
  await run.finish()

  const deltas = []
  for await (const { chunk } of journal.run(run.id).stream()) deltas.push(JSON.parse(chunk.split('data: ')[1]).delta)
  expect(deltas).toEqual(['a ***', '*'.repeat(7), '** b'])
})
