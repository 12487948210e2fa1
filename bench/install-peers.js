import { execSync } from 'node:child_process'
import { existsSync, readFileSync } from 'node:fs'

const cwd = new URL('.', import.meta.url)
const manifest = (folder) => new URL(`${folder}/package.json`, cwd)
const read = (folder) => JSON.parse(readFileSync(manifest(folder), 'utf8'))
const npm = (args) => execSync(`npm ${args}`, { cwd, stdio: ['ignore', 2, 2] })

function isInstalled([name, version]) {
  const folder = `node_modules/${name}`
  return existsSync(manifest(folder)) && (version.startsWith('file:') || read(folder).version === version)
}

/** Their own peer dependencies are left out, so that both sides of a comparison load the same LangChain. */
export function installPeers() {
  if (Object.entries(read('.').dependencies).every(isInstalled)) return
  npm('ci --legacy-peer-deps --ignore-scripts --no-audit --no-fund')
  try {
    npm('rebuild sqlite3')
  } catch {
    console.error('The sqlite3 addon, which Emmett needs, could not be built.')
  }
}
