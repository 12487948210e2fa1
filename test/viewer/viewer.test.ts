import { once } from 'node:events'
import { appendFileSync, rmSync } from 'node:fs'
import { createServer, get } from 'node:http'
import { expect, it, onTestFinished } from 'vitest'
import { SESSION, turn, turns, uuid } from '../support/claude-code.js'
import { engines, open } from '../support/engines.js'
import { jsonl } from '../support/scratch.js'
import { eventually, inBrowsers, isInView, newPage, openViewer, savedBy, serve, syncedJournal } from './browser.js'

const PIXEL = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=='

const user = (id, content) => ({ id, role: 'user', content })
const assistant = (id, content) => ({ id, role: 'assistant', content })
const blocks = (n, content) => turn(n, '', { message: { ...turn(n).message, content } })

const titles = (page) => page.locator('.row-title').allTextContents()
const texts = (page) => page.locator('.message:not(.draft) > .prose > p').allTextContents()
const message = (page, n) => page.locator(`[data-id="${uuid(n)}"]`)
const button = (page, name) => page.getByRole('button', { name, exact: true })
const sees = (page, text) => page.getByText(text).first().waitFor()
const colourCounts = (blocks) =>
  blocks.map((block) => new Set([...block.querySelectorAll('*')].map((part) => getComputedStyle(part).color)).size)

async function listen(handle) {
  const server = createServer(handle).listen(0, '127.0.0.1')
  await once(server, 'listening')
  onTestFinished(() => void server.close().closeAllConnections())
  return `http://127.0.0.1:${server.address().port}`
}

