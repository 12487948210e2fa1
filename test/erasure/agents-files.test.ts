import {
  appendFileSync,
  closeSync,
  existsSync,
  openSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  utimesSync,
} from 'node:fs'
import { join } from 'node:path'
import { gunzipSync, gzipSync } from 'node:zlib'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { scanEvents } from '../../src/log/event-queries.js'
import { unpack } from '../../src/log/event-row.js'
import { MaskedPieces } from '../../src/log/masked-pieces.js'
import { openLog } from '../sources/open-log.js'
import { agentFolder } from '../support/agent-folder.js'
import { SESSION, transcriptPath, turn, turns, uuid } from '../support/claude-code.js'
import { outcomeOf, startCli, startNode } from '../support/cli.js'
import { turn as codexTurn, header, rollout, timed, usageOf, zstd } from '../support/codex.js'
import { engines, open } from '../support/engines.js'
import { hermesDatabase, webuiMessage, webuiSession } from '../support/hermes.js'
import { states, texts } from '../support/messages.js'
import { jsonl, scratch, write } from '../support/scratch.js'

const KEY = 'plum-7Qx9-Zr4k-Vb2m'
const MASK = '*'.repeat(KEY.length)
const SAID = `the key is ${KEY}.`
const masked = (text) => text.replaceAll(KEY, MASK)
const FIRST = jsonl([turn(1), turn(2), turn(3, SAID), turn(4)])
const LONG_AGO = new Date('2020-01-01')
const read = (path) => readFileSync(path, 'utf8')

async function folderOn(target) {
  const folder = await agentFolder(target)
  const { journal, root } = folder
  const { db } = await openLog(target)
  return {
    ...folder,
    target,
    path: transcriptPath(root),
    session: journal.session(SESSION),
    erase: (more?) => journal.erase({ text: KEY, yes: true, ...more }),
    async generations() {
      const rows = await db
        .selectFrom('watermarks')
        .select('detail')
        .where('kind', 'in', ['source', 'document'])
        .execute()
      return rows.map(({ detail }) => JSON.parse(detail).generation)
    },
    async expectGone() {
      for await (const row of scanEvents(db, {})) expect(unpack(row).includes(KEY), row.type).toBe(false)
      expect((await journal.erase({ text: KEY })).count).toBe(0)
    },
    expectSound: async () => expect((await journal.audit({ deep: true })).items).toEqual([]),
    expectInPlace: async () =>
      expect(await journal.restore({ all: true })).toMatchObject({ restored: [], conflicts: [], warnings: [] }),
  }
}

