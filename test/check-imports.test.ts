import { join } from 'node:path'
import { expect, test } from 'vitest'
import { outcomeOf, startNode } from './support/cli.js'
import { scratch, write } from './support/scratch.js'

test('the import check names each import against the order of the layers, and no other', async () => {
  const root = scratch()
  const files = {
    'migrations/001.ts': "import { sql } from 'kysely'\nimport 'node:fs'",
    'projections/usage.ts': "import '../src/model/usage.js'\nimport '../src/formats/native.js'",
    'src/model/event.ts': "import './ids.js'\nimport type { Log } from '../log/log.js'",
    'src/log/log.ts': "import '../engines/engine.js'\nexport * from '../index.js'",
    'src/cli/main.ts': "import '../index.js'\nawait import('../log/log.js')",
    'src/stray.ts': '',
  }
  for (const [path, source] of Object.entries(files)) write(join(root, path), source)

  const { status, stderr } = await outcomeOf(startNode(['scripts/check-imports.js', root]))
  expect(status).toBe(1)
  expect(stderr.trim().split('\n').sort()).toEqual([
    'migrations/001.ts may not import node:fs',
    'projections/usage.ts may not import ../src/formats/native.js',
    'src/cli/main.ts may not import ../log/log.js',
    'src/log/log.ts may not import ../index.js',
    'src/model/event.ts may not import ../log/log.js',
    'src/stray.ts is in no layer',
  ])
})
