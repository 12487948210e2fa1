import assert from 'node:assert/strict'
import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { cpSync, mkdtempSync, readFileSync, realpathSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'
import { enterScratchHome } from './scratch-home.js'

// Installs the package in an empty project, and uses it as the README says.
// It takes the packed tarball, or whatever else `npm install` does: node scripts/check-package.js git+file:///path
const root = fileURLToPath(new URL('..', import.meta.url))
const project = realpathSync(mkdtempSync(join(tmpdir(), 'session-journal-user-')))
process.on('exit', () => rmSync(project, { recursive: true, force: true }))

const run = (program, args, options) =>
  execFileSync(program, args, { cwd: project, encoding: 'utf8', stdio: ['pipe', 'pipe', 'inherit'], ...options })
const installed = (name) => join(project, 'node_modules/.bin', name)
const command = (args, options) => run(installed('session-journal'), args, options)

function install(given) {
  const pack = () => run('npm', ['pack', '--silent', '--pack-destination', project], { cwd: root })
  const source = given ?? join(project, pack().trim().split('\n').at(-1))
  const { devDependencies } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'))
  const tools = ['typescript', '@types/node'].map((name) => `${name}@${devDependencies[name]}`)
  writeFileSync(join(project, 'package.json'), JSON.stringify({ type: 'module', private: true }))
  run('npm', ['install', '--no-audit', '--no-fund', source, ...tools])
}

function protectAndRestore() {
  const projects = join(process.env.CLAUDE_CONFIG_DIR, 'projects')
  cpSync(join(root, 'demo/sample'), projects, { recursive: true })
  command(['sync', '--discover'])
  const [{ id, sources }] = JSON.parse(command(['list', '--json'])).items
  const [{ path }] = sources
  command(['hook', 'install'])
  assert.match(command(['export', id, '--format', 'markdown', '--redact']), /\w/)

  const original = readFileSync(path)
  rmSync(projects, { recursive: true })
  command(['restore', '--missing'])
  assert.deepEqual(readFileSync(path), original)
  assert.equal(JSON.parse(command(['audit', '--deep', '--json'])).status, 'ok')
}

async function view() {
  const server = spawn(installed('session-journal'), ['serve', '--port', '0'], { stdio: ['ignore', 'pipe', 'inherit'] })
  try {
    const [url] = await once(createInterface(server.stdout), 'line')
    assert.match(await (await fetch(url)).text(), /viewer\.js/)
  } finally {
    server.kill()
  }
  assert.deepEqual(await once(server, 'exit'), [0, null])
}

/** With the package's own declarations checked too, and none of its optional peers installed. */
function embed() {
  cpSync(join(root, 'test/package/app.ts'), join(project, 'app.ts'))
  const strictly = ['--strict', '--exactOptionalPropertyTypes', '--module', 'nodenext', '--target', 'es2022']
  run(installed('tsc'), [...strictly, '--types', 'node', 'app.ts'], { stdio: 'inherit' })
  run(process.execPath, ['app.js'])
}

/** Each with the project's own copy of its SDK beside it. */
function loadAdapters() {
  for (const name of ['@anthropic-ai', '@langchain', '@openai', 'ai'])
    symlinkSync(join(root, 'node_modules', name), join(project, 'node_modules', name))
  const imports = ['claude-agent-sdk', 'ai-sdk', 'openai-agents', 'langgraph'].map(
    (name) => `import 'session-journal/${name}'`,
  )
  run(process.execPath, ['--input-type=module', '--eval', imports.join('\n')])
}

// npm needs the real home, for its settings and its cache. The product never sees it.
install(process.argv[2])
enterScratchHome(join(project, 'home'))
protectAndRestore()
await view()
embed()
loadAdapters()
console.log(`The installed package works on Node ${process.version}.`)
