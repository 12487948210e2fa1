import { dirname } from 'node:path'

const SECTOR_BYTES = 512
const FOLDER = Symbol('folder')

/** The changes to one file: those that are on disk, and those that only the system's cache has. */
class File {
  readonly synced = []
  unsynced = []

  contentAfterCut(survives) {
    const changes = [...this.synced, ...this.unsynced.flatMap(bySector).filter(survives)]
    const content = Buffer.alloc(changes.reduce((most, { offset, bytes }) => Math.max(most, offset + bytes.length), 0))
    let size = 0
    for (const { call, offset, bytes } of changes) {
      if (call === 'truncate') content.fill(0, offset)
      else bytes.copy(content, offset)
      size = call === 'truncate' ? offset : Math.max(size, offset + bytes.length)
    }
    return content.subarray(0, size)
  }
}

function bySector(change) {
  if (change.call === 'truncate') return [change]
  const parts = []
  for (let { offset, bytes } = change; bytes.length > 0; ) {
    const length = SECTOR_BYTES - (offset % SECTOR_BYTES)
    parts.push({ call: 'write', offset, bytes: bytes.subarray(0, length) })
    offset += length
    bytes = bytes.subarray(length)
  }
  return parts
}

/**
 * The files, by path, that a power cut at the end of a trace leaves. `survives` decides on each sector, truncation and
 * name that was not synced. A name is synced with its folder, and not with its file.
 */
export function filesAfterCut(trace, survives) {
  const cached = new Map()
  const synced = new Map([['.', FOLDER]])
  const syncName = (path) => synced.set(path, cached.get(path))

  for (const entry of trace) {
    const { call, path } = entry
    const file = cached.get(path)
    if (call === 'mkdir') cached.set(path, FOLDER)
    else if (call === 'unlink') cached.set(path, undefined)
    else if (call === 'create') cached.set(path, file ?? new File())
    else if (call === 'write' || call === 'truncate') file.unsynced.push(entry)
    else if (call === 'sync' && file instanceof File) file.synced.push(...file.unsynced.splice(0))
    else if (call === 'sync') [...cached.keys()].filter((name) => dirname(name) === path).forEach(syncName)
    // Linux gives up on the pages of a failed fsync: they can still be read, but no later fsync writes them.
    else if (call === 'failed-sync' && file instanceof File) file.unsynced = []
  }

  for (const path of cached.keys()) if (survives()) syncName(path)
  const isReachable = (path) => path === '.' || (synced.get(path) !== undefined && isReachable(dirname(path)))
  const files = [...synced].filter(([path, file]) => file instanceof File && isReachable(path))
  return new Map(files.map(([path, file]) => [path, file.contentAfterCut(survives)]))
}
