import { lstatSync } from 'node:fs'
import { dirname, join } from 'node:path'
import type { DocumentWatermark } from '../../../../projections/documents.js'
import { stringifyExact } from '../../../model/exact-json.js'
import { orNothing } from '../../../model/or-nothing.js'
import { fullPath, isPulled } from '../../../model/source.js'
import { checkReplaceable } from '../../offload/open-files.js'
import { statsOf, withSlashes } from '../../paths.js'
import { faultOfFile } from '../../report.js'
import { CHANGED_MEANWHILE, DIFFERS, noteOutcome, type Outcome } from '../../restore/restoration.js'
import { currentStamp, staysInside, writeFileSafely } from '../../write-file.js'
import type { Spread } from '../store.js'
import { maskedValue, masksOfPart } from './masked-items.js'
import { asJsonFile, openWholeFile } from './whole-file.js'
import { CANNOT_BE_KEPT, ingestTarget, itemsToWrite, keepTarget, type Writing } from './writing.js'

/**
 * Writes the other files of a document that is spread over several. They go before the first, which makes its agent see
 * the session. `settled` has the paths that this restore has dealt with, since sessions can share a file.
 */
export async function restoreSpread(
  writing: Writing,
  spread: Spread,
  part: DocumentWatermark,
  settled: Set<string>,
): Promise<void> {
  const { ingestion, restoration, location, move, outdated } = writing
  const { missing, force, dryRun } = restoration.options
  const first = fullPath(location)
  let isJournaled = false
  const masks = await masksOfPart(ingestion.log.db, part.sessionId)
  const asMasked = async (value: unknown): Promise<string> => stringifyExact(await maskedValue(masks, value, true))

  const own = outdated[0] && spread.write(await itemsToWrite(writing, outdated[0]), withSlashes(first))

  async function write(name: string, path: string, value: unknown): Promise<Outcome | undefined> {
    if (!staysInside(path, location.root))
      return { conflict: `It leads out of ${location.root}, so it was not written.` }
    if (isPulled(part.host) && !spread.mayHave(name))
      return {
        conflict: 'It came from another machine, and is no place for a part of a session, so it was not written.',
      }
    const stamp = currentStamp(path)
    if (stamp && missing) return undefined
    if (stamp) {
      const found = lstatSync(path).isFile() ? orNothing(openWholeFile(path, ingestion.log).json) : undefined
      if (found !== undefined && (await asMasked(found)) === stringifyExact(value)) return 'unchanged'
      const isOutdated =
        found !== undefined && own?.has(name) && (await asMasked(found)) === stringifyExact(own.get(name))
      if (!force && !isOutdated) return DIFFERS
      if (found === undefined || (first !== part.path && !location.pulledFor) || !statsOf(first)) return CANNOT_BE_KEPT
      await checkReplaceable(path)
    }
    if (dryRun) return 'restored'
    if (stamp && !isJournaled) await keepTarget(writing)
    isJournaled ||= stamp !== undefined
    const isWritten = await writeFileSafely(path, [asJsonFile(value)], stamp, stamp ? checkReplaceable : undefined)
    return isWritten ? 'restored' : CHANGED_MEANWHILE
  }

  for (const [name, value] of spread.write(
    move(part.sessionId, await itemsToWrite(writing, part)),
    withSlashes(first),
  )) {
    const path = join(dirname(first), name)
    if (settled.has(path)) continue
    settled.add(path)
    const outcome = await write(name, path, value).catch((error): Outcome => ({ conflict: faultOfFile(error) }))
    if (outcome) noteOutcome(restoration.report, path, outcome)
  }
  // Otherwise what was replaced would now be "the files as last synced".
  if (isJournaled) await ingestTarget(writing)
}
