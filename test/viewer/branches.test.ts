import { sign } from 'hono/jwt'
import { expect, it } from 'vitest'
import { eventually, inBrowsers, newPage, openViewer, serve, syncedJournal } from './browser.js'

const user = (id, content) => ({ id, role: 'user', content })
const assistant = (id, content) => ({ id, role: 'assistant', content })
const texts = (page) => page.locator('.message > .prose > p').allTextContents()
const step = (page, role, way) => page.locator(`.message.${role}`).getByLabel(`${way} alternative`).click()
const context = async (chat) => (await chat.context()).map(({ text }) => text)

/** The answer was regenerated, and then the prompt was edited under its id. */
async function branched(journal) {
  const chat = journal.session('chat')
  await chat.append([user('q', 'Rome'), assistant('a1', 'Go in May'), user('q2', 'Thanks')])
  await chat.rewind({ from: 'a1', append: assistant('a2', 'Go in June') })
  await chat.rewind({ from: 'q', append: [user('q', 'Paris'), assistant('a3', 'Go now')] })
  return chat
}

inBrowsers('branches in the viewer', () => {
  it('steps between siblings without writing, keeps the branch in the link, and can make it active', async () => {
    const { journal, path } = await syncedJournal()
    const chat = await branched(journal)
    const { sequence } = await chat.info()
    const { page } = await openViewer(path, 'sessions/chat')
    await eventually(() => page.locator('.stepper').allTextContents()).toEqual(['‹2 of 2›'])
    await step(page, 'user', 'Previous')
    await eventually(() => texts(page)).toEqual(['Rome', 'Go in June'])
    await step(page, 'assistant', 'Previous')
    await eventually(() => texts(page)).toEqual(['Rome', 'Go in May', 'Thanks'])
    await page.reload()
    await eventually(() => page.locator('.stepper').allTextContents()).toEqual(['‹1 of 2›', '‹1 of 2›'])
    expect([await page.locator('.failure').count(), (await chat.info()).sequence]).toEqual([0, sequence])

    const active = () => page.locator('.message.active > .prose > p').allTextContents()
    await page.getByRole('button', { name: 'Make it active' }).click()
    await eventually(active).toEqual(['Rome', 'Go in May', 'Thanks'])
    expect(await context(chat)).toEqual(['Rome', 'Go in May', 'Thanks'])
    await page.getByText(/^Live$/).waitFor()
    await chat.switchTo('a3')
    await eventually(active).toEqual(['Paris', 'Go now'])
    expect(await texts(page)).toEqual(['Rome', 'Go in May', 'Thanks', 'Go in June', 'Paris', 'Go now'])
  })

  it('steps with a token that may only read, and says why it cannot switch', async () => {
    const { journal, path } = await syncedJournal()
    const chat = await branched(journal.forTenant('acme'))
    const secret = 'a-secret-that-is-long-enough-for-the-server'
    const { origin } = await serve(path, { env: { SESSION_JOURNAL_JWT_SECRET: secret } })
    const page = await newPage(origin)
    await page.goto('/#/sessions/chat')
    await page
      .getByLabel('Token')
      .fill(await sign({ sub: 'acme', scope: 'read', exp: Date.now() / 1000 + 600 }, secret))
    await page.keyboard.press('Enter')
    await step(page, 'user', 'Previous')
    await eventually(() => texts(page)).toEqual(['Rome', 'Go in June'])
    await page.getByRole('button', { name: 'Make it active' }).click()
    await page.getByRole('alert').getByText(/read/).waitFor()
    expect(await context(chat)).toEqual(['Paris', 'Go now'])
  })
})
