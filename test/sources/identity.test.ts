import { appendFileSync, renameSync, rmSync } from 'node:fs'
import { hostname } from 'node:os'
import { dirname, join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { answers } from '../support/answers.js'
import { SESSION, transcriptPath, turn, turns, uuid } from '../support/claude-code.js'
import { engines, open } from '../support/engines.js'
import { states, texts } from '../support/messages.js'
import { jsonl, scratch, tree, write } from '../support/scratch.js'
import { syncedFolder } from '../support/synced.js'

const OTHER = uuid(77)
const original = jsonl(turns(1, 2))
const others = jsonl([turn(3, 'other', { sessionId: OTHER })])
const flat = (content) => jsonl([{ role: 'user', content }])

async function restoredTree(journal, options) {
  const to = scratch()
  await journal.restore({ to, ...options })
  return tree(to)
}

async function expectRebuildToAgree(journal) {
  const before = await answers(journal)
  await journal.rebuild()
  expect(await answers(journal)).toEqual(before)
}

describe.each(engines)('whose a file is, on $name', ({ target }) => {
  async function followed(name, ...versions) {
    const [journal, root] = [await open(target()), scratch()]
    const path = join(root, name)
    for (const version of versions) await journal.sync(write(path, version) && root)
    return { journal, root, path }
  }

  test.each([
    ['at once', [original, others]],
    ['after it was emptied', [original, '', others]],
    ['after one record with no line break', [JSON.stringify(turn(1)), others]],
  ])('a name that another session takes %s leaves the first one restorable', async (_, versions) => {
    const { journal, path } = await followed('current.jsonl', ...versions)
    expect(await texts(journal.session(OTHER))).toEqual(['other'])
    expect(await texts(journal.session(SESSION))).not.toContain('other')
    expect((await journal.session(SESSION).info()).sources).toEqual([])
    expect(await restoredTree(journal, { ids: [SESSION], generation: 1 })).toEqual({ 'current.jsonl': versions[0] })
    expect(await restoredTree(journal, { all: true })).toEqual({ 'current.jsonl': others })
    await expectRebuildToAgree(journal)

    rmSync(path)
    expect(await journal.restore({ ids: [SESSION] })).toMatchObject({ restored: [], warnings: [{ kind: 'skipped' }] })
    expect(await journal.restore({ missing: true })).toMatchObject({ restored: [path], conflicts: [] })
    expect((await journal.sync()).events).toBe(0)
  })

  test('an emptied subagent file stays with its parent', async () => {
    const { journal, path } = await followed('agent-a.jsonl', original, '')
    expect((await journal.session(`${SESSION}:agent-a`).info()).sources).toEqual([
      { path, machine: hostname(), missing: false },
    ])
    expect(await journal.session('agent-a').info()).toBeUndefined()
  })

  test('a session that the caller chose keeps its file, whatever that comes to name', async () => {
    const { journal, root, path } = await followed('current.jsonl')
    await journal.sync({ path: write(path, original), sessionId: 'chosen' })
    await journal.sync(write(path, others) && root)
    expect(await states(journal.session('chosen'))).toEqual(['turn 1:dropped', 'turn 2:dropped', 'other:active'])
  })

  test('rotated files are moves, and the file in their place is a new source', async () => {
    const { journal, root, path } = await followed('c.jsonl', flat('a'))
    const [first, second] = [join(root, 'c1.jsonl'), join(root, 'c2.jsonl')]
    renameSync(path, first)
    write(path, flat('b'))
    expect(await journal.sync()).toMatchObject({ sources: 2, changed: 2, events: 3, warnings: [] })
    renameSync(first, second)
    renameSync(path, first)
    appendFileSync(first, flat('late'))
    write(path, flat('c'))
    expect(await journal.sync()).toMatchObject({ events: 5, missing: 0, warnings: [] })

    const { items } = await journal.sessions()
    expect(items.map(({ sources }) => sources.map((source) => source.path))).toEqual([[second, first, path]])
    expect((await states(journal.session(items[0].id))).sort()).toEqual(
      ['a', 'b', 'c', 'late'].map((text) => `${text}:active`),
    )
    expect(await restoredTree(journal, { all: true })).toEqual(tree(root))
    await expectRebuildToAgree(journal)
  })

  test.each([
    ['file, then its folder', (path, root) => [path, root]],
    ['project, then the folder above', (path, root) => [dirname(path), root]],
  ])('syncing a %s keeps one layout', async (_, order) => {
    const { root, path, journal } = await syncedFolder(target())
    const [inner, outer] = order(write(path, original), root)
    await journal.sync(inner)
    write(join(dirname(path), SESSION, 'tool-results/a.txt'), 'a')
    await journal.sync(outer)
    await journal.sync(write(transcriptPath(root, OTHER), others))
    expect(await restoredTree(journal, { all: true })).toEqual(tree(root))
  })
})

describe.each(engines)('revisions on $name', ({ target }) => {
  const padding = 'x'.repeat(200_000)
  const firstWords = async (session) => (await states(session)).map((state) => state.replace(padding, ''))
  const title = (aiTitle) => ({ type: 'ai-title', aiTitle })
  const spent = (output_tokens) => ({ message: { ...turn(2).message, usage: { input_tokens: 10, output_tokens } } })

  describe.each([
    ['one slice', ''],
    ['several slices', padding],
  ])('two copies of %s', (_, pad) => {
    const older = jsonl([turn(1, `old${pad}`), turn(2, '', spent(1)), turn(3, `3${pad}`), title('Old')])
    const newer = jsonl([turn(1, `new${pad}`), turn(2, '', spent(9)), turn(3, `3${pad}`), turn(5), title('New')])

    test.each([
      ['older', [older, newer]],
      ['newer', [newer, older]],
    ])('show and restore the later content, with the %s synced first', async (_, copies) => {
      const { journal, session } = await syncedFolder(target())
      for (const copy of copies) {
        const root = scratch()
        await journal.sync(write(transcriptPath(root), copy) && root)
      }
      expect(await firstWords(session)).toEqual(['new:active', 'turn 2:active', '3:active', 'turn 5:active'])
      expect(await session.info()).toMatchObject({ title: 'New', messageCount: 4 })
      expect((await session.info()).usage.outputTokens).toBe(9)

      const to = scratch()
      const { warnings } = await journal.restore({ all: true, to, force: true })
      expect(warnings).toMatchObject([{ kind: 'collision', path: transcriptPath(to) }])
      expect(Object.values(tree(to))[0] === newer).toBe(true)
      const other = await restoredTree(journal, { ids: [SESSION], source: copies.indexOf(older) + 1 })
      expect(Object.values(other)[0] === older).toBe(true)
      await expectRebuildToAgree(journal)
    })
  })

  test('equal copies do not collide, and a message stays while either has it', async () => {
    const { journal, session, save } = await syncedFolder(target())
    await save(original)
    const backup = scratch()
    await journal.sync(write(transcriptPath(backup), original) && backup)
    for (const dryRun of [true, false]) {
      expect(await journal.restore({ all: true, to: scratch(), dryRun })).toMatchObject({ conflicts: [], warnings: [] })
    }
    await journal.sync(write(transcriptPath(backup), '') && backup)
    expect(await states(session)).toEqual(['turn 1:active', 'turn 2:active'])
    await save('')
    expect(await states(session)).toEqual(['turn 1:dropped', 'turn 2:dropped'])
  })

  test('a truncation brings back the revision that survives it, in its state', async () => {
    const { journal, session, save } = await syncedFolder(target())
    const boundary = { type: 'system', subtype: 'compact_boundary', uuid: uuid(50) }
    const lines = [turn(1, 'v1'), turn(2), turn(1, 'v2'), boundary, turn(1, 'v3')]
    const shown = []
    for (const length of [5, 4, 3, 2, 0]) {
      await save(jsonl(lines.slice(0, length)))
      shown.push((await states(session))[0])
      await expectRebuildToAgree(journal)
    }
    expect(shown).toEqual(['v3:active', 'v2:compacted', 'v2:active', 'v1:active', 'v1:dropped'])
  })
})
