import { existsSync, lstatSync, realpathSync } from 'node:fs'
import { mkdir, open, rename, rm } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { stampOf } from '../model/source.js'
import { isInside } from './scan.js'
import { unfinishedName } from './unfinished-files.js'

/** Whether writing `path` would stay inside `folder`, once `..` and links are followed. */
export function staysInside(path: string, folder: string): boolean {
  if (!isInside(path, folder) || path === folder) return false
  let ancestor = dirname(path)
  while (!lstatSync(ancestor, { throwIfNoEntry: false })) ancestor = dirname(ancestor)
  return !isInside(ancestor, folder) || (existsSync(ancestor) && isInside(realpathSync(ancestor), realpathSync(folder)))
}

export function currentStamp(path: string): string | undefined {
  const stats = lstatSync(path, { throwIfNoEntry: false })
  return stats && stampOf(stats)
}

/**
 * Puts a private file in place, whole or not at all, and on disk before it resolves. `replaces` is the stamp of what
 * may be there. Says false, and changes nothing, if something else has appeared meanwhile.
 */
export async function writeFileSafely(
  path: string,
  content: AsyncIterable<Buffer> | Iterable<Buffer>,
  replaces?: string,
): Promise<boolean> {
  const folder = dirname(path)
  const firstMade = await mkdir(folder, { recursive: true, mode: 0o700 })
  const temporary = join(folder, unfinishedName())
  try {
    const file = await open(temporary, 'wx', 0o600)
    try {
      for await (const bytes of content) await file.writeFile(bytes)
      await file.sync()
    } finally {
      await file.close()
    }
    if (currentStamp(path) !== replaces) return false
    await rename(temporary, path)
  } finally {
    await rm(temporary, { force: true })
  }
  // A new name is on disk only once its folder is synced, and so for each folder that was made.
  await syncFolder(folder)
  for (let made = folder; firstMade && isInside(made, firstMade); made = dirname(made)) await syncFolder(dirname(made))
  return true
}

export async function syncFolder(path: string): Promise<void> {
  if (process.platform === 'win32') return
  const folder = await open(path, 'r')
  try {
    await folder.sync()
  } finally {
    await folder.close()
  }
}
