import { once } from 'node:events'
import { existsSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { createInterface } from 'node:readline'
import { type Browser, chromium } from 'playwright-core'
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest'
import { openJournal } from '../../src/index.js'
import { transcriptPath } from '../support/claude-code.js'
import { startCli } from '../support/cli.js'
import { jsonl, scratch, write } from '../support/scratch.js'

const PATIENCE_MS = 20_000

const executablePath = ['chromium', 'chromium-browser']
  .flatMap((name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name)))
  .find(existsSync)

export const hasChromium = executablePath !== undefined

if (!hasChromium) {
  const message = 'Chromium is not installed, so the viewer’s tests are skipped. To run them: apt-get install chromium'
  if (process.env.REQUIRE_SERVERS) throw new Error(message)
  process.stderr.write(`${message}\n`)
}

let browser: Browser

export function shareBrowser() {
  beforeAll(async () => {
    browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] })
  })
  afterAll(() => browser?.close())
}

export const eventually = (read) => expect.poll(read, { timeout: PATIENCE_MS, interval: 20 })

/** A journal that has synced a Claude Code folder, and stays open for the test to write to. */
export async function syncedJournal(sessions = {}) {
  const root = scratch()
  const path = join(scratch(), 'journal.db')
  const files = Object.entries(sessions).map(([id, records]) => write(transcriptPath(root, id), jsonl(records)))
  const journal = await openJournal(path)
  onTestFinished(() => journal.close())
  if (files.length > 0) await journal.sync([root])
  return { journal, path, files }
}

export async function serve(path, { port = 0, env } = {}) {
  const child = startCli(['serve', '--journal', path, '--port', String(port)], { env })
  const lines = createInterface(child.stdout)
  const [line] = await Promise.race([once(lines, 'line'), once(lines, 'close')])
  if (!line) throw new Error('The server ended before it printed its address.')
  const url = new URL(line)
  return { origin: url.origin, port: url.port, kill: () => child.kill('SIGKILL') && once(child, 'close') }
}

/** Every test that uses this also fails on an uncaught error, a breach of the page's policy, or a foreign request. */
export async function newPage(origin, options) {
  const page = await browser.newPage({ baseURL: origin, viewport: { width: 1100, height: 700 }, ...options })
  const problems = []
  page.setDefaultTimeout(PATIENCE_MS)
  page.on('pageerror', (error) => problems.push(error.message))
  page.on('console', (entry) => /Content.Security.Policy/i.test(entry.text()) && problems.push(entry.text()))
  page.on('request', (request) => {
    const url = new URL(request.url())
    if (url.protocol !== 'data:' && url.origin !== origin) problems.push(`Requested ${url}`)
  })
  onTestFinished(async () => {
    await page.close()
    expect(problems).toEqual([])
  })
  return page
}

export async function openViewer(path, address, options) {
  const server = await serve(path)
  const page = await newPage(server.origin, options)
  await page.goto(`/#/${address}`)
  return { page, server }
}

/** Whether a part of the element is on screen, and not scrolled away. */
export const isInView = (locator) =>
  locator.evaluate(
    (element) =>
      new Promise((resolve) => new IntersectionObserver(([entry]) => resolve(entry.isIntersecting)).observe(element)),
  )
