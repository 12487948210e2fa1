import { dirname } from 'node:path'
import type { Location } from '../../model/source.js'
import { withSlashes } from '../../sources/layouts/layouts.js'
import { knownRoots } from '../../sources/roots.js'
import { isInside, locationUnder } from '../../sources/scan.js'
import { walk } from '../../sources/walk.js'
import type { Inspection } from './finding.js'

const FILES_BETWEEN_PAUSES = 2000

/** The files in synced folders whose full path, with forward slashes, matches. The journal need not hold them yet. */
export async function* syncedFiles({ log, pause }: Inspection, pattern: RegExp): AsyncGenerator<Location> {
  const folders = (await knownRoots(log)).filter(({ isFile }) => !isFile).map(({ path }) => path)
  const outermost = folders.filter((root) => !folders.some((other) => isInside(dirname(root), other) && other !== root))
  let seen = 0
  for (const root of outermost) {
    for (const path of walk(root, [])) {
      if (++seen % FILES_BETWEEN_PAUSES === 0) await pause()
      if (pattern.test(withSlashes(path))) yield locationUnder(log, path, { path: root })
    }
  }
}
