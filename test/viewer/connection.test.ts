import { expect, it } from 'vitest'
import { eventually, inBrowsers, newPage, openViewer, serve, syncedJournal } from './browser.js'

const say = (journal, content) => journal.session('chat').append({ role: 'user', content })
const texts = (page) => page.locator('.message p').allTextContents()
const alerts = (page) => page.getByRole('alert').allTextContents()
const LOST = [expect.stringContaining('The server does not answer')]

async function expectLive(page, messages) {
  await eventually(() => texts(page)).toEqual(messages)
  await page.getByText(/^Live$/).waitFor()
  expect([await alerts(page), await page.getByLabel('Token').count()]).toEqual([[], 0])
}

inBrowsers('a server that goes away', () => {
  it('is shown as away while it is suspended or stopped, and the page goes on afterwards', async () => {
    const { journal, path } = await syncedJournal()
    await say(journal, 'one')
    const { page, server } = await openViewer(path, 'sessions/chat')
    await expectLive(page, ['one'])

    server.suspend()
    await eventually(() => alerts(page)).toEqual(LOST)
    expect([await texts(page), await page.getByText(/^Live$/).count()]).toEqual([['one'], 0])
    await say(journal, 'two')
    server.resume()
    await expectLive(page, ['one', 'two'])

    await page.getByRole('link', { name: 'Health' }).click()
    await page.getByText('Healthy').waitFor()
    await server.kill()
    await eventually(() => alerts(page)).toEqual(LOST)
    expect([await page.getByText('Healthy').count(), await page.getByText('Projections').count()]).toEqual([0, 1])

    await page.evaluate(() => history.back())
    await page.getByText('Waiting for the server').first().waitFor()
    expect(await alerts(page)).toEqual(LOST)
    await serve(path, { port: server.port })
    await expectLive(page, ['one', 'two'])
  })

  it('may come back with another token, with none, or with another journal', async () => {
    const { journal, path } = await syncedJournal()
    await say(journal, 'one')
    const first = await serve(path, { env: { SESSION_JOURNAL_TOKEN: 'first token' } })
    const { origin, port } = first
    const page = await newPage(origin)
    await page.goto('/#/sessions/chat')
    await page.getByLabel('Token').fill('first token')
    await page.keyboard.press('Enter')
    await expectLive(page, ['one'])
    await say(journal, 'two')
    await expectLive(page, ['one', 'two'])

    await first.kill()
    const second = await serve(path, { port, env: { SESSION_JOURNAL_TOKEN: 'second' } })
    await page.getByLabel('Token').waitFor()
    expect([await texts(page), await page.getByText(/^Live$/).count()]).toEqual([['one', 'two'], 0])

    await second.kill()
    const other = await syncedJournal()
    await say(other.journal, 'uno')
    await serve(other.path, { port })
    await expectLive(page, ['uno'])
    await say(other.journal, 'dos')
    await expectLive(page, ['uno', 'dos'])
  })
})
