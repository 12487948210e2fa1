// Codex passes over a hook unless `config.toml` has its hash, under a key that says where in `hooks.json` it stands.

import { createHash } from 'node:crypto'
import { readFileSync, realpathSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { isDeepStrictEqual } from 'node:util'
import stringify from 'fast-json-stable-stringify'
import { parse } from 'smol-toml'
import { isObject, type JsonObject } from '../../model/json.js'
import { orNothing } from '../../model/or-nothing.js'
import { explained, readSettings } from '../../sources/hook/settings-file.js'
import type { HookEntry, HookTrust } from '../agent.js'

const MARK = ' # session-journal'
const MADE_FILE = `${MARK} made this file`
const SWITCH = String.raw`(?:\r?\nenabled = \w+)?`
/** Matches a table that we wrote, with the line end before it, and with the switch that Codex may have added. */
const tablesOf = (key: string, mark: string): RegExp =>
  new RegExp(
    String.raw`(?:\r?\n|^)\[hooks\.state\.${key}\]${SWITCH}\r?\ntrusted_hash = "[^"]*"${mark}${SWITCH}(?:\r?\n|$)`,
    'g',
  )
const MARKED_TABLES = tablesOf('".*"', `${MARK}.*`)

export const codexTrust: HookTrust = {
  prepare(settings, before, after) {
    const path = configOf(settings)
    const hasOurs = [...before, ...after].some(({ isOurs }) => isOurs)
    if (!hasOurs && !orNothing(() => readFileSync(path).includes(MARK))) return undefined
    const { text, save } = readSettings(path, parseToml)
    const ours = after.filter(({ isOurs }) => isOurs)
    const state = stateOf(parseToml(text))
    if (hasOurs && isDeepStrictEqual(before, after) && ours.every((entry) => isTrusted(state, settings, entry)))
      return undefined

    const isMade = text === undefined || text.includes(MADE_FILE)
    let edited = withoutOurs(text ?? '', settings, before)
    const newline = edited.includes('\r\n') ? '\r\n' : '\n'
    edited = withMovedKeys(edited, settings, before, after)
    for (const entry of ours) {
      const hash = `trusted_hash = "${hashOf(entry)}"${isMade ? MADE_FILE : MARK}`
      edited += ['', headerOf(settings, entry), hash, ''].join(newline)
    }
    explained(path, () => {
      if (!isDeepStrictEqual(withoutState(parseToml(edited)), withoutState(parseToml(text))))
        throw new Error('"hooks.state" is in a form that cannot be edited')
    })
    return () => save(isMade && edited === '' ? undefined : edited)
  },

  whyRefused(settings, entries) {
    const path = configOf(settings)
    const config = parseToml(readSettings(path, parseToml).text)
    const { hooks, codex_hooks: formerName } = tableOf(config.features)
    if ((hooks ?? formerName) === false) return `${path} turns hooks off under [features], which you must undo`
    const refused = entries.filter((entry) => !isTrusted(stateOf(config), settings, entry)).map(({ event }) => event)
    return refused.length > 0 ? `${path} does not trust it, or turns it off, for ${refused.join(', ')}` : undefined
  },
}

const configOf = (settings: string): string => join(dirname(settings), 'config.toml')

const parseToml = (text = ''): JsonObject => parse(text, { integersAsBigInt: 'asNeeded' }) as JsonObject

const tableOf = (value: unknown): JsonObject => (isObject(value) ? value : {})

const stateOf = (config: JsonObject): JsonObject => tableOf(tableOf(config.hooks).state)

function withoutState(config: JsonObject): JsonObject {
  return { ...config, hooks: { ...tableOf(config.hooks), state: null } }
}

const labelOf = (event: string): string => event.replace(/\B[A-Z]/g, '_$&').toLowerCase()

/** Codex resolves the links in `CODEX_HOME`, but not those on the way to its usual folder. */
function keyOf(settings: string, { event, group, index }: HookEntry): string {
  const path = process.env.CODEX_HOME ? join(realpathSync(dirname(settings)), basename(settings)) : settings
  return `${path}:${labelOf(event)}:${group}:${index}`
}

const headerOf = (settings: string, entry: HookEntry): string =>
  `[hooks.state.${JSON.stringify(keyOf(settings, entry))}]`

function hashOf({ event, handler }: HookEntry): string {
  const identity = stringify({ event_name: labelOf(event), hooks: [{ async: false, ...handler }] })
  return `sha256:${createHash('sha256').update(identity).digest('hex')}`
}

function isTrusted(state: JsonObject, settings: string, entry: HookEntry): boolean {
  const { trusted_hash: hash, enabled } = tableOf(state[keyOf(settings, entry)])
  return hash === hashOf(entry) && enabled !== false
}

/** A table that Codex wrote anew has lost its mark, and is known by its key. */
function withoutOurs(text: string, settings: string, entries: readonly HookEntry[]): string {
  const keys = entries.filter(({ isOurs }) => isOurs).map((entry) => JSON.stringify(keyOf(settings, entry)))
  const unmarked = keys.map((key) => tablesOf(key.replace(/[^\w]/g, '\\$&'), ''))
  return [MARKED_TABLES, ...unmarked].reduce((rest, tables) => rest.replace(tables, gapFor), text)
}

/** The lines on either side of a table must stay apart. */
function gapFor(table: string, at: number, text: string): string {
  const [previous = '\n', next = '\n'] = [text[at - 1], text[at + table.length]]
  return previous === '\n' || /[\r\n]/.test(next) ? '' : '\n'
}

/** Taking our entries out moves up those that the user added later, and they must stay trusted. */
function withMovedKeys(
  text: string,
  settings: string,
  before: readonly HookEntry[],
  after: readonly HookEntry[],
): string {
  const theirs = (entries: readonly HookEntry[]): string[] =>
    entries.filter(({ isOurs }) => !isOurs).map((entry) => headerOf(settings, entry))
  const moved = theirs(after)
  return theirs(before).reduce((rest, header, index) => rest.replace(header, () => moved[index] ?? header), text)
}
