import { existsSync, readFileSync, rmSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { AGENTS } from '../../src/agents/agents.js'
import { ingestionOf } from '../../src/sources/ingest/ingest.js'
import { emptyReport } from '../../src/sources/report.js'
import { ingestFiles } from '../../src/sources/stores/files/ingest-files.js'
import { agentFolder } from '../support/agent-folder.js'
import { uuid } from '../support/claude-code.js'
import { header, rollout, timed, turn, usageOf, zstd } from '../support/codex.js'
import { engines, open } from '../support/engines.js'
import { states } from '../support/messages.js'
import { jsonl, scratch, tree, write } from '../support/scratch.js'
import { openLog } from './open-log.js'

const ID = uuid(1)
const lines = timed([header(ID), ...turn(1, 'a'), ...turn(2, 'b')])
const [short, long] = [jsonl(lines.slice(0, 5)), jsonl(lines)]
const ALL = ['a?:active', 'a!:active', 'b?:active', 'b!:active']

describe.each(engines)('a rollout in zstd on $name', ({ target }) => {
  async function folder(options?) {
    const made = await agentFolder(target(), options)
    const plain = rollout(made.root, ID)
    return { ...made, plain, packed: `${plain}.zst`, session: made.journal.session(ID) }
  }

  test('is one source with its plain form, there and back', async () => {
    const { root, journal, save, session, plain, packed, expectRecoverable } = await folder()
    await save(plain, short)
    write(packed, zstd(short))
    rmSync(plain)
    expect((await journal.audit()).items.map(({ kind }) => kind)).toEqual(['source_behind'])
    expect(await journal.restore({ missing: true })).toMatchObject({ restored: [] })
    expect(await journal.sync(root)).toMatchObject({ warnings: [], missing: 0 })
    expect(await session.info()).toMatchObject({ messageCount: 2, sources: [{ path: packed }] })
    await expectRecoverable()
    const to = scratch()
    await journal.restore({ ids: [ID], generation: 1, to })
    expect(readFileSync(rollout(to, ID), 'utf8')).toBe(short)

    rmSync(packed)
    expect(await save(plain, long)).toMatchObject({ warnings: [], missing: 0 })
    expect(await states(session)).toEqual(ALL)
    expect(await session.info()).toMatchObject({ usage: usageOf(2), sources: [{ path: plain }] })
    expect((await journal.audit({ deep: true })).items).toEqual([])
    await expectRecoverable()
  })

  test.each(['neither', 'plain', 'packed'])('gives way to the plain form, when %s was synced before', async (first) => {
    const { root, journal, save, session, plain, packed } = await folder()
    if (first !== 'neither') await (first === 'plain' ? save(plain, short) : save(packed, zstd(short)))
    write(packed, zstd(short))
    await save(plain, long)
    expect(await states(session)).toEqual(ALL)
    expect(await session.info()).toMatchObject({ usage: usageOf(2), sources: [{ path: plain }] })
    expect(await journal.sync(root)).toMatchObject({ events: 0, warnings: [] })
    expect((await journal.audit()).items).toEqual([])
    await journal.offload({ olderThan: 0, yes: true })
    expect([plain, packed].map(existsSync)).toEqual([true, true])
    const to = scratch()
    await journal.restore({ all: true, to })
    expect(Object.values(tree(to))).toEqual([long])
  })

  test('is offloaded, and comes back as it was', async () => {
    const { journal, save, packed } = await folder()
    await save(packed, zstd(long))
    await journal.offload({ olderThan: 0, yes: true })
    expect(existsSync(packed)).toBe(false)
    await journal.restore({ ids: [ID] })
    expect(readFileSync(packed)).toEqual(zstd(long))
  })

  test.each(['alone', 'after the plain file', 'before the plain file'])(
    'that was kept only as bytes, %s, is read as one source at the next boot',
    async (when) => {
      const [root, place] = [scratch(), target()]
      const log = await openLog(place)
      const ingestion = ingestionOf(log, AGENTS)
      async function keep(path, content, mode) {
        rmSync(join(root, 'sessions'), { recursive: true, force: true })
        write(path, content)
        const location = ingestion.known.locationOf(path, { path: root })
        const found = { location, stats: statSync(path), root: {}, claim: { sessionId: ID, format: 'codex', mode } }
        await ingestFiles(ingestion, [found], { report: emptyReport(), signal: new AbortController().signal })
      }
      if (when.startsWith('after')) await keep(rollout(root, ID), short, 'lines')
      await keep(`${rollout(root, ID)}.zst`, zstd(when.startsWith('before') ? short : long), 'bytes')
      if (when.startsWith('before')) await keep(rollout(root, ID), long, 'lines')
      await log.close()

      const journal = await open(place, { reconcile: { budgetMs: 60_000 } })
      expect(await states(journal.session(ID))).toEqual(ALL)
      expect(await journal.session(ID).info()).toMatchObject({ usage: usageOf(2), sources: [{}] })
      const to = scratch()
      await journal.restore({ all: true, to })
      expect(tree(to)).toEqual(tree(root))
    },
  )

  const block = (isLast) => Buffer.from([isLast ? 3 : 2, 0, 0x10, 0x0a])
  test.each([
    ['cut off', zstd(long).subarray(0, 30)],
    ['too much memory', Buffer.concat([Buffer.from('28b52ffd00a0', 'hex'), block(true)])],
    ['inflates to over', Buffer.concat([Buffer.from('28b52ffd0058', 'hex'), block(false), block(true)])],
  ])('is read as far as it can be, with the warning "%s"', async (cause, rest) => {
    const { save, session, packed, expectRecoverable } = await folder({
      limits: { writeBytes: 10_000, recordBytes: 10_000 },
    })
    const { warnings } = await save(packed, Buffer.concat([zstd(short), rest]))
    expect(warnings).toMatchObject([{ kind: 'unreadable', message: expect.stringContaining(cause) }])
    expect(await states(session)).toEqual(ALL.slice(0, 2))
    await expectRecoverable()
  })
})
