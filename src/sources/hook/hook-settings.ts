import { isUtf8 } from 'node:buffer'
import { chmodSync, lstatSync, readFileSync, readlinkSync, realpathSync, statSync } from 'node:fs'
import { dirname, join, resolve } from 'node:path'
import { JournalError, messageOf } from '../../model/journal-error.js'
import { claudeHome } from '../places.js'
import { currentStamp, writeFileSafely } from '../write-file.js'
import { checkSettings, withHook, withoutHook } from './hook-entries.js'

const BOM = '\uFEFF'

export interface SettingsChange {
  settings: string
  changed: boolean
}

/** Has Claude Code run a shell command at each point where a transcript may have grown. */
export function installHook(command: string, settings?: string): Promise<SettingsChange> {
  return editSettings(settings, (text) => withHook(text, command))
}

export function uninstallHook(settings?: string): Promise<SettingsChange> {
  return editSettings(settings, withoutHook)
}

async function editSettings(given: string | undefined, edit: (text: string) => string): Promise<SettingsChange> {
  const settings = resolve(given ?? join(claudeHome(), 'settings.json'))
  const stats = statSync(settings, { throwIfNoEntry: false })
  const path = behindLinks(settings)
  const stamp = currentStamp(path)
  const { bom, text } = read(settings, stats !== undefined)
  const edited = edit(text)
  if (edited === text) return { settings, changed: false }

  if (!(await writeFileSafely(path, [Buffer.from(bom + edited)], stamp)))
    throw new JournalError('io_error', `${settings} was changed by another program meanwhile. Run this again.`)
  if (stats) chmodSync(path, stats.mode)
  return { settings, changed: true }
}

/** Settings are often a link into a repository of dotfiles, and its target need not exist yet. */
function behindLinks(path: string): string {
  const isLink = lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink()
  return isLink ? behindLinks(resolve(realpathSync(dirname(path)), readlinkSync(path))) : path
}

function read(path: string, exists: boolean): { bom: string; text: string } {
  try {
    const bytes = exists ? readFileSync(path) : Buffer.alloc(0)
    if (!isUtf8(bytes)) throw new Error('it is not UTF-8')
    const content = bytes.toString()
    const bom = content.startsWith(BOM) ? BOM : ''
    const text = content.trim() === '' ? '{}\n' : content.slice(bom.length)
    checkSettings(text)
    return { bom, text }
  } catch (error) {
    const message = `${path} cannot be read as settings (${messageOf(error)}), and was left as it is. Fix it first.`
    throw new JournalError('io_error', message, error)
  }
}
