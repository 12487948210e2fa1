import { readdirSync } from 'node:fs'
import { expect, inject, test } from 'vitest'
import { outcomeOf, startNode } from '../support/cli.js'
import { scratch } from '../support/scratch.js'

test('the demo is killed in mid-sync, restores every byte, and leaves nothing behind', async () => {
  const env = { TMPDIR: scratch(), XDG_DATA_HOME: scratch(), NO_COLOR: '1' }
  const { status, stdout, stderr } = await outcomeOf(startNode(['demo/run.js', inject('dist')], { env }))
  expect({ status, stderr }).toEqual({ status: 0, stderr: '' })

  const [, kept, written] = stdout.match(/Killed by SIGKILL, with (\d+) of (\d+) messages/).map(Number)
  expect(kept).toBeGreaterThan(100)
  expect(kept).toBeLessThan(written)
  expect(stdout).toContain('All 4 files are identical')
  expect([...readdirSync(env.TMPDIR), ...readdirSync(env.XDG_DATA_HOME)]).toEqual([])
})
