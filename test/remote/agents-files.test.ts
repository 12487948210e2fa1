import { existsSync, mkdirSync, readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { enterScratchHome } from '../../scripts/scratch-home.js'
import { addTurn, saveFiles } from '../agents/sample.js'
import { allSessions } from '../support/answers.js'
import { engines } from '../support/engines.js'
import { machine, pull, syncAll } from '../support/machines.js'
import { scratch, tree } from '../support/scratch.js'
import { isSoak } from '../support/soak.js'

const folder = new URL('../agents/', import.meta.url)
const names = readdirSync(folder).filter((name) => existsSync(new URL(`${name}/sample.ts`, folder)))
const chosen = isSoak ? names : ['codex', 'cline']
const samples = await Promise.all(chosen.map(async (name) => (await import(`../agents/${name}/sample.ts`)).sample))

/** Only its agent writes to a database that exists, and none is installed here. */
const KEEP_THEIR_DATABASE = ['hermes', 'openclaw', 'opencode']

async function conversations(journal) {
  const all = {}
  for (const { id, usage } of await allSessions(journal))
    all[id] = { usage, texts: (await journal.session(id).transcript()).items.map(({ text }) => text) }
  return { all, total: (await journal.usage()).total }
}

function filesIn(home, { equalInContent = {} }) {
  const names = Object.keys(tree(home)).filter((name) => !/-(wal|shm)$/.test(name))
  const read = (name) => (equalInContent[name] ?? ((path) => readFileSync(path, 'latin1')))(join(home, name))
  return Object.fromEntries(names.map((name) => [name, read(name)]))
}

async function expectSound(journal) {
  const { items } = await journal.audit({ deep: true })
  expect(items.filter(({ category, kind }) => category !== 'note' || kind === 'source_diverged')).toEqual([])
}

describe.each(engines)('on $name', (engine) => {
  test.each(samples)('$agent goes from the desk to a new home and back, and no message doubles', async (sample) => {
    const [deskHome, laptopHome] = [scratch(), scratch()]
    const [desk, laptop] = [await machine(engine, 'desk'), await machine(engine, 'laptop')]
    const sync = async (journal) => expect((await journal.sync(undefined, { discover: true })).warnings).toEqual([])
    enterScratchHome(deskHome)
    saveFiles(deskHome, sample.files)
    await sync(desk)
    const first = await conversations(desk)

    enterScratchHome(laptopHome)
    // Cline's tasks go to an editor's folder only if the extension has run there.
    mkdirSync(join(laptopHome, '.config/Code/User/globalStorage/saoudrizwan.claude-dev'), { recursive: true })
    await pull(laptop, desk)
    expect(await laptop.sync()).toMatchObject({ sources: 0, missing: 0, events: 0 })
    expect((await laptop.restore({ missing: true })).restored).toEqual([])
    const planned = await laptop.restore({ all: true, dryRun: true })
    const { conflicts, warnings, restored } = await laptop.restore({ all: true })
    expect([conflicts, warnings.filter(({ kind }) => kind !== 'before_resume')]).toEqual([[], []])
    expect([planned.restored, planned.conflicts]).toEqual([restored, []])
    sample.imported?.run(laptopHome)
    expect(Object.keys(filesIn(laptopHome, sample))).toEqual(Object.keys(filesIn(deskHome, sample)))
    await sync(laptop)
    expect(await conversations(laptop)).toEqual(first)

    addTurn(laptopHome, sample.turn)
    await sync(laptop)
    await syncAll(desk, laptop)
    const grown = await conversations(laptop)
    const { session, texts, usage } = sample.turn
    expect(grown.all[session]).toMatchObject({ texts: [...first.all[session].texts, ...texts], usage })
    await expectSound(laptop)

    enterScratchHome(deskHome)
    expect(await conversations(desk)).toEqual(grown)
    await expectSound(desk)
    if (KEEP_THEIR_DATABASE.includes(sample.agent)) {
      const before = filesIn(deskHome, sample)
      expect((await desk.restore({ ids: [session] })).conflicts).toEqual([expect.stringMatching(/\.(db|sqlite)$/)])
      return expect(filesIn(deskHome, sample)).toEqual(before)
    }
    expect((await desk.restore({ ids: [session] })).warnings.filter(({ kind }) => kind !== 'before_resume')).toEqual([])
    const expected = scratch()
    saveFiles(expected, sample.files)
    addTurn(expected, sample.turn)
    // An index that is there stays its agent's to keep up.
    const withoutIndex = (home) => ({ ...filesIn(home, sample), '.hermes/webui/sessions/_index.json': undefined })
    expect(withoutIndex(deskHome)).toEqual(withoutIndex(expected))
    await sync(desk)
    await syncAll(desk, laptop)
    expect([await conversations(desk), await conversations(laptop)]).toEqual([grown, grown])
  })

  test.each(samples)('$agent comes back from a machine with other paths, and stays in its place', async (sample) => {
    const [deskHome, laptopHome] = [scratch(), scratch()]
    const [desk, laptop] = [await machine(engine, 'desk'), await machine(engine, 'laptop')]
    enterScratchHome(deskHome)
    saveFiles(deskHome, sample.files)
    await desk.sync(undefined, { discover: true })
    const [first, files] = [await conversations(desk), filesIn(deskHome, sample)]
    await pull(laptop, desk)

    enterScratchHome(laptopHome)
    const cwds = (await allSessions(laptop)).flatMap(({ cwd }) => cwd ?? [])
    const map = Object.fromEntries(cwds.map((cwd) => [cwd, join(laptopHome, cwd)]))
    const restore = () => laptop.restore({ all: true, map })
    expect((await restore()).conflicts).toEqual([])
    await laptop.sync(undefined, { discover: true })
    expect(await restore()).toMatchObject({ restored: [], conflicts: [] })
    await syncAll(desk, laptop)
    await expectSound(laptop)

    enterScratchHome(deskHome)
    expect([await conversations(desk), await conversations(laptop)]).toEqual([first, first])
    expect((await desk.restore({ ids: [sample.turn.session] })).conflicts).toEqual([])
    expect(filesIn(deskHome, sample)).toMatchObject(files)
    await expectSound(desk)
  })

  test.each(samples)('two machines with the same name and paths keep their own files of $agent', async (sample) => {
    const home = scratch()
    enterScratchHome(home)
    saveFiles(home, sample.files)
    const [one, other] = [await machine(engine, 'one'), await machine(engine, 'other')]
    for (const journal of [one, other]) await journal.sync(undefined, { discover: true })
    const first = await conversations(one)
    await syncAll(one, other)
    expect([await conversations(one), await conversations(other)]).toEqual([first, first])

    addTurn(home, sample.turn)
    await one.sync()
    const grown = await conversations(one)
    await pull(other, one)
    expect((await other.sync()).events, 'its own offsets have not moved').toBeGreaterThan(0)
    await syncAll(one, other)
    for (const journal of [one, other]) {
      expect(await conversations(journal)).toEqual(grown)
      expect(await journal.sync()).toMatchObject({ events: 0, missing: 0 })
      expect((await journal.restore({ all: true })).conflicts).toEqual([])
      await expectSound(journal)
    }
  })
})
