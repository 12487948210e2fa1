import { lstatSync, readdirSync } from 'node:fs'
import { dirname, join, posix } from 'node:path'
import { readParent } from '../../formats/read-session.js'
import { asObject, asText, isObject, type JsonObject, toText } from '../../model/json.js'
import { orNothing } from '../../model/or-nothing.js'
import { withoutGzip } from '../../sources/paths.js'
import type { DocumentPart, Item, StoredItem, WholeFileStore } from '../../sources/stores/store.js'
import { inOrder, messageItems, messagesIn } from './conversation.js'
import { opencodeDatabase } from './database.js'
import type { MessageRecord } from './reader.js'

const SESSION_FILE = /\/session\/(?!share\/)[^/]+\/ses_[^/]+\.json$/

/** In the earliest layout, each project had a `storage`, with `info`, `message` and `share` inside `session`. */
const EARLIEST_FILE = /\/session\/info\/[^/]+$/
const EARLIEST =
  "It is in OpenCode's earliest layout, whose messages are not journaled from here. Later versions copied those of git projects to storage/."

/** From a session's file to `storage`. */
const TOP = '../..'
const BESIDE = /^\.\.\/\.\.\/(?:project|todo|message|part)(?:\/[\w-][\w.-]*){1,2}\.json$/

/** Before the database, each session, message and part was a file. The move to it left them behind, and they go stale. */
export const opencodeStorage: WholeFileStore = {
  kind: 'whole',
  name: 'opencode-storage',
  matches: (path) => SESSION_FILE.test(path),
  owns: (path) => SESSION_FILE.test(path),
  yieldsTo: opencodeDatabase.name,
  rewindsByRemoval: true,
  write: (items) => items.find(({ key }) => key === 'session')?.value,

  read(file, warn): DocumentPart[] | undefined {
    const session = withoutSecret(asObject(file.json()))
    const sessionId = asText(session.id)
    if (!sessionId) return undefined
    if (EARLIEST_FILE.test(file.path)) warn({ kind: 'unknown_version', message: EARLIEST })
    const records = new Map<string, MessageRecord>()
    const kept: Item[] = []
    for (const path of filesBeside(file.path)) {
      const value = file.beside(path)
      const [folder, owner = '', name = owner] = path.slice(TOP.length + 1).split('/')
      const isNamed = isObject(value) && `${toText(value.id)}.json` === name
      if (value === undefined) {
        const message = `Its file ${posix.join(posix.dirname(file.path), path)} cannot be read, and is left out.`
        warn({ kind: 'unreadable', message })
      } else if (folder === 'message' && isNamed) records.set(toText(value.id), { info: value, parts: [] })
      else if (folder === 'part' && isNamed && records.has(owner)) records.get(owner)?.parts.push(value)
      else kept.push({ key: `file ${path}`, value })
    }
    const facts = { createdAt: asObject(session.time).created, revert: session.revert }
    const items: Item[] = [
      { key: 'session', value: session, as: 'session' },
      ...kept,
      ...messageItems(facts, inOrder([...records.values()])),
    ]
    // An undo never takes every part away for long. Their folders were removed.
    const isMention = [...records.values()].every(({ parts }) => parts.length === 0)
    return [{ sessionId, items, isMention, parent: readParent(session.parentID, 'subagent') }]
  },

  spread: {
    filesOf: filesBeside,
    mayHave: (name) => BESIDE.test(name),
    write(items, path): Map<string, unknown> {
      const files = new Map(items.flatMap(({ key, value }) => (key.startsWith('file ') ? [[key.slice(5), value]] : [])))
      for (const { info, parts } of messagesIn(items)) {
        files.set(`${TOP}/message/${idOf(path)}/${toText(info.id)}.json`, info)
        for (const part of parts) files.set(`${TOP}/part/${toText(info.id)}/${toText(part.id)}.json`, part)
      }
      return files
    },
  },

  move: (items, { pathOf }) =>
    items.map((item): StoredItem => {
      const session = asObject(item.value)
      const directory = item.key === 'session' && pathOf(asText(session.directory) ?? '')
      return directory ? { ...item, value: { ...session, directory } } : item
    }),
}

const idOf = (path: string): string => posix.basename(withoutGzip(path), '.json')

/** Early versions kept the key to a shared session in its file. */
function withoutSecret(session: JsonObject): JsonObject {
  if (!isObject(session.share)) return session
  const { secret: _, ...share } = session.share
  return { ...session, share }
}

/** A message comes before its parts. Links are not followed. */
function filesBeside(path: string): string[] {
  const filesIn = (folder: string): string[] => {
    const full = join(dirname(path), folder)
    const entries = orNothing(() => (lstatSync(full).isDirectory() ? readdirSync(full, { withFileTypes: true }) : []))
    return (entries ?? [])
      .flatMap((entry) => (entry.isFile() && /\.json(\.gz)?$/.test(entry.name) ? withoutGzip(entry.name) : []))
      .sort()
  }
  const pathsIn = (folder: string): string[] => filesIn(folder).map((name) => `${folder}/${name}`)
  const own = [`${TOP}/project/${posix.basename(posix.dirname(path))}.json`, `${TOP}/todo/${idOf(path)}.json`]
  return [
    ...own.filter((file) => orNothing(() => lstatSync(join(dirname(path), file), { throwIfNoEntry: false }))?.isFile()),
    ...pathsIn(`${TOP}/message/${idOf(path)}`).flatMap((file) => [file, ...pathsIn(`${TOP}/part/${idOf(file)}`)]),
  ]
}
