import { appendFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { SESSION, transcriptPath, turns } from '../support/claude-code.js'
import { cliFor, synced } from '../support/cli.js'
import { jsonl, scratch, write } from '../support/scratch.js'

const newCli = () => cliFor(join(scratch(), 'journal.db'))

test('journals a folder, and with no path catches up with it', async () => {
  const { cli, files } = await synced({ [SESSION]: turns(1, 4) })
  expect((await cli.json('sync')).body).toEqual({ sources: 1, changed: 0, events: 0, missing: 0, warnings: [] })

  appendFileSync(files[0], jsonl(turns(5, 6)))
  expect(await cli('sync')).toEqual({ status: 0, stdout: 'Synced 1 source: 1 changed, 1 new event.\n', stderr: '' })
  expect((await cli.json('list')).body.items).toMatchObject([{ id: SESSION, messageCount: 6 }])
})

test('tells a person how to begin when no source is known', async () => {
  expect(await newCli()('sync')).toMatchObject({ status: 0, stdout: expect.stringContaining('To begin') })
})

test('names a damaged line on stderr, and exits 0', async () => {
  const root = scratch()
  const path = write(transcriptPath(root), `${jsonl(turns(1, 2))}{"type":"us\n${jsonl(turns(3, 4))}`)
  const { status, stderr, body } = await newCli().json('sync', root)
  expect(status).toBe(0)
  expect(stderr).toContain(`warning: ${path}:3: `)
  expect(body.warnings).toMatchObject([{ path, line: 3 }])
})

test('exits 3 for a file that it cannot make out, and syncs the others', async () => {
  const cli = newCli()
  const root = scratch()
  const good = write(transcriptPath(root), jsonl(turns(1, 2)))
  const odd = write(join(root, 'prices.jsonl'), jsonl([{ price: 3 }]))
  const { status, body } = await cli.json('sync', odd, good)
  expect(status).toBe(3)
  expect(body.warnings).toMatchObject([{ kind: 'unrecognised', path: odd }])
  expect((await cli.json('list')).body.items).toMatchObject([{ id: SESSION }])
})

test('reads a file in the format that is named, and refuses a format that does not exist', async () => {
  const cli = newCli()
  const path = write(join(scratch(), 'chat.jsonl'), jsonl([{ role: 'user', content: 'Hello' }]))
  expect(await cli('sync', path, '--format', 'morse')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('native'),
  })
  await cli('sync', path, '--format', 'native')
  expect((await cli.json('list')).body.items).toMatchObject([{ format: 'native', messageCount: 1 }])
})

test('says how to bring back a file that is gone', async () => {
  const { cli, files } = await synced({ [SESSION]: turns(1, 2) })
  rmSync(files[0])
  expect(await cli('sync')).toMatchObject({ status: 0, stdout: expect.stringContaining('restore --missing') })
})
