import { basename, dirname, join, relative } from 'node:path'
import type { Agent } from '../../agents/agent.js'
import { ensure } from '../../model/ensure.js'
import type { Location } from '../../model/source.js'
import { resolveLinks, withSlashes } from '../paths.js'

/** One of an agent's folders or files on this machine, and the folder from which the paths in it count. */
interface AgentPlace {
  names: string[]
  path: string
  root: string
}

const splitPath = (path: string): string[] => path.split(/^([a-z]:|\\\\)/i.test(path) ? /[\\/]/ : '/')

/** U+FFFD stands for what no database could store, such as NUL. */
function isPlainName(name: string): boolean {
  const isSpecial = process.platform === 'win32' && /[:<>"|?*]|[. ]$|~\d/.test(name)
  return !isSpecial && !/^\.{0,2}$|^[a-z]:|[\\\p{Cc}\uFFFD]/iu.test(name)
}

/** Finds where in an agent's folders on this machine a file belongs, whatever its home was called on another. */
export class AgentPlaces {
  readonly #agents: readonly Agent[]
  readonly #host: string
  readonly #places = new Map<string, AgentPlace[]>()

  constructor(agents: readonly Agent[], host: string) {
    this.#agents = agents
    this.#host = host
  }

  /** Gives `undefined` for a format that is no agent's, and for a path that is more than plain names. */
  of(file: Location, format: string): Location | undefined {
    const places = ensure(this.#places, format, () => this.#placesOf(format))
    const [above, below] = [splitPath(file.root), file.path.split('/')]
    const names = [...above, ...below]
    const [first] = places
    if (!first || !below.every(isPlainName)) return undefined

    // The place whose path ends most like a start of the file's. Of equals, the nearest to the synced folder.
    let best = { place: first, end: above.length, shared: 0 }
    for (const place of places) {
      for (let end = 1; end <= names.length; end++) {
        const differs = place.names.findLastIndex((name, at) => name !== names[end - place.names.length + at])
        const shared = place.names.length - 1 - differs
        const isNearer = Math.abs(end - above.length) < Math.abs(best.end - above.length)
        if (shared > best.shared || (shared > 0 && shared === best.shared && isNearer)) best = { place, end, shared }
      }
    }
    const rest = names.slice(best.end)
    if (!rest.every(isPlainName)) return undefined
    const { root, path } = best.place
    return { host: this.#host, root, path: withSlashes(relative(root, join(path, ...rest))) }
  }

  #placesOf(format: string): AgentPlace[] {
    const agent = this.#agents.find(({ name }) => name === format)
    const folders = agent?.folders() ?? []
    if (!agent || folders[0] === undefined) return []
    const home = dirname(folders[0])
    const beside = [...(agent.files?.() ?? []), ...(agent.relocate?.folders ?? []).map((name) => join(home, name))]
    return [...new Set([...folders, ...beside])].map((given) => {
      const names = withSlashes(given).split('/')
      const isFolder = folders.includes(given)
      const root = resolveLinks(isFolder ? given : dirname(given))
      return { names, root, path: isFolder ? root : join(root, basename(given)) }
    })
  }
}
