import { existsSync, realpathSync } from 'node:fs'
import { posix, relative, resolve } from 'node:path'
import type { Root } from '../../projections/sources.js'
import { listWatermarks } from '../../projections/watermarks.js'
import type { Log } from '../log/log.js'
import { fullPath, type Location } from '../model/source.js'
import { withSlashes } from './layouts/layouts.js'
import type { ProjectMap } from './project-map.js'
import { isInside } from './scan.js'

export interface Target extends Location {
  /** The map had a say in it. */
  mapped?: boolean
}

/** Where a file goes. With its format and its project's cwd, the folder that is named after the project is mapped too. */
export type TargetOf = (source: Location, project?: { format: string; cwd: string | null }) => Target

export function targetsOf(log: Log, map: ProjectMap, to: string | undefined): Promise<TargetOf> | TargetOf {
  return to === undefined ? inPlace(log, map) : under(log, map, to)
}

function inPlace({ host, hostScope }: Log, map: ProjectMap): TargetOf {
  return (source, project) => {
    const moved = project && map.rehome(source, project.format, project.cwd)
    if (moved) {
      const root = map.projectsHere(moved.projects, project.format, (hostScope ?? source.host) === source.host)
      return { host, root: real(root), path: moved.path, mapped: true }
    }
    const root = map.pathOf(source.root)
    return { host, root: root === undefined ? source.root : real(root), path: source.path, mapped: root !== undefined }
  }
}

/** Under another folder, paths count from the outermost synced folder, so that files synced in several steps stay together. */
async function under({ db, host, hostScope }: Log, map: ProjectMap, to: string): Promise<TargetOf> {
  const root = real(to)
  const folders = (await listWatermarks<Root>(db, 'root'))
    .filter(({ detail }) => !detail.isFile)
    .map((folder) => ({ host: folder.host, path: folder.path as string }))
    .sort((a, b) => a.path.length - b.path.length)
  return (source, project) => {
    const isAround = (folder: (typeof folders)[number]): boolean =>
      (hostScope === undefined || folder.host === source.host) && isInside(source.root, folder.path)
    const outermost = folders.find(isAround)?.path ?? source.root
    const below = (path: string): string => withSlashes(relative(outermost, path))
    const moved = project && map.rehome(source, project.format, project.cwd)
    if (!moved) return { host, root, path: below(fullPath(source)) }
    // If only the project's own folder was synced, the path below it has no slug to change. It gets the agent's layout.
    const projects = isInside(moved.projects, outermost) ? below(moved.projects) : 'projects'
    return { host, root, path: posix.join(projects, moved.path), mapped: true }
  }
}

function real(path: string): string {
  return existsSync(path) ? realpathSync(path) : resolve(path)
}
