import { execFileSync } from 'node:child_process'
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'

/** The makers' packages, by the name of their command. `node` is the least version that a package asks for. */
export const PACKAGES = {
  claude: { name: '@anthropic-ai/claude-code', version: '2.1.358' },
  codex: { name: '@openai/codex', version: '0.177.3' },
  qwen: { name: '@qwen-code/qwen-code', version: '0.24.4', node: '22.0.0' },
  pi: { name: '@earendil-works/pi-coding-agent', version: '1.11.0', node: '22.19.0' },
  gemini: { name: '@google/gemini-cli', version: '0.72.0' },
  opencode: { name: 'opencode-ai', version: '1.19.5' },
  copilot: { name: '@github/copilot', version: '1.0.102' },
  openclaw: { name: 'openclaw', version: '2026.9.6', node: '24.16.0' },
  cline: { name: 'cline', version: '3.0.76' },
}

/** Holds the agents' own dependencies still. Move it when a version above is newer. */
const PUBLISHED_BEFORE = '2026-12-27'

const NEWER_NODE = 'nodejs=24'
export const CACHE = fileURLToPath(new URL('../../node_modules/.cache/real-agents', import.meta.url))
const newerNodeFolder = join(CACHE, NEWER_NODE.replace('=', '-'))

const folderOf = (command) => join(CACHE, `${command}-${PACKAGES[command].version}`)
const needsNewerNode = (command) =>
  process.versions.node.localeCompare(PACKAGES[command].node ?? '0', 'en', { numeric: true }) < 0
const nodeFolderOf = (command) => (needsNewerNode(command) ? join(newerNodeFolder, 'bin') : dirname(process.execPath))

/** Where an agent's command is, and the folder of the Node that runs it. Undefined if it is not installed. */
export function installed(command) {
  const program = join(folderOf(command), 'node_modules/.bin', command)
  const nodeFolder = nodeFolderOf(command)
  return existsSync(program) && existsSync(nodeFolder) ? { program, nodeFolder } : undefined
}

export function isOnPath(program) {
  return process.env.PATH.split(':').some((folder) => existsSync(join(folder, program)))
}

/** Installs the agents that are missing, and returns those that this machine has no Node for. */
export function installAgents() {
  const left = []
  for (const [command, { name, version }] of Object.entries(PACKAGES)) {
    if (needsNewerNode(command) && !existsSync(newerNodeFolder) && !isOnPath('micromamba')) {
      left.push(command)
      continue
    }
    if (needsNewerNode(command)) {
      fillOnce(newerNodeFolder, (folder) =>
        run('micromamba', ['create', '-qy', '-p', folder, '--override-channels', '-c', 'conda-forge', NEWER_NODE]),
      )
    }
    fillOnce(folderOf(command), (folder) => {
      console.log(`Installing ${name} ${version}`)
      // Its install scripts and optional packages go by the Node that runs npm.
      const env = { ...process.env, PATH: `${nodeFolderOf(command)}:${process.env.PATH}` }
      const flags = ['--prefix', folder, '--before', PUBLISHED_BEFORE, '--no-audit', '--no-fund', '--loglevel=error']
      run('npm', ['install', ...flags, `${name}@${version}`], env)
    })
  }
  return left
}

function run(program, args, env) {
  execFileSync(program, args, { env, stdio: ['ignore', 'inherit', 'inherit'] })
}

/** The folder appears whole or not at all, so an interrupted install leaves no half, and two at once do no harm. */
function fillOnce(folder, fill) {
  if (existsSync(folder)) return
  mkdirSync(CACHE, { recursive: true })
  const work = mkdtempSync(join(CACHE, 'installing-'))
  try {
    fill(join(work, 'new'))
    renameSync(join(work, 'new'), folder)
  } catch (error) {
    if (!existsSync(folder)) throw error
  } finally {
    rmSync(work, { recursive: true, force: true })
  }
}
