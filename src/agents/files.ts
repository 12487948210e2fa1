import { closeSync, existsSync, lstatSync, openSync, readFileSync, readSync } from 'node:fs'
import { asObject, isObject } from '../model/json.js'
import { orNothing } from '../model/or-nothing.js'
import { statsOf } from '../sources/paths.js'
import { realPathOf, walk } from '../sources/scan/walk.js'

// Quick looks at an agent's files, outside a sync.

/** The file itself, or those below a folder. */
export function filesAt(path: string): string[] {
  const stats = orNothing(() => lstatSync(path))
  return stats?.isDirectory() ? [...walk(path, [], () => false)] : stats?.isFile() ? [path] : []
}

/** Those of the paths that are files, with their links resolved. */
export function realFiles(paths: (string | undefined)[]): string[] {
  return paths.flatMap((path) => (path && statsOf(path)?.isFile() && realPathOf(path)) || [])
}

/** At most `length` bytes, or `undefined` if the file cannot be read. */
export function bytesAt(path: string, length: number, offset = 0): Buffer | undefined {
  return orNothing(() => {
    const descriptor = openSync(path, 'r')
    try {
      const bytes = Buffer.allocUnsafe(length)
      return bytes.subarray(0, readSync(descriptor, bytes, 0, length, offset))
    } finally {
      closeSync(descriptor)
    }
  })
}

/** The session that each chat is in, from an index with an entry for each. Throws if that is there but cannot be read. */
export function sessionsOfChats(index: string, idField: string): unknown[] {
  if (!existsSync(index)) return []
  const chats = orNothing(() => JSON.parse(readFileSync(index, 'utf8').trim()))
  if (!isObject(chats)) throw new Error(`${index} cannot be read`)
  return Object.values(chats).map((entry) => asObject(entry)[idField])
}
