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
async function doubleClick(page, locator, answer) {
  await page.mouse.move(...(await centreOf(locator)))
  await page.mouse.down()
  await page.mouse.up()
  await answer.waitFor()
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

inBrowsers('the header, events and usage', () => {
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
    await doubleClick(page, button(page, 'Save'), button(page, 'Archive'))
    await rename('Quickly')
    await button(page, 'Save').dblclick()
    await rename('Never')
    await doubleClick(page, button(page, 'Cancel'), button(page, 'Export'))
    expect(await page.getByLabel('Mask secrets').isVisible()).toBe(false)
    await doubleClick(page, button(page, 'Archive'), button(page, 'Unarchive'))
    await button(page, 'Export').click()
    await page.getByText('Mask secrets').dblclick()

    expect(await page.getByLabel('Mask secrets').isChecked()).toBe(false)
    expect(await edits()).toEqual(['session.updated', 'session.updated', 'session.archived'])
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
})