describe.each(engines)('an erased transcript on $name', ({ target }) => {
  async function erased(more?, content = FIRST) {
    const folder = await folderOn(target())
    await folder.save(folder.path, content)
    return { ...folder, result: await folder.erase(more) }
  }

  test.each([false, true])('is the same file when touched, grown or moved, with files: %s', async (files) => {
    const { root, path, journal, session, result, expectGone, expectSound, expectInPlace } = await erased({ files })
    expect(result.remaining.files).toEqual(files ? [] : [path])
    await expectSound()
    await expectInPlace()
    expect(read(path)).toBe(files ? masked(FIRST) : FIRST)

    utimesSync(path, LONG_AGO, LONG_AGO)
    expect(await journal.sync()).toMatchObject({ events: 0, warnings: [] })
    appendFileSync(path, jsonl(turns(5, 6)))
    expect(await journal.sync()).toMatchObject({ events: 1, warnings: [] })
    const moved = write(join(root, 'projects', '-srv-other', `${SESSION}.jsonl`), '')
    renameSync(path, moved)
    expect(await journal.sync()).toMatchObject({ events: 1, warnings: [], missing: 0 })
    expect((await texts(session))[2]).toBe(masked(SAID))
    await expectGone()

    expect((await journal.offload({ olderThan: 0, yes: true })).removed).toEqual([moved])
    await journal.restore({ all: true })
    expect(read(moved)).toBe(masked(FIRST) + jsonl(turns(5, 6)))
    expect(await journal.sync()).toMatchObject({ events: 0, warnings: [] })
    await expectSound()
  })

  test.each([false, true])('is only added to by a hook, with files: %s', async (files) => {
    const { path, target, session, generations, expectGone, expectSound } = await erased({ files })
    appendFileSync(path, jsonl(turns(5, 6)))
    const hook = startCli(['--journal', target, 'hook'], { stdio: 'pipe' })
    hook.stdin.end(JSON.stringify({ session_id: SESSION, transcript_path: path, hook_event_name: 'Stop' }))
    expect(await outcomeOf(hook)).toMatchObject({ status: 0, stderr: '' })
    expect(await session.info()).toMatchObject({ messageCount: 6 })
    expect(await generations()).toEqual([1])
    await expectGone()
    await expectSound()
  })

  test('is the same file when only some of its erasures were made in it', async () => {
    const content = jsonl([turn(1, SAID), turn(2, 'pear-5Ty1', { pin: 73_519_246 })])
    const { path, journal, expectSound, expectInPlace } = await erased({}, content)
    await journal.erase({ text: '73519246', yes: true })
    await journal.erase({ text: 'pear-5Ty1', files: true, yes: true })
    expect(read(path)).toBe(content.replace('pear-5Ty1', '*********'))
    expect(await journal.sync()).toMatchObject({ events: 0, warnings: [] })
    await expectSound()
    await expectInPlace()
  })

  test('does not hide a real change beside the mask', async () => {
    const { path, journal, save, session, expectGone } = await erased()
    const edited = FIRST.replace('turn 2', 'TURN 2')
    write(path, edited)
    expect((await journal.restore({ all: true })).conflicts).toEqual([path])
    expect((await save(path, edited)).warnings).toMatchObject([{ kind: 'rewritten', line: 2 }])
    expect(await texts(session)).toEqual(['turn 1', 'TURN 2', masked(SAID), 'turn 4'])
    await expectGone()
  })

  test.each([
    ['a new key under the mask', KEY, 'pear-1Aa1-Bb2b-Cc3c'],
    ['a change where it has a * of its own', '2 * 3', '2 + 3'],
  ])('does not hide %s', async (_, before, after) => {
    const { path, journal, save, erase, expectGone, expectSound } = await folderOn(target())
    const side = path.replace('.jsonl', '/tool-results/out.txt')
    const files = [
      [side, `first\nTOKEN=${KEY}\n2 * 3\nlast\n`],
      [path, jsonl([turn(1), turn(2, SAID), turn(3, '2 * 3'), turn(4)])],
    ]
    for (const [file, content] of files) await save(file, content)
    await erase()
    for (const [file, content] of files) write(file, content.replace(before, after))
    expect((await journal.restore({ all: true })).conflicts.toSorted()).toEqual([path, side])
    await journal.sync()
    expect((await journal.offload({ olderThan: 0, yes: true })).removed).toHaveLength(2)
    await journal.restore({ all: true })
    for (const [file, content] of files) expect(read(file)).toBe(masked(content.replace(before, after)))
    await expectGone()
    await expectSound()
  })

  test('stays masked in a rewrite, a repeat and a copy, but a new key in its place is kept', async () => {
    const { root, path, journal, save, expectGone, expectSound } = await erased()
    const other = SAID.replace('plum', 'pear')
    const rewritten = jsonl([turn(1, 'begun anew'), turn(2), turn(3, SAID, { more: 1 }), turn(4), turn(5, other)])
    await save(path, rewritten + jsonl([{ type: 'last-prompt', lastPrompt: SAID, sessionId: SESSION }]))
    await expectGone()
    await expectSound()
    const to = scratch()
    await journal.restore({ all: true, to })
    expect(read(transcriptPath(to))).toBe(masked(read(path)))
    utimesSync(path, LONG_AGO, LONG_AGO)
    expect(await journal.sync()).toMatchObject({ events: 0, warnings: [] })

    await save(transcriptPath(join(root, 'copy')), FIRST)
    await expectGone()
  })

  test('stays masked in a line that was unfinished', async () => {
    const cut = FIRST.indexOf(KEY) + KEY.length
    const { path, save, session, expectGone, expectSound } = await erased({}, FIRST.slice(0, cut))
    expect((await save(path, FIRST)).warnings).toEqual([])
    expect((await texts(session))[2]).toBe(masked(SAID))
    await expectGone()
    await expectSound()
  })

  test('stays masked in a side file that is saved anew, wherever that is cut', async () => {
    const { path, save, erase, expectGone, expectSound } = await erased()
    const side = path.replace('.jsonl', '/tool-results/out.txt')
    await save(side, `first\nTOKEN=${KEY}\nlast\n`)
    await erase()
    await save(side, `${'x'.repeat(256 * 1024 - 10)}\nTOKEN=${KEY}\nlast\n`)
    await expectGone()
    await expectSound()
  })

  test('a message that was erased may be said again', async () => {
    const { path, save, session } = await folderOn(target())
    await save(path, FIRST)
    await session.erase({ messageIds: [uuid(3)] })
    await save(path, FIRST.replace('turn 1', 'begun anew') + jsonl([turn(5, SAID)]))
    expect(await texts(session)).toEqual(['begun anew', 'turn 2', '*'.repeat(SAID.length), 'turn 4', SAID])
  })
})

