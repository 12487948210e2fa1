import { chmodSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import type { FilesHook } from '../../agents/agent.js'
import { JournalError } from '../../model/journal-error.js'
import { asText, tryParse } from '../../model/json.js'
import { orNothing } from '../../model/or-nothing.js'
import { statsOf } from '../paths.js'
import { type HookPlace, type InstalledHook, MARK } from './hook-command.js'
import { readSettings, type SettingsFile } from './settings-file.js'

const JSON_STRING = new RegExp(`(?<!\\\\)"(?:[^"\\\\\\n]|\\\\.){0,100000}${MARK}"`)
const OWNER_MAY_RUN = 0o100

const textAt = (path: string): string => orNothing(() => readFileSync(path, 'utf8')) ?? ''
const isScript = (text: string): boolean => text.startsWith('#!')
const cannotRun = (path: string): boolean => isScript(textAt(path)) && !(Number(statsOf(path)?.mode) & OWNER_MAY_RUN)

/** A file is ours while it holds our mark. Any other file of that name is the user's, and is never changed. */
export function hookInFiles(hook: FilesHook): HookPlace {
  const files = Object.entries(hook.files).map(([name, textOf]) => ({ path: join(hook.home(), name), textOf }))
  const read = (path: string): SettingsFile => readSettings(path, () => {})
  const marked = (): typeof files => files.filter(({ path }) => textAt(path).includes(MARK))

  return {
    path: files[0]?.path ?? hook.home(),
    isMarked: () => marked().length > 0,

    async install(command): Promise<boolean> {
      const found = files.map((file) => ({ ...file, ...read(file.path) }))
      const theirs = found.find(({ text }) => text?.trim() && !text.includes(MARK))
      if (theirs)
        throw new JournalError('io_error', `${theirs.path} is another hook, and was left as it is. Rename it first.`)
      let changed = false
      for (const { path, textOf, save } of found) {
        const [isSaved, needsMode] = [await save(textOf(command + MARK)), cannotRun(path)]
        if (needsMode) chmodSync(path, 0o700)
        changed ||= isSaved || needsMode
      }
      return changed
    },

    async uninstall(): Promise<boolean> {
      const ours = marked()
      for (const { path } of ours) await read(path).save(undefined)
      return ours.length > 0
    },

    async inspect(isMeant): Promise<InstalledHook> {
      const command = commandIn(textAt(marked()[0]?.path ?? ''))
      if (command === undefined) throw new Error('its command cannot be read')
      if (!(await isMeant(command))) return { commands: [] }
      const odd = files.find(({ path, textOf }) => textAt(path) !== textOf(command) || cannotRun(path))
      return { commands: [command], whyOff: hook.whyOff?.(), gap: odd && `is not up to date in ${odd.path}` }
    },
  }
}

function commandIn(text: string): string | undefined {
  if (isScript(text)) return text.slice(text.indexOf('\n') + 1, text.lastIndexOf(MARK) + MARK.length)
  return asText(tryParse(JSON_STRING.exec(text)?.[0] ?? ''))
}
