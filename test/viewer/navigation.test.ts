import { expect, it } from 'vitest'
import { SESSION, turns, uuid } from '../support/claude-code.js'
import { eventually, inBrowsers, isInView, openViewer, syncedJournal } from './browser.js'

const NARROW = { viewport: { width: 400, height: 700 } }

const search = (page) => page.getByLabel('Search all messages')
const topOf = (locator) => locator.evaluate((element) => Math.round(element.getBoundingClientRect().top))
const back = (page) => page.evaluate(() => history.back())
const forward = (page) => page.evaluate(() => history.forward())

async function toSecondPage(page) {
  await page.getByRole('button', { name: 'Next', exact: true }).click()
  await page.getByText('Page 2').waitFor()
}

/** Follows a link, then wants `mark` where it was on the screen after Back, after a reload, and after Forward and Back. */
async function expectToReturn(page, mark, leave) {
  const top = await topOf(mark)
  const isInPlace = async () => Math.abs((await topOf(mark)) - top) <= 1
  await leave()
  await page.getByRole('heading', { level: 1 }).waitFor()
  const away = page.url()
  await back(page)
  await eventually(isInPlace).toBe(true)
  await page.reload()
  await eventually(isInPlace).toBe(true)
  await forward(page)
  await eventually(() => page.evaluate(() => location.href)).toBe(away)
  await back(page)
  await eventually(isInPlace).toBe(true)
}

inBrowsers('moving about the viewer', () => {
  it('searches on / from anywhere, and takes no typed letter for a shortcut', async () => {
    const { journal, path } = await syncedJournal({ [SESSION]: turns(1, 2) })
    const { sequence } = await journal.session(SESSION).info()
    const { page } = await openViewer(path, `sessions/${SESSION}`, NARROW)
    await page.getByText('turn 2').waitFor()

    await page.keyboard.type('a tree 42')
    await page.keyboard.press('Enter')
    expect([page.url().endsWith(SESSION), await page.getByLabel('Title').count()]).toEqual([true, 0])

    await page.keyboard.type('/turn 2')
    await page.keyboard.press('Enter')
    await page.locator('.row mark').first().waitFor()
    expect(await search(page).inputValue()).toBe('turn 2')

    await page.keyboard.press('3')
    await page.getByRole('heading', { name: 'Events' }).waitFor()
    await page.keyboard.type('/rt1')
    expect(await search(page).inputValue()).toBe('rt1')
    expect(await page.evaluate(() => localStorage.length)).toBe(0)
    expect((await journal.session(SESSION).info()).sequence).toBe(sequence)
  })

  it('returns to the same page and place of the list, the hits and the events', async () => {
    const { journal, path } = await syncedJournal()
    for (let n = 0; n < 90; n++) await journal.session(`s${n}`).append({ role: 'user', content: `walrus ${n}` })
    const { page } = await openViewer(path, '', { viewport: { width: 400, height: 400 } })

    for (const address of ['/#/sessions', '/#/sessions?q=walrus']) {
      await page.goto(address)
      await toSecondPage(page)
      const href = await page.locator('.row').nth(15).getAttribute('href')
      const row = page.locator(`.row[href="${href}"]`)
      await row.scrollIntoViewIfNeeded()
      await expectToReturn(page, row, () => row.click())
    }

    await page.goto('/#/events')
    await toSecondPage(page)
    await page.locator('.events summary').nth(20).click()
    const link = page.locator('.events .fold-content a').first()
    await link.scrollIntoViewIfNeeded()
    await expectToReturn(page, link, () => link.click())
  })

  it('returns to the same place of a transcript, and to its end if it was following', async () => {
    const { journal, path } = await syncedJournal({ [SESSION]: turns(1, 500) })
    await journal.session('scout').create({ parent: { id: SESSION, relation: 'subagent' } })
    const { page } = await openViewer(path, `sessions/${SESSION}`)
    const message = (n) => page.locator(`[data-id="${uuid(n)}"]`)
    const openScout = async () => {
      await page.locator('.relatives a').click()
      await page.getByText('No messages yet').waitFor()
    }

    await message(500).waitFor()
    await page.keyboard.press('g')
    await message(40).evaluate((element) => element.scrollIntoView({ block: 'center' }))
    await expectToReturn(page, message(40), openScout)

    await page.keyboard.press('G')
    await eventually(() => isInView(message(500))).toBe(true)
    await openScout()
    await back(page)
    await eventually(() => isInView(message(500))).toBe(true)
  })
})
