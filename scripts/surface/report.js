import { spawnSync } from 'node:child_process'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { commandsPage } from '../reference/commands.js'
import { httpPage } from '../reference/http.js'
import { libraryPage } from '../reference/library.js'
import { describeCommands, describeExitCodes, readCommands } from './commands.js'
import { describeRoutes, readRoutes } from './routes.js'
import { describeTypes, readTypes } from './types.js'
import { VARIABLE_NAMES } from './variables.js'

// Writes the surface report and the reference from the built package, or with --check fails if one is stale.
const root = fileURLToPath(new URL('../..', import.meta.url))
const { exports } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'))
const types = readTypes(root, exports)
const commands = await readCommands(root)
const routes = await readRoutes()
const library = libraryPage(types)

const report = [
  'What programs rely on. `npm run surface` writes this. A release may add to it, but never take away or narrow.',
  ...['\n# Exports\n', ...describeTypes(types)],
  ...['\n# Commands\n', ...describeCommands(commands)],
  ...['\n# Exit codes\n', ...describeExitCodes(commands)],
  ...['\n# Variables\n', ...VARIABLE_NAMES.toSorted()],
  ...['\n# Routes\n', ...describeRoutes(routes), ''],
].join('\n')

const FILES = {
  'api/surface.txt': report,
  'docs/reference/commands.md': commandsPage(commands),
  'docs/reference/library.md': library,
  'docs/reference/http.md': httpPage(routes, library),
}

for (const [name, text] of Object.entries(FILES)) {
  const file = join(root, name)
  if (!process.argv.includes('--check')) writeFileSync(file, text)
  else if (text !== readFileSync(file, 'utf8')) {
    spawnSync('diff', ['-u', file, '-'], { input: text, stdio: ['pipe', 2, 2] })
    console.error(`${name} is stale. If no released program can break by the change, run: npm run surface`)
    process.exitCode = 1
  }
}
