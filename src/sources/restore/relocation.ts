import type { JsonObject } from '../../model/json.js'

/** What it takes for the agent to find a session in another folder, or on another machine. */
export interface Relocation {
  projects?: ProjectFolders
  registry?: ProjectRegistry
  /** The names of the other folders and files in its home. They go to the home on this machine. */
  folders?: readonly string[]
  /** For an agent that goes by the cwd in a file's first record: that record, or another that names this cwd. */
  header?(first: JsonObject, cwd: string): JsonObject
  /** The records to put at the end of a file of lines. None, if those that it has already name the cwd. */
  recordsToAdd?(records: AsyncIterable<JsonObject>, cwd: string): Promise<JsonObject[]>
  /** With `recordsToAdd`: the cwd in which the session goes on after this record, if that sets one. */
  cwdAfter?(record: JsonObject): string | undefined
  /** For an agent that goes by the cwd in a small side file: which that is, and its text with this cwd. */
  sideFile?: { matches(path: string): boolean; moved(text: string, cwd: string): string }
  /** A file that must go with the one at this path. Its name counts from that one's folder. */
  marker?(path: string, cwd: string): { name: string; text: string; isMetBy(found: string): boolean } | undefined
}

/** For an agent that has a folder for each project, named after the project's path. They lie in its first folder. */
export interface ProjectFolders {
  /** The name of the folder that holds them all. */
  parent: string
  nameOf(cwd: string): string
  isName(name: string): boolean
}

/** For an agent that gives each project's folder a name that is still free, and notes whose it is. */
export interface ProjectRegistry extends Pick<ProjectFolders, 'parent'> {
  /** For a file in a project's folder: the folder of all projects, the name of its own, and its path below that. */
  placeOf(path: string): { projects: string; name: string; below: string } | undefined
  /** By its folder's name, each project that the agent has noted. */
  ownersIn(projects: string): Map<string, string>
  /** The name that a project has among them, or else would get. */
  nameFor(cwd: string, owners: ReadonlyMap<string, string>): string
  /** Whether the name alone proves whose a folder is, so that no note does. */
  isDerivedFrom(name: string, cwd: string): boolean
}
