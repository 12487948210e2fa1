import { spawnSync } from 'node:child_process'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { describeCommands } from './commands.js'
import { describeRoutes } from './routes.js'
import { describeTypes } from './types.js'

// Writes api/surface.txt from the built package, or with --check compares the two.
const root = fileURLToPath(new URL('../..', import.meta.url))
const file = join(root, 'api/surface.txt')
const { exports } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'))

const report = [
  'What programs rely on. `npm run surface` writes this. A release may add to it, but never take away or narrow.',
  ...['\n# Exports\n', ...describeTypes(root, exports)],
  ...['\n# Commands\n', ...(await describeCommands(root))],
  ...['\n# Routes\n', ...(await describeRoutes()), ''],
].join('\n')

if (!process.argv.includes('--check')) writeFileSync(file, report)
else if (report !== readFileSync(file, 'utf8')) {
  spawnSync('diff', ['-u', file, '-'], { input: report, stdio: ['pipe', 2, 2] })
  console.error('The public surface has changed. If no released program can break by it, run: npm run surface')
  process.exitCode = 1
}
