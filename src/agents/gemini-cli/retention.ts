import { dirname, join } from 'node:path'
import { DAY_MS } from '../../model/check.js'
import { asObject, type JsonObject, toText } from '../../model/json.js'
import { settingsAt } from '../settings.js'
import { cwdOf, geminiHome, placeOf } from './projects.js'

const UNIT_MS: Record<string, number> = { h: DAY_MS / 24, d: DAY_MS, w: 7 * DAY_MS, m: 30 * DAY_MS }
const SYSTEM_SETTINGS: Partial<Record<NodeJS.Platform, string>> = {
  darwin: '/Library/Application Support/GeminiCli/settings.json',
  win32: 'C:\\ProgramData\\gemini-cli\\settings.json',
}

/** At its start, Gemini CLI deletes a project's chats that are older than `maxAgeMs`, and all but the `maxCount` newest. */
export interface CleanUp {
  maxAgeMs?: number
  maxCount?: number
  /** The file whose `enabled` counts. */
  settings: string
}

/** The clean-up that applies to a file's project, unless it is turned off. */
export function cleanUpOf(path: string, cwd: string | undefined = cwdOf(path)): CleanUp | undefined {
  const { env, platform } = process
  const system = env.GEMINI_CLI_SYSTEM_SETTINGS_PATH || SYSTEM_SETTINGS[platform] || '/etc/gemini-cli/settings.json'
  const defaults = env.GEMINI_CLI_SYSTEM_DEFAULTS_PATH || join(dirname(system), 'system-defaults.json')
  const home = /^(.*?)(?:\/\.cache)?\/\.gemini\/tmp$/.exec(placeOf(path)?.projects ?? '')?.[1]
  const user = join(home === undefined ? geminiHome() : join(home, '.gemini'), 'settings.json')
  const overriding = [...(cwd ? [join(cwd, '.gemini', 'settings.json')] : []), system]
  const layers = [defaults, user, ...overriding].map(retentionIn)
  const { enabled = true, maxAge = '30d', maxCount } = Object.assign({}, ...layers)
  if (!enabled) return undefined
  const [, count, unit = ''] = /^(\d+)([hdwm])$/.exec(toText(maxAge)) ?? []
  return {
    maxAgeMs: Number(count) * (UNIT_MS[unit] ?? 0) || undefined,
    maxCount: typeof maxCount === 'number' ? maxCount : undefined,
    settings: overriding.findLast((file) => 'enabled' in retentionIn(file)) ?? user,
  }
}

function retentionIn(file: string): JsonObject {
  return asObject(asObject(settingsAt(file, { allowsComments: true }).general).sessionRetention)
}
