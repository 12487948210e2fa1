import { existsSync, readFileSync, utimesSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test, vi } from 'vitest'
import { readManifest } from '../../src/recovery/backup/segment.js'
import { folderPlace } from '../../src/recovery/places/folder.js'
import { startCli } from '../support/cli.js'
import { open } from '../support/engines.js'
import { code, say } from '../support/messages.js'
import { scratch, tree, write } from '../support/scratch.js'

async function withMessage() {
  const [place, folder] = [join(scratch(), 'journal.db'), scratch()]
  const journal = await open(place)
  await journal.session('a').append(say('m1', 'one'))
  const backedUp = () =>
    vi.waitUntil(async () => (await readManifest(folderPlace(folder)))?.position, { timeout: 60_000 })
  return { place, folder, journal, backedUp, lock: join(folder, '.lock') }
}

test('a paused follower keeps its folder, however old its lock is', async () => {
  const { place, folder, journal, backedUp, lock } = await withMessage()
  const follower = startCli(['--journal', place, 'backup', folder, '--follow'])
  await backedUp()
  follower.kill('SIGSTOP')
  utimesSync(lock, 1000, 1000)
  expect(await code(journal.backup(folder))).toBe('journal_busy')
})

test('a backup whose lock another machine took changes nothing more', async () => {
  const { folder, journal, lock } = await withMessage()
  await journal.backup(folder)
  await journal.session('a').append(say('m2', 'two'))
  const before = tree(folder)
  const other = JSON.stringify({ space: 'elsewhere', pid: 1 })
  expect(await code(journal.backup(folder, { onProgress: () => write(lock, other) }))).toBe('journal_busy')
  expect(tree(folder)).toEqual({ ...before, '.lock': other })
  expect(readFileSync(lock, 'utf8')).toBe(other)

  utimesSync(lock, 1000, 1000)
  expect((await journal.backup(folder)).events).toBe(1)
  expect(existsSync(lock)).toBe(false)
})
