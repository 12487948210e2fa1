import { join } from 'node:path'
import type { LogEvent, SourceRef } from './event.js'
import { digestOf } from './ids.js'

/** Where a file is: the machine, the synced folder, and the path below it. */
export interface Location {
  host: string
  root: string
  path: string
}

export const PULLED_PREFIX = 'pulled:'
/** The length of what `pulledHost` puts before the machine's name. */
export const PULLED_TAG_LENGTH: number = PULLED_PREFIX.length + 17

/** The host of a file that came through a remote. Two machines can have the same name, so it has a digest of the writer too. */
export function pulledHost(writer: string, machine: string): string {
  return `${PULLED_PREFIX}${digestOf(writer).slice(0, 16)}:${machine}`
}

export const pulledTag = (host: string): string => host.slice(PULLED_PREFIX.length, PULLED_TAG_LENGTH - 1)

export function isPulled(host: string | null): boolean {
  return host?.startsWith(PULLED_PREFIX) === true
}

/** The name that people know a host by. */
export function machineOf(host: string | null): string {
  return host?.slice(isPulled(host) ? PULLED_TAG_LENGTH : 0) ?? ''
}

/** Without a scope, all that a journal has synced itself is on this machine, whatever that was called at the time. */
export interface HostScope {
  readonly hostScope: string | undefined
}

export function isOnThisMachine({ hostScope }: HostScope, host: string | null): boolean {
  return hostScope === undefined ? !isPulled(host) : hostScope === host
}

export function fullPath({ root, path }: Location): string {
  return join(root, path)
}

/** Where a file waits to be removed. Not beside it, where a sync would take it for a side file. */
export function asideOf({ root, path }: Location): string {
  return join(root, `.${digestOf(path)}.offloading`)
}

/** A folder and all above it, on any system. */
export function ancestorsOf(path: string | null | undefined): string[] {
  return path ? [path, ...[...path.matchAll(/(?!^)[\\/]/g)].map(({ index }) => path.slice(0, index)).reverse()] : []
}

export const SHARED_PREFIX = 'shared-files:'

/** Files that are no one session's, such as a project's memory, are kept as a session with this id, which nothing lists. */
export function sharedId(agent: string, name: string): string {
  return `${SHARED_PREFIX}${agent}:${name.length > 80 ? `${name.slice(-70)}-${digestOf(name).slice(0, 8)}` : name}`
}

export function isShared(sessionId: string): boolean {
  return sessionId.startsWith(SHARED_PREFIX)
}

/** The key of a file's watermark. */
export function sourceKey(location: Location): string {
  return `source:${digestOf(`${location.host}\n${fullPath(location)}`)}`
}

/** The file that an event is about, if any. */
export function locationOf({ header, meta }: Pick<LogEvent, 'header' | 'meta'>): Location | undefined {
  const path = (header as Partial<SourceRef> | undefined)?.path
  return path === undefined ? undefined : { host: meta?.host ?? '', root: meta?.root ?? '', path }
}

type FileStat = Record<'ino' | 'size' | 'mtimeMs' | 'ctimeMs', number>

/** Changes whenever the file does. */
export function stampOf({ ino, size, mtimeMs, ctimeMs }: FileStat): string {
  return `${ino} ${size} ${mtimeMs} ${ctimeMs}`
}

export function inodeOf(stamp: string | undefined): string | undefined {
  return stamp?.split(' ', 1)[0]
}

export function modifiedAt(stamp: string | undefined): number | undefined {
  return stamp === undefined ? undefined : Math.floor(Number(stamp.split(' ')[2]))
}

/** The stamp of a document. A database's commits go to its WAL first. */
export function stampOfDocument(file: FileStat, wal?: { size: number; mtimeMs: number }): string {
  return `${stampOf(file)}${wal?.size ? ` ${wal.size} ${wal.mtimeMs}` : ''}`
}

/** The stamp of a document that is spread over further files. */
export function withOtherStamps(stamp: string, others: readonly string[]): string {
  return `${stamp};${digestOf(others.join())}`
}

export const firstFileOf = (stamp: string | undefined): string | undefined => stamp?.split(';', 1)[0]
