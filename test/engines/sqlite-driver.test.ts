import { cpSync, existsSync, mkdirSync, renameSync, symlinkSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { expect, inject, test } from 'vitest'
import { outcomeOf, startNode } from '../support/cli.js'
import { scratch, write } from '../support/scratch.js'

const modules = fileURLToPath(new URL('../../node_modules', import.meta.url))

/** The built command in a project of its own, beside one driver's script and whichever of its folders are named. */
function installedWith(driver, ...folders) {
  const project = scratch()
  const home = join(project, 'node_modules/better-sqlite3')
  cpSync(inject('dist'), join(project, 'dist'), { recursive: true })
  write(join(project, 'package.json'), '{"type":"module"}')
  for (const name of ['package.json', 'lib', ...folders])
    cpSync(join(modules, driver, name), join(home, name), { recursive: true })
  symlinkSync(join(modules, 'bindings'), join(project, 'node_modules/bindings'))
  const journal = join(project, 'journal.db')
  const args = [join(project, 'dist/cli.cjs'), '--journal', journal, 'sync', scratch(), '--json']
  return { home, journal, sync: () => outcomeOf(startNode(args)) }
}

async function refusalOf(sync) {
  const { status, stdout } = await sync()
  expect(status).toBeGreaterThan(0)
  const { error } = JSON.parse(stdout)
  expect(error.code).toBe('journal_unavailable')
  return error.message
}

/** pnpm keeps a package in a folder of its own, and links to that. */
function moveAsPnpm(home) {
  const kept = join(dirname(home), '.pnpm/better-sqlite3/node_modules/better-sqlite3')
  mkdirSync(dirname(kept), { recursive: true })
  renameSync(home, kept)
  symlinkSync(kept, home)
}

const runsVersion13 = Number.parseInt(process.versions.node, 10) >= 22

test.runIf(!runsVersion13)('version 13 is refused on Node 20, which it would crash', async () => {
  const { sync, home } = installedWith('better-sqlite3-13', 'prebuilds')
  expect(await refusalOf(sync)).toContain('npm install better-sqlite3@12')
  moveAsPnpm(home)
  expect(await refusalOf(sync)).toContain('overrides: { better-sqlite3: ^12 }')
})

test.runIf(runsVersion13)('version 13 opens a journal with the binaries that it carries', async () => {
  const { sync, journal } = installedWith('better-sqlite3-13', 'prebuilds')
  expect((await sync()).status).toBe(0)
  expect(existsSync(journal)).toBe(true)
})

test('a driver whose install script never ran is named, with the cure', async () => {
  const { sync, home } = installedWith('better-sqlite3')
  expect(await refusalOf(sync)).toContain(' npm rebuild better-sqlite3')
  moveAsPnpm(home)
  expect(await refusalOf(sync)).toContain('pnpm approve-builds better-sqlite3')
})

test('so is an addon that this Node cannot load', async () => {
  const { sync, home } = installedWith('better-sqlite3')
  write(join(home, 'build/Release/better_sqlite3.node'), 'not a library')
  expect(await refusalOf(sync)).toContain('npm rebuild better-sqlite3')
})
