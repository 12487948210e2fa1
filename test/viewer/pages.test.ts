import { expect, it } from 'vitest'
import { SESSION, turn, turns } from '../support/claude-code.js'
import { eventually, inBrowsers, openViewer, syncedJournal } from './browser.js'

const SECRET = `ghp_${'a1B2c3'.repeat(6)}`

const button = (page, name) => page.getByRole('button', { name, exact: true })

async function centreOf(locator) {
  const { x, y, width, height } = await locator.boundingBox()
  return [x + width / 2, y + height / 2]
}

/** A double click as slow as a person's: the page has answered the first click when the second comes. */
async function doubleClick(browserName, locator, answer) {
  const page = locator.page()
  const [x, y] = await centreOf(locator)
  await page.mouse.click(x, y)
  await answer.waitFor()
  // Firefox's automation counts every click as a first one, so there the test sends what a mouse would.
  if (browserName === 'firefox')
    return page.evaluate(
      ([x, y]) => {
        for (const type of ['mousedown', 'mouseup', 'click'])
          document
            .elementFromPoint(x, y)
            .dispatchEvent(new MouseEvent(type, { detail: 2, bubbles: true, cancelable: true }))
      },
      [x, y],
    )
  await page.mouse.down({ clickCount: 2 })
  await page.mouse.up({ clickCount: 2 })
}

/** Collects the files that the page hands to the browser to save. */
async function watchDownloads(page) {
  await page.evaluate(() => {
    const create = URL.createObjectURL
    const blobs = new Map()
    window.saved = []
    URL.createObjectURL = (blob) => {
      const url = create(blob)
      blobs.set(url, blob)
      return url
    }
    HTMLAnchorElement.prototype.click = async function () {
      window.saved.push({ name: this.download, text: await blobs.get(this.href).text() })
    }
  })
  return () => page.evaluate(() => window.saved)
}

const bars = (page) => page.locator('.bar').evaluateAll((all) => all.map((bar) => bar.title))

const rows = (page, name) =>
  page
    .getByRole('table', { name })
    .locator('tbody tr')
    .evaluateAll((all) => all.map((row) => [...row.cells].slice(0, 3).map((cell) => cell.textContent)))

/** A session in a folder, with an answer for each `[timestamp, model, input tokens, output tokens]`. */
const sessionIn = (cwd, sessionId, calls) =>
  calls.map(([timestamp, model, input_tokens, output_tokens], index) => {
    const record = turn(2 * index + 2, 'x', {
      cwd,
      sessionId,
      timestamp,
      uuid: `${sessionId}-${index}`,
      parentUuid: null,
    })
    return { ...record, message: { ...record.message, id: record.uuid, model, usage: { input_tokens, output_tokens } } }
  })

