import { existsSync, readFileSync, rmSync, statSync, symlinkSync, utimesSync } from 'node:fs'
import { hostname } from 'node:os'
import { dirname, join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { SESSION, transcriptPath, turn, turns } from '../support/claude-code.js'
import { engines } from '../support/engines.js'
import { code, say, states, texts } from '../support/messages.js'
import { jsonl, scratch, tree, write } from '../support/scratch.js'
import { syncedFolder } from '../support/synced.js'

const original = jsonl(turns(1, 2))

describe.each(engines)('restore on $name', ({ target }) => {
  async function synced() {
    const folder = await syncedFolder(target())
    await folder.save(original)
    return folder
  }

  test('puts a private, fresh file back, and the next sync has nothing to write', async () => {
    const { root, path, journal } = await synced()
    utimesSync(path, 1, 1)
    await journal.sync()
    const before = tree(root)
    rmSync(root, { recursive: true })
    expect((await journal.restore({ missing: true, dryRun: true })).restored).toEqual([path])
    expect(existsSync(root)).toBe(false)

    expect(await journal.restore({ missing: true })).toMatchObject({ restored: [path], sessions: [{ id: SESSION }] })
    expect(tree(root)).toEqual(before)
    expect([statSync(path).mode & 0o777, statSync(dirname(path)).mode & 0o777]).toEqual([0o600, 0o700])
    expect(statSync(path).mtime.getFullYear()).toBeGreaterThan(2020)
    expect(await journal.restore({ all: true })).toMatchObject({ restored: [], unchanged: [path] })
    expect((await journal.sync()).events).toBe(0)
  })

  test.each([
    ['in place', jsonl([turn(9)])],
    ['in place', original + jsonl([turn(9)])],
    ['elsewhere', jsonl([turn(9)])],
  ])('other bytes %s are a conflict, and are journaled before force replaces them', async (where, other) => {
    const { root, journal, session } = await synced()
    const to = where === 'elsewhere' ? scratch() : undefined
    const path = write(transcriptPath(to ?? root), other)
    expect(await journal.restore({ all: true, to })).toMatchObject({ restored: [], conflicts: [path] })
    expect(readFileSync(path, 'utf8')).toBe(other)

    expect(await journal.restore({ all: true, to, force: true })).toMatchObject({ restored: [path], conflicts: [] })
    expect(readFileSync(path, 'utf8')).toBe(original)
    expect(await texts(session)).toContain('turn 9')
    expect(await journal.restore({ all: true, to })).toMatchObject({ unchanged: [path], conflicts: [] })
  })

  test('what force displaces in another folder is kept, but is no source to follow', async () => {
    const { path, journal, session, restored } = await synced()
    const to = scratch()
    const displaced = jsonl([turn(9), turn(1, 'theirs')])
    write(transcriptPath(to), displaced)
    const { warnings } = await journal.restore({ all: true, to, force: true })
    expect(warnings).toMatchObject([{ kind: 'displaced', message: expect.stringContaining('source 2') }])
    rmSync(to, { recursive: true })

    for (const rebuilt of [false, true]) {
      if (rebuilt) await journal.rebuild()
      expect((await session.info()).sources).toEqual([{ path, machine: hostname(), missing: false }])
      expect(await states(session)).toEqual(['turn 1:active', 'turn 2:active', 'turn 9:dropped'])
      expect((await journal.sync()).missing).toBe(0)
      expect((await journal.restore({ missing: true })).restored).toEqual([])
      expect([await restored(), await restored({ source: 2 })]).toEqual([original, displaced])
    }
  })

  test.each(['projects', `projects/-srv-shop/${SESSION}.jsonl`])('never writes through a link at %s', async (link) => {
    const { journal } = await synced()
    const [to, outside] = [scratch(), scratch()]
    write(join(outside, 'precious'), 'mine')
    rmSync(write(join(to, link), ''))
    symlinkSync(link === 'projects' ? outside : join(outside, 'precious'), join(to, link))
    expect((await journal.restore({ all: true, to, force: true })).conflicts).toHaveLength(1)
    expect(tree(outside)).toEqual({ precious: 'mine' })
  })

  test('says what is wrong with a request', async () => {
    const { journal } = await synced()
    await journal.session('appended').append(say('m'))
    const requests = [{}, { ids: ['appended'] }, { all: true, generation: 2 }, { ids: ['nobody'] }]
    const codes = await Promise.all(requests.map((options) => code(journal.restore(options))))
    expect(codes).toEqual(['invalid_input', 'invalid_input', 'invalid_input', 'session_not_found'])
    expect(await code(journal.restore({ all: true, source: 1 }))).toBe('invalid_input')
    expect(await code(journal.restore({ ids: [SESSION], source: 2 }))).toBe('invalid_input')
  })
})
