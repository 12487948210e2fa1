import { cpSync, mkdirSync, rmSync } from 'node:fs'
import { basename, join } from 'node:path'
import { expect, test } from 'vitest'
import { enterScratchHome } from '../../scripts/scratch-home.js'
import { addTurn, readJson, saveFiles } from '../agents/sample.js'
import { allSessions, digests, everything } from '../support/answers.js'
import { copyCorpus, hasCorpus } from '../support/corpus.js'
import { engines, open } from '../support/engines.js'
import { describeS3, useEndpoint, useKey } from '../support/s3.js'
import { scratch } from '../support/scratch.js'

const samples = Object.values(import.meta.glob('../agents/*/sample.ts', { eager: true, import: 'sample' }))

/** Where each agent's recorded folder belongs in a home. */
const CORPUS = {
  'claude-code': '.claude',
  codex: '.codex',
  'qwen-code': '.qwen',
  pi: '.pi/agent',
  'gemini-cli': '.gemini',
  cline: '.cline',
}

/** Journals a home, sends it to the remote and loses it. A new one gets the key, and restores all. */
async function moveHouse({ fill, grow, filesIn, place = scratch(), endpoint }) {
  const key = await useKey()
  async function enter(name, { target }) {
    const home = join(scratch(), name)
    // Cline's tasks go to an editor's folder only where its extension is installed.
    mkdirSync(join(home, '.config/Code/User/globalStorage/saoudrizwan.claude-dev'), { recursive: true })
    enterScratchHome(home)
    if (endpoint) useEndpoint(endpoint)
    Object.assign(process.env, { SESSION_JOURNAL_HOST: name, SESSION_JOURNAL_KEY: key })
    const journal = await open(target())
    await journal.remote.add(place)
    return { home, journal }
  }

  const old = await enter('desk', engines[0])
  for (const change of [fill, grow]) {
    change?.(old.home)
    await old.journal.sync(undefined, { discover: true })
    await old.journal.remote.sync()
  }
  const [files, history] = [filesIn(old.home), await historyOf(old.journal)]
  await old.journal.close()
  rmSync(old.home, { recursive: true })

  const { home, journal } = await enter('laptop', engines.at(-1))
  expect(await journal.remote.sync()).toMatchObject({ pushed: 0, warnings: [] })
  expect(await historyOf(journal)).toEqual(history)
  expect((await journal.restore({ all: true })).conflicts).toEqual([])
  return {
    home,
    /** `consumed` counts the restored files that their agent has imported and removed. */
    async expectWhole(consumed = 0) {
      expect(Object.keys(files).length).toBeGreaterThan(0)
      expect(filesIn(home)).toEqual(files)
      expect((await journal.sync(undefined, { discover: true })).missing).toBe(consumed)
      expect(await historyOf(journal)).toEqual(history)
      expect((await journal.audit({ deep: true })).items.filter(({ category }) => category !== 'note')).toEqual([])
    },
  }
}

async function historyOf(journal) {
  const sessions = {}
  for (const { id, title, usage, parent } of await allSessions(journal)) {
    const { items } = await journal.session(id).transcript()
    sessions[id] = { title, usage, parent, messages: items.map(({ id, text }) => [id, text]) }
  }
  const ledger = await everything((page) => journal.ledger(page))
  return { sessions, usage: await journal.usage(), ledger: ledger.map(({ sessionId, usage }) => [sessionId, usage]) }
}

/** Each file's bytes, or its content where `readerOf` says that only that comes back. */
function contents(home, readerOf) {
  const names = Object.entries(digests(home)).filter(([name]) => !/-(wal|shm)$/.test(name))
  const read = (name) => withoutPlace(readerOf(name)?.(join(home, name)))
  return Object.fromEntries(names.map(([name, digest]) => [name, read(name) ?? digest]))
}

/** Cline's manifest has the path of its messages, which a restore points at the new home. */
const withoutPlace = (content) =>
  content?.messages_path ? { ...content, messages_path: basename(content.messages_path) } : content

async function expectSampleBack(sample, remote?) {
  const { home, expectWhole } = await moveHouse({
    fill: (home) => saveFiles(home, sample.files),
    grow: (home) => addTurn(home, sample.turn),
    filesIn: (home) => contents(home, (name) => sample.equalInContent?.[name]),
    ...remote,
  })
  sample.imported?.run(home)
  await expectWhole(sample.imported?.files.length)
}

test("a new home gets an agent's files back from a shared folder", () => expectSampleBack(samples[0]))

describeS3(
  (server) => {
    const bucket = () => ({ place: server.place(), endpoint: server.url })

    test.each(samples)('a new home gets the files of $agent back', (sample) => expectSampleBack(sample, bucket()))

    test.runIf(Object.keys(CORPUS).every(hasCorpus))('a new home gets every recorded file back', async () => {
      const { expectWhole } = await moveHouse({
        fill(home) {
          for (const [agent, folder] of Object.entries(CORPUS))
            cpSync(copyCorpus(agent), join(home, folder), { recursive: true })
        },
        filesIn: (home) =>
          contents(home, (name) => (/^\.cline|^\.gemini.*session-[^/]*\.json$/.test(name) ? readJson : undefined)),
        ...bucket(),
      })
      await expectWhole()
    })
  },
  ['rclone'],
)
