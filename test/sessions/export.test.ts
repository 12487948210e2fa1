import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { describe, expect, test } from 'vitest'
import { allSessions } from '../support/answers.js'
import { SESSION, turn, turns } from '../support/claude-code.js'
import { copyCorpus, soaksCorpus } from '../support/corpus.js'
import { answer, ask, DIALECTS, PNG, reply } from '../support/dialects.js'
import { engines, open } from '../support/engines.js'
import { code, say } from '../support/messages.js'
import { jsonl, scratch, write } from '../support/scratch.js'
import { syncedFolder } from '../support/synced.js'

const FORMATS = ['jsonl', 'json', 'markdown', 'html']
const TOKEN = `ghp_${'a1B2c3D4e5F6'.repeat(3)}`
const MARKUP = '"></p></title><script>alert(1)</script>\n```\n## User\n![a](https://example.com/a.png)\u001b[2J'

const exported = (session, format, redact?) => text(session.export({ format, redact }))

describe.each(engines)('$name', ({ target }) => {
  async function sessionOf(records) {
    const session = (await open(target())).session('chat/../42')
    await session.append(records)
    return session
  }

  async function expectRoundTrip(session) {
    const other = await open(target())
    const report = await other.sync([write(join(scratch(), 'export.jsonl'), await exported(session, 'jsonl'))])
    expect(report.warnings).toEqual([])
    const copy = other.session(session.id)
    expect(await copy.transcript()).toEqual(await session.transcript())
    expect(await copy.context()).toEqual(await session.context())
    expect(await copy.context({ as: 'anthropic' })).toEqual(await session.context({ as: 'anthropic' }))
    const { title, cwd } = await session.info()
    const info = await copy.info()
    expect([info.title, info.cwd]).toEqual([title, cwd])
    await other.close()
  }

  test('JSONL syncs into another journal with an equal transcript and context', async () => {
    const session = await sessionOf([...DIALECTS.anthropic, say('same', 'x'), say('kept', 'x'), say('gone')])
    await session.rewind({ from: 'gone', append: [reply('half', 'cut \ud83d \u2028', { partial: true })] })
    await session.compact({ summary: 'So far', keepFrom: 'kept' })
    await session.update({ title: 'Trip', cwd: '/srv/trip' })
    await expectRoundTrip(session)
  })

  test('so does a file that lost messages', async () => {
    const { journal, save } = await syncedFolder(target())
    await save(jsonl(turns(1, 4)))
    await save(jsonl([...turns(1, 2), turn(5)]))
    await expectRoundTrip(journal.session(SESSION))
  })

  test.skipIf(!soaksCorpus('claude-code'))('so does every recorded Claude Code session', async () => {
    const journal = await open(target())
    await journal.sync([copyCorpus('claude-code')])
    const sessions = (await allSessions(journal)).filter(({ messageCount }) => messageCount > 0)
    expect(sessions.length).toBeGreaterThan(0)
    for (const { id } of sessions) await expectRoundTrip(journal.session(id))
  })

  test('JSON is the session and its transcript, also when that is empty', async () => {
    const session = await sessionOf([...DIALECTS.openai, say('odd', MARKUP)])
    const { items: messages } = await session.transcript()
    expect(JSON.parse(await exported(session, 'json'))).toEqual({ session: await session.info(), messages })
    await session.clear()
    expect(JSON.parse(await exported(session, 'json')).messages).toEqual([])
  })

  test.each(['markdown', 'html'])('%s shows tools, reasoning, compaction and partial answers', async (format) => {
    const session = await sessionOf(DIALECTS.anthropic)
    await session.compact({ summary: 'So far' })
    await session.append(reply('half', 'Half', { partial: true }))
    const order = /Where\?.*Reasoning.*Look it up.*Tool call: find.*Oslo.*Norway.*Compacted:.*partial answer.*Half/s
    expect(await exported(session, format)).toMatch(order)
  })

  async function hostileSession() {
    const images = [
      { type: 'image', source: { type: 'base64', media_type: 'image/png', data: PNG } },
      { type: 'image', source: { type: 'base64', media_type: 'image/png', data: MARKUP } },
      { type: 'image', source: { type: 'base64', media_type: MARKUP, data: 'AAAA' } },
      { type: 'image', source: { type: 'url', url: 'https://example.com/a.png' } },
    ]
    const call = { type: 'tool_use', id: 'c', name: MARKUP, input: { run: MARKUP } }
    const thought = { type: 'thinking', thinking: MARKUP }
    const session = await sessionOf([
      say('u', [MARKUP, ...images, { type: MARKUP }]),
      reply('a', [thought, call], { model: MARKUP }),
      answer('r', 'c', MARKUP),
    ])
    await session.update({ title: MARKUP, metadata: { note: MARKUP } })
    return session
  }

  test('in HTML text stays text, and nothing is fetched', async () => {
    const page = await exported(await hostileSession(), 'html')
    const own =
      'html head meta title style body header h1 dl dt dd main article h2 small p img details summary span pre code div'
    expect(new Set(page.match(/(?<=<)\w+/g))).toEqual(new Set(own.split(' ')))
    expect(page.match(/ (src|href)="[^"]*"/g)).toEqual([` src="data:image/png;base64,${PNG}"`])
    expect(page).toContain('&lt;script&gt;alert(1)')
    expect(page).toContain("default-src 'none'")
    expect(page).not.toContain('\u001b')
  })

  test('in HTML an answer is Markdown that loads nothing, and a prompt keeps its characters', async () => {
    const typed = '- a\n+ b src/**/*.ts __init__'
    const links = '[a](https://example.com/"a) [b](javascript:alert(1)) [c](/v1) ![d](https://example.com/d) &#x202e;'
    const session = await sessionOf([
      say('u', typed),
      reply('a', `**Done** <img src=x>\n\n| n |\n|--:|\n| 1 |\n\n${links}`),
    ])
    const page = await exported(session, 'html')
    expect(page).toContain(`>${typed}</p>`)
    expect(page).toContain('<strong>Done</strong> &lt;img src=x&gt;')
    expect(page).toContain('<td align="right">1</td>')
    expect(page.match(/ (src|href)="[^"]*"/g)).toEqual([
      ' href="https://example.com/%22a"',
      ' href="https://example.com/d"',
    ])
    expect(page).not.toContain('\u202e')
  })

  test('in HTML a system prompt is folded', async () => {
    const page = await exported(await sessionOf([{ role: 'system', content: 'Be brief' }]), 'html')
    expect(page).toMatch(/<details><summary>System prompt.*Be brief<\/p><\/details>/)
  })

  test('in Markdown text stays text', async () => {
    const page = await exported(await hostileSession(), 'markdown')
    const unfenced = page.replace(/^(`{3,})\n.*?\n\1$/gms, '')
    expect(page).toContain('<script>alert(1)</script>\n```\n## User')
    expect(unfenced).not.toMatch(/<|[^\\]\]\(|```/)
    expect(unfenced.match(/^#+ \w*/gm)).toEqual(['# ', '## User', '## Assistant', '## Tool'])
    expect(page).not.toContain('\u001b')
  })

  test.each(FORMATS)('redact masks all of %s, and nothing in the journal', async (format) => {
    const session = await sessionOf([say('u', `Use ${TOKEN}`), ask('a', 'c'), answer('r', 'c', 'MY_PASSWORD=hunter2')])
    await session.update({ title: `About ${TOKEN}`, metadata: { apiKey: 'hunter2' } })
    const masked = await exported(session, format, true)
    expect(masked).toContain('Use [REDACTED]')
    expect(masked).not.toMatch(/a1B2|hunter2/)
    expect(await exported(session, format)).toContain(TOKEN)
  })

  test('failures have their codes', async () => {
    const session = await sessionOf([say('u')])
    for (const options of [undefined, {}, { format: 'pdf' }, { format: 'json', redact: 'yes' }]) {
      expect(() => session.export(options)).toThrow(expect.objectContaining({ code: 'invalid_input' }))
    }
    expect(await code(exported((await open(target())).session('none'), 'json'))).toBe('session_not_found')
    await session.purge()
    expect(await code(exported(session, 'json'))).toBe('session_deleted')
  })

  test('a long session is read as it is consumed, and a stream that waits does not hold the journal open', async () => {
    const journal = await open(target())
    const session = journal.session('long')
    await session.append(Array.from({ length: 5000 }, (_, n) => say(`m${n}`)))
    expect(JSON.parse(await exported(session, 'json')).messages).toHaveLength(5000)
    const chunks = session.export({ format: 'jsonl' })[Symbol.asyncIterator]()
    expect((await chunks.next()).value).toContain('session-journal.session')
    await journal.close()
    expect(await code(text(chunks))).toBe('journal_closed')
  })
})
