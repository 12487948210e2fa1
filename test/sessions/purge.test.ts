import { execFileSync } from 'node:child_process'
import { dirname, join } from 'node:path'
import Sqlite from 'better-sqlite3'
import { describe, expect, inject, onTestFinished, test, vi } from 'vitest'
import { defineProjection } from '../../src/index.js'
import { SourceFile } from '../../src/sources/stores/files/source-file.js'
import { everything } from '../support/answers.js'
import { SESSION, turn } from '../support/claude-code.js'
import { engines, open } from '../support/engines.js'
import { keptTexts } from '../support/kept-texts.js'
import { code, say, texts } from '../support/messages.js'
import { jsonl, scratch, tree, write } from '../support/scratch.js'
import { seeded } from '../support/seeded.js'
import { sized } from '../support/soak.js'
import { syncedFolder } from '../support/synced.js'

const SECRET = 'zebrasecret'

async function fill(journal, id, secret) {
  const session = journal.session(id)
  await session.update({ title: secret, addTags: [secret], metadata: { secret }, cwd: `/${secret}` })
  await journal.route(`chat:${secret}`).switchTo(id)
  const run = await session.startRun({ input: say('m', `${secret} `.repeat(700)) })
  await Promise.all([run.write(secret), run.setPhase(secret), session.record('noted', { secret })])
  await run.fail(new Error(secret))
}

describe.each(engines)('purge on $name', ({ target }) => {
  test('takes subagents, runs and routes along, says where copies are, and holds through sync, rebuild and restart', async () => {
    const place = target()
    const { journal, session, save, path } = await syncedFolder(place, { projections: [keptTexts] })
    const agent = write(join(dirname(path), 'agent-a.jsonl'), jsonl([turn(9, SECRET)]))
    await save(jsonl([turn(1, 'before the fork')]))
    const fork = await session.fork()
    await fill(journal, SESSION, SECRET)
    expect(await session.purge()).toEqual({
      remaining: { files: [path, agent], forks: [fork.id], sinks: [], backups: [] },
    })

    write(join(dirname(path), 'agent-late.jsonl'), jsonl([turn(11, SECRET)]))
    expect((await save(jsonl([turn(1, SECRET), turn(2, SECRET)]))).events).toBe(0)
    await journal.rebuild()
    await journal.close()
    const again = await open(place, { projections: [keptTexts] })
    const said = [
      await everything((page) => again.events(page)),
      await again.sessions({ status: 'all', includeSubagents: true }),
      ...[
        await again.routes(),
        await again.runs(),
        await again.search(SECRET),
        await again.read(keptTexts).selectAll().execute(),
      ],
    ]
    expect(JSON.stringify(said)).not.toContain(SECRET)
    expect(await again.session(SESSION).info()).toMatchObject({ status: 'purged', messageCount: 0 })
    expect(await code(again.session(SESSION).append(say('m')))).toBe('session_deleted')
    await again.session(fork.id).append(say('after'))
    expect(await texts(again.session(fork.id))).toEqual(['before the fork', 'after'])
    expect((await again.health()).status).toBe('ok')
  })

  test('readers that were under way serve nothing more of it', async () => {
    const place = target()
    const journal = await open(place)
    const session = journal.session('chat')
    const run = await session.startRun({ input: [say('first'), say('second', SECRET)] })
    await Promise.all([run.write('first'), run.write(SECRET)])
    await run.write(SECRET)
    const [events, chunks, messages] = [
      journal.subscribe({ after: 2 }),
      journal.run(run.id).stream(),
      session.messages(),
    ]
    for (const reader of [events, chunks, messages]) expect(JSON.stringify(await reader.next())).toContain('first')
    await (await open(place)).session('chat').purge()
    expect([(await events.next()).value.data, (await chunks.next()).done, await code(messages.next())]).toEqual([
      null,
      true,
      'session_deleted',
    ])
  })

  test('a route that led to a purged session does not fall back in a rebuild', async () => {
    const journal = await open(target())
    await journal.route('key').reset()
    await (await journal.route('key').reset()).purge()
    await journal.rebuild()
    expect(await journal.route('key').current()).toBeUndefined()
  })
})

