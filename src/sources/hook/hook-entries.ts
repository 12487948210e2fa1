import { asArray, isObject } from '../../model/json.js'
import { addMember, type JsonPath, removeMember } from './json-edits.js'

const EVENTS = ['SessionStart', 'Stop', 'SubagentStop', 'PreCompact', 'SessionEnd']
/** In seconds. Without one, Claude Code gives all the hooks of `SessionEnd` 1.5 between them. */
const TIMEOUT = 10
/** A comment to the shell. It tells our entries from the user's, wherever the program has moved since. */
const MARK = ' # session-journal'

interface Entry {
  event: string
  command: string
  path: JsonPath
  /** How many of the containers around it hold nothing else. */
  aloneIn: number
}

function hooksOf(text: string): unknown {
  return JSON.parse(text).hooks
}

/** Throws, with the reason, unless the text is settings that a hook can be added to. */
export function checkSettings(text: string): void {
  if (!isObject(JSON.parse(text))) throw new Error('it is not a JSON object')
  const hooks = hooksOf(text)
  if (hooks === undefined) return
  if (!isObject(hooks)) throw new Error('"hooks" is not an object')
  const odd = EVENTS.find((event) => event in hooks && !Array.isArray(hooks[event]))
  if (odd) throw new Error(`"hooks.${odd}" is not a list`)
}

function ourEntries(text: string): Entry[] {
  const events = Object.entries(hooksOf(text) ?? {})
  return events.flatMap(([event, groups]) =>
    asArray(groups).flatMap((group, groupIndex) =>
      asArray(isObject(group) && group.hooks).flatMap((hook, index, hooks) => {
        if (!isObject(hook) || typeof hook.command !== 'string' || !hook.command.endsWith(MARK)) return []
        const aloneIn = [hooks, groups, events, []].findIndex((container) => container.length !== 1)
        return { event, command: hook.command, path: ['hooks', event, groupIndex, 'hooks', index], aloneIn }
      }),
    ),
  )
}

export function withoutHook(text: string): string {
  const [entry] = ourEntries(text)
  if (!entry) return text
  // The entry itself, its group, its event, or all of `hooks`.
  const depth = [5, 3, 2, 1][entry.aloneIn]
  return withoutHook(removeMember(text, entry.path.slice(0, depth)))
}

export function withHook(text: string, program: string): string {
  const command = program + MARK
  const entries = ourEntries(text)
  const kept = entries.every((entry) => entry.command === command) ? entries : []
  const group = { hooks: [{ type: 'command', command, timeout: TIMEOUT }] }

  let edited = kept.length > 0 ? text : withoutHook(text)
  for (const event of EVENTS.filter((event) => !kept.some((entry) => entry.event === event))) {
    const hooks = hooksOf(edited)
    if (!isObject(hooks)) edited = addMember(edited, [], { [event]: [group] }, 'hooks')
    else if (event in hooks) edited = addMember(edited, ['hooks', event], group)
    else edited = addMember(edited, ['hooks'], [group], event)
  }
  return edited
}