describe.each(engines)('an erased file that is encoded on $name', ({ target }) => {
  const utf16 = (text) => Buffer.from(`\ufeff${text}`, 'utf16le')
  const FORMS = [
    { name: 'gzip', ending: '.gz', encode: gzipSync, decode: (bytes) => String(gunzipSync(bytes)) },
    { name: 'UTF-16', ending: '', encode: utf16, decode: (bytes) => bytes.toString('utf16le').slice(1) },
  ]

  describe.each(FORMS)('in $name', ({ ending, encode, decode }) => {
    test.each([false, true])('grows, is offloaded and comes back masked, with files: %s', async (files) => {
      const { journal, save, erase, expectGone, expectSound, expectInPlace, ...folder } = await folderOn(target())
      const path = folder.path + ending
      await save(path, encode(FIRST))
      await erase({ files })
      const now = decode(readFileSync(path))
      expect(now).toBe(files ? masked(FIRST) : FIRST)
      expect((await journal.sync()).warnings).toEqual([])
      await expectInPlace()

      write(path, encode(now.replace('turn 2', 'turn 7')))
      expect((await journal.restore({ all: true })).conflicts).toEqual([path])
      expect((await save(path, encode(now + jsonl(turns(5, 6))))).warnings).toEqual([])
      await expectGone()
      await expectSound()
      expect((await journal.offload({ olderThan: 0, yes: true })).removed).toEqual([path])
      await journal.restore({ all: true })
      expect(decode(readFileSync(path))).toBe(masked(FIRST) + jsonl(turns(5, 6)))
      expect((await journal.sync()).warnings).toEqual([])
      await expectSound()
    })
  })

  test.each(['before', 'after'])('a rollout that is compressed %s the erasure comes back plain', async (when) => {
    const { root, journal, save, erase, expectGone, expectSound, expectInPlace } = await folderOn(target())
    const [plain, content] = [rollout(root, uuid(1)), jsonl(timed([header(uuid(1)), ...codexTurn(1, KEY)]))]
    await save(plain, content)
    if (when === 'after') await erase()
    rmSync(plain)
    expect((await save(`${plain}.zst`, zstd(content))).warnings).toEqual([])
    if (when === 'after') await expectGone()
    expect((await erase({ files: true })).remaining.files).toEqual([`${plain}.zst`])
    await expectGone()
    await expectSound()
    await expectInPlace()

    rmSync(`${plain}.zst`)
    expect((await journal.restore({ missing: true })).restored).toEqual([plain])
    expect(read(plain)).toBe(masked(content))
    expect(await journal.sync()).toMatchObject({ warnings: [], missing: 0 })
    expect(await states(journal.session(uuid(1)))).toEqual([`${MASK}?:active`, `${MASK}!:active`])
    expect((await journal.session(uuid(1)).info()).usage).toEqual(usageOf(1))
  })

  test('a compressed side file that is written anew is kept again', async () => {
    const { path, journal, save, erase } = await folderOn(target())
    const side = write(path.replace('.jsonl', '/tool-results/out.gz'), gzipSync(SAID))
    await save(path, FIRST)
    await erase()
    const anew = gzipSync(FIRST.replace(KEY, 'gone'))
    await save(side, anew)
    rmSync(side)
    expect((await journal.restore({ all: true })).restored).toEqual([side])
    expect(readFileSync(side)).toEqual(anew)
  })

  test('a compressed side file is neither offloaded nor restored as its blanks', async () => {
    const { path, journal, save, erase } = await folderOn(target())
    const side = write(path.replace('.jsonl', '/tool-results/out.gz'), gzipSync(SAID))
    await save(path, FIRST)
    await erase()
    expect((await journal.offload({ olderThan: 0, yes: true })).removed).toEqual([])
    rmSync(side)
    expect((await journal.restore({ all: true })).warnings).toMatchObject([{ kind: 'skipped', path: side }])
    expect(existsSync(side)).toBe(false)
  })
})

