import { existsSync, lstatSync, renameSync, unlinkSync } from 'node:fs'
import { stampOf } from '../../model/source.js'
import { faultOfFile } from '../file-fault.js'
import { currentStamp } from '../write-file.js'
import { asideOf, putBack } from './aside.js'
import type { Family, Member } from './families.js'
import { keepIf, keepOpen } from './keep.js'

const CHANGED = 'It changed during the offload.'

/**
 * Removes proved files, and loses no write. Once a file is set aside, nobody opens it anew. Whoever opened it before
 * either still has it open, or has closed it, and then a write shows in its size or time. Hence the order of the checks.
 */
export async function removeFamilies(families: readonly Family[]): Promise<void> {
  const aside = new Set<Member>()
  const forEachFile = (step: (file: Member) => string | undefined): void => {
    for (const family of families) keepIf(family, (file) => attempt(() => step(file)))
  }

  forEachFile(whyNotAside)
  forEachFile((file) => {
    renameSync(file.path, asideOf(file.location))
    aside.add(file)
    return undefined
  })
  await keepOpen(families, ({ location }) => asideOf(location))
  forEachFile((file) => (wasWritten(file) ? CHANGED : undefined))
  forEachFile((file) => {
    unlinkSync(asideOf(file.location))
    aside.delete(file)
    file.removed = true
    return undefined
  })

  for (const family of families) {
    for (const { path, location } of family.files.filter((file) => aside.has(file))) {
      const reason = attempt(() => (putBack(location) ? undefined : 'A new file took its place during the offload.'))
      if (reason) family.obstacle = { path, reason: `${reason} The old one is at ${asideOf(location)}.` }
    }
  }
}

function whyNotAside({ path, location, stats }: Member): string | undefined {
  if (currentStamp(path) !== stampOf(stats)) return CHANGED
  const aside = asideOf(location)
  return existsSync(aside) ? `An earlier offload left its old version at ${aside}. Move that away.` : undefined
}

/** A rename moves the ctime, so the stamp no longer serves. A writer that came after it has made a new file. */
function wasWritten({ path, location, stats }: Member): boolean {
  const { ino, size, mtimeMs } = lstatSync(asideOf(location))
  return ino !== stats.ino || size !== stats.size || mtimeMs !== stats.mtimeMs || existsSync(path)
}

function attempt(step: () => string | undefined): string | undefined {
  try {
    return step()
  } catch (error) {
    return faultOfFile(error)
  }
}
