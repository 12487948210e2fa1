import { createHash } from 'node:crypto'
import { existsSync, readFileSync } from 'node:fs'
import { dirname, join, win32 } from 'node:path'
import { asObject, toText } from '../../model/json.js'
import { orNothing } from '../../model/or-nothing.js'
import { namesIn } from '../../sources/paths.js'
import type { ProjectRegistry, Relocation } from '../../sources/restore/relocation.js'
import { homeOf } from '../home.js'
import { settingsAt } from '../settings.js'

// Each project has a folder in `tmp`. It gets the project's own name, if that is free, and a marker with its path.
// Before February 2026, its name was the hash of that path.

export const MARKER = '.project_root'
const HASH = /^[0-9a-f]{64}$/
/** The folder of all projects, the name of one, and the path below it. The first that fits counts. */
const PLACES = [
  /^(.*)\/([^/]+)\/(chats\/(?:[^/]+\/)?[^/]+\.jsonl?(?:\.gz|\.zst)?)$/,
  /^(.*)\/([^/]+)\/(\.project_root|tool-outputs\/session-[^/]+\/.+)$/,
  /^(.*)\/([^/]+)\/([0-9a-f-]{36}\/(?:plans|tracker|tasks)\/.+)$/,
  /^(.*)\/([^/]+)\/(memory\/.+)$/,
]
const IN_A_PLACE = /\/(?:chats\/|\.project_root$|tool-outputs\/|plans\/|tracker\/|tasks\/|memory\/)/

const userHome = (): string => homeOf(['GEMINI_CLI_HOME'], '')

export const geminiHome = (): string => join(userHome(), '.gemini')

export const projectsFolder = (): string => join(geminiHome(), 'tmp')

/** Under the macOS sandbox, it writes to a second place. */
export function projectsFolders(): string[] {
  const sandboxed = join(userHome(), '.cache', '.gemini', 'tmp')
  return [projectsFolder(), ...(existsSync(sandboxed) ? [sandboxed] : [])]
}

export const hashOf = (cwd: string): string => createHash('sha256').update(cwd).digest('hex')

export function placeOf(path: string): ReturnType<ProjectRegistry['placeOf']> {
  if (!IN_A_PLACE.test(path)) return undefined
  const [, projects, name = '', below = ''] = PLACES.map((place) => place.exec(path)).find(Boolean) ?? []
  return projects === undefined ? undefined : { projects, name, below }
}

const textAt = (path: string): string | undefined => orNothing(() => readFileSync(path, 'utf8').trim()) || undefined

/** Each project's path, by the name of its folder here or in `history`. Markers overrule `projects.json`, which is made from them. */
function ownersIn(projects: string): Map<string, string> {
  const home = dirname(projects)
  const listed = asObject(settingsAt(join(home, 'projects.json')).projects)
  const owners = new Map(Object.entries(listed).map(([cwd, name]) => [toText(name), cwd]))
  for (const folder of [join(home, 'history'), projects]) {
    for (const name of namesIn(folder)) {
      const cwd = textAt(join(folder, name, MARKER))
      if (cwd) owners.set(name, cwd)
    }
  }
  return owners
}

/** The path of the project that a file is of, as far as its folder or those beside that tell. */
export function cwdOf(path: string): string | undefined {
  const { projects, name } = placeOf(path) ?? {}
  if (projects === undefined || name === undefined) return undefined
  if (HASH.test(name)) return [...ownersIn(projects).values()].find((cwd) => hashOf(cwd) === name)
  return textAt(join(projects, name, MARKER))
}

const isSame = (one: string, other: string): boolean =>
  process.platform === 'win32' ? one.toLowerCase() === other.toLowerCase() : one === other

function nameFor(cwd: string, owners: ReadonlyMap<string, string>): string {
  for (const [name, owner] of owners) if (isSame(owner, cwd)) return name
  const words = win32
    .basename(cwd)
    .toLowerCase()
    .match(/[a-z0-9]+/g) ?? ['project']
  let name = words.join('-')
  for (let clash = 1; owners.has(name); clash++) name = [...words, clash].join('-')
  return name
}

/** The name that Gemini CLI has given a project's folder, or would give it now. */
export const folderNameOf = (projects: string, cwd: string): string => nameFor(cwd, ownersIn(projects))

export const geminiRelocation: Relocation = {
  registry: { parent: 'tmp', placeOf, ownersIn, nameFor, isDerivedFrom: (name, cwd) => name === hashOf(cwd) },

  marker(path, cwd) {
    const place = placeOf(path)
    if (!place || HASH.test(place.name)) return undefined
    const name = '../'.repeat(place.below.split('/').length - 1) + MARKER
    return { name, text: cwd, isMetBy: (found) => isSame(found.trim(), cwd) }
  },
}
