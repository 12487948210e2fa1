import { execFileSync } from 'node:child_process'
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'
import { expect, inject, test } from 'vitest'
import manifest from '../package.json' with { type: 'json' }
import { scratch } from './support/scratch.js'

const dist = inject('dist')
const PACKAGE = /(?<=node_modules\/)(?!\.cache|.*node_modules\/)(@[^/]+\/)?[^/]+/

/** The sources of a built file, which the bundler names in comments. */
const sourcesOf = (file) => readFileSync(file, 'utf8').match(/(?<=^\/\/ )\S+\.[cm]?[jt]s$/gm) ?? []
const packagesOf = (paths) => [...new Set(paths.flatMap((path) => PACKAGE.exec(path)?.[0] ?? []))].sort()

/** What the engine has compiled after each step of a program, as paths of sources. */
function loadedAfter(...steps) {
  const program = `
    import { Session } from 'node:inspector'
    const [inspector, urls, loaded] = [new Session(), [], []]
    inspector.connect()
    inspector.on('Debugger.scriptParsed', ({ params }) => urls.push(params.url))
    inspector.post('Debugger.enable')
    ${steps.map((step) => `${step}\nloaded.push(urls.filter((url) => url.startsWith('file:')))`).join('\n')}
    console.log(JSON.stringify(loaded))`
  const printed = execFileSync(process.execPath, ['--input-type=module', '--eval', program], { cwd: scratch() })
  return JSON.parse(printed).map((urls) =>
    urls
      .map((url) => fileURLToPath(url))
      .flatMap((file) => (file.includes('/.cache/session-journal/') ? sourcesOf(file) : file)),
  )
}

test('a program loads agents when it opens a journal, prices when it asks for costs, and no server, S3 or MCP code', () => {
  const [imported, used, priced] = loadedAfter(
    `const { openJournal } = await import(${JSON.stringify(pathToFileURL(join(dist, 'index.js')))})`,
    `const journal = await openJournal('journal.db')
    await journal.session('chat').append([{ role: 'user', content: 'Hello' }])
    await journal.session('chat').messages()`,
    'await journal.usage(); await journal.close()',
  )
  const among = (paths, pattern) => paths.filter((path) => pattern.test(path))
  const unwanted = /^src\/(server|mcp|cli)\/|\/s3|price-list|listed-models/

  expect(imported).toContain('src/journal.ts')
  expect(among(imported, /^src\/agents\//)).toEqual([])
  expect(among(used, unwanted)).toEqual([])
  expect(packagesOf(used).filter((name) => !/^(bindings|file-uri-to-path)$/.test(name))).toEqual([
    'better-sqlite3',
    'fast-json-stable-stringify',
    'kysely',
    'strip-json-comments',
    'ulid',
  ])
  expect(used).toContain('src/agents/agents.ts')
  expect(packagesOf(priced)).toContain('@pydantic/genai-prices')
})

test('each package that the library carries has its notice, and is not installed as well', () => {
  // Other tests build their children in this folder too.
  const files = readdirSync(dist).filter((name) => /^server\.js$|-[A-Z\d]{8}\.js$/.test(name))
  const carried = packagesOf(files.flatMap((name) => sourcesOf(join(dist, name))))
  const notices = readFileSync(join(dist, 'THIRD-PARTY-LICENCES.txt'), 'utf8')
  expect(carried).toContain('zod')
  expect(carried.filter((name) => !notices.includes(`== ${name} `))).toEqual([])
  expect(carried.filter((name) => name in manifest.dependencies)).toEqual([])
})
