import { describe, expect, test } from 'vitest'
import { answers as answersOf } from '../../support/answers.js'
import { engines, open } from '../../support/engines.js'
import {
  answers,
  asks,
  compacts,
  entry,
  header,
  idOf,
  SESSION,
  sessionPath,
  usageOf,
  withoutIds,
} from '../../support/pi.js'
import { jsonl, scratch, write } from '../../support/scratch.js'
import { seeded } from '../../support/seeded.js'
import { sized } from '../../support/soak.js'

const ALL_STATES = { includeRewound: true }
const textsOf = (messages) => messages.map(({ text }) => text)

/** What the journal shows of the session, and what it gives the model. */
async function seenIn(journal) {
  const session = journal.session(SESSION)
  const { items } = await session.transcript({ limit: 1000 })
  return {
    shown: textsOf(items),
    context: textsOf(await session.context()),
    count: (await session.info()).messageCount,
  }
}

/** The same by pi's rules, from the whole list. */
function seenBy(entries) {
  const path = []
  for (let at = entries.at(-1); at; at = entries.find(({ id }) => id === at.parentId)) path.unshift(at)
  const spoken = (list) => list.flatMap(({ message }) => message?.content[0].text ?? [])
  const last = path.findLastIndex(({ type }) => type === 'compaction')
  const kept = path.slice(0, last).findIndex(({ id }) => id === path[last]?.firstKeptEntryId)
  const context = last < 0 ? spoken(path) : [path[last].summary, ...spoken(path.slice(kept < 0 ? last : kept))]
  return { shown: spoken(path), context, count: spoken(path).length }
}

function randomTree(draw, size) {
  return Array.from({ length: size }, (_, index) => {
    const n = index + 1
    const parent = draw(0, 4) === 0 ? draw(0, n - 1) : n - 1
    const kind = draw(0, 9)
    if (kind < 2) return compacts(n, `summary ${n}`, draw(Math.max(1, n - 6), n), parent)
    if (kind < 4) return entry(n, 'label', {}, parent)
    return kind < 7 ? asks(n, `prompt ${n}`, parent) : answers(n, `answer ${n}`, parent)
  })
}

