import { existsSync } from 'node:fs'
import { basename, dirname, isAbsolute, join, posix, relative, resolve, win32 } from 'node:path'
import { listWatermarks } from '../../../projections/watermarks.js'
import type { Agent } from '../../agents/agent.js'
import type { Rule } from '../../model/check.js'
import { ensure } from '../../model/ensure.js'
import type { Root } from '../../model/event.js'
import { isObject } from '../../model/json.js'
import type { Database } from '../../model/projection.js'
import { ancestorsOf, fullPath, isPulled, type Location, machineOf } from '../../model/source.js'
import type { KnownSources } from '../known-sources.js'
import { isInside, resolveLinks, withSlashes } from '../paths.js'
import type { Ingestion } from '../stores/store-kind.js'
import { AgentPlaces } from './agent-places.js'
import type { ProjectFolders, ProjectRegistry } from './relocation.js'
import type { Move, Project, Target, TargetOf } from './restoration.js'

export function targetsOf(
  ingestion: Ingestion,
  agents: readonly Agent[],
  map: ProjectMap,
  to: string | undefined,
): Promise<TargetOf> | TargetOf {
  const { log, known } = ingestion
  if (to !== undefined) return underFolder(log.db, known, map, to)
  const [own, pulled] = [inPlace(known, map), inAgentsFolder(ingestion, new AgentPlaces(agents, known.host), map)]
  return (source, project) => (isPulled(source.host) ? pulled : own)(source, project)
}

/** Of a path that came through a remote, only the part below the agent's folder counts. */
function inAgentsFolder({ stores }: Ingestion, places: AgentPlaces, map: ProjectMap): TargetOf {
  const unarchived = (path: string): string =>
    stores.archives.reduce((rest, { folders }) => rest.replace(folders, ''), path)

  return (source, project) => {
    const here = project && places.of(source, project.format)
    if (!here) {
      const refusal = `It is a file of ${JSON.stringify(machineOf(source.host))} that has no place in an agent's folder. Restore it to a folder.`
      return { ...source, refusal }
    }
    const { format, own = [] } = project
    const at = (path: string, mapped?: 'project', root = here.root): Target => ({
      host: here.host,
      root,
      path: withSlashes(relative(root, path)),
      mapped,
      pulledFor: format,
    })
    const inProject = (moved: NewPlace): Target => at(join(moved.projects, moved.pathIn(moved.projects)), 'project')
    const moved = map.relocate(here, project)
    if (moved) return inProject(moved)
    const mapped = map.homeOf(here, project) || map.movesByHeader(project) ? 'project' : undefined

    // A session that is here already stays where it is, whatever its project's folder is called there.
    const nameOf = (file: Location): string =>
      unarchived(map.splitAtProject(file, format)?.below ?? withSlashes(fullPath(file)))
    const twins = own.filter((file) => nameOf(places.of(file, format) ?? file) === nameOf(here))
    const twin = twins.find((file) => isInside(fullPath(file), here.root)) ?? twins[0]
    if (twin) return at(fullPath(twin), mapped, twin.root)
    const below = map.splitAtProject(here, format)?.below
    for (const file of below === undefined ? [] : own) {
      const folder = map.splitAtProject(file, format)?.folder
      if (folder !== undefined && isInside(folder, file.root))
        return at(join(folder, below as string), mapped, file.root)
    }
    const renamed = map.renamed(here, project)
    return renamed ? inProject(renamed) : at(fullPath(here), mapped)
  }
}

function inPlace(known: KnownSources, map: ProjectMap): TargetOf {
  const { host } = known
  return (source, project) => {
    const moved =
      project && (map.relocate(source, project) ?? (known.isThisHost(source.host) && map.renamed(source, project)))
    if (moved) {
      const root = map.projectsHere(moved.projects, project.format, known.isThisHost(source.host))
      return { host, root: resolveLinks(root), path: moved.pathIn(root), mapped: 'project' }
    }
    const home = project && map.homeOf(source, project)
    if (home) {
      const here = map.homeHere(home, project.format, known.isThisHost(source.host))
      const oldRoot = isInside(source.root, home) ? source.root : home
      const path = withSlashes(relative(oldRoot, fullPath(source)))
      return { host, root: resolveLinks(join(here, relative(home, oldRoot))), path, mapped: 'project' }
    }
    const root = map.pathOf(source.root)
    const isMoved = project && (root || known.isThisHost(source.host)) && map.movesByHeader(project)
    return {
      host,
      root: root === undefined ? source.root : resolveLinks(root),
      path: source.path,
      mapped: isMoved ? 'project' : root ? 'folder' : undefined,
    }
  }
}