describe("purge in SQLite's files", () => {
  const bytesIn = (folder) => Object.values(tree(folder)).join('')

  test('leaves no trace, however the rows were moved between pages, also in a projection that this program lacks', async () => {
    const folder = scratch()
    const draw = seeded('purge')
    const secretOf = (n) => `${SECRET}${n}x`
    const numbers = Array.from({ length: 150 }, (_, n) => n)
    const writer = await open(join(folder, 'journal.db'), { projections: [keptTexts] })
    await Promise.all(numbers.map((n) => fill(writer, `s${draw(0, 1e6)}-${n}`, secretOf(n))))
    const sessions = await everything((page) => writer.sessions(page))
    for (let round = 0; round < 4; round++) {
      await Promise.all(
        sessions.map(({ id, title }) => writer.session(id).append(say(`r${round}`, `${title} `.repeat(draw(1, 60))))),
      )
    }
    await writer.close()

    const journal = await open(join(folder, 'journal.db'))
    for (const { id, title } of sessions.slice(0, sized({ quick: 5, soak: 25 }))) {
      expect(bytesIn(folder).includes(title)).toBe(true)
      await journal.session(id).purge()
      expect(bytesIn(folder).includes(title), title).toBe(false)
    }
  })

  test('stays pending while a reader is in the way, and the next boot finishes it', async () => {
    const folder = scratch()
    const path = join(folder, 'journal.db')
    const journal = await open(path, { limits: { lockWaitMs: 100 } })
    await fill(journal, 'chat', SECRET)
    const reader = new Sqlite(path, { readonly: true })
    reader.exec('begin').prepare('select * from events').get()
    expect((await journal.session('chat').purge()).pending).toBe(true)
    expect(await journal.health()).toMatchObject({ status: 'degraded', watermarks: { pendingPurges: 1 } })
    reader.close()
    expect((await (await open(path)).health()).status).toBe('ok')
    expect(bytesIn(folder).includes(SECRET)).toBe(false)
  })
})

test.each(engines)(
  'a sync opens the file of a purged session once, and again when it changes, on $name',
  async ({ target }) => {
    const { journal, session, save, path } = await syncedFolder(target())
    await save(jsonl([turn(1, SECRET)]))
    await session.purge()
    const opened = vi.spyOn(SourceFile, 'use')
    onTestFinished(() => opened.mockRestore())
    for (let round = 0; round < 3; round++)
      expect(await journal.sync()).toMatchObject({ events: 0, sources: 0, missing: 0 })
    expect(opened).toHaveBeenCalledTimes(1)
    expect((await save(jsonl([turn(1, SECRET), turn(2, SECRET)]))).events).toBe(0)
    expect(opened).toHaveBeenCalledTimes(2)
    await journal.sync({ path, sessionId: 'another' })
    expect(await texts(journal.session('another'))).toEqual([SECRET, SECRET])
  },
)

test.each(engines)('a purge that is finished stays so through a rebuild, on $name', async ({ target }) => {
  const journal = await open(target())
  await journal.session('chat').append(say('m1'))
  await journal.session('chat').purge()
  await journal.rebuild()
  expect(await journal.health()).toMatchObject({ status: 'ok', watermarks: { pendingPurges: 0 } })
})

describe.each(engines)(
  'a projection that read a session just before another process purged it, on $name',
  ({ target }) => {
    test.each(['the log', 'its own commit'])('folds none of what it had from %s', async (origin) => {
      const place = target()
      const seen = []
      const witness = defineProjection({
        name: 'witness',
        version: 1,
        columns: { text: 'text' },
        evolve: (_, { messages }) => void seen.push(...messages.map(({ text }) => text)),
      })
      // It prepares an event when it hears of its own commit, and again between reading a page and taking the lock.
      let hearings = origin === 'the log' ? 0 : 1
      witness.projection.prepare = ({ sessionId }) => {
        if (sessionId === 'chat' && hearings-- === 0)
          execFileSync(process.execPath, [
            join(inject('dist'), 'cli.cjs'),
            'purge',
            'chat',
            '--yes',
            '--journal',
            place,
          ])
      }
      const journal = await open(place, { projections: [witness] })
      const writer = origin === 'the log' ? await open(place) : journal
      await Promise.all([
        writer.session('chat').append(say('m1', SECRET)),
        writer.session('other').append(say('m1', 'kept')),
      ])
      await expect.poll(() => hearings, { interval: 1 }).toBeLessThan(1)

      await journal.read(witness).selectAll().execute()
      expect([(await journal.session('chat').info()).status, seen]).toEqual(['purged', ['kept']])
    })
  },
)