inBrowsers('the viewer', () => {
  it('lists, filters, pages and searches sessions, by keyboard too, and keeps it all in the link', async () => {
    const { journal, path } = await syncedJournal({ [SESSION]: [turn(1, 'Fix the cart'), turn(2, 'A walrus did it')] })
    await Promise.all(Array.from({ length: 50 }, (_, n) => journal.session(`filler-${n}`).create()))
    await journal.session('a/b?c#d %+é').create({ title: 'Odd id', tags: ['odd'] })
    const { page } = await openViewer(path, '')

    await button(page, 'Next').click()
    await eventually(() => titles(page)).toEqual(['filler-0', 'Fix the cart'])
    await button(page, 'Filters').click()
    await page.getByLabel('Agent', { exact: true }).selectOption('claude-code')
    await eventually(() => titles(page)).toEqual(['Fix the cart'])
    await page.getByLabel('From').fill('2026-01-03')
    await page.getByText('Clear the filters').click()
    await page.getByLabel('Tags').fill('odd')
    await eventually(() => titles(page)).toEqual(['Odd id'])
    await page.keyboard.press('Enter')
    await page.keyboard.press('j')
    await sees(page, 'No messages yet')
    await page.reload()
    await eventually(() => page.title()).toBe('Odd id · Session journal')
    await eventually(() => titles(page)).toEqual(['Odd id'])

    await page.keyboard.press('/')
    await page.keyboard.type('walrus')
    await sees(page, 'Nothing found')
    await page.getByLabel('Tags').clear()
    await page.locator('mark', { hasText: 'walrus' }).click()
    expect(await page.locator('.linked').getAttribute('data-id')).toBe(uuid(2))
  })

  it('shows Markdown, folded tools and reasoning, images and the events behind them', async () => {
    const image = { type: 'image', source: { type: 'base64', media_type: 'image/png', data: PIXEL } }
    const { path } = await syncedJournal({
      [SESSION]: [
        blocks(1, [{ type: 'text', text: 'Look' }, image]),
        blocks(2, [
          { type: 'thinking', thinking: 'Perhaps a test' },
          { type: 'tool_use', id: 't1', name: 'Bash', input: { command: 'npm test' } },
        ]),
        blocks(3, [
          {
            type: 'tool_result',
            tool_use_id: 't1',
            is_error: true,
            content: [{ type: 'text', text: '2 broke' }, image],
          },
        ]),
        turn(4, '**Fixed** in [docs](https://example.com/a)\n\n```js\nlet a\n```\n\n| n |\n|--:|\n| 1 |'),
        turn(5, `${'long '.repeat(2000)}the end`),
      ],
    })
    const { page } = await openViewer(path, `sessions/${SESSION}`)

    const answer = message(page, 4)
    expect(await answer.locator('strong').innerText()).toBe('Fixed')
    expect(await answer.locator('pre code').textContent()).toBe('let a\n')
    expect(await answer.locator('td').getAttribute('align')).toBe('right')
    expect(await answer.getByText('docs').getAttribute('href')).toBe('https://example.com/a')
    await eventually(() =>
      message(page, 1)
        .locator('img')
        .evaluate((img) => img.naturalWidth),
    ).toBe(1)

    expect(await page.locator('summary').allTextContents()).toEqual(['ReasoningPerhaps a test', 'Bashnpm testfailed'])
    expect(await page.getByText(/2 broke|the end/).count()).toBe(0)
    await page.getByText('Bash').click()
    await sees(page, '2 broke')
    expect(await page.locator('.tool-output img').count()).toBe(1)
    await page.getByText('Show more').click()
    await sees(page, 'the end')

    await page.goto(`/#/sessions/${SESSION}?message=${uuid(3)}`)
    await page.locator('.linked').getByText('2 broke').waitFor()
    await page.getByLabel('Views of the session').getByText('Events').click()
    await page.locator('summary', { hasText: 'messages.appended' }).first().click()
    await sees(page, '"stream"')
    await page.keyboard.press('3')
    await page.getByRole('heading', { name: 'Events' }).waitFor()
    await page.goto('/#/events?type=session.purged')
    await sees(page, 'No events of this type')
  })

  it('marks compaction, rewinds and interruptions as they happen, and links to relatives', async () => {
    const { journal, path } = await syncedJournal()
    const chat = journal.session('chat')
    await chat.append([user('m1', 'one'), assistant('m2', 'two')])
    const { origin } = await serve(path)
    const page = await newPage(origin)
    await page.clock.install()
    await page.goto('/#/sessions/chat')
    await sees(page, /^Live$/)

    await chat.compact({ summary: 'In short' })
    await chat.append([user('m3', 'three'), assistant('m4', 'four')])
    await chat.rewind({ from: 'm3' })
    const run = await chat.startRun({ input: user('m5', 'five') })
    await run.write('Half an ans')
    await run.fail(new Error('overloaded'))
    await eventually(() => page.locator('.message .badge').allInnerTexts()).toEqual(
      'compacted compacted rewound rewound interrupted'.split(' '),
    )
    await eventually(() => page.locator('.divider').allInnerTexts()).toEqual(
      [/^Compacted/, /^Rewound/, /failed.*overloaded/].map((pattern) => expect.stringMatching(pattern)),
    )

    await chat.fork({ id: 'other-way' })
    await journal.session('scout').create({ parent: { id: 'chat', relation: 'subagent' } })
    await page.clock.fastForward(5000)
    await page.getByRole('link', { name: 'Subagent scout' }).click()
    await page.getByRole('link', { name: /^Subagent of/ }).click()
    await page.getByRole('link', { name: /^Fork / }).click()
    await page.getByRole('link', { name: /^Fork of/ }).waitFor()
  })

  it('follows a file and a run’s text, across a restart of the server', async () => {
    const { journal, path, files } = await syncedJournal({ [SESSION]: turns(1, 40) })
    const run = await journal.session('chat').startRun({ input: user('m1', 'Count') })
    await run.write('one')
    const { page, server } = await openViewer(path, `sessions/${SESSION}`)
    await sees(page, 'turn 40')
    appendFileSync(files[0], jsonl(turns(41, 60)))
    await journal.sync()
    await eventually(() => isInView(message(page, 60))).toBe(true)

    await page.goto('/#/sessions/chat')
    const draft = () => page.locator('.draft .prose').innerText()
    await eventually(draft).toBe('one')
    await run.write({ delta: 2 }, { text: ' two' })
    await eventually(draft).toBe('one two')
    await server.kill()
    await sees(page, 'Reconnecting')
    await run.write(' three')
    await serve(path, { port: server.port })
    await eventually(draft).toBe('one two three')
    await run.finish()
    await eventually(() => texts(page)).toEqual(['Count', 'one two three'])
    // The transcript and the run's end arrive over two connections, in either order.
    await eventually(() => page.locator('.draft').count()).toBe(0)
    await eventually(() => page.getByRole('alert').count()).toBe(0)
  })

  it('keeps the document small at 10,000 messages, and the reader’s place', async () => {
    const { journal, path, files } = await syncedJournal({ [SESSION]: turns(1, 10_000) })
    const { page } = await openViewer(path, `sessions/${SESSION}`)
    const numbers = async () => (await texts(page)).map((text) => Number(text.slice('turn '.length)))
    const scrollTo = (top) => page.locator('.scroller').evaluate((element, to) => element.scrollTo(0, to), top)

    async function expectBoundedAround(n) {
      await eventually(() => isInView(message(page, n))).toBe(true)
      const shown = await numbers()
      expect(shown).toEqual(shown.map((_, index) => shown[0] + index))
      expect(await page.evaluate(() => document.querySelectorAll('*').length)).toBeLessThan(3000)
    }

    await expectBoundedAround(10_000)
    for (const top of [9901, 9801, 9701]) {
      await scrollTo(0)
      await message(page, top - 1).waitFor()
      await expectBoundedAround(top)
    }
    await page.keyboard.press('g')
    await expectBoundedAround(1)
    for (const bottom of [100, 200, 300]) {
      await scrollTo(1e9)
      await message(page, bottom + 1).waitFor()
      await expectBoundedAround(bottom)
    }
    await page.goto(`/#/sessions/${SESSION}?message=${uuid(4000)}`)
    await expectBoundedAround(4000)

    appendFileSync(files[0], jsonl(turns(10_001, 10_400)))
    await journal.sync()
    await page.locator('.facts').getByText('10,400 messages').waitFor()
    await expectBoundedAround(4000)
    await page.keyboard.press('G')
    await expectBoundedAround(10_400)
    appendFileSync(files[0], jsonl(turns(10_401, 10_900)))
    await journal.sync()
    await expectBoundedAround(10_900)
  })

  it('renames, archives and exports', async () => {
    const secret = `ghp_${'a1B2c3'.repeat(6)}`
    const { journal, path } = await syncedJournal({ [SESSION]: [turn(1), turn(2, `Use ${secret}`)] })
    const { page } = await openViewer(path, `sessions/${SESSION}`)
    await message(page, 2).waitFor()

    await page.keyboard.press('r')
    await page.getByLabel('Title').fill('A better name')
    await page.keyboard.press('Enter')
    await eventually(() => titles(page)).toEqual(['A better name'])
    await button(page, 'Archive').click()
    await sees(page, 'No active sessions')
    expect(await journal.session(SESSION).info()).toMatchObject({ title: 'A better name', status: 'archived' })
    await button(page, 'Unarchive').click()
    await eventually(() => titles(page)).toEqual(['A better name'])

    await button(page, 'Export').click()
    await page.getByLabel('Mask secrets').check()
    const { name, text: exported } = await savedBy(page, button(page, 'Markdown'))
    expect(name).toBe('A-better-name.masked.md')
    expect(exported).toContain('A better name')
    expect(exported).not.toContain(secret)

    const lease = await journal.session(SESSION).acquireLease()
    await button(page, 'Archive').click()
    expect(await page.getByRole('alert').innerText()).toMatch(/lease/)
    await lease.release()
  })

  it('charts usage by day and model, and reports health and audit findings', async () => {
    const other = turn(4, 'x', { message: { ...turn(4).message, model: 'model-b' } })
    const nextDay = turn(6, 'x', { timestamp: '2026-01-02T12:00:00.000Z' })
    const { path, files } = await syncedJournal({ [SESSION]: [...turns(1, 3), other, turn(5), nextDay] })
    const { page } = await openViewer(path, 'usage?days=all')
    const bars = () => page.locator('.bar').evaluateAll((all) => all.map((bar) => bar.title))

    await eventually(bars).toEqual(['2026-01-01\nmodel-a: 15\nmodel-b: 15', '2026-01-02\nmodel-a: 15'])
    await page.getByLabel('Measure').selectOption('Output')
    await eventually(bars).toEqual(['2026-01-01\nmodel-a: 5\nmodel-b: 5', '2026-01-02\nmodel-a: 5'])

    rmSync(files[0])
    await page.getByRole('link', { name: 'Health' }).click()
    await sees(page, '1 gone')
    await page.locator('.gone-sessions').getByRole('link', { name: 'turn 1' }).waitFor()
    await button(page, 'Audit deeply').click()
    await sees(page, 'Deep audit')

    await page.route('**/health', async (route) => {
      const health = await (await route.fetch()).json()
      health.watermarks.projections.push({ name: 'spend', position: 0, lag: 3, error: 'It threw' })
      await route.fulfill({ status: 503, json: { ...health, status: 'degraded' } })
    })
    await page.reload()
    await sees(page, 'Degraded')
    await sees(page, 'It threw')
  })

  it('names its journal in each command that it advises', async () => {
    const { path, files } = await syncedJournal({ [SESSION]: turns(1, 2) })
    rmSync(files[0])
    const { page } = await openViewer(path, 'health')
    const advised = () => page.locator('code', { hasText: /^session-journal / }).allTextContents()
    const naming = (word) => expect.stringMatching(new RegExp(`^session-journal ${word} `))
    await eventually(advised).toEqual(expect.arrayContaining([naming('backup'), naming('restore')]))
    for (const command of await advised()) expect(command).toContain(`--journal ${path}`)
  })

  it('runs no text as markup and loads nothing remote, even without its content security policy', async () => {
    const requested = []
    const elsewhere = await listen((request, response) => response.end(String(requested.push(request.url))))
    const hostile = [
      `hostile <img src="${elsewhere}/tag" onerror="window.ran = 1"><script>window.ran = 1</script>`,
      `<iframe src="${elsewhere}/frame"></iframe><style>@import "${elsewhere}/style";</style>`,
      `![picture](${elsewhere}/markdown) ![" onerror="window.ran = 1](x)`,
      '[a](javascript:window.ran=1) [b](JaVaScRiPt&#58;window.ran=1) <javascript:window.ran=1> [c](data:text/html,x)',
      '[d](/v1/sessions) [e](file:///notes.txt) [f](editor://open)',
      '```html\n</span></code><img src=x onerror="window.ran = 1"><b id="escaped">\n```',
      '```"><img src=x onerror="window.ran = 1">\n</code><b id="escaped">\n```',
    ].join('\n\n')
    const { journal, path } = await syncedJournal({
      [SESSION]: [
        blocks(1, [
          { type: 'text', text: hostile },
          { type: 'image', source: { type: 'url', url: `${elsewhere}/media` } },
          { type: 'image', source: { type: 'url', url: 'javascript:window.ran=1' } },
          { type: 'image', source: { type: 'base64', media_type: 'image/svg+xml', data: btoa('<svg onload="1"/>') } },
        ]),
        blocks(2, [
          { type: 'text', text: hostile },
          { type: 'thinking', thinking: hostile },
          { type: 'tool_use', id: 't1', name: hostile, input: { [hostile]: hostile } },
        ]),
        blocks(3, [{ type: 'tool_result', tool_use_id: 't1', content: hostile }]),
      ],
    })
    await journal.session(SESSION).update({ title: hostile.split('\n')[0] })
    const { page } = await openViewer(path, `sessions/${SESSION}?q=hostile&message=${uuid(2)}`, { bypassCSP: true })
    await page.locator('.tool-output').waitFor()
    await page.locator('mark').first().waitFor()
    await message(page, 2).locator('.language-html').first().scrollIntoViewIfNeeded()
    await message(page, 2).locator('.hljs-name').first().waitFor()

    expect(await page.locator('body :is(img, script, iframe, style, svg, #escaped, [onerror])').count()).toBe(0)
    const links = await page.locator('a[href]:not([href^="#/"])').evaluateAll((all) => all.map((link) => link.href))
    expect(new Set(links.map((link) => new URL(link).origin))).toEqual(new Set([elsewhere]))
    expect(await message(page, 1).innerText()).toContain('<script>window.ran = 1</script>')
    expect(await page.evaluate(() => window.ran)).toBeUndefined()
    expect(requested).toEqual([])
  })

  it.each(engines)('colours code in a language that it knows, and changes none of it, on $name', async ({ target }) => {
    const place = target()
    const code = 'const tag = "<b>" // & so on\n'
    const blocks = { ts: code, klingon: code, js: `${'a'.repeat(200)} ${code}` }
    const fenced = Object.entries(blocks).map(([language, text]) => `~~~${language}\n${text}~~~\n`)
    await (await open(place)).session('chat').append(assistant('m1', fenced.join('')))
    const { page } = await openViewer(place, 'sessions/chat')

    await eventually(() => page.locator('.prose pre').evaluateAll(colourCounts)).toEqual([4, 1, 1])
    expect(await page.locator('.prose pre').allTextContents()).toEqual(Object.values(blocks))
  })

  it('colours only the code that has come into view, and none of a draft', async () => {
    const { journal, path } = await syncedJournal()
    const block = '```ts\nconst one = 1\n```\n'
    await journal
      .session('chat')
      .append([assistant('m1', block), user('m2', 'Far\n\n'.repeat(100)), assistant('m3', block)])
    await (await journal.session('chat').startRun()).write(block)
    const { page } = await openViewer(path, 'sessions/chat')
    const counts = () => page.locator('.prose pre').evaluateAll(colourCounts)

    await eventually(counts).toEqual([1, 3, 1])
    await page.locator('[data-id="m1"]').scrollIntoViewIfNeeded()
    await eventually(counts).toEqual([3, 3, 1])
  })

  it('keeps terminal output, reversed text and a table of empty cells readable', async () => {
    const { journal, path } = await syncedJournal()
    const table = `${'|a'.repeat(900)}\n${'|-'.repeat(900)}\n${'x\n'.repeat(2000)}`
    await journal.session('chat').append([user('m1', '\u001b[31mred\u001b[0m \u202etxt.exe'), assistant('m2', table)])
    const { page } = await openViewer(path, 'sessions/chat')

    await eventually(() => texts(page)).toEqual(['red \\u202etxt.exe'])
    expect(await page.locator('.prose pre').textContent()).toBe(table)
  })

  it('scrolls a session that was chosen by keyboard, also after a tick in the filters', async () => {
    const { path } = await syncedJournal({ [SESSION]: turns(1, 40) })
    const { page } = await openViewer(path, 'sessions?status=all')
    await page.locator('.row').waitFor()
    await page.getByLabel('With subagents').focus()
    await page.keyboard.press('j')
    await eventually(() => isInView(message(page, 40))).toBe(true)
    await page.keyboard.press('PageUp')
    await eventually(() => isInView(message(page, 40))).toBe(false)
  })

  it('asks for the token, and sends it with every kind of request', async () => {
    const token = 'a-token-that-is-long-enough'
    const { path } = await syncedJournal({ [SESSION]: turns(1, 2) })
    const { origin } = await serve(path, { env: { SESSION_JOURNAL_TOKEN: token } })
    const page = await newPage(origin)
    await page.goto(`/#/sessions/${SESSION}`)

    await page.getByLabel('Token').fill('wrong')
    await page.keyboard.press('Enter')
    await sees(page, 'refused that token')
    await page.getByLabel('Token').fill(token)
    await page.keyboard.press('Enter')
    await sees(page, 'turn 2')
    await page.reload()
    await sees(page, /^Live$/)
    await button(page, 'Export').click()
    expect((await savedBy(page, button(page, 'JSON'))).text).toContain('turn 2')
    expect(await page.evaluate(() => JSON.stringify([localStorage, location.href]))).not.toContain(token)
  })

  it('says what is empty, unknown or out of reach', async () => {
    const { journal, path } = await syncedJournal()
    const { page, server } = await openViewer(path, '')
    await sees(page, 'session-journal setup')
    await journal.session('chat').append(user('m1', 'Hello'))
    const notices = {
      usage: 'No usage in this period',
      health: 'No findings',
      nowhere: 'There is no such page',
      'sessions/%E0%A4': /no session/i,
      'sessions/chat?message=m9': 'The linked message is not in this session',
    }
    for (const [address, notice] of Object.entries(notices)) {
      await page.goto(`/#/${address}`)
      await sees(page, notice)
    }
    await journal.session('chat').purge()
    await sees(page, 'This session was purged')

    await server.kill()
    await page.goto('/#/usage')
    await sees(page, 'The server does not answer')
    await serve(path, { port: server.port })
    await sees(page, 'No usage in this period')
  })

  it('works under a prefix, on a narrow screen, in light and dark', async () => {
    const { path } = await syncedJournal({ [SESSION]: [turn(1), turn(2, `\`\`\`\n${'wide'.repeat(99)}\n\`\`\``)] })
    const { origin } = await serve(path)
    const proxy = await listen(({ url, headers }, response) => {
      if (!url.startsWith('/mounted/')) return response.writeHead(404).end()
      get(origin + url.slice('/mounted'.length), { headers }, (answer) =>
        answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
      ).on('error', () => response.destroy())
    })
    const page = await newPage(proxy, { viewport: { width: 360, height: 700 }, colorScheme: 'dark' })
    await page.goto('/mounted/')
    await page.locator('.row').click()
    await message(page, 2).waitFor()
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360)
    await page.getByText('All sessions').click()
    await page.locator('.row').waitFor()

    const isDark = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor !== 'rgb(255, 255, 255)')
    // Firefox's automation may ignore the colour scheme that was asked for.
    const systemIsDark = await page.evaluate(() => matchMedia('(prefers-color-scheme: dark)').matches)
    expect(await isDark()).toBe(systemIsDark)
    await page.keyboard.press('t')
    await page.reload()
    expect(await isDark()).toBe(!systemIsDark)
  })
})
