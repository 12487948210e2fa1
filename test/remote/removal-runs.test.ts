import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { beforeEach, describe, expect, test } from 'vitest'
import { replay } from '../../src/index.js'
import { unpack } from '../../src/log/event-row.js'
import { decodeSegment, segmentFiles } from '../../src/recovery/backup/segment.js'
import { hasPayload } from '../../src/recovery/event-source.js'
import { listMachines, openRemote } from '../../src/remote/machines.js'
import { SESSION, transcriptPath, turn } from '../support/claude-code.js'
import { cliFor, outcomeOf, startCli } from '../support/cli.js'
import { engines } from '../support/engines.js'
import { inputsOf, tokens } from '../support/ledger.js'
import { MASK, SECRET, traces } from '../support/masks.js'
import { code, texts } from '../support/messages.js'
import { folderOfMachine, joined, say } from '../support/remote.js'
import { useKey } from '../support/s3.js'
import { jsonl, scratch, write } from '../support/scratch.js'
import { seeded } from '../support/seeded.js'

beforeEach(useKey)

const masked = (message) => JSON.parse(JSON.stringify(message).replaceAll(SECRET, MASK))

/** The names of the machines whose backups have a text, in any file. */
async function holders(remote, text) {
  const names = new Set()
  for (const { head, place } of await listMachines(await openRemote(remote)))
    for (const { file } of segmentFiles(await place.list()))
      for (const row of decodeSegment(await place.get(file)))
        if (hasPayload(row) && unpack(row).includes(text)) names.add(head.name)
  return [...names].sort()
}

async function member(place, name, engine) {
  const target = engine.target()
  return { target, root: scratch(), journal: await joined(place, name, { target: () => target }) }
}

test('the commands that remove say what the other machines keep, if there is a remote', async () => {
  const path = join(scratch(), 'journal.db')
  const [journal, cli] = [await joined(scratch(), 'desk', { target: () => path }), cliFor(path)]
  for (const id of ['one', 'two']) await say(journal, id, 'hello')
  const [keep, missed] = ['Other machines and their backups keep', 'only another machine has']

  expect((await cli('purge', 'one', '--yes')).stderr).toContain(keep)
  expect((await cli('purge', 'unknown', '--yes')).stderr).not.toContain(keep)
  const child = startCli(['--journal', path, 'erase', '--stdin', '--yes'], { stdio: 'pipe' })
  child.stdin.end(SECRET)
  expect((await outcomeOf(child)).stderr).toContain(missed)
  await journal.remote.remove()
  expect((await cli('purge', 'two', '--yes')).stderr).not.toContain(keep)
})

