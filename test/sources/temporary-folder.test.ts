import { join } from 'node:path'
import { gzipSync } from 'node:zlib'
import { afterEach, expect, test, vi } from 'vitest'
import { turn } from '../support/claude-code.js'
import { open } from '../support/engines.js'
import { hermesDatabase } from '../support/hermes.js'
import { jsonl, scratch, write } from '../support/scratch.js'

afterEach(() => vi.unstubAllEnvs())

test('a missing temporary folder is named, and not taken for a file that its agent has removed', async () => {
  const [root, missing] = [scratch(), join(scratch(), 'missing')]
  const journal = await open(join(scratch(), 'journal.db'))
  const paths = [join(root, 'state.db'), join(root, 'chat.jsonl.gz')]
  const { db, session, say } = hermesDatabase(paths[0])
  session('main')
  say('main', 'hello')
  db.close()
  write(paths[1], gzipSync(jsonl([turn(1), turn(2, 'long '.repeat(200_000))])))

  vi.stubEnv('TMPDIR', missing)
  const message = expect.stringContaining(missing)
  expect((await journal.sync(root)).warnings).toEqual(paths.map((path) => ({ kind: 'unreadable', path, message })))
  vi.unstubAllEnvs()
  expect(await journal.sync(root)).toMatchObject({ changed: 2, warnings: [] })
})