describe.each(engines)('$name', ({ target }) => {
  async function folder() {
    const [root, journal] = [scratch(), await open(target())]
    const save = (records, at = root) => write(sessionPath(at), jsonl(records)) && journal.sync(at)
    return { journal, save, session: journal.session(SESSION) }
  }

  test('a branch is rewound when it is left, and shown again when an entry returns to it', async () => {
    const { journal, save, session } = await folder()
    const first = [header(), asks(1, 'pears?'), answers(2, 'seven'), asks(3, 'plums?'), answers(4, 'none')]
    const second = [...first, asks(5, 'figs?', 2), answers(6, 'two')]
    await save(second)
    expect((await seenIn(journal)).shown).toEqual(['pears?', 'seven', 'figs?', 'two'])

    await save([...second, entry(7, 'branch_summary', { fromId: idOf(6), summary: 'about figs' }, 4)])

    const onPath = ['pears?', 'seven', 'plums?', 'none', 'about figs']
    expect(await seenIn(journal)).toEqual({ shown: onPath, context: onPath, count: 5 })
    const { items } = await session.transcript(ALL_STATES)
    expect(textsOf(items.filter(({ state }) => state === 'rewound'))).toEqual(['figs?', 'two'])
    expect((await session.info()).usage).toEqual(usageOf(3))
  })

  const runs = Array.from({ length: sized({ quick: 3, soak: 25 }) }, (_, run) => run)

  test.each(runs)('random tree %i reads as in pi while it grows, is copied, cut and rebuilt', async (run) => {
    const draw = seeded(`tree ${run}`)
    const entries = randomTree(draw, 40)
    const { journal, save, session } = await folder()
    for (let size = 1; size < 30; size += draw(1, 4)) {
      await save([header(), ...entries.slice(0, size)])
      expect(await seenIn(journal), `${size} entries`).toEqual(seenBy(entries.slice(0, size)))
    }

    await save([header(), ...entries.slice(0, 30)])
    await save([header(), ...entries.slice(0, draw(1, 29))], scratch())
    expect(await seenIn(journal), 'with a copy that lags').toEqual(seenBy(entries.slice(0, 30)))
    await save([header({ cwd: '/moved' }), ...entries], scratch())
    expect(await seenIn(journal), 'with a copy that leads').toEqual(seenBy(entries))
    expect(textsOf(await (await session.fork()).context()), 'forked').toEqual(seenBy(entries).context)
    const before = await answersOf(journal)
    await journal.rebuild()
    expect(await answersOf(journal)).toEqual(before)

    const cut = await folder()
    const left = entries.slice(0, draw(1, 39))
    await cut.save([header(), ...entries])
    await cut.save([header(), ...left])
    expect((await seenIn(cut.journal)).context, 'cut short').toEqual(seenBy(left).context)
    await cut.save([header({ cwd: '/moved' }), ...entries])
    expect(await seenIn(cut.journal), 'written anew').toEqual(seenBy(entries))

    const appended = await folder()
    for (const size of [draw(1, 39), 40, 40]) await appended.session.append(entries.slice(0, size), { format: 'pi' })
    expect(await seenIn(appended.journal), 'appended').toEqual(seenBy(entries))
  })

  test('an entry whose parent a damaged line took goes on from the one before', async () => {
    const { journal, save } = await folder()
    await save([header(), asks(1, 'pears?'), answers(2, 'seven'), answers(4, 'none'), asks(5, 'figs?', 4)])
    expect((await seenIn(journal)).shown).toEqual(['pears?', 'seven', 'none', 'figs?'])
  })

  test('a file of version 1 has each message and call once after pi has rewritten it with ids', async () => {
    const { journal, save, session } = await folder()
    const entries = [
      asks(1, 'pears?'),
      answers(2, 'seven'),
      entry(3, 'thinking_level_change', { thinkingLevel: 'high' }),
      asks(4, 'plums?'),
      answers(5, 'none'),
      compacts(6, 'about pears', 3),
    ]
    const old = entries.map(withoutIds)
    old[5] = { ...old[5], firstKeptEntryId: undefined, firstKeptEntryIndex: 3 }
    await save([header({ version: undefined }), ...old])
    expect(await seenIn(journal)).toEqual(seenBy(entries))

    entries.push(asks(7, 'figs?', 4), answers(8, 'two'))
    // pi empties the file, and then writes it line by line.
    await save([])
    await save([header(), entries[0]])
    await save([header(), ...entries.slice(0, 6)])
    expect(await seenIn(journal)).toEqual(seenBy(entries.slice(0, 6)))
    await save([header(), ...entries])

    expect(await seenIn(journal)).toEqual(seenBy(entries))
    expect((await session.transcript(ALL_STATES)).items.map(({ id }) => id)).toEqual([1, 2, 4, 5, 7, 8].map(idOf))
    expect((await session.info()).usage).toEqual(usageOf(3))
    expect((await journal.usage()).total).toEqual(usageOf(3))
    expect((await journal.search('seven')).items).toHaveLength(1)
    expect(await journal.audit({ deep: true })).toMatchObject({ status: 'ok', items: [] })
  })

  test.each([
    ['of version 1', (old) => [header({ version: undefined }), ...old]],
    ['that pi gave other ids', (old) => [header(), ...withIds(old, 100)]],
  ])('a copy %s repeats nothing of a file that pi has rewritten', async (_, copyOf) => {
    const { journal, save, session } = await folder()
    const old = [asks(1, 'pears?'), answers(2, 'seven'), asks(3, 'plums?'), answers(4, 'none')].map(withoutIds)
    old.push(withoutIds(entry(5, 'compaction', { summary: 'about fruit' })))
    const entries = [...withIds(old, 0), asks(6, 'figs?'), answers(7, 'two')]
    await save([header(), ...entries])
    const seen = await seenIn(journal)

    await journal.sync(write(sessionPath(scratch()), jsonl(copyOf(old))))

    expect(await seenIn(journal)).toEqual({ ...seen, context: ['about fruit', 'figs?', 'two'], count: 6 })
    expect((await session.info()).usage).toEqual(usageOf(3))
    expect((await journal.usage()).total).toEqual(usageOf(3))
    expect((await journal.search('seven')).items).toHaveLength(1)
    expect(await journal.audit({ deep: true })).toMatchObject({ status: 'ok' })

    // Once the file has lost its lines, they hide nothing.
    await save([header()])
    await save(copyOf(old))
    expect(await seenIn(journal)).toMatchObject({ shown: seen.shown, context: ['about fruit'] })
    expect((await session.info()).usage).toEqual(usageOf(3))
  })

  test('copies that pi rewrote apart add nothing to the file of version 1', async () => {
    const { journal, save, session } = await folder()
    const old = [asks(1, 'pears?'), answers(2, 'seven')].map(withoutIds)
    await save([header({ version: undefined }), ...old])
    for (const first of [0, 100])
      await journal.sync(write(sessionPath(scratch()), jsonl([header(), ...withIds(old, first)])))
    expect(await session.info()).toMatchObject({ messageCount: 2, usage: usageOf(1) })
    expect((await journal.search('seven')).items).toHaveLength(1)
  })
})

/** As pi rewrites the entries of version 1. */
function withIds(entries, first) {
  return entries.map((old, n) => ({ ...old, id: idOf(first + n + 1), parentId: n > 0 ? idOf(first + n) : null }))
}
