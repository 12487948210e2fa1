import { readFileSync } from 'node:fs'
import { isDeepStrictEqual } from 'node:util'
import stripJsonComments from 'strip-json-comments'
import type { HookEntry, HookEvents, SettingsHook } from '../../agents/agent.js'
import { asArray, isObject, type JsonObject, nestsDeeperThan } from '../../model/json.js'
import { DEFAULT_LIMITS } from '../../model/limits.js'
import { orNothing } from '../../model/or-nothing.js'
import { type HookPlace, type InstalledHook, MARK } from './hook-command.js'
import { addMember, removeMember } from './json-edits.js'
import { readSettings, type SettingsFile } from './settings-file.js'

export function hookInSettings(hook: SettingsHook, path: string): HookPlace {
  return {
    path,
    install: (command) => editSettings(hook, path, (text) => withHook(text, command, hook.events)),
    uninstall: () => editSettings(hook, path, withoutHook),
    isMarked: () => !!orNothing(() => readFileSync(path, 'utf8').includes(MARK)),

    async inspect(isMeant): Promise<InstalledHook> {
      const { text } = readHookSettings(hook, path)
      const entries: HookEntry[] = []
      for (const entry of ourEntries(text)) if (await isMeant(entry.command)) entries.push(entry)
      if (entries.length === 0) return { commands: [] }
      const events = entries.map(({ event }) => event)
      const lacking = Object.keys(hook.events).filter((event) => !events.includes(event))
      return {
        commands: entries.map(({ command }) => command),
        whyOff: hook.whyOff?.(parseSettings(text)) ?? (await hook.trust?.())?.whyRefused(path, entries),
        gap: lacking.length > 0 ? `is not set for ${lacking.join(', ')}` : undefined,
        isFormer: hook.formerEvents?.toSorted().join() === events.toSorted().join(),
      }
    },
  }
}

async function editSettings(
  hook: SettingsHook,
  settings: string,
  edit: (text: string | undefined) => string | undefined,
): Promise<boolean> {
  const { text, save } = readHookSettings(hook, settings)
  const edited = edit(text)
  // Prepared first, so that a refusal leaves both files as they were.
  const saveTrust = (await hook.trust?.())?.prepare(settings, entriesOf(text), entriesOf(edited))
  return [await save(edited), await saveTrust?.()].includes(true)
}

function readHookSettings({ events, allowsComments }: SettingsHook, path: string): SettingsFile {
  return readSettings(path, (text) => {
    const settings: unknown = allowsComments ? parseSettings(text) : JSON.parse(text)
    if (!isObject(settings)) throw new Error('it is not a JSON object')
    const { nesting } = DEFAULT_LIMITS
    if (nestsDeeperThan(settings, nesting)) throw new Error(`it nests deeper than ${nesting} levels`)
    const { hooks = {} } = settings
    if (!isObject(hooks)) throw new Error('"hooks" is not an object')
    const odd = Object.keys(events).find((event) => event in hooks && !Array.isArray(hooks[event]))
    if (odd) throw new Error(`"hooks.${odd}" is not a list`)
  })
}

function parseSettings(text: string | undefined): JsonObject {
  return text?.trim() ? JSON.parse(stripJsonComments(text)) : {}
}

/** An entry says so where it found no file, or an empty container, so that taking it out leaves just that. */
const FOUND = / # found (no file|blank file|empty hooks|empty list)(?= # session-journal$)/
const NO_SETTINGS = '{}\n'

/** The user's entries too. */
function entriesOf(text: string | undefined): HookEntry[] {
  return Object.entries(parseSettings(text).hooks ?? {}).flatMap(([event, groups]) =>
    asArray(groups).flatMap((group, groupIndex) =>
      asArray(isObject(group) && group.hooks).flatMap((handler, index) => {
        if (!isObject(handler)) return []
        const command = typeof handler.command === 'string' ? handler.command : ''
        return { event, group: groupIndex, index, handler, command, isOurs: command.endsWith(MARK) }
      }),
    ),
  )
}

const ourEntries = (text: string | undefined): HookEntry[] => entriesOf(text).filter(({ isOurs }) => isOurs)

const foundBy = ({ command }: HookEntry): string | undefined => FOUND.exec(command)?.[1]

export function withoutHook(text: string | undefined): string | undefined {
  const entries = ourEntries(text)
  if (text === undefined || entries.length === 0) return text
  const found = entries.map(foundBy)
  let edited = text
  for (const entry of entries.toReversed()) {
    const { event, group, index } = entry
    const hooks = parseSettings(edited).hooks as Record<string, { hooks: unknown[] }[]>
    let path = ['hooks', event, group, 'hooks', index]
    if (hooks[event]?.[group]?.hooks.length === 1) path = ['hooks', event, group]
    if (path.length === 3 && hooks[event]?.length === 1 && foundBy(entry) !== 'empty list') path = ['hooks', event]
    if (path.length === 2 && Object.keys(hooks).length === 1 && !found.includes('empty hooks')) path = ['hooks']
    edited = removeMember(edited, path)
  }
  if (edited === NO_SETTINGS && found.includes('no file')) return undefined
  return found.includes('blank file') && edited.startsWith(NO_SETTINGS) ? edited.slice(NO_SETTINGS.length) : edited
}

export function withHook(text: string | undefined, program: string, events: HookEvents): string {
  const installed = ourEntries(text).map(({ event, command }) => [event, command.replace(FOUND, '')])
  const wanted = Object.keys(events).map((event) => [event, program + MARK])
  if (text !== undefined && isDeepStrictEqual(installed.toSorted(), wanted.toSorted())) return text

  const original = withoutHook(text)
  let edited = original?.trim() ? original : NO_SETTINGS + (original ?? '')
  for (const [event, options] of Object.entries(events)) {
    const hooks = parseSettings(edited).hooks as JsonObject | undefined
    const found = hooks
      ? emptyPartOf(hooks, event)
      : original === undefined
        ? 'no file'
        : !original.trim() && 'blank file'
    const command = program + (found ? ` # found ${found}` : '') + MARK
    const group = { hooks: [{ type: 'command', command, ...options }] }
    if (!hooks) edited = addMember(edited, [], { [event]: [group] }, 'hooks')
    else if (event in hooks) edited = addMember(edited, ['hooks', event], group)
    else edited = addMember(edited, ['hooks'], [group], event)
  }
  return edited
}

function emptyPartOf(hooks: JsonObject, event: string): string | undefined {
  if (Object.keys(hooks).length === 0) return 'empty hooks'
  return event in hooks && asArray(hooks[event]).length === 0 ? 'empty list' : undefined
}
