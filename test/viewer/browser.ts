import { once } from 'node:events'
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { delimiter, join } from 'node:path'
import { createInterface } from 'node:readline'
import { type Browser, chromium, firefox } from 'playwright-core'
import { afterAll, beforeAll, describe, expect, onTestFinished } from 'vitest'
import { openJournal } from '../../src/index.js'
import { transcriptPath } from '../support/claude-code.js'
import { startCli } from '../support/cli.js'
import { jsonl, scratch, write } from '../support/scratch.js'

const PATIENCE_MS = 20_000

/** Neither can look up a name, so neither reaches anything but the tests' own servers. */
const BROWSERS = {
  chromium: {
    programs: ['chromium', 'chromium-browser'],
    launch: (executablePath) =>
      chromium.launch({
        executablePath,
        args: ['--disable-gpu', '--disable-quic', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'],
      }),
  },
  firefox: {
    programs: ['firefox-esr', 'firefox'],
    launch: (executablePath) =>
      firefox.launch({
        channel: 'moz-firefox',
        downloadsPath,
        executablePath,
        firefoxUserPrefs: { 'network.dns.disabled': true, 'network.proxy.type': 0 },
      }),
  },
}

const chosen = process.env.TEST_BROWSER ? [process.env.TEST_BROWSER] : Object.keys(BROWSERS)

function findProgram(name) {
  if (!BROWSERS[name]) throw new Error(`TEST_BROWSER is "${name}". Set it to chromium or firefox.`)
  const { programs } = BROWSERS[name]
  const path = programs
    .flatMap((program) => process.env.PATH.split(delimiter).map((folder) => join(folder, program)))
    .find(existsSync)
  if (path) return path
  const message = `The viewer’s tests in ${name} are skipped. To run them: apt-get install ${programs[0]}`
  if (process.env.REQUIRE_SERVERS) throw new Error(message)
  process.stderr.write(`${message}\n`)
}

let browser: Browser
let downloadsPath: string

/** Like `describe`, once for each browser, or for the one that TEST_BROWSER names. The tests share that browser. */
export function inBrowsers(title, defineTests: (browserName: string) => void) {
  for (const name of chosen) {
    const executablePath = findProgram(name)
    describe.skipIf(!executablePath)(`${title}, in ${name}`, () => {
      beforeAll(async () => {
        downloadsPath = mkdtempSync(join(tmpdir(), 'session-journal-downloads-'))
        browser = await BROWSERS[name].launch(executablePath)
      })
      afterAll(async () => {
        await browser?.close()
        rmSync(downloadsPath, { recursive: true, force: true })
      })
      defineTests(name)
    })
  }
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
  return {
    origin: url.origin,
    port: url.port,
    kill: () => child.kill('SIGKILL') && once(child, 'close'),
    suspend() {
      child.kill('SIGSTOP')
      onTestFinished(() => void child.kill('SIGCONT'))
    },
    resume: () => child.kill('SIGCONT'),
  }
}

/** Every test that uses this also fails on an uncaught error, a breach of the page's policy, or a foreign request. */
export async function newPage(origin, options) {
  const page = await browser.newPage({ baseURL: origin, viewport: { width: 1100, height: 700 }, ...options })
  // Firefox's automation ignores the option.
  if (options?.bypassCSP)
    await page.route(`${origin}/`, async (route) => {
      const response = await route.fetch()
      const { 'content-security-policy': _, ...headers } = response.headers()
      await route.fulfill({ response, headers })
    })
  const problems = []
  page.setDefaultTimeout(PATIENCE_MS)
  page.on('pageerror', (error) => problems.push(error.message))
  page.on('console', (entry) => /Content.Security.Policy/i.test(entry.text()) && problems.push(entry.text()))
  page.on('request', (request) => {
    const url = new URL(request.url())
    if (url.protocol !== 'data:' && url.origin !== origin) problems.push(`Requested ${url}`)
  })
  onTestFinished(async () => {
    // A page that polls may have a request in a route's hands.
    await page.unrouteAll({ behavior: 'ignoreErrors' })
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

/** The file that a click saves. Firefox's automation tells of none that a script made, so its folder is watched. */
export async function savedBy(page, control) {
  if (browser.browserType() === chromium) {
    const [download] = await Promise.all([page.waitForEvent('download'), control.click()])
    return { name: download.suggestedFilename(), text: readFileSync(await download.path(), 'utf8') }
  }
  const before = readdirSync(downloadsPath)
  const isSaved = (name) =>
    !before.includes(name) && !name.endsWith('.part') && statSync(join(downloadsPath, name)).size
  await control.click()
  await eventually(() => readdirSync(downloadsPath).some(isSaved)).toBe(true)
  const name = readdirSync(downloadsPath).find(isSaved)
  return { name, text: readFileSync(join(downloadsPath, name), 'utf8') }
}

/** Whether a part of the element is on screen, and not scrolled away. */
export const isInView = (locator) =>
  locator.evaluate(
    (element) =>
      new Promise((resolve) => new IntersectionObserver(([entry]) => resolve(entry.isIntersecting)).observe(element)),
  )
