import { dirname, isAbsolute, join, resolve } from 'node:path'
import { asObject, asText } from '../../model/json.js'
import { expandTilde, homeOf } from '../home.js'
import { settingsAt } from '../settings.js'

const SYSTEM_SETTINGS: Partial<Record<NodeJS.Platform, string>> = {
  darwin: '/Library/Application Support/QwenCode/settings.json',
  win32: 'C:\\ProgramData\\qwen-code\\settings.json',
}

export const qwenHome = (): string => homeOf(['QWEN_RUNTIME_DIR', 'QWEN_HOME'], '.qwen')

/** The folder for all projects comes first. The standard one stays, since it has the chats from before a setting. */
export function projectFolders(): string[] {
  const { system, user, project } = settingsIn('.')
  const general = [...system, ...user]
  // A project's own setting and a relative one count from where Qwen Code runs, and only this project is known.
  const folders = [...general.filter(isAbsolute), qwenHome(), ...general, ...project]
  return [...new Set(folders.map((folder) => resolve(folder, 'projects')))]
}

/** The one that Qwen Code uses when it runs in this folder. */
export function projectsFolderFor(cwd: string): string {
  const { system, user, project } = settingsIn(cwd)
  return resolve(cwd, [...system, ...project, ...user][0] ?? qwenHome(), 'projects')
}

/** The folders that the settings name, the stronger first. The system's defaults count as the user's. */
function settingsIn(cwd: string): Record<'system' | 'user' | 'project', string[]> {
  const { env, platform } = process
  if (env.QWEN_RUNTIME_DIR) return { system: [], user: [], project: [] }
  const system = env.QWEN_CODE_SYSTEM_SETTINGS_PATH || SYSTEM_SETTINGS[platform] || '/etc/qwen-code/settings.json'
  const defaults = env.QWEN_CODE_SYSTEM_DEFAULTS_PATH || join(dirname(system), 'system-defaults.json')
  return {
    system: runtimeOutputDirIn(system),
    user: [join(qwenHome(), 'settings.json'), defaults].flatMap(runtimeOutputDirIn),
    project: runtimeOutputDirIn(join(cwd, '.qwen', 'settings.json')),
  }
}

/** The setting may have `~` and variables. */
function runtimeOutputDirIn(path: string): string[] {
  const folder = asText(asObject(settingsAt(path, { allowsComments: true }).advanced).runtimeOutputDir)?.replace(
    /\$(?:(\w+)|{([^}]+)})/g,
    (whole, bare, braced) => process.env[bare ?? braced] ?? whole,
  )
  return folder && !folder.includes('\0') ? [expandTilde(folder)] : []
}
