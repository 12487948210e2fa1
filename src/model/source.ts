import { join } from 'node:path'
import type { LogEvent, SourceRef } from './event.js'
import { digestOf } from './ids.js'

/** Where a file is: the machine, the synced folder, and the path below it. */
export interface Location {
  host: string
  root: string
  path: string
}

export function fullPath({ root, path }: Location): string {
  return join(root, path)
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

/** Changes whenever the file does. */
export function stampOf({
  ino,
  size,
  mtimeMs,
  ctimeMs,
}: Record<'ino' | 'size' | 'mtimeMs' | 'ctimeMs', number>): string {
  return `${ino} ${size} ${mtimeMs} ${ctimeMs}`
}

export function inodeOf(stamp: string | undefined): string | undefined {
  return stamp?.split(' ', 1)[0]
}

export function modifiedAt(stamp: string | undefined): number | undefined {
  return stamp === undefined ? undefined : Math.floor(Number(stamp.split(' ')[2]))
}

/** The stamp of a document. A database's commits go to its WAL first. */
export function stampOfDocument(file: Parameters<typeof stampOf>[0], wal?: { size: number; mtimeMs: number }): string {
  return `${stampOf(file)}${wal?.size ? ` ${wal.size} ${wal.mtimeMs}` : ''}`
}
