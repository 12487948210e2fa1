import { existsSync, lstatSync, renameSync, unlinkSync } from 'node:fs'
import { asideOf, stampOf } from '../../model/source.js'
import { faultOfFile } from '../report.js'
import { recordOffloads } from '../stores/files/offload-marks.js'
import { howToJoin } from '../stores/files/split-files.js'
import type { Ingestion } from '../stores/store-kind.js'
import { currentStamp } from '../write-file.js'
import { cancelOffload, settle, whileOffloading } from './aside.js'
import type { Family, Member } from './families.js'
import { keepIf, keepOpen } from './keep.js'

const CHANGED = 'It changed during the offload.'

/**
 * Removes proved files, and loses no write. A file keeps its name until every check has passed and its removal is in
 * the log, so that whatever appears at the path afterwards is known as its second part. It is then set aside rather
 * than unlinked, for whoever opened it at the last moment: they either still have it open, or have closed it, and then
 * a write shows in its size or time. Hence the order of the checks.
 */
export async function removeFamilies(
  ingestion: Ingestion,
  families: readonly Family[],
  signal: AbortSignal,
): Promise<void> {
  const { log } = ingestion
  const aside = new Set<Member>()
  const forEachFile = (step: (file: Member) => string | undefined): void => {
    for (const family of families) keepIf(family, (file) => attempt(() => step(file)))
  }

  await keepOpen(families, ({ path }) => path)
  forEachFile(whyNotAside)
  const going = families.filter(({ obstacle }) => !obstacle)
  if (going.length === 0) return
  await whileOffloading(log, async () => {
    await recordOffloads(
      log,
      going.flatMap(({ files }) => files.flatMap(({ source }) => source ?? [])),
    )
    forEachFile(whyNotAside)
    forEachFile((file) => {
      renameSync(file.path, asideOf(file.location))
      aside.add(file)
      return undefined
    })
    await keepOpen(going, ({ location }) => asideOf(location))
    forEachFile((file) => (wasWritten(file) ? CHANGED : undefined))
    forEachFile((file) => {
      unlinkSync(asideOf(file.location))
      file.removed = true
      return undefined
    })

    for (const family of going) {
      for (const file of family.files) {
        const { path, location, source, removed } = file
        if (removed || !source) continue
        const isBack = await (aside.has(file)
          ? settle(ingestion, source, signal)
          : cancelOffload(log, source).then(() => true)
        ).catch(faultOfFile)
        if (isBack === true) continue
        const left = existsSync(asideOf(location))
          ? `The old one is at ${asideOf(location)} until a sync settles it. `
          : ''
        const reason = isBack || 'A new file took its place during the offload.'
        family.obstacle = { path, reason: `${reason} ${left}${howToJoin(source)}` }
      }
    }
  })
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
