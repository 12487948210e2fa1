import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { uuid } from '../support/claude-code.js'
import { engines, open } from '../support/engines.js'
import { hermesDatabase } from '../support/hermes.js'
import { jsonl, scratch, tree, write } from '../support/scratch.js'

/** Each Codex thread is a subagent of the one before. Files sort with the deepest first. */
function rollout(root, depth) {
  const source = depth > 0 ? { subagent: { thread_spawn: { parent_thread_id: uuid(depth - 1) } } } : 'cli'
  const tokens = { input_tokens: 10, output_tokens: 1 }
  const lines = [
    ['session_meta', { id: uuid(depth), cwd: '/srv/shop', source }],
    ['response_item', { type: 'message', role: 'assistant', content: [{ type: 'output_text', text: 'needle' }] }],
    ['event_msg', { type: 'token_count', info: { total_token_usage: tokens, last_token_usage: tokens } }],
  ].map(([type, payload]) => ({ timestamp: '2026-01-01T00:00:00.000Z', type, payload }))
  write(join(root, `sessions/2026/01/01/rollout-2026-01-01T00-00-0${9 - depth}-${uuid(depth)}.jsonl`), jsonl(lines))
}

describe.each(engines)('subagents of subagents on $name', ({ name, target }) => {
  async function threads(...depths) {
    const [root, journal] = [scratch(), await open(target())]
    const add = (more) => {
      for (const depth of more) rollout(root, depth)
      return journal.sync(root)
    }
    await add(depths)
    const seen = async () => [(await journal.search('needle')).items.length, (await journal.usage()).total.outputTokens]
    return { root, journal, add, seen }
  }

  test('go out of sight with any session above them, and come back with it', async () => {
    const { root, journal, add, seen } = await threads(0, 1, 2)
    await journal.session(uuid(0)).delete()
    await add([3])
    expect(await seen()).toEqual([0, 0])
    rmSync(join(root, 'sessions'), { recursive: true })
    expect((await journal.audit()).items).toEqual([])
    expect((await journal.restore({ all: true })).restored).toEqual([])
    await journal.session(uuid(0)).undelete()
    expect(await seen()).toEqual([4, 4])
    await journal.session(uuid(1)).delete()
    expect(await seen()).toEqual([1, 1])
    await journal.restore({ ids: [uuid(0)] })
    expect(Object.keys(tree(root))).toEqual([expect.stringContaining(uuid(0))])
  })

  const orders = [[[3], [2], [1]], [[1, 2, 3]], [[1], [2], [3]], [[2], [1], [3]], [[1], [3], [2]]]
  test.each(orders.slice(0, name === 'sqlite' ? 5 : 1).map((order) => [order]))(
    'are not kept below a purged session when they come as %j',
    async (order) => {
      const { journal, add, seen } = await threads(0)
      await journal.session(uuid(0)).purge()
      for (const depths of order) await add(depths)
      expect(await seen()).toEqual([0, 0])
      expect(JSON.stringify(await journal.events())).not.toContain('needle')
      expect((await journal.sync()).events).toBe(0)
      expect(await journal.audit({ deep: true })).toMatchObject({ status: 'ok' })
    },
  )
})

test("a restored Hermes database leaves out a deleted session's subagents", async () => {
  const [root, to, journal] = [scratch(), scratch(), await open(':memory:')]
  const hermes = hermesDatabase(join(root, 'state.db'))
  for (const [id, parent] of [['other'], ['a'], ['b', 'a'], ['c', 'b']])
    hermes.session(id, { parent_session_id: parent ?? null })
  await journal.sync(root)
  await journal.session('a').delete()
  await journal.restore({ ids: ['other'], to })
  const copy = await open(':memory:')
  await copy.sync(to)
  expect((await copy.sessions({ includeSubagents: true })).items.map(({ id }) => id)).toEqual(['other'])
})
