import { renameSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { AGENTS } from '../../src/agents/agents.js'
import { ingest, ingestionOf, ingestPaths } from '../../src/sources/ingest/ingest.js'
import { emptyReport } from '../../src/sources/report.js'
import { scan } from '../../src/sources/scan/scan.js'
import { FileHistories } from '../../src/sources/stores/files/file-histories.js'
import { turn, turns } from '../support/claude-code.js'
import { engines, open } from '../support/engines.js'
import { hermesDatabase } from '../support/hermes.js'
import { states, texts } from '../support/messages.js'
import { jsonl, scratch, write } from '../support/scratch.js'
import { syncedFolder } from '../support/synced.js'
import { openLog } from './open-log.js'

describe.each(engines)('a quick sync on $name', ({ target }) => {
  /** A transcript in two slices. */
  async function known() {
    const place = target()
    const folder = await syncedFolder(place)
    for (const last of [1, 2]) await folder.save(jsonl(turns(1, last)))
    const log = await openLog(place)
    const ingestion = ingestionOf(log, AGENTS)
    async function quickly(records, path = folder.path) {
      write(path, jsonl(records))
      const found = await scan(ingestion, await ingestion.known.roots(), true, emptyReport())
      await ingest(
        ingestion,
        found.map((file) => ({ ...file, quick: true })),
        { report: emptyReport(), signal: log.signal() },
      )
    }
    return { ...folder, quickly }
  }

  test.each([2, 3])('of %i lines verifies only the last slice, and the next sync the rest', async (last) => {
    const { journal, session, quickly, restored } = await known()
    const scans = vi.spyOn(FileHistories.prototype, 'extentsOf')
    onTestFinished(() => scans.mockRestore())
    const edited = [turn(1, 'TURN 1'), ...turns(2, last)]
    await quickly(edited)
    expect(await texts(session)).toEqual(['turn 1', 'turn 2', 'turn 3'].slice(0, last))
    expect(scans).not.toHaveBeenCalled()

    expect((await journal.sync()).warnings).toMatchObject([{ kind: 'rewritten', line: 1 }])
    expect(await restored()).toBe(jsonl(edited))
  })

  test.each([
    ['its last slice differs', [turn(1, 'TURN 1'), turn(2, 'TURN 2')], ['TURN 1:active', 'TURN 2:active']],
    ['it shrank', [turn(1, 'TURN 1')], ['TURN 1:active', 'turn 2:dropped']],
  ])('verifies all of a file if %s', async (_, records, expected) => {
    const { session, quickly, restored } = await known()
    await quickly(records)
    expect([await states(session), await restored()]).toEqual([expected, jsonl(records)])
  })

  test('leaves a database in a folder that was never synced to the next full sync, as it does a transcript', async () => {
    const [place, root] = [target(), scratch()]
    const [journal, path] = [await open(place), join(root, 'state.db')]
    const { session, say } = hermesDatabase(path)
    session('main')
    say('main', 'first')
    const log = await openLog(place)
    await ingestPaths(ingestionOf(log, AGENTS), [{ path: root }], [path], { signal: log.signal() })
    say('main', 'second')
    expect(await journal.sync()).toMatchObject({ sources: 1, changed: 1 })
    expect(await texts(journal.session('main'))).toEqual(['first', 'second'])
  })

  test('leaves a file that only its inode identifies able to move', async () => {
    const { root, journal, quickly } = await known()
    const [path, line] = [join(root, 'chat.jsonl'), { role: 'user', content: 'hello' }]
    await quickly([line], path)
    await quickly([line, line], path)
    renameSync(path, join(root, 'renamed.jsonl'))
    await journal.sync()
    expect((await journal.sessions({ format: 'native' })).items).toMatchObject([{ sources: [{ missing: false }] }])
  })
})
