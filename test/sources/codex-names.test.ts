import { closeSync, openSync, readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { gunzipSync, gzipSync } from 'node:zlib'
import { afterEach, describe, expect, test, vi } from 'vitest'
import { uuid } from '../support/claude-code.js'
import { header, rollout, timed, turn } from '../support/codex.js'
import { engines, open } from '../support/engines.js'
import { jsonl, scratch, tree, write } from '../support/scratch.js'

const [ID, OTHER, LATER] = [uuid(1), uuid(2), uuid(3)]
const named = (id, thread_name) => ({ id, thread_name, updated_at: '2026-01-01T00:00:00Z' })

afterEach(() => vi.unstubAllEnvs())

describe.each(engines)("the names of Codex's threads on $name", ({ target }) => {
  async function synced() {
    const [home, journal] = [scratch(), await open(target())]
    vi.stubEnv('CODEX_HOME', home)
    for (const id of [ID, OTHER]) write(rollout(home, id), jsonl(timed([header(id), ...turn(1, 'a')])))
    const index = join(home, 'session_index.jsonl')
    write(index, jsonl([named(ID, 'draft'), named(OTHER, 'walrus'), named(ID, 'narwhal')]))
    expect((await journal.sync(undefined, { discover: true })).warnings).toEqual([])
    return { home, journal, index, read: () => readFileSync(index, 'utf8') }
  }

  test('are their titles, and come back after a wipe', async () => {
    const { home, journal, read } = await synced()
    expect(await journal.sync()).toMatchObject({ sources: 3, events: 0, warnings: [] })
    await journal.rebuild()
    expect((await journal.sessions()).items.map(({ title }) => title).sort()).toEqual(['narwhal', 'walrus'])
    expect((await journal.audit({ deep: true })).items).toEqual([])
    await journal.offload({ olderThan: 0, yes: true })
    expect(Object.keys(tree(home))).toEqual(['session_index.jsonl'])
    rmSync(home, { recursive: true })
    await journal.restore({ missing: true })
    expect(read()).toBe(jsonl([named(OTHER, 'walrus'), named(ID, 'narwhal')]))
  })

  test.each([true, false])('join those of a newer file, which win (synced before: %s)', async (isSynced) => {
    const { journal, index, read } = await synced()
    const newer = jsonl([named(LATER, 'narwhal'), named(OTHER, 'renamed')])
    write(index, newer)
    if (isSynced) await journal.sync()
    expect(await journal.restore({ ids: [ID, OTHER] })).toMatchObject({ restored: [index], conflicts: [] })
    expect(await journal.restore({ all: true })).toMatchObject({ restored: [], conflicts: [] })
    expect(read()).toBe(jsonl([named(ID, 'narwhal')]) + newer)
  })

  test('are not added to a file that a process has open', async () => {
    const { journal, index, read } = await synced()
    const descriptor = openSync(write(index, ''), 'a')
    for (const dryRun of [true, false])
      expect(await journal.restore({ ids: [ID], dryRun })).toMatchObject({ restored: [], conflicts: [index] })
    closeSync(descriptor)
    expect(read()).toBe('')
  })

  test('join those of a compressed file, which stays readable', async () => {
    const { home, journal, index, read } = await synced()
    const [packed, newer] = [write(`${index}.gz`, gzipSync(read())), jsonl([named(LATER, 'orca')])]
    await journal.sync(home)
    write(packed, gzipSync(newer))
    expect(await journal.restore({ ids: [ID] })).toMatchObject({ restored: [packed], conflicts: [] })
    expect(gunzipSync(readFileSync(packed)).toString()).toBe(jsonl([named(ID, 'narwhal')]) + newer)
  })

  test('go with a purge, and do not return', async () => {
    const { journal, index, read } = await synced()
    await journal.session(ID).purge()
    write(index, read() + jsonl([named(ID, 'narwhal again')]))
    await journal.sync()
    const to = scratch()
    await journal.restore({ all: true, to })
    expect(tree(to)['session_index.jsonl']).toBe(jsonl([named(OTHER, 'walrus')]))
  })
})
