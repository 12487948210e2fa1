import { randomBytes } from 'node:crypto'
import { appendFileSync, readFileSync, rmSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { beforeEach, describe, expect, test } from 'vitest'
import { enterScratchHome } from '../../scripts/scratch-home.js'
import { unpack } from '../../src/log/event-row.js'
import { replay } from '../../src/recover.js'
import { SESSION, transcriptPath, turn, turns } from '../support/claude-code.js'
import { engines, open } from '../support/engines.js'
import { machine, storedRows } from '../support/machines.js'
import { folderOfMachine, segmentsOf } from '../support/remote.js'
import { useKey } from '../support/s3.js'
import { jsonl, scratch, tree, write } from '../support/scratch.js'

const read = (path) => readFileSync(path, 'utf8')
const noise = () => randomBytes(60_000).toString('base64')

describe.each(engines)('on $name', (engine) => {
  beforeEach(useKey)

  async function computer(name, place, target?) {
    const [home, key] = [scratch(), process.env.SESSION_JOURNAL_KEY]
    const enter = () => {
      enterScratchHome(home)
      Object.assign(process.env, { SESSION_JOURNAL_KEY: key, SESSION_JOURNAL_HOST: name })
    }
    enter()
    const journal = await machine(engine, name, { target })
    if (place) await journal.remote.add(place)
    const path = transcriptPath(join(home, '.claude'))
    const payloads = async () => (await storedRows(journal)).filter(({ codec }) => codec !== 'erased').map(unpack)
    return {
      journal,
      path,
      side: join(dirname(path), SESSION, 'tool-results/a.txt'),
      files: () => tree(join(home, '.claude')),
      stored: async () => Buffer.concat(await payloads()),
      pushed: async () =>
        Buffer.concat(segmentsOf(await folderOfMachine(place, name)).map((f) => readFileSync(f))).length,
      async sync() {
        enter()
        const report = await journal.sync(undefined, { discover: true })
        expect((await journal.remote.sync()).warnings).toEqual([])
        return report
      },
      async restore(options: object = { all: true }) {
        enter()
        expect(await journal.restore(options)).toMatchObject({ conflicts: [], warnings: [] })
      },
      async expectSound() {
        enter()
        expect((await journal.audit({ deep: true })).items.filter(({ kind }) => !/^hook/.test(kind))).toEqual([])
      },
    }
  }

  /** The laptop has restored the desk's transcript and side file. */
  async function restored(text = noise(), side = noise()) {
    const place = scratch()
    const [desk, laptop] = [await computer('desk', place), await computer('laptop', place)]
    write(desk.path, jsonl([turn(1, text), turn(2)]))
    write(desk.side, side)
    await desk.sync()
    await laptop.sync()
    const before = (await laptop.stored()).length
    await laptop.restore()
    await laptop.sync()
    await desk.sync()
    return { place, desk, laptop, before }
  }

  test('a restored file is neither stored nor sent again, also when a restore extends it', async () => {
    const { desk, laptop, before } = await restored()
    expect(laptop.files()).toEqual(desk.files())
    for (const one of [desk, laptop]) expect((await one.stored()).length).toBeLessThan(before + 1000)
    appendFileSync(desk.path, jsonl([turn(3, noise())]))
    await desk.sync()
    await laptop.sync()
    await laptop.restore()
    expect((await laptop.sync()).events).toBe(0)
    expect(laptop.files()).toEqual(desk.files())
    expect(await laptop.pushed()).toBeLessThan((await desk.pushed()) / 10)
    expect(await desk.pushed()).toBeGreaterThan(180_000)

    await laptop.journal.rebuild()
    for (const path of [laptop.path, laptop.side]) rmSync(path)
    await laptop.restore({ missing: true })
    expect(laptop.files()).toEqual(desk.files())
    for (const one of [desk, laptop]) await one.expectSound()
  })

  test('it keeps its bytes when the first machine rewrites its file, and is lost with its backup', async () => {
    const { place, desk, laptop } = await restored()
    const files = laptop.files()
    write(desk.path, jsonl([turn(1, 'anew')]))
    await desk.sync()
    await laptop.sync()
    rmSync((await folderOfMachine(place, 'desk')).location, { recursive: true })
    await laptop.sync()
    const [backup, ofBackup, ofRemote] = [scratch(), engine.target(), engine.target()]
    await laptop.journal.backup(backup)
    await replay([backup], { to: ofBackup })
    await replay([place], { to: ofRemote })
    const third = await computer('third', place)
    await third.sync()
    for (const journal of [laptop.journal, third.journal, await open(ofBackup), await open(ofRemote)]) {
      const copies = []
      for (const source of [3, 4])
        copies.push(read((await journal.restore({ ids: [SESSION], source, to: scratch() })).restored[0]))
      expect(copies.sort()).toEqual(Object.values(files).sort())
    }
  })

  test('one that goes on is stored whole, and a third machine restores it', async () => {
    const { place, desk, laptop } = await restored('one', 'first')
    appendFileSync(laptop.path, jsonl(turns(3, 4)))
    write(laptop.side, 'second')
    expect((await laptop.sync()).warnings).toEqual([])
    const third = await computer('third', place)
    for (const one of [third, desk]) {
      await one.sync()
      await one.restore()
      expect(one.files()).toEqual(laptop.files())
      expect((await one.journal.session(SESSION).transcript()).items).toHaveLength(4)
      await one.expectSound()
    }
  })

  test.each(['before', 'after'])('a text that is erased %s the file goes on does not stay', async (when) => {
    const { desk, laptop } = await restored('my hunter22 word', 'first\nthe hunter22 word')
    const erase = async () => {
      await desk.sync()
      await desk.journal.erase({ text: 'hunter22', yes: true })
      await desk.sync()
      await laptop.sync()
    }
    if (when === 'before') await erase()
    appendFileSync(laptop.path, jsonl([turn(3)]))
    appendFileSync(laptop.side, ' and more')
    await laptop.sync()
    if (when === 'after') await erase()
    await desk.sync()
    for (const one of [desk, laptop]) expect((await one.stored()).includes('hunter22')).toBe(false)
    expect((await laptop.journal.session(SESSION).transcript()).items).toHaveLength(3)
  })

  test("a replay of the laptop's backup alone has what went on, and says what it lacks", async () => {
    const { place, laptop } = await restored('one', 'first')
    appendFileSync(laptop.path, jsonl([turn(3)]))
    await laptop.sync()
    const [target, whole] = [engine.target(), read(laptop.path)]
    rmSync(dirname(laptop.path), { recursive: true })
    const { warnings } = await replay([(await folderOfMachine(place, 'laptop')).location], { to: target })
    expect(warnings.join()).toContain(`Part of ${laptop.side} is lost`)
    const { restored: paths } = await (await open(target)).restore({ all: true, to: scratch() })
    expect(paths.map(read)).toEqual([whole])
  })

  test('it is offloaded and comes back, and a purge names it', async () => {
    const { desk, laptop } = await restored('one', 'first')
    await laptop.sync()
    expect((await laptop.journal.offload({ olderThan: 0, yes: true })).removed).not.toEqual([])
    expect(laptop.files()).toEqual({})
    await laptop.restore()
    expect(laptop.files()).toEqual(desk.files())
    expect((await laptop.journal.session(SESSION).purge()).remaining.files).toContain(laptop.path)
    expect((await laptop.sync()).events).toBe(0)
  })
})
