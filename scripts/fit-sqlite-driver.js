import { execSync } from 'node:child_process'
import { existsSync } from 'node:fs'
import { createRequire } from 'node:module'

// The lockfile has better-sqlite3 13, which carries its binaries but needs Node 22. On Node 20 this puts 12 in its place.
// Its arguments go to npm.
const FOR_NODE_20 = 'better-sqlite3@12.11.1'

// Before version 12, npm hands `--global` to the install that should fetch a git dependency's build tools.
if (!existsSync(new URL('../node_modules', import.meta.url))) {
  console.error('The build tools are missing. In a clone, run npm install. From a git URL, run:')
  console.error('  npm pack git+<URL> && npm install -g ./session-journal-*.tgz')
  process.exit(1)
}

const { version } = createRequire(import.meta.url)('better-sqlite3/package.json')
if (Number.parseInt(process.versions.node, 10) < 22 && Number.parseInt(version, 10) >= 13) {
  // `npm install -g` and `npm pack --dry-run` hand their flags down to a script.
  const flags = ['--no-save', '--no-global', '--no-dry-run', ...process.argv.slice(2)]
  execSync(`npm install ${flags.join(' ')} ${FOR_NODE_20}`, { cwd: new URL('..', import.meta.url), stdio: 'inherit' })
}
