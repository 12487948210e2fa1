import { existsSync } from 'node:fs'
import { dirname, posix, resolve, win32 } from 'node:path'
import type { Rule } from '../model/check.js'
import { isObject } from '../model/json.js'
import { fullPath, type Location } from '../model/source.js'
import { withSlashes } from './layouts/layouts.js'
import { standardPlaces } from './places.js'

/** These name a project's folder after its path. */
const SLUGGED: readonly string[] = ['claude-code', 'qwen-code']

const slugOf = (path: string): string => path.replace(/[^a-zA-Z0-9]/g, '-')
const withoutEndSlash = (path: string): string => path.replace(/[\\/]+$/, '')

export const isPathMap: Rule = (value) =>
  isObject(value) &&
  Object.entries(value).every((pair) => pair.every((path) => typeof path === 'string' && /^[^\0]+$/.test(path)))
    ? undefined
    : 'an object of old and new paths'

/** A file of a project that has moved: the folder of all the agent's projects, and the file's new path below that. */
export interface Rehomed {
  projects: string
  path: string
}

/** Old and new paths of projects. Either may be another system's, so both kinds of slash count. */
export class ProjectMap {
  /** The most particular first. */
  readonly #pairs: { from: string; to: string }[]

  constructor(map: Record<string, string> = {}) {
    const absolute = (path: string): string => (win32.isAbsolute(path) ? path : resolve(path))
    this.#pairs = Object.entries(map)
      .map(([from, to]) => ({ from: withoutEndSlash(from), to: withoutEndSlash(absolute(to)) }))
      .sort((a, b) => b.from.length - a.from.length)
  }

  /** The new path, if this is an old one or lies below one. */
  pathOf(path: string | null): string | undefined {
    if (path === null) return undefined
    const pair = this.#pairs.find(({ from }) => path.startsWith(from) && /^([\\/]|$)/.test(path.slice(from.length)))
    if (!pair) return undefined
    const slash = /^[a-z]:|^\\/i.test(pair.to) ? '\\' : '/'
    return pair.to + path.slice(pair.from.length).replace(/[\\/]/g, slash) || slash
  }

  /** `cwd` is that of the file's session, or for a subagent, of the session that it works for. */
  rehome(file: Location, format: string, cwd: string | null): Rehomed | undefined {
    if (this.#pairs.length === 0 || !SLUGGED.includes(format)) return undefined
    const names = withSlashes(fullPath(file)).split('/')
    const folders = names.slice(0, -1)
    const named = cwd === null ? -1 : folders.lastIndexOf(slugOf(cwd))
    const at =
      named >= 0
        ? named
        : folders.findLastIndex((name, index) => folders[index - 1] === 'projects' && /^([a-z]-)?-/i.test(name))
    if (at < 0) return undefined
    // A slug cannot be decoded, so it decides only where the cwd does not explain it.
    const bySlug = named < 0 ? this.#pairs.find(({ from }) => slugOf(from) === names[at])?.to : undefined
    const project = bySlug ?? this.pathOf(cwd)
    if (project === undefined) return undefined
    return {
      projects: resolve(`${names.slice(0, at).join('/')}/`),
      path: posix.join(slugOf(project), ...names.slice(at + 1)),
    }
  }

  /** The agent's folder of projects on this machine, given the one that a file was synced from. */
  projectsHere(projects: string, format: string, wasHere: boolean): string {
    const home = dirname(dirname(projects))
    if (wasHere && existsSync(projects)) return projects
    const standard = standardPlaces().find(({ agent }) => agent === format)?.path as string
    return this.pathOf(projects) ?? (wasHere && existsSync(home) ? projects : standard)
  }
}