describe.each(engines)('on $name', (engine) => {
  test.each([
    ['purge', (journal) => journal.session('s').purge(), []],
    ['erasure', (journal) => journal.erase({ text: SECRET, yes: true }), [MASK, MASK]],
  ])(
    "a %s leaves each backup at its machine's next sync, and a late machine never keeps it",
    async (_, remove, left) => {
      const place = scratch()
      const [desk, laptop, late] = [
        await member(place, 'desk', engine),
        await member(place, 'laptop', engine),
        await member(place, 'late', engine),
      ]
      for (const { journal } of [desk, laptop]) {
        await journal.remote.sync()
        await say(journal, 's', SECRET)
        await journal.remote.sync()
      }
      expect(await holders(place, SECRET)).toEqual(['desk', 'laptop'])

      expect((await remove(laptop.journal)).remaining.backups).toEqual([place])
      await laptop.journal.remote.sync()
      expect(await holders(place, SECRET)).toEqual(['desk'])
      await late.journal.remote.sync()
      const replayed = engine.target()
      await replay(place, { to: replayed })
      for (const target of [late.target, replayed]) expect(await traces(target)).toEqual([])

      await desk.journal.remote.sync()
      expect([await holders(place, SECRET), await traces(desk.target)]).toEqual([[], []])
      for (const { journal } of [desk, late]) expect(await texts(journal.session('s')).catch(() => [])).toEqual(left)
    },
  )

  test('a journal replayed from before a purge and an erasure carries both out before it sends', async () => {
    const [place, old, target] = [scratch(), scratch(), engine.target()]
    const desk = await joined(place, 'desk', engine)
    await say(desk, 'purged', 'okapisecret')
    await say(desk, 'erased', SECRET)
    await desk.backup(old)
    await desk.session('purged').purge()
    await desk.erase({ text: SECRET, yes: true })
    await desk.remote.sync()

    await replay(old, { to: target })
    const replayed = await joined(place, 'replayed', { target: () => target })
    await replayed.remote.sync()

    for (const text of ['okapisecret', SECRET])
      expect([await holders(place, text), await traces(target, text)]).toEqual([[], []])
    expect(await texts(replayed.session('erased'))).toEqual([MASK])
  })

  test("deleting a lost machine's folder takes an erased text off the remote, and keeps its sessions", async () => {
    const place = scratch()
    const [lost, laptop] = [await joined(place, 'lost', engine), await joined(place, 'laptop', engine)]
    await lost.session('s').append({ role: 'user', content: `use ${SECRET}` })
    for (const journal of [lost, laptop]) await journal.remote.sync()
    await laptop.erase({ text: SECRET, yes: true })
    await laptop.remote.sync()

    rmSync((await folderOfMachine(place, 'lost')).location, { recursive: true })
    await laptop.remote.sync()

    const late = await joined(place, 'late', engine)
    expect((await late.remote.sync()).warnings).toEqual([])
    expect(await holders(place, SECRET)).toEqual([])
    expect((await late.session('s').transcript()).items).toEqual(
      (await lost.session('s').transcript()).items.map(masked),
    )
  })

  test('in a seeded run with stopped syncs, what was removed is gone everywhere, and all else is kept', async () => {
    const [place, draw] = [scratch(), seeded(`removals on ${engine.name}`)]
    const machines = []
    for (const name of ['a', 'b', 'c']) machines.push(await member(place, name, engine))
    const word = (nth) => `word${String(nth).padStart(4, '0')}x`
    const lines = [1, 2, 3, 4].map((n) => turn(n, `${word(9000 + n)} ${word(9100 + n)}`))
    const sessionOf = new Map()
    const [erased, purged, charges] = [new Set(), new Set(), []]

    for (let step = 1; step <= 45; step++) {
      const { journal, root } = machines[draw(0, 2)]
      const [action, id] = [draw(0, 11), `s${draw(0, 3)}`]
      if (action < 3) {
        const message = { role: 'assistant', content: `${word(step)} ${word(100 + step)}` }
        if (await code(journal.session(id).append(message, { usage: tokens(step) }))) continue
        charges.push(step)
        for (const nth of [step, 100 + step]) sessionOf.set(word(nth), id)
      } else if (action === 3) {
        const count = Math.min(2 + Math.floor(step / 15), 4)
        write(transcriptPath(root), jsonl(lines.slice(0, count)))
        await journal.sync(root)
        for (let n = 1; n <= count; n++) for (const nth of [9000 + n, 9100 + n]) sessionOf.set(word(nth), SESSION)
      } else if (action < 7 && sessionOf.size > 0) {
        const text = [...sessionOf.keys()][draw(0, sessionOf.size - 1)]
        if ((await journal.erase({ text, yes: true })).count > 0) erased.add(text)
      } else if (action === 7 && step > 25) {
        if (!(await code(journal.session(id).purge()))) purged.add(id)
      } else {
        const stop = new AbortController()
        let left = draw(1, 8)
        const onProgress = () => --left === 0 && stop.abort()
        expect([undefined, 'aborted']).toContain(await code(journal.remote.sync({ onProgress, signal: stop.signal })))
      }
    }
    machines.push(await member(place, 'late', engine))
    for (let round = 0; round < 4; round++)
      for (const { journal } of machines) expect((await journal.remote.sync()).warnings).toEqual([])

    const isGone = (text) => erased.has(text) || purged.has(sessionOf.get(text))
    const kept = [...new Set(sessionOf.values())].filter((id) => !purged.has(id))
    const transcripts = (journal) => Promise.all(kept.map((id) => texts(journal.session(id))))
    expect(erased.size).toBeGreaterThan(0)
    for (const text of [...sessionOf.keys()].filter(isGone))
      expect([text, await holders(place, text)]).toEqual([text, []])
    for (const { journal, target } of machines) {
      expect(await journal.remote.sync()).toEqual({ pushed: 0, pulled: 0, warnings: [] })
      expect(await transcripts(journal)).toEqual(await transcripts(machines[0].journal))
      const words = (await transcripts(journal)).join(' ').match(/word\d+x/g)
      expect(words.sort()).toEqual([...sessionOf.keys()].filter((text) => !isGone(text)).sort())
      expect((await inputsOf(journal)).sort((a, b) => a - b)).toEqual(charges)
      for (const text of erased) expect([text, await traces(target, text)]).toEqual([text, []])
      expect((await journal.audit({ deep: true })).status).toBe('ok')
    }
  })
})
