import { existsSync } from 'node:fs'
import { homedir } from 'node:os'
import { join, resolve } from 'node:path'
import { namesIn } from '../../sources/paths.js'
import { expandTilde } from '../home.js'

/** Within one agent's folder. */
export const DATABASE = 'agent/openclaw-agent.sqlite'
export const INDEX = 'sessions.json'

/** Each profile has a folder of its own. The last name is from before the program was renamed. */
const STATE_FOLDER = /^\.(?:openclaw(?:-[\w-]+)?|clawdbot)$/

/** The folders that hold a folder for each agent. That of the chosen profile comes first. */
export function agentFolders(): string[] {
  const home = pathIn('OPENCLAW_HOME', homedir()) ?? homedir()
  const named = pathIn('OPENCLAW_STATE_DIR', home)
  if (named) return [join(named, 'agents')]
  const profile = /^(?!default$)[\w-]+$/i.exec(process.env.OPENCLAW_PROFILE?.trim() ?? '')
  const names = namesIn(home).filter((name) => STATE_FOLDER.test(name))
  const others = names.map((name) => join(home, name, 'agents')).filter(existsSync)
  return [...new Set([join(home, profile ? `.openclaw-${profile[0]}` : '.openclaw', 'agents'), ...others])]
}

function pathIn(variable: string, home: string): string | undefined {
  const value = process.env[variable]?.trim()
  return value ? resolve(expandTilde(value, home)) : undefined
}
