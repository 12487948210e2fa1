import { existsSync, readdirSync, readFileSync, symlinkSync } from 'node:fs'
import { dirname, join, resolve } from 'node:path'
import { pathToFileURL } from 'node:url'
import { transform } from 'esbuild'
import ts from 'typescript'
import { expect, inject, test } from 'vitest'
import { LIBRARY_ENTRIES } from '../scripts/build.js'
import { outcomeOf, startNode } from './support/cli.js'
import { scratch, write } from './support/scratch.js'
import { isSoak, soakTest } from './support/soak.js'

const PAGES = ['README.md', ...readdirSync('docs', { recursive: true }).map((name) => `docs/${name}`)].filter((page) =>
  page.endsWith('.md'),
)

/** Each is padded to the line that it has on its page, so that an error points to the right place. */
const BLOCKS = PAGES.flatMap((page) => {
  const markdown = readFileSync(page, 'utf8')
  return [...markdown.matchAll(/^```ts\n(.*?)^```$/gms)].map(({ index, 1: code }) => {
    const line = markdown.slice(0, index).split('\n').length
    return { name: `${page}-${line}`, page, code: `${'\n'.repeat(line)}${code}` }
  })
})

const PROGRAMS = readdirSync('examples')
  .map((name) => `examples/${name}`)
  .map((page) => ({ name: page, page, code: readFileSync(page, 'utf8') }))

const EXAMPLES = [...BLOCKS, ...PROGRAMS]

const SDKS = ['@anthropic-ai', '@langchain', '@openai', 'ai', 'hono', 'zod']

/** A folder in which `session-journal` is the built package. */
function project() {
  const folder = scratch()
  const installed = join(folder, 'node_modules', 'session-journal')
  write(
    join(installed, 'package.json'),
    JSON.stringify({ type: 'module', exports: { '.': './index.js', './*': './*.js' } }),
  )
  for (const file of Object.keys(LIBRARY_ENTRIES).map((name) => `${name}.js`))
    write(join(installed, file), `export * from ${JSON.stringify(pathToFileURL(join(inject('dist'), file)))}`)
  for (const name of SDKS) symlinkSync(resolve('node_modules', name), join(folder, 'node_modules', name))
  return folder
}

test('the examples are found, and the README links every page', () => {
  expect(EXAMPLES.map(({ page }) => page)).toEqual(
    expect.arrayContaining(['README.md', 'docs/guides/embedding.md', 'examples/hosted-chat.ts']),
  )
  const readme = readFileSync('README.md', 'utf8')
  for (const page of PAGES.slice(1)) expect(readme).toContain(`](${page})`)
})

test.each(EXAMPLES.filter(({ page }) => isSoak || page === 'README.md'))(
  '$name runs as a whole program',
  async ({ page, code }) => {
    if (page !== 'README.md') expect(code).toContain("from 'node:assert")
    const cwd = project()
    const compiled = await transform(code, { loader: 'ts', sourcefile: page, sourcemap: 'inline' })
    const program = write(join(cwd, 'example.mjs'), compiled.code)
    expect(await outcomeOf(startNode(['--enable-source-maps', program], { cwd }))).toMatchObject({
      status: 0,
      stderr: '',
    })
  },
)

/** Of the files alone, under the project's own strict settings: checking the source again would take most of the time. */
function typeErrors(files: Record<string, string>, more = {}) {
  const { compilerOptions } = ts.readConfigFile('tsconfig.json', ts.sys.readFile).config
  const options = { ...ts.convertCompilerOptionsFromJson(compilerOptions, process.cwd()).options, ...more }
  const host = ts.createCompilerHost(options)
  host.readFile = (path) => files[path] ?? ts.sys.readFile(path)
  const program = ts.createProgram(Object.keys(files), options, host)
  const diagnostics = Object.keys(files)
    .map((file) => program.getSourceFile(file))
    .flatMap((file) => [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)])
  return ts.formatDiagnostics(diagnostics, host)
}

soakTest('the examples type-check', () => {
  const folder = project()
  const files = Object.fromEntries(EXAMPLES.map(({ name, code }) => [join(folder, `${name}.mts`), code]))
  const paths = Object.fromEntries(
    Object.entries(LIBRARY_ENTRIES).map(([name, source]) => [
      name === 'index' ? 'session-journal' : `session-journal/${name}`,
      [resolve(source)],
    ]),
  )
  expect(typeErrors(files, { paths, typeRoots: [resolve('node_modules/@types')] })).toBe('')
})

soakTest('the extensions of the source tree type-check, in the places that the manual gives them', () => {
  const blocks = readFileSync('docs/architecture.md', 'utf8').matchAll(
    /This `(\S+\.ts)`.*?^```typescript\n(.*?)^```$/gms,
  )
  const files = Object.fromEntries(Array.from(blocks, ([, path, code]) => [resolve(path), code]))
  expect([Object.keys(files).length, typeErrors(files)]).toEqual([3, ''])
})

test('every link leads to a file of the project, and to a heading that it has', () => {
  const proseOf = (page) => readFileSync(page, 'utf8').replace(/^```.*?^```$/gms, '')
  const anchorOf = (heading) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-')
  const anchorsOf = (page) => Array.from(proseOf(page).matchAll(/^#+ (.*)$/gm), ([, heading]) => anchorOf(heading))
  const broken = PAGES.flatMap((page) =>
    [
      ...proseOf(page)
        .replace(/`[^`\n]*`/g, '')
        .matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g),
    ]
      .filter(([, file, anchor]) => {
        const target = file ? join(dirname(page), file) : page
        return !existsSync(target) || (anchor && !anchorsOf(target).includes(anchor))
      })
      .map(([link]) => `${page}: ${link}`),
  )
  expect(broken).toEqual([])
})
