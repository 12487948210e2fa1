import { existsSync, readFileSync, rmSync } from 'node:fs'
import { homedir } from 'node:os'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { opencodeStore } from '../agents/opencode/store.js'
import { SESSION, transcriptPath, turn, turns } from '../support/claude-code.js'
import { synced } from '../support/cli.js'
import { jsonl, scratch, tree, write } from '../support/scratch.js'

test('brings a deleted file back, and says how to resume', async () => {
  const { cli, root, files } = await synced({ [SESSION]: [turn(1, 'Hello', { cwd: "/srv/Ada's $shop" })] })
  const before = tree(root)
  rmSync(files[0])

  const { status, stdout } = await cli('restore', '--missing')
  expect(status).toBe(0)
  expect(stdout).toContain(`restored  ${files[0]}\n`)
  expect(stdout).toContain(`cd '/srv/Ada'\\''s $shop' && claude --resume ${SESSION}\n`)
  expect(tree(root)).toEqual(before)
  expect((await cli.json('restore', '1111')).body).toMatchObject({ restored: [], unchanged: files, conflicts: [] })
})

test('writes nothing in a dry run', async () => {
  const { cli, files } = await synced({ [SESSION]: turns(1, 2) })
  rmSync(files[0])
  expect((await cli('restore', '--all', '--dry-run')).stdout).toBe(
    `would restore  ${files[0]}\nWould restore 1 file: 0 unchanged, 0 conflicts.\n`,
  )
  expect(existsSync(files[0])).toBe(false)
})

test('exits 3 over a file that differs, and replaces it only with --force', async () => {
  const { cli, files } = await synced({ [SESSION]: turns(1, 2) })
  const edited = jsonl([turn(1, 'edited')])
  write(files[0], edited)

  expect(await cli.json('restore', '--all')).toMatchObject({ status: 3, body: { restored: [], conflicts: files } })
  expect(await cli('restore', '--all')).toMatchObject({ status: 3, stdout: expect.stringContaining('--force') })
  expect(readFileSync(files[0], 'utf8')).toBe(edited)
  expect((await cli('restore', '--all', '--force')).status).toBe(0)
  expect(readFileSync(files[0], 'utf8')).toBe(jsonl(turns(1, 2)))
})

test('writes an earlier generation under another folder', async () => {
  const { cli, files } = await synced({ [SESSION]: turns(1, 4) })
  write(files[0], jsonl([turn(1, 'rewritten')]))
  await cli('sync')

  const folder = scratch()
  expect((await cli('restore', SESSION, '--generation', '1', '--to', folder)).status).toBe(0)
  expect(readFileSync(transcriptPath(folder), 'utf8')).toBe(jsonl(turns(1, 4)))
})

test('does not advise --force for a database, which is never replaced', async () => {
  const { cli } = await synced({})
  const path = join(scratch(), 'opencode.db')
  const { db, session, ask } = opencodeStore(path)
  session('ses_a')
  await cli('sync', path)
  ask('ses_a', 'newer')
  db.close()
  const { status, stdout } = await cli('restore', 'ses_a')
  expect(status).toBe(3)
  expect(stdout).not.toContain('replace it')
})

test('does not advise --force where that was given', async () => {
  const { cli, files } = await synced({ [SESSION]: turns(1, 2) })
  rmSync(files[0])
  write(`${files[0]}/in-the-way`, '')
  const { status, stdout } = await cli('restore', '--all', '--force')
  expect(status).toBe(3)
  expect(stdout).toContain('restore --to another folder')
  expect(stdout).not.toContain('--force')
})

test('takes ~ in a map for the home, since a shell leaves it after the equals sign', async () => {
  const { cli } = await synced({ [SESSION]: turns(1, 1) })
  const mapped = async (to) => (await cli.json('restore', '--map', `/srv/shop=${to}`, '--dry-run')).body.restored
  const inFull = await mapped(join(homedir(), 'shop'))
  expect(inFull).toHaveLength(1)
  expect(await mapped('~/shop')).toEqual(inFull)
})
