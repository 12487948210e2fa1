import { existsSync, readdirSync } from 'node:fs'
import { homedir } from 'node:os'
import { join, resolve } from 'node:path'

/** A folder in which an agent keeps its sessions, whether or not it exists. */
export interface Place {
  agent: string
  path: string
}

/** The first of the variables that is set, else the folder below the user's home. */
function homeOf(variables: string[], fallback: string): string {
  const given = variables.map((name) => process.env[name]).find(Boolean)
  return given ? resolve(given.replace(/^~(?=$|[\\/])/, homedir)) : join(homedir(), fallback)
}

export function claudeHome(): string {
  return homeOf(['CLAUDE_CONFIG_DIR'], '.claude')
}

export function claudeProjects(): string {
  return join(claudeHome(), 'projects')
}

export function standardPlaces(): Place[] {
  const codex = homeOf(['CODEX_HOME'], '.codex')
  const hermes = homeOf(['HERMES_HOME'], '.hermes')
  const folders = {
    'claude-code': [claudeProjects()],
    'qwen-code': [join(homeOf(['QWEN_RUNTIME_DIR', 'QWEN_HOME'], '.qwen'), 'projects')],
    codex: [join(codex, 'sessions'), join(codex, 'archived_sessions')],
    hermes: [hermes, ...profilesIn(join(hermes, 'profiles'))],
    'hermes-webui': [join(homeOf(['HERMES_WEBUI_STATE_DIR'], join('.hermes', 'webui')), 'sessions')],
  }
  return Object.entries(folders).flatMap(([agent, paths]) => paths.map((path) => ({ agent, path })))
}

function profilesIn(folder: string): string[] {
  try {
    return readdirSync(folder)
      .map((name) => join(folder, name))
      .filter((profile) => existsSync(join(profile, 'state.db')) || existsSync(join(profile, 'sessions')))
  } catch {
    // If it is there but cannot be read, the sync of Hermes' home says so.
    return []
  }
}
