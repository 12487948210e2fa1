import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { turn, turns, uuid } from '../support/claude-code.js'
import { copyCorpus, soaksCorpus } from '../support/corpus.js'
import { engines, open } from '../support/engines.js'
import { code, say } from '../support/messages.js'
import { jsonl } from '../support/scratch.js'
import { sized } from '../support/soak.js'
import { syncedFolder } from '../support/synced.js'

const ids = async (journal, text, options?) =>
  (await journal.search(text, options)).items.map((hit) => hit.messageId ?? `title of ${hit.sessionId}`)

async function everyHit(journal, text, limit, betweenPages?) {
  const hits: { messageId: string }[] = []
  let cursor: string | undefined
  do {
    const page = await journal.search(text, { limit, cursor })
    hits.push(...page.items)
    cursor = page.nextCursor
    await betweenPages?.()
  } while (cursor)
  return hits
}

const many = (count, make) => Array.from({ length: count }, (_, n) => make(n))
const filler = (count) => many(count, (n) => `filler${n}`).join(' ')

describe.each(engines)('search on $name', ({ target }) => {
  async function holding(...records) {
    const journal = await open(target())
    await journal.session('chat').append(records)
    return journal
  }

  it('finds what was just written, and says where', async () => {
    const journal = await open(target())
    const chat = journal.session('$chat/1')
    await chat.create({ title: 'Shop', cwd: '/srv/shop' })
    const timestamp = '2026-01-02T03:04:05.000Z'
    const written = chat.append({ ...say('m1', 'The checkout\nfails'), timestamp })
    const hit = { sessionId: '$chat/1', messageId: 'm1', role: 'user', title: 'Shop', cwd: '/srv/shop', timestamp }
    expect(await journal.search('FAILS checkout')).toEqual({
      items: [{ ...hit, format: 'native', snippet: 'The checkout fails' }],
    })
    expect(await ids(journal, 'checkout works')).toEqual([])
    await written
  })

  it.each([
    ['Un café à Zürich', ['cafe', 'CAFÉ', 'cafe\u0301', 'zurich'], ['caf']],
    ['Straße in Łódź, İstanbul, ΟΔΌΣ, ＡＢＣ', ['strasse', 'lodz', 'istanbul', 'οδος', 'abc'], ['stra']],
    ['我明天去北京开会，用Node写', ['北京', '京', '去北京开会', 'node', '北京 明天'], ['京北', '南京', '北京明天']],
    ['東京でデータベースを使う', ['データベース', 'ﾃﾞｰﾀ', '東京'], ['テータ']],
    ['서울에서 만나요 ฉันรักภาษาไทย', ['서울', 'ภาษา'], ['울서']],
    ['see /srv/app/src/row-cache.ts:42', ['src/row-cache.ts', 'row-cache', 'cache.ts:42'], ['app/row-cache.ts']],
    ['parseHTTPHeader(max_retry_count)', ['parsehttpheader', 'http', 'header', 'max_retry_count'], ['max_count']],
    ['one two three 🚀', ['"two three"', 'three two', '"two', 'two*', '-two', '🚀'], ['"three two"', 'one OR four']],
    [`hash ${'ab12'.repeat(40)} nul\0byte \ud800`, ['ab12'.repeat(40), 'nul\0byte', 'byte'], ['ab12']],
  ])('reads %j', async (text, found, absent) => {
    const journal = await holding(say('m', text))
    for (const query of found) expect(await ids(journal, query), query).toEqual(['m'])
    for (const query of absent) expect(await ids(journal, query), query).toEqual([])
  })

  it('takes any text as a query', async () => {
    const journal = await holding(say('m', 'this AND that, NEAR (the "end")'))
    for (const query of ['', ' ', '"', '""', '\0', '*', '(', "'; --", '\ud800', '²', '§', 'terms:x', filler(5000)]) {
      expect(await journal.search(query)).toEqual({ items: [] })
    }
    for (const query of ['AND', 'NEAR(', '"end', '^this', 'that)']) expect(await ids(journal, query)).toEqual(['m'])
  })

  it('finds any text by itself', async () => {
    const journal = await open(target())
    const property = fc.asyncProperty(fc.string({ unit: 'binary' }), async (noise) => {
      const session = journal.session()
      await session.append(say('m', `word ${noise}`))
      expect(await ids(journal, `word ${noise}`, { sessionId: session.id })).toEqual(['m'])
    })
    await fc.assert(property, { numRuns: sized({ quick: 30, soak: 150 }), seed: 1 })
  })

  it('refuses what is not a query, an option or a cursor', async () => {
    const journal = await holding(say('m'))
    const forged = Buffer.from(JSON.stringify(['hits', 1, 0.3, 0.7, 1, 1, 0, 0])).toString('base64url')
    expect(await code(journal.search(7 as never))).toBe('invalid_input')
    for (const options of [{ session: 'chat' }, { limit: 0 }, { cursor: 'x' }, { cursor: forged }]) {
      expect(await code(journal.search('m', options))).toBe('invalid_input')
    }
  })

  it('searches all of a text, and the start of tool input and output', async () => {
    const image = { type: 'image', source: { type: 'base64', data: 'pixels' } }
    const output = [image, { type: 'text', text: `early ${filler(2000)} late` }]
    const journal = await holding(
      {
        id: 'call',
        role: 'assistant',
        content: [{ type: 'tool_use', id: 'c', name: 'Grep', input: { q: ['a\nfox'] } }],
      },
      { id: 'result', role: 'user', content: [{ type: 'tool_result', tool_use_id: 'c', content: output }] },
      say('long', `${filler(100_000)} last words ${filler(100)}`),
    )
    expect(await ids(journal, 'grep fox')).toEqual(['call'])
    expect(await ids(journal, 'early')).toEqual(['result'])
    expect([...(await ids(journal, 'late')), ...(await ids(journal, 'pixels'))]).toEqual([])
    const [{ snippet }] = (await journal.search('last')).items
    expect(snippet).toMatch(/^…filler\d+ .* last words .* filler\d+…$/)
    expect(snippet.length).toBeLessThanOrEqual(202)
  })

  it('ranks titles, repeats and short texts first, then the newest', async () => {
    const journal = await holding(
      say('often', 'kiwi kiwi kiwi kiwi'),
      say('twice', 'kiwi and kiwi'),
      say('older', 'a kiwi'),
      say('newer', 'one kiwi'),
      say('long', `kiwi ${filler(300)}`),
    )
    await journal.session('other').create({ title: 'Kiwi' })
    expect(await ids(journal, 'kiwi')).toEqual(['title of other', 'often', 'twice', 'newer', 'older', 'long'])
  })

  it('finds the current revision once, and nothing that was rewound', async () => {
    const journal = await holding(say('a', 'plum old'), say('b', 'plum kept'), say('c', 'plum gone'))
    const chat = journal.session('chat')
    await chat.append(say('a', 'plum new'))
    await chat.rewind({ from: 'c' })
    await chat.compact({ summary: 'so far' })
    expect(await ids(journal, 'plum')).toEqual(['a', 'b'])
    expect([...(await ids(journal, 'old')), ...(await ids(journal, 'gone'))]).toEqual([])
    await chat.append(say('c', 'plum gone'))
    expect(await ids(journal, 'gone')).toEqual(['c'])
  })

  it('finds the current title once', async () => {
    const journal = await open(target())
    const chat = journal.session('chat')
    await chat.create({ title: 'Red fig' })
    for (const title of ['Green fig', 'Red fig']) await chat.update({ title })
    expect((await journal.search('fig')).items).toMatchObject([{ sessionId: 'chat', snippet: 'Red fig' }])
    expect(await ids(journal, 'green')).toEqual([])
  })

  it("finds a file's messages and its title", async () => {
    const { journal, save, session } = await syncedFolder(target())
    const title = { type: 'custom-title', customTitle: 'Quince jam' }
    await save(jsonl([turn(1, 'hello'), title, turn(2, 'boil the quince'), title, ...turns(3, 4)]))
    expect(await ids(journal, 'quince')).toEqual([`title of ${session.id}`, uuid(2)])
    expect(await ids(journal, 'boil', { missing: false })).toEqual([uuid(2)])
    expect(await ids(journal, 'boil', { missing: true })).toEqual([])
  })

  it('finds each record of a line that holds thousands', async () => {
    const { journal, save } = await syncedFolder(target())
    const glued = many(1100, (n) => JSON.stringify(turn(n + 2, `pear number${n + 2}`))).join('')
    await save(`${jsonl([turn(1)])}${glued}\n${jsonl([turn(1103, 'pear')])}`)
    expect(await ids(journal, 'number1100')).toEqual([uuid(1100)])
    expect(new Set((await everyHit(journal, 'pear', 400)).map((hit) => hit.messageId)).size).toBe(1101)
  })

  it('filters by session', async () => {
    const journal = await open(target())
    const sessions = {
      tagged: { tags: ['x'], cwd: '/a' },
      child: { parent: { id: 'tagged', relation: 'subagent' } },
      archived: {},
      deleted: {},
    } as const
    for (const [id, options] of Object.entries(sessions)) {
      await journal.session(id).create(options as object)
      await journal.session(id).append(say(id, 'lime'))
    }
    await journal.session('archived').archive()
    await journal.session('deleted').delete()
    expect(await ids(journal, 'lime')).toEqual(['archived', 'child', 'tagged'])
    expect(await ids(journal, 'lime', { includeSubagents: false })).toEqual(['archived', 'tagged'])
    expect(await ids(journal, 'lime', { status: 'deleted' })).toEqual(['deleted'])
    expect(await ids(journal, 'lime', { tags: ['x'], cwd: '/a' })).toEqual(['tagged'])
    expect(await ids(journal, 'lime', { sessionId: 'child' })).toEqual(['child'])
    expect(await ids(journal, 'lime', { sessionId: 'nobody' })).toEqual([])
  })

  it('pages to every hit once, while more are written', async () => {
    const journal = await open(target())
    const chat = journal.session('chat')
    for (let batch = 0; batch < 25; batch++) {
      await chat.append(many(100, (n) => say(`m${batch * 100 + n}`, 'date '.repeat(1 + (n % 5)))))
    }
    const hits = await everyHit(journal, 'date', 333, () => chat.append({ role: 'user', content: 'date date' }))
    expect(hits.map((hit) => hit.messageId).sort()).toEqual(many(2500, (n) => `m${n}`).sort())
  })

  it.skipIf(!soaksCorpus('claude-code'))('finds the words of recorded transcripts', async () => {
    const journal = await open(target())
    await journal.sync(copyCorpus('claude-code'))
    let checked = 0
    for (const { id } of (await journal.sessions()).items) {
      for (const message of (await journal.session(id).transcript({ limit: 10 })).items) {
        const words = message.text.match(/(?<= )[a-z]{5,20}(?= )/g)?.slice(-3)
        if (!words) continue
        expect(await ids(journal, words.join(' '), { sessionId: id, limit: 1000 })).toContain(message.id)
        checked++
      }
    }
    expect(checked).toBeGreaterThan(10)
  })

  it('forgets a purged session, but not its fork', async () => {
    const journal = await holding(say('m', 'melon'))
    const fork = await journal.session('chat').fork()
    await journal.session('chat').purge()
    expect((await journal.search('melon', { status: 'all' })).items).toMatchObject([{ sessionId: fork.id }])
  })
})
