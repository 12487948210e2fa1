import { dirname, join } from 'node:path'
import { ancestorsOf, sharedId } from '../model/source.js'
import type { ProjectFolders } from '../sources/restore/relocation.js'
import type { BytesStore } from '../sources/stores/store.js'
import type { Needs } from './agent.js'
import { filesAt } from './files.js'

const MEMORY = /^(.*)\/projects\/((?:[A-Za-z]-)?-[^/]*)\/memory\//
const PROJECT = /\/projects\/((?:[A-Za-z]-)?-[^/]*)\//

/**
 * What an agent remembers of a project, in `projects/<slug>/memory/`. It is the project's, and no one session's.
 * `isOurs` tells apart the agents that have this layout.
 */
export function memoryStore(agent: string, isOurs: (home: string, slug: string) => boolean): BytesStore {
  return {
    kind: 'bytes',
    mayVanish: (path) => MEMORY.test(path),
    sessionOf(path): string | undefined {
      const [, home = '', slug] = MEMORY.exec(path) ?? []
      return slug !== undefined && isOurs(home, slug) ? sharedId(agent, slug) : undefined
    },
    filesWith: (_, transcript) => filesAt(join(dirname(transcript).replace(/[\\/]chats$/, ''), 'memory')),
  }
}

/** A session in a repository has the memory of the repository's top folder, which may be any above it. */
export function memoryNeeds(agent: string, { nameOf }: ProjectFolders, sharedFolders: readonly string[]): Needs {
  return {
    sessions({ cwd, paths }): string[] {
      const slugs = [...paths.flatMap((path) => PROJECT.exec(path)?.[1] ?? []), ...ancestorsOf(cwd).map(nameOf)]
      return [...new Set([...slugs, ...sharedFolders])].map((name) => sharedId(agent, name))
    },
  }
}
