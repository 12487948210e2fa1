import { homedir } from 'node:os'
import { isAbsolute, join, resolve } from 'node:path'
import { shellWord } from './shell-word.js'

export function inDataFolder(...names: string[]): string {
  return join(dataHome(), 'session-journal', ...names)
}

export function standardJournal(): string {
  return inDataFolder('journal.db')
}

/** What a command needs to reach this journal from any folder and shell. The standard one needs nothing. */
export function journalFlag(target: string, schema?: string): string | undefined {
  if (target.includes('://')) {
    const [address, query] = withoutPassword(target).split('?')
    const parameters = query?.split('&').filter((parameter) => !schema || !parameter.startsWith('schema=')) ?? []
    if (schema) parameters.push(`schema=${encodeURIComponent(schema)}`)
    return `--journal ${shellWord(parameters.length > 0 ? `${address}?${parameters.join('&')}` : `${address}`)}`
  }
  const path = target === ':memory:' ? target : resolve(target)
  const isStandard = path === standardJournal() && resolve(process.env.SESSION_JOURNAL || path) === path
  return isStandard ? undefined : `--journal ${shellWord(path)}`
}

function dataHome(): string {
  const { XDG_DATA_HOME, LOCALAPPDATA } = process.env
  // The XDG specification says to ignore a relative path: it would give each working folder its own journal.
  if (XDG_DATA_HOME && isAbsolute(XDG_DATA_HOME)) return XDG_DATA_HOME
  if (process.platform === 'win32') return LOCALAPPDATA || join(homedir(), 'AppData', 'Local')
  if (process.platform === 'darwin') return join(homedir(), 'Library', 'Application Support')
  return join(homedir(), '.local', 'share')
}

/** A journal's target with no secret in it. A file's path has none. */
export function withoutPassword(target: string): string {
  if (!target.includes('://')) return target
  const [address = '', ...query] = target.trim().split('?')
  const parameters = query
    .join('?')
    .split('&')
    .filter((parameter) => parameter && !isSecret(parameter))
  // A user's name may have an `@` of its own, as an e-mail address does. The host follows the last one.
  const bare = address.replace(/(:\/\/[^:/]*):.*@/, '$1@')
  return parameters.length > 0 ? `${bare}?${parameters.join('&')}` : bare
}

function isSecret(parameter: string): boolean {
  return [...new URLSearchParams(parameter).keys()].some((name) => /password$/i.test(name))
}
