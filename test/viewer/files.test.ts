import { existsSync, readFileSync, rmSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { sign } from 'hono/jwt'
import { expect, inject, it, onTestFinished } from 'vitest'
import { SESSION, transcriptPath, turn } from '../support/claude-code.js'
import { cliFor } from '../support/cli.js'
import { jsonl, scratch, write } from '../support/scratch.js'
import { eventually, inBrowsers, newPage, openViewer, serve, syncedJournal } from './browser.js'

const [POST, TAXES] = ['22222222-0000-4000-8000-000000000002', '33333333-0000-4000-8000-000000000003']

const titles = async (page) => (await page.locator('.row-title').allTextContents()).sort()
const goneTitles = async (page) => (await page.locator('.gone-sessions .clipped').allTextContents()).sort()
const verdict = (page) => page.locator('.figures dd').first().textContent()
const restoreButtons = (page) => page.getByRole('button', { name: 'Restore', exact: true })

/** The cart's session has a subagent, and that of the taxes is archived. */
async function threeProjects() {
  const { journal, path } = await syncedJournal()
  const root = scratch()
  const save = (file, text, more) => write(file, jsonl([turn(1, text, more), turn(2, 'Done', more)]))
  const files = {
    cart: save(transcriptPath(root), 'Fix the cart'),
    post: save(transcriptPath(root, POST), 'Write a post', { sessionId: POST, cwd: '/srv/blog' }),
    taxes: save(transcriptPath(root, TAXES), 'Add the taxes', { sessionId: TAXES, cwd: '/old/shop' }),
    scout: save(join(dirname(transcriptPath(root)), SESSION, 'subagents/agent-a1.jsonl'), 'Scout the code', {
      isSidechain: true,
      agentId: 'a1',
    }),
    memory: write(join(dirname(transcriptPath(root)), 'memory/MEMORY.md'), 'Prices are in cents.'),
  }
  await journal.sync(root)
  await journal.session(TAXES).archive()
  return { journal, path, files }
}

inBrowsers('projects and gone files in the viewer', () => {
  it('offers the projects, shows each row’s agent, and finds every kept session whose file is gone', async () => {
    const { journal, path, files } = await threeProjects()
    const { page } = await openViewer(path, 'sessions')
    await eventually(() => page.locator('.row-facts').allTextContents()).toContainEqual(
      expect.stringMatching(/^claude-code · blog · 2 messages.*no price/),
    )
    await page.getByRole('button', { name: 'Filters' }).click()
    const project = page.getByLabel('Project')
    const choices = () => project.locator('option').allTextContents()
    await eventually(choices).toEqual(['Any project', 'blog', 'shop'])
    await project.selectOption({ label: 'blog' })
    await eventually(() => titles(page)).toEqual(['Write a post'])
    await page.getByLabel('Status').selectOption('all')
    await eventually(choices).toEqual(['Any project', 'blog', 'old/shop', 'srv/shop'])
    await page.getByLabel('Status').selectOption('archived')
    await eventually(choices).toEqual(['Any project', 'blog', 'shop'])
    expect(await project.inputValue()).toBe('/srv/blog')
    await page.getByText('Clear the filters').click()

    await journal.session(POST).delete()
    for (const file of [files.scout, files.taxes, files.post]) rmSync(file)
    await page.getByLabel('File is gone').click()
    const gone = ['Add the taxes', 'Scout the code']
    await eventually(() => titles(page)).toEqual(gone)
    const sorted = ({ items }) => items.map(({ title }) => title).sort()
    expect(sorted(await journal.sessions({ missing: true, status: 'kept', includeSubagents: true }))).toEqual(gone)
    const listed = await cliFor(path).json('list', '--missing', '--status', 'kept', '--subagents')
    expect(sorted(listed.body)).toEqual(gone)

    await page.getByLabel('Search all messages').fill('scout')
    await eventually(() => page.locator('.row-facts .clipped').allTextContents()).toEqual(['claude-code · shop · user'])
  })

  it('follows a file that goes and comes back, in the header and the list, and restores it', async () => {
    const { journal, path, files } = await threeProjects()
    const content = readFileSync(files.cart)
    const { page } = await openViewer(path, `sessions/${SESSION}`)
    const marks = () => Promise.all(['.session-header', '.rows'].map((at) => page.locator(`${at} .badge.warn`).count()))
    await page.locator('.session-header').waitFor()
    rmSync(files.cart)
    await journal.sync()
    await eventually(marks).toEqual([1, 1])
    await journal.restore({ missing: true })
    await eventually(marks).toEqual([0, 0])

    rmSync(files.cart)
    await restoreButtons(page).click()
    await page.getByText('Restored 1 file.').waitFor()
    await eventually(marks).toEqual([0, 0])
    expect([readFileSync(files.cart), await restoreButtons(page).count()]).toEqual([content, 0])

    rmSync(files.cart)
    await restoreButtons(page).waitFor()
    expect(await page.getByText('Restored 1 file.').count()).toBe(0)
  })

  it('names each session that lost files once, restores it, and is healthy only after that', async () => {
    const { journal, path, files } = await threeProjects()
    const { page } = await openViewer(path, 'health')
    await eventually(() => verdict(page)).toBe('Healthy')
    for (const file of [files.cart, files.scout, files.taxes]) rmSync(file)
    await journal.sync()
    await eventually(() => goneTitles(page)).toEqual(['Add the taxes', 'Fix the cart'])
    expect([await verdict(page), await page.locator('.figures .good').count()]).toEqual(['Files are gone', 0])
    expect(await page.getByText('source_missing').count()).toBe(0)

    await restoreButtons(page.locator('li', { hasText: 'Fix the cart' })).click()
    await eventually(() => goneTitles(page)).toEqual(['Add the taxes'])
    expect([files.cart, files.scout, files.taxes].map((file) => existsSync(file))).toEqual([true, true, false])

    // As many files are gone as before.
    await journal.restore({ missing: true })
    rmSync(files.memory)
    await eventually(() => goneTitles(page)).toEqual(['Files that sessions share'])
    await restoreButtons(page).click()
    await eventually(() => verdict(page)).toBe('Healthy')
    expect(existsSync(files.memory)).toBe(true)
  })

  it('asks again who may restore when the server comes back', async () => {
    const { path, files } = await threeProjects()
    rmSync(files.cart)
    const { page, server } = await openViewer(path, `sessions/${SESSION}`)
    await restoreButtons(page).waitFor()
    await server.kill()
    await page.getByText('The server does not answer').waitFor()
    await eventually(() => restoreButtons(page).count()).toBe(0)
    await serve(path, { port: server.port })
    await restoreButtons(page).click()
    await page.getByText('Restored 1 file.').waitFor()
  })

  it('offers no restore to a tenant, nor on a read-only server', async () => {
    const { journal, path } = await syncedJournal()
    await journal.forTenant('acme').session(SESSION).create()
    const file = write(transcriptPath(scratch()), jsonl([turn(1, 'Fix the cart')]))
    await journal.sync(file)
    rmSync(file)
    async function buttonsAt(origin, token?) {
      const page = await newPage(origin)
      const answered = page.waitForResponse((response) => response.url().endsWith('/permissions') && response.ok())
      await page.goto(`/#/sessions/${SESSION}`)
      if (token) await page.getByLabel('Token').fill(token)
      if (token) await page.keyboard.press('Enter')
      await answered
      await page.getByText('The journal has a copy').waitFor()
      await page.locator('.message').waitFor()
      return () => restoreButtons(page).count()
    }

    const secret = 'a-secret-that-is-long-enough-for-the-server'
    const { origin } = await serve(path, { env: { SESSION_JOURNAL_JWT_SECRET: secret, SESSION_JOURNAL_TOKEN: 'full' } })
    // Only the build has the page's files.
    const built = (name) => import(pathToFileURL(join(inject('dist'), name)).href)
    const [{ openJournal }, { serve: serveHere }] = [await built('index.js'), await built('server.js')]
    const reader = await openJournal(path, { readOnly: true })
    const readOnly = await serveHere(reader, { port: 0 })
    onTestFinished(() => readOnly.close().then(() => reader.close()))
    const refused = [await buttonsAt(origin, await sign({ sub: 'acme', exp: Date.now() / 1000 + 600 }, secret))]
    refused.push(await buttonsAt(readOnly.url))
    await eventually(await buttonsAt(origin, 'full')).toBe(1)
    expect(await Promise.all(refused.map((count) => count()))).toEqual([0, 0])
  })
})