describe.each(engines)('an erased document on $name', ({ target }) => {
  const saved = (last, said = SAID, more = {}) => {
    const messages = Array.from({ length: last }, (_, n) => webuiMessage(n + 1, n === 0 ? { content: said } : {}))
    return JSON.stringify(webuiSession(messages, { title: said, ...more }), null, 2)
  }

  test.each([false, true])('is saved whole again, with files: %s', async (files) => {
    const { root, journal, save, erase, generations, expectGone, expectSound, expectInPlace } = await folderOn(target())
    const [path, session] = [join(root, 'webui', 'sessions', 'web.json'), journal.session('web')]
    await save(path, saved(2))
    const [{ id }] = (await session.transcript()).items
    await erase({ files })
    expect(read(path)).toBe(files ? masked(saved(2)) : saved(2))
    await expectSound()
    await expectInPlace()

    // Its agent may still have the text in memory.
    for (const [last, said] of [
      [2, masked(SAID)],
      [3, SAID],
      [4, masked(SAID)],
    ]) {
      expect((await save(path, saved(last, said))).warnings).toEqual([])
      await expectGone()
    }
    expect(await states(session)).toEqual([masked(SAID), 2, 3, 4].map((text) => `${text}:active`))
    expect((await session.transcript()).items[0].id).toBe(id)
    expect(await session.info()).toMatchObject({ title: masked(SAID) })
    expect(await generations()).toEqual([1])
    await expectSound()
  })

  test('is left while a process has it open', async () => {
    const { root, save, erase } = await folderOn(target())
    const path = join(root, 'webui', 'sessions', 'web.json')
    await save(path, saved(2))
    const descriptor = openSync(path, 'r')
    expect((await erase({ files: true })).remaining.files).toEqual([path])
    closeSync(descriptor)
    expect(read(path)).toBe(saved(2))
    expect(await erase({ files: true })).toMatchObject({ count: 0, maskedFiles: [path], remaining: { files: [] } })
    expect(read(path)).toBe(masked(saved(2)))
  })

  test('in a database stays masked when its rows change, and the database is left alone', async () => {
    const { root, journal, erase, expectGone, expectSound, expectInPlace } = await folderOn(target())
    const path = join(root, 'state.db')
    const { db, session, say } = hermesDatabase(path)
    session('main', { title: SAID })
    say('main', SAID)
    await journal.sync(root)
    for (const count of [2, 0])
      expect(await erase({ files: true })).toMatchObject({ count, remaining: { files: [path] } })
    await expectInPlace()

    say('main', 'noted', { role: 'assistant' })
    db.exec('update sessions set input_tokens = 9; update messages set id = id + 10')
    expect((await journal.sync(root)).warnings).toEqual([])
    expect(await states(journal.session('main'))).toEqual([`${masked(SAID)}:active`, 'noted:active'])
    await expectGone()
    await expectSound()
    await expectInPlace()
  })
})

