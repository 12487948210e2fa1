import { existsSync, lstatSync } from 'node:fs'
import { basename, dirname, join, normalize } from 'node:path'
import { orNothing } from '../model/or-nothing.js'
import { sharedId } from '../model/source.js'
import { namesIn } from '../sources/paths.js'
import { realPathOf } from '../sources/scan/walk.js'
import { type BytesStore, UUID } from '../sources/stores/store.js'
import { filesAt } from './files.js'

const STARTS_WITH_UUID = new RegExp(`^${UUID}`, 'i')

/** The named folders of an agent's home that are kept. The rest, with its credentials and settings, is never opened. */
export interface SideFolders {
  agent: string
  /** The folder of its transcripts on this machine. A home that is elsewhere is known by `homeName`. */
  transcripts(): string
  homeName: string
  /** In these, a name that starts with a session's id is that session's. */
  ofSessions: readonly string[]
  /** In these, any other name is no one session's. */
  shared: readonly string[]
  /** The paths of the transcripts in such a folder, by session. */
  list(transcripts: string): Map<string, string>
  /** For a file that is named otherwise: whether it is of the session with this transcript. */
  isOf?(folder: string, name: string, transcript: string): boolean
}

export function isHome({ transcripts, homeName }: SideFolders, folder: string): boolean {
  return (
    basename(folder) === homeName ||
    normalize(folder) === (realPathOf(dirname(transcripts())) ?? dirname(transcripts()))
  )
}

export function sideFolderStore(side: SideFolders): BytesStore {
  const folders = [...new Set([...side.ofSessions, ...side.shared])]
  const inFolder = new RegExp(`/(${folders.join('|')})/(?=([^/]+))`, 'g')
  const listings = new Map<string, Map<string, string>>()
  const fresh = new Set<string>()

  function placeOf(path: string): { home: string; folder: string; name: string } | undefined {
    for (const { 1: folder = '', 2: name = '', index } of path.matchAll(inFolder)) {
      const home = path.slice(0, index)
      if (isHome(side, home)) return { home, folder, name }
    }
    return undefined
  }

  /** A listing is reused until the calling code next yields. */
  function transcriptsOf(home: string): Map<string, string> {
    if (!fresh.has(home)) {
      listings.set(home, side.list(join(home, basename(side.transcripts()))))
      fresh.add(home)
      queueMicrotask(() => fresh.delete(home))
    }
    return listings.get(home) as Map<string, string>
  }

  function hasTranscript(home: string, id: string): boolean {
    const listed = listings.get(home)?.get(id)
    return (listed !== undefined && existsSync(listed)) || transcriptsOf(home).has(id)
  }

  function homeOf(root: string): string | undefined {
    const standard = side.transcripts()
    if (root === realPathOf(standard)) return realPathOf(dirname(standard))
    return basename(root) === basename(standard) && isHome(side, dirname(root)) ? dirname(root) : undefined
  }

  function foldersBeside(root: string): string[] {
    const home = homeOf(root)
    const paths = home === undefined ? [] : folders.map((name) => join(home, name))
    return paths.filter((path) => orNothing(() => lstatSync(path).isDirectory()))
  }

  return {
    kind: 'bytes',
    foldersBeside,
    mayVanish: (path) => placeOf(path) !== undefined,

    sessionOf(path): string | undefined {
      const place = placeOf(path)
      if (!place || path.endsWith('.lock')) return undefined
      const { home, folder, name } = place
      const id = side.ofSessions.includes(folder) ? STARTS_WITH_UUID.exec(name)?.[0] : undefined
      // Agents leave such files of sessions that never began or are long gone. Those would be blank sessions here.
      if (id) return hasTranscript(home, id) ? id : undefined
      if (!side.shared.includes(folder)) return undefined
      const { isOf } = side
      const owner = isOf && [...transcriptsOf(home)].find(([, transcript]) => isOf(folder, name, transcript))
      return owner?.[0] ?? sharedId(side.agent, folder)
    },

    filesWith(root, transcript, sessionId): string[] {
      return foldersBeside(root).flatMap((path) => {
        const folder = basename(path)
        const isOwn = (name: string): boolean | undefined =>
          !side.ofSessions.includes(folder) || name.startsWith(sessionId) || side.isOf?.(folder, name, transcript)
        return namesIn(path)
          .filter(isOwn)
          .flatMap((name) => filesAt(join(path, name)))
      })
    },
  }
}