/** With `to`, paths count from the outermost synced folder, so that files synced in several steps stay together. */
async function underFolder(db: Database, known: KnownSources, map: ProjectMap, to: string): Promise<TargetOf> {
  const { host } = known
  const root = resolveLinks(to)
  const folders = (await listWatermarks<Root>(db, 'root'))
    .filter(({ detail }) => !detail.isFile)
    .map((folder) => ({ host: folder.host, path: folder.path as string }))
    .sort((a, b) => a.path.length - b.path.length)
  return (source, project) => {
    const isAround = (folder: (typeof folders)[number]): boolean =>
      (folder.host === source.host || (known.isThisHost(folder.host) && known.isThisHost(source.host))) &&
      isInside(source.root, folder.path)
    const outermost = folders.find(isAround)?.path ?? source.root
    const below = (path: string): string => withSlashes(relative(outermost, path))
    const moved = project && map.relocate(source, project)
    if (!moved) {
      const mapped = project && (map.homeOf(source, project) || map.movesByHeader(project)) ? 'project' : undefined
      return { host, root, path: below(fullPath(source)), mapped }
    }
    // If only the project's own folder was synced, the path below it has no slug to change. It gets the agent's layout.
    const projects = isInside(moved.projects, outermost) ? below(moved.projects) : moved.parent
    return { host, root, path: posix.join(projects, moved.pathIn(join(root, projects))), mapped: 'project' }
  }
}

/** An agent knows its project by the real path. Another system's path stays as it is. */
const withoutLinks = (path: string): string => (isAbsolute(path) ? resolveLinks(path) : path)

const withoutEndSlash = (path: string): string => path.replace(/[\\/]+$/, '')

export const isPathMap: Rule = (value) =>
  isObject(value) &&
  Object.entries(value).every((pair) => pair.every((path) => typeof path === 'string' && /^[^\0]+$/.test(path)))
    ? undefined
    : 'an object of old and new paths'

/** A file of a project that has moved: the folder of all the agent's projects, and the file's new path below such a one. */
interface NewPlace extends Pick<ProjectFolders, 'parent'> {
  projects: string
  pathIn(projects: string): string
}

/** Old and new paths of projects. Either may be another system's, so both kinds of slash count. */
export class ProjectMap {
  readonly #agents: ReadonlyMap<string, Agent>
  /** The most particular first. */
  readonly #pairs: { from: string; to: string }[]
  /** For each folder of projects that has a registry, whose each name is, with those that this map has given out. */
  readonly #owners = new Map<string, Map<string, string>>()

  constructor(agents: readonly Agent[], map: Record<string, string> = {}) {
    this.#agents = new Map(agents.map((agent) => [agent.name, agent]))
    const absolute = (path: string): string => (win32.isAbsolute(path) ? path : resolve(path))
    this.#pairs = Object.entries(map)
      .flatMap(([from, to]) => [...new Set([from, withoutLinks(from)])].map((path) => [path, to] as const))
      .map(([from, to]) => ({ from: withoutEndSlash(from), to: withoutEndSlash(withoutLinks(absolute(to))) }))
      .sort((a, b) => b.from.length - a.from.length)
  }

  /** The new path, if this is an old one or lies below one. */
  pathOf(path: string | null): string | undefined {
    if (path === null) return undefined
    const pair = this.#pairs.find(({ from }) => path.startsWith(from) && /^([\\/]|$)/.test(path.slice(from.length)))
    if (!pair) return undefined
    const slash = /^[a-z]:|^\\/i.test(pair.to) ? '\\' : '/'
    return withoutLinks(pair.to + path.slice(pair.from.length).replace(/[\\/]/g, slash) || slash)
  }

  /**
   * What the session's agent wants of its files, if this cwd moves. They may also move without it: under a registry, or
   * where an earlier move has left a copy whose header names the old cwd.
   */
  moveOf(format: string, cwd: string | null): Move | undefined {
    const relocation = this.#agents.get(format)?.relocate
    const moved = this.pathOf(cwd) ?? ((relocation?.registry ?? relocation?.header) && (cwd ?? undefined))
    return moved === undefined ? undefined : { ...relocation, cwd: moved }
  }

  /** Such a file moves with its project also where its path says nothing of that. */
  movesByHeader({ format, cwd }: Project): boolean {
    return this.#agents.get(format)?.relocate?.header !== undefined && this.pathOf(cwd) !== undefined
  }