test('the command masks a file only with --yes, and leaves its inode and time', async () => {
  const { path, target, save } = await folderOn(join(scratch(), 'journal.db'))
  await save(path, FIRST)
  appendFileSync(path, jsonl([turn(5, `not synced: ${KEY}`)]))
  utimesSync(path, LONG_AGO, LONG_AGO)
  const [content, { ino }] = [read(path), statSync(path)]
  for (const flags of [[], ['--yes']]) {
    const command = startCli(['--journal', target, 'erase', '--stdin', '--files', ...flags], { stdio: 'pipe' })
    command.stdin.end(KEY)
    expect((await outcomeOf(command)).stdout).toContain(path)
    expect(read(path)).toBe(flags.length > 0 ? masked(content) : content)
  }
  expect(statSync(path)).toMatchObject({ ino, mtime: LONG_AGO })
})

const APPENDER = `
  const { appendFileSync } = require('node:fs')
  const [path, line] = process.argv.slice(1)
  let count = 0
  const timer = setInterval(() => appendFileSync(path, line.replace('BEFORE', count).replaceAll('NUMBER', ++count) + '\\n'), 1)
  process.stdin.resume().on('end', () => (clearInterval(timer), console.log(count)))`

describe.each(engines)('an erasure that races on $name', ({ target }) => {
  test.each([false, true])('an appending agent and syncs loses no line, with files: %s', async (files) => {
    const { path, journal, save, erase, session, generations, expectGone, expectSound, ...folder } = await folderOn(
      target(),
    )
    const first = jsonl(
      Array.from({ length: 1500 }, (_, n) =>
        turn(n + 1, n % 10 ? 'x'.repeat(600) : SAID, n === 1499 ? { uuid: 'later-0' } : {}),
      ),
    )
    await save(path, first)
    const line = JSON.stringify(turn(1501, 'later NUMBER', { parentUuid: 'later-BEFORE', uuid: 'later-NUMBER' }))
    const agent = startNode(['-e', APPENDER, path, line], { stdio: 'pipe' })
    const ended = outcomeOf(agent)
    await vi.waitFor(() => expect(statSync(path).size).toBeGreaterThan(first.length), { timeout: 20_000 })

    const other = await open(folder.target)
    let isErasing = true
    const erasing = erase({ files }).finally(() => {
      isErasing = false
    })
    while (isErasing) expect((await other.sync()).warnings).toEqual([])
    expect(await erasing).toMatchObject({ count: 150 })
    agent.stdin.end()
    const count = Number((await ended).stdout)

    const later = Array.from(
      { length: count },
      (_, n) => `${line.replace('BEFORE', n).replaceAll('NUMBER', n + 1)}\n`,
    ).join('')
    expect(read(path) === (files ? masked(first) : first) + later).toBe(true)
    expect((await journal.sync()).warnings).toEqual([])
    expect(await session.info()).toMatchObject({ messageCount: 1500 + count })
    expect(await generations()).toEqual([1])
    await expectGone()
    await expectSound()
  })

  test.each(['file', 'document'])(
    'a sync that has read a rewritten %s does not store the text after it',
    async (kind) => {
      const { root, path, save, expectGone, ...folder } = await folderOn(target())
      const saveWith = (word) =>
        kind === 'file'
          ? save(path, FIRST.replace('turn 1', word))
          : save(join(root, 'webui', 'sessions', 'web.json'), JSON.stringify(webuiSession([], { title: SAID, word })))
      await saveWith('before')
      const [other, load] = [await open(folder.target), MaskedPieces.of]
      const loads = vi.spyOn(MaskedPieces, 'of').mockImplementationOnce(async (...args) => {
        const masks = await load(...args)
        await other.erase({ text: KEY, yes: true })
        return masks
      })
      onTestFinished(() => loads.mockRestore())
      expect((await saveWith('after')).events).toBeGreaterThan(0)
      await expectGone()
    },
  )
})
