import { homedir } from 'node:os'
import { join, resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import { asText, type JsonObject } from '../../model/json.js'
import { orNothing } from '../../model/or-nothing.js'
import type { ProjectFolders } from '../../sources/restore/relocation.js'
import { expandTilde } from '../home.js'
import { settingsAt } from '../settings.js'

export const projectFolders: ProjectFolders = {
  parent: 'sessions',
  nameOf: (cwd) => `--${cwd.replace(/^[/\\]/, '').replace(/[/\\:]/g, '-')}--`,
  isName: (name) => /^--.*--$/.test(name),
}

export function agentFolder(): string {
  return pathIn(process.env.PI_CODING_AGENT_DIR) ?? join(homedir(), '.pi', 'agent')
}

/**
 * The standard folder comes first. It stays where another is chosen, since it has the sessions from before.
 * A project's own setting and a relative one count from where pi runs, and only this project is known.
 */
export function sessionFolders(): string[] {
  return [...new Set([join(agentFolder(), 'sessions'), ...chosenFolders('.')])]
}

/** Those that are set for a project, the strongest first. Such a folder holds the files themselves. */
export function chosenFolders(cwd: string): string[] {
  const set = [join(cwd, '.pi'), agentFolder()].map((folder) => asText(settingsIn(folder).sessionDir))
  return [process.env.PI_CODING_AGENT_SESSION_DIR, ...set].flatMap((folder) => pathIn(folder, cwd) ?? [])
}

export const settingsIn = (folder: string): JsonObject => settingsAt(join(folder, 'settings.json'))

/** It may start with `~`, or be a file URL. */
function pathIn(given: string | undefined, cwd = '.'): string | undefined {
  if (!given || given.includes('\0')) return undefined
  if (given.startsWith('file://')) return orNothing(() => resolve(fileURLToPath(given)))
  return resolve(cwd, expandTilde(given))
}