inBrowsers('the header, events and usage', (browserName) => {
  it('gives no second click to a control that took the place of the first', async () => {
    const { journal, path } = await syncedJournal({ [SESSION]: turns(1, 2) })
    const { page } = await openViewer(path, `sessions/${SESSION}`)
    const edits = async () => (await journal.events({ after })).items.map(({ type }) => type)
    const [{ position: after }] = (await journal.events({ order: 'desc', limit: 1 })).items
    const rename = async (title) => {
      await button(page, 'Rename').click()
      await page.getByLabel('Title').fill(title)
    }

    await rename('Slowly')
    await doubleClick(browserName, button(page, 'Save'), button(page, 'Archive'))
    await rename('Quickly')
    await button(page, 'Save').evaluate((save) => [save.click(), save.click()])
    await rename('Never')
    await doubleClick(browserName, button(page, 'Cancel'), button(page, 'Export'))
    expect(await page.getByLabel('Mask secrets').isVisible()).toBe(false)
    await doubleClick(browserName, button(page, 'Archive'), button(page, 'Unarchive'))
    await button(page, 'Export').click()
    await page.getByText('Mask secrets').dblclick()

    expect(await page.getByLabel('Mask secrets').isChecked()).toBe(false)
    expect(await edits()).toEqual(['session.updated', 'session.updated', 'session.archived'])
  })

  it('marks a hit in the title, and keeps the focus through a rename and an export', async () => {
    const { path } = await syncedJournal({ [SESSION]: [turn(1, 'Count the walruses'), turn(2)] })
    const { page } = await openViewer(path, `sessions/${SESSION}?q=walruses`)
    const focused = () => page.evaluate(() => document.activeElement.textContent.slice(0, 20))
    await page.locator('article').first().waitFor()
    expect.soft(await page.locator('h1 mark').allTextContents()).toEqual(['walruses'])

    await watchDownloads(page)
    await button(page, 'Export').press('Enter')
    await button(page, 'Markdown').press('Enter')
    await page.waitForFunction(() => window.saved.length === 1)
    expect.soft(await focused()).toBe('Export')

    for (const key of ['Escape', 'Enter']) {
      await button(page, 'Rename').press('Enter')
      await page.getByLabel('Title').press(key)
      await button(page, 'Rename').waitFor()
      expect(await focused()).toBe('Rename')
    }
  })

  it('keeps masking through a rename and a reload, and names the file by its title', async () => {
    const { path } = await syncedJournal({ [SESSION]: [turn(1), turn(2, `Use ${SECRET}`)] })
    const { page } = await openViewer(path, `sessions/${SESSION}`)
    await button(page, 'Export').click()
    await page.getByLabel('Mask secrets').check()
    await page.keyboard.press('Escape')
    await button(page, 'Rename').click()
    await page.getByLabel('Title').fill(`Clé "${SECRET}" / 鍵`)
    await button(page, 'Save').click()
    const saved = await watchDownloads(page)
    await button(page, 'Export').click()
    await button(page, 'Markdown').click()

    await eventually(saved).toEqual([{ name: 'Clé-REDACTED-鍵.masked.md', text: expect.stringContaining('Use [RED') }])
    expect((await saved())[0].text).not.toContain(SECRET)
    await page.reload()
    await button(page, 'Export').click()
    expect(await page.getByLabel('Mask secrets').isChecked()).toBe(true)
  })

  it('shows how far an export is, and saves none that was stopped or broke off', async () => {
    const { path } = await syncedJournal({ [SESSION]: turns(1, 2) })
    const { page } = await openViewer(path, `sessions/${SESSION}`)
    const saved = await watchDownloads(page)
    // The test takes the server's part in sending the body, so that it can look between two pieces.
    await page.evaluate(() => {
      const { fetch } = window
      window.fetch = async (url, init) => {
        const response = await fetch(url, init)
        if (!String(url).includes('/export')) return response
        const start = (body) => {
          window.exportBody = body
          body.enqueue(new Uint8Array(2000))
          init.signal.addEventListener('abort', () => body.error(init.signal.reason))
        }
        return new Response(new ReadableStream({ start }), { headers: response.headers })
      }
    })
    async function begin() {
      await button(page, 'Export').click()
      await button(page, 'JSON').click()
      await page.getByText('Exporting: 2 kB so far').waitFor()
    }

    await begin()
    await button(page, 'Stop').click()
    await page.getByRole('progressbar').waitFor({ state: 'detached' })
    expect(await page.getByRole('alert').count()).toBe(0)
    await begin()
    await page.evaluate(() => window.exportBody.error(new Error('cut')))
    await page.getByText('The export broke off').waitFor()
    await begin()
    await page.evaluate(() => window.exportBody.enqueue(new Uint8Array(3000)))
    await page.getByText('Exporting: 5 kB so far').waitFor()
    await page.evaluate(() => window.exportBody.close())
    await eventually(async () => (await saved()).map(({ name, text }) => [name, text.length])).toEqual([
      ['turn-1.json', 5000],
    ])
  })

  it('names the session of each event, and offers the types that the log has', async () => {
    const { journal, path } = await syncedJournal()
    await journal.session('a').record('order.paid', {})
    await journal.session('a').update({ title: 'The shop' })
    for (let n = 0; n < 30; n++) await journal.session('b').append({ role: 'user', content: 'The blog' })
    const { page } = await openViewer(path, 'events')
    const types = () => page.getByLabel('Type').locator('option').allTextContents()
    const names = async () => [...new Set(await page.locator('.session-name').allTextContents())]

    await eventually(names).toEqual(['The blog'])
    await eventually(types).toEqual(['All types', 'messages.appended', 'order.paid', 'session.updated'])
    await page.getByLabel('Type').selectOption('order.paid')
    await eventually(names).toEqual(['The shop'])
    await page.goto('/#/sessions/a?tab=events')
    await eventually(types).toEqual(['All types', 'order.paid', 'session.updated'])
  })

  it('gives exact totals, money and projects, and charts the models that lead in the chosen measure', async () => {
    const other = SESSION.replace(/1$/, '2')
    const unpriced = [1, 2, 3, 4, 5].map((n) => ['2026-01-05T12:00:00Z', `local-${n}`, 200_000 + n, 0])
    const { path } = await syncedJournal({
      // At $3 and $15 for a million tokens.
      [SESSION]: sessionIn('/srv/shop', SESSION, [
        ['2025-06-05T12:00:00Z', 'claude-sonnet-4-20250514', 100_000, 20_000],
      ]),
      [other]: sessionIn('/srv/blog', other, unpriced),
    })
    const { page } = await openViewer(path, 'usage?days=all')
    const firstBar = async () => (await bars(page))[0]

    await eventually(firstBar).toBe('2025-06\nother: 120,000')
    expect(await bars(page)).toHaveLength(8)
    expect(await page.locator('.bar span').allTextContents()).toEqual(['Jun 2025', 'Aug 2025', 'Oct 2025', 'Dec 2025'])
    expect(await page.locator('.totals dd').allTextContents()).toEqual([
      '$0.60+',
      '1,120,015',
      '1,100,015',
      '20,000',
      '0',
      '0',
    ])
    expect(await page.getByText('list prices').innerText()).toContain('local-1, local-2, local-3, local-4, local-5.')
    expect(await rows(page, 'Usage by project')).toEqual([
      ['/srv/blog', 'no price', '1,000,015'],
      ['/srv/shop', '$0.60', '120,000'],
    ])

    await page.getByLabel('Measure').selectOption('Output')
    await eventually(firstBar).toBe('2025-06\nclaude-sonnet-4-20250514: 20,000')
    await page.getByLabel('Measure').selectOption('Cost')
    await eventually(firstBar).toBe('2025-06\nclaude-sonnet-4-20250514: $0.60')
    expect((await rows(page, 'Usage by model'))[0]).toEqual(['claude-sonnet-4-20250514', '$0.60', '120,000'])
  })

  it('counts days in the time zone of the reader', async () => {
    const { path } = await syncedJournal({
      [SESSION]: sessionIn('/srv/shop', SESSION, [
        ['2026-03-03T07:59:00Z', 'local', 1, 0],
        ['2026-03-03T08:00:00Z', 'local', 20, 0],
        ['2026-03-10T02:00:00Z', 'local', 300, 0],
      ]),
    })
    const { page } = await openViewer(path, 'events', { timezoneId: 'America/Los_Angeles' })
    // The evening of March 9 there, a day after the clocks went forward.
    await page.clock.setFixedTime('2026-03-10T03:00:00Z')
    await page.goto('/#/usage?days=7')

    const idle = [4, 5, 6, 7, 8].map((day) => `2026-03-0${day}`)
    await eventually(() => bars(page)).toEqual(['2026-03-03\nlocal: 20', ...idle, '2026-03-09\nlocal: 300'])
    expect(await rows(page, 'Usage by model')).toEqual([['local', 'no price', '320']])
  })
})