  /** For a file in the folder of a project that moves. */
  relocate(file: Location, { format, cwd: given, isShared }: Project): NewPlace | undefined {
    if (this.#pairs.length === 0) return undefined
    const { projects: layout, registry } = this.#agents.get(format)?.relocate ?? {}
    const place = registry?.placeOf(withSlashes(fullPath(file)))
    if (registry && place) {
      const moved = this.pathOf(
        given ?? this.#pairs.find(({ from }) => registry.isDerivedFrom(place.name, from))?.from ?? null,
      )
      return moved === undefined ? undefined : this.#register(registry, place, moved)
    }
    if (!layout) return undefined
    const names = withSlashes(fullPath(file)).split('/')
    const folders = names.slice(0, -1)
    // A project's own files serve the sessions in the folders below it too.
    const cwd = isShared ? (ancestorsOf(given).find((path) => folders.includes(layout.nameOf(path))) ?? null) : given
    const named = cwd === null ? -1 : folders.lastIndexOf(layout.nameOf(cwd))
    const at =
      named >= 0
        ? named
        : folders.findLastIndex((name, index) => folders[index - 1] === layout.parent && layout.isName(name))
    if (at < 0) return undefined
    // A slug cannot be decoded, so it decides only where the cwd does not explain it.
    const bySlug = named < 0 ? this.#pairs.find(({ from }) => layout.nameOf(from) === names[at])?.to : undefined
    const project = bySlug ?? this.pathOf(cwd)
    if (project === undefined) return undefined
    return {
      parent: layout.parent,
      projects: resolve(`${names.slice(0, at).join('/')}/`),
      pathIn: () => posix.join(layout.nameOf(project), ...names.slice(at + 1)),
    }
  }

  /** For a file in a project's folder: that folder, and the path below it. */
  splitAtProject(file: Location, format: string): { folder: string; below: string } | undefined {
    const { projects: layout, registry } = this.#agents.get(format)?.relocate ?? {}
    const path = withSlashes(fullPath(file))
    const place = registry?.placeOf(path)
    if (place) return { folder: join(place.projects, place.name), below: place.below }
    const names = path.split('/')
    const at = names
      .slice(0, -1)
      .findLastIndex((name, index) => layout && names[index - 1] === layout.parent && layout.isName(name))
    return at < 0
      ? undefined
      : { folder: resolve(names.slice(0, at + 1).join('/')), below: names.slice(at + 1).join('/') }
  }

  registryOf(format: string): ProjectRegistry | undefined {
    return this.#agents.get(format)?.relocate?.registry
  }

  /** For a file that was lost, if its folder's name has since gone to another project, or its project has another. */
  renamed(file: Location, { format, cwd, isShared }: Project): NewPlace | undefined {
    const [registry, path] = [this.registryOf(format), fullPath(file)]
    const place = registry?.placeOf(withSlashes(path))
    if (!registry || !place || cwd === null || this.#pairs.length > 0) return undefined
    if (registry.isDerivedFrom(place.name, cwd) || (!isShared && existsSync(path))) return undefined
    const owners = this.#ownersIn(registry, place.projects)
    const name = registry.nameFor(cwd, owners)
    const isRenamed = name !== place.name && (owners.has(name) || owners.has(place.name))
    return isRenamed ? this.#register(registry, place, cwd) : undefined
  }

  #register(registry: ProjectRegistry, old: { projects: string; below: string }, cwd: string): NewPlace {
    const pathIn = (projects: string): string => {
      const owners = this.#ownersIn(registry, projects)
      const name = registry.nameFor(cwd, owners)
      owners.set(name, cwd)
      return posix.join(name, old.below)
    }
    return { parent: registry.parent, projects: resolve(`${old.projects}/`), pathIn }
  }

  #ownersIn(registry: ProjectRegistry, projects: string): Map<string, string> {
    return ensure(this.#owners, resolve(projects), () => registry.ownersIn(projects))
  }

  /** For a file in another of its agent's folders: the home that it was in, if it goes with a project that moves. */
  homeOf(file: Location, { format, cwd, isShared }: Project): string | undefined {
    if (isShared ? this.#pairs.length === 0 : this.pathOf(cwd) === undefined) return undefined
    const { folders = [] } = this.#agents.get(format)?.relocate ?? {}
    const [root, below] = [withSlashes(file.root).split('/'), file.path.split('/')]
    const inPath = below.findIndex((name) => folders.includes(name))
    const at = inPath >= 0 ? root.length + inPath : root.findLastIndex((name) => folders.includes(name))
    return at < 0 ? undefined : resolve(`${[...root, ...below].slice(0, at).join('/')}/`)
  }

  /** The home that has the agent's first folder on this machine. */
  homeHere(home: string, format: string, wasHere: boolean): string {
    const first = basename(this.#agents.get(format)?.folders()[0] as string)
    return dirname(this.projectsHere(join(home, first), format, wasHere))
  }

  /** The agent's folder of projects on this machine, given the one that a file was synced from. */
  projectsHere(projects: string, format: string, wasHere: boolean): string {
    const home = dirname(dirname(projects))
    if (wasHere && existsSync(projects)) return projects
    const standard = this.#agents.get(format)?.folders()[0] as string
    return this.pathOf(projects) ?? (wasHere && existsSync(home) ? projects : standard)
  }
}
