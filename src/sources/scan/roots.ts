import { realpathSync, statSync } from 'node:fs'
import { resolve } from 'node:path'
import { rootKey, roots } from '../../../projections/sources.js'
import type { Agent } from '../../agents/agent.js'
import { bodyOf } from '../../log/event-row.js'
import { check, checkName, checkOptions, is } from '../../model/check.js'
import { canonicalJson, ownStream } from '../../model/ids.js'
import { invalidInput } from '../../model/journal-error.js'
import { defined } from '../../model/json.js'
import { isShared } from '../../model/source.js'
import type { KnownRoot, KnownSources } from '../known-sources.js'
import { isInside } from '../paths.js'
import type { Discovery, Place, Warning } from '../report.js'
import type { Ingestion } from '../stores/store-kind.js'
import { realPathOf } from './walk.js'

/** A file or folder to journal. `sessionId` is for one file, and goes before what the file says. */
export type SourceSpec = string | { path: string; sessionId?: string; format?: string }

/** Checks all the paths, then records the new ones. That comes before any file is read, so a boot can finish a killed sync. */
export async function registerRoots(
  { log, known: sources }: Ingestion,
  specs: readonly SourceSpec[],
): Promise<{ roots: KnownRoot[]; events: number }> {
  const known = new Map((await sources.roots()).map((root) => [root.path, root]))
  const given = specs.map((spec) => toRoot(log, typeof spec === 'string' ? { path: spec } : spec, known))
  const fresh = given.filter((root) => canonicalJson(root) !== canonicalJson(known.get(root.path) ?? null))
  const written = await Promise.all(fresh.map((root) => register(log, root)))
  return { roots: given, events: written.filter(Boolean).length }
}

function toRoot(log: Ingestion['log'], spec: Exclude<SourceSpec, string>, known: Map<string, KnownRoot>): KnownRoot {
  checkOptions(spec, { path: is.text, sessionId: is.anything, format: is.text })
  check('A path to sync', spec.path, is.text)
  if (spec.path.includes('\0')) throw invalidInput('A path to sync must not hold a NUL.')
  if (spec.format !== undefined) log.formats.named(spec.format)
  if (spec.sessionId !== undefined) checkName('A session id', spec.sessionId, log.limits)

  const stats = statSync(spec.path, { throwIfNoEntry: false })
  const path = stats ? realpathSync(spec.path) : resolve(spec.path)
  if (!stats && !known.has(path)) throw invalidInput(`There is no file or folder at ${path}. Check the path.`)
  if (stats && !stats.isFile() && !stats.isDirectory())
    throw invalidInput(`${path} is not a file or a folder. Save it as a file first.`)
  if (stats?.isDirectory() && spec.sessionId !== undefined)
    throw invalidInput(`${path} is a folder, and a sessionId is for one file.`)
  return { ...known.get(path), ...defined({ ...spec, path, isFile: stats?.isFile() }) }
}

function register(log: Ingestion['log'], { path, ...root }: KnownRoot): Promise<boolean> {
  const key = rootKey(log.host, path)
  return log.submit({
    bytes: 0,
    want: (commit) => commit.rows.want(roots, '', key),
    async decide(commit): Promise<boolean> {
      if (canonicalJson((await commit.rows.get(roots, '', key))?.detail ?? null) === canonicalJson(root)) return false
      await commit.emit({
        stream: ownStream('sources'),
        type: 'source.registered',
        meta: { host: log.host, root: path },
        ...bodyOf(root),
      })
      return true
    },
  })
}

/** Its folders and single files, whether or not they exist. */
export function pathsOf(agent: Agent): string[] {
  return [...agent.folders(), ...(agent.files?.() ?? [])]
}

function placesOf(agents: readonly Agent[]): Place[] {
  return agents.flatMap(({ name, folders }) => folders().map((path) => ({ agent: name, path })))
}

/** The agents' folders and files that exist. One that lies in another is left to it, so that a restore keeps the layout. */
export function discoverFolders(agents: readonly Agent[], warnings?: Warning[]): string[] {
  const paths = [...placesOf(agents).map(({ path }) => path), ...agents.flatMap(({ files }) => files?.() ?? [])]
  const folders = [...new Set(paths.flatMap((path) => realPathOf(path, warnings) ?? []))]
  return folders.filter((folder) => !folders.some((other) => other !== folder && isInside(folder, other)))
}

export async function describePlaces(agents: readonly Agent[], known: KnownSources): Promise<Discovery[]> {
  const places = placesOf(agents).map((place) => ({ place, folder: realPathOf(place.path), ids: new Set<string>() }))
  // The last place to hold a file is the nearest.
  for (const { path, sessionId } of [...(await known.files()), ...(await known.documents())]) {
    if (path && sessionId && !isShared(sessionId))
      places.findLast(({ folder }) => folder && isInside(path, folder))?.ids.add(sessionId)
  }
  return places.map(({ place, folder, ids }) => ({ ...place, found: folder !== undefined, sessions: ids.size }))
}
