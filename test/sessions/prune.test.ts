import { appendFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { SESSION, turn } from '../support/claude-code.js'
import { engines, open } from '../support/engines.js'
import { hermesDatabase } from '../support/hermes.js'
import { code, say } from '../support/messages.js'
import { jsonl, scratch } from '../support/scratch.js'
import { syncedFolder } from '../support/synced.js'

const old = (id) => ({ ...say(id), timestamp: '2020-01-01' })
const SUBAGENT = { parent: { id: 'parent', relation: 'subagent' } }

const USES = {
  'a subagent is written': (journal) => journal.session('child').append(say('fresh')),
  'a subagent is pinned': (journal) => journal.session('child').update({ pinned: true }),
  'a subagent is archived': (journal) => journal.session('child').archive(),
  'a subagent is leased': (journal) => journal.session('child').acquireLease(),
  'a subagent gets a run': (journal) => journal.session('child').startRun(),
  'a subagent is added': (journal) => journal.session('late').create(SUBAGENT),
  'it gets a run': (journal) => journal.session('parent').startRun(),
}

describe.each(engines)('prune on $name', ({ target }) => {
  async function family() {
    const journal = await open(target())
    await journal.session('child').create(SUBAGENT)
    for (const id of ['child', 'parent', 'first']) await journal.session(id).append(old('m'))
    return journal
  }

  describe.each([{ purge: true }, { purge: false }])('with purge: $purge', ({ purge }) => {
    test.each(Object.keys(USES))('spares a session when, after the scan, %s', async (use) => {
      const journal = await family()
      let used = null
      const onProgress = () => {
        used ??= USES[use](journal)
      }
      expect(await journal.prune({ olderThan: '30d', yes: true, purge, onProgress })).toMatchObject([
        { id: 'first', done: true },
        { id: 'parent', done: false },
      ])
      await used
      expect((await journal.session('parent').info()).status).toBe('active')
    })
  })

  test("a purge respects a subagent's lease", async () => {
    const journal = await family()
    const lease = await journal.session('child').acquireLease()
    expect(await code(journal.session('parent').purge())).toBe('lease_held')
    await lease.release()
    await journal.session('parent').purge()
    expect((await journal.session('child').info()).status).toBe('purged')
  })

  test('spares a session whose file has grown since the last sync, but not one whose file is gone', async () => {
    const { journal, save, path } = await syncedFolder(target())
    const prunable = async () => (await journal.prune({ olderThan: 1 })).map(({ id }) => id)
    await save(jsonl([turn(1, 'old', { timestamp: '2020-01-01T00:00:00Z' })]))
    expect(await prunable()).toEqual([SESSION])
    appendFileSync(path, jsonl([turn(2)]))
    expect(await prunable()).toEqual([])
    rmSync(path)
    expect(await prunable()).toEqual([SESSION])
  })

  test("spares a session whose agent's database has changed since the last sync", async () => {
    const path = join(scratch(), 'state.db')
    const [journal, agent] = [await open(target()), hermesDatabase(path)]
    agent.session('chat', { started_at: 1_600_000_000 })
    agent.say('chat', 'old', { timestamp: 1_600_000_001 })
    await journal.sync(path)
    expect(await journal.prune({ olderThan: '30d' })).toMatchObject([{ id: 'chat' }])
    agent.say('chat', 'new')
    expect(await journal.prune({ olderThan: '30d' })).toEqual([])
  })
})
