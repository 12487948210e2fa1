import { utimesSync } from 'node:fs'
import { join } from 'node:path'
import { expect, onTestFinished, test, vi } from 'vitest'
import { enterScratchHome } from '../../scripts/scratch-home.js'
import { AGENTS } from '../../src/agents/agents.js'
import { addTurn, saveFiles } from '../agents/sample.js'
import { open } from '../support/engines.js'
import { scratch, tree } from '../support/scratch.js'

test.each(AGENTS)('status sees when $name is ahead of the journal, and only then', async ({ name }) => {
  const { sample } = await import(`../agents/${name}/sample.ts`)
  const home = scratch()
  enterScratchHome(home)
  vi.stubEnv('PATH', scratch())
  onTestFinished(() => void vi.unstubAllEnvs())
  const target = join(scratch(), 'journal.db')
  const [writer, reader] = [await open(target), await open(target, { readOnly: true })]
  async function look() {
    for (const path of Object.keys(tree(home))) utimesSync(join(home, path), 1e9, 1e9)
    return (await reader.status()).agents.find(({ agent }) => agent === name)
  }

  saveFiles(home, sample.files)
  expect(await look()).toMatchObject({ sessions: 0, asOf: null, error: expect.stringContaining('lacks') })
  await writer.sync(undefined, { discover: true })
  const synced = await look()
  expect(synced).toMatchObject({ sessions: Object.keys(sample.sessions).length, behind: 0 })
  expect(synced.error ?? 'No hook').toMatch(/^No hook/)
  addTurn(home, sample.turn)
  expect(await look()).toMatchObject({ asOf: synced.asOf, error: expect.stringContaining('lacks') })
  await writer.sync()
  expect(await look()).toMatchObject({ behind: 0, asOf: expect.toSatisfy((time) => time > synced.asOf) })
})
