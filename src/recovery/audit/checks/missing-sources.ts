import { existsSync } from 'node:fs'
import { basename, dirname } from 'node:path'
import type { DocumentState } from '../../../../projections/documents.js'
import type { SourceState } from '../../../../projections/sources.js'
import { listWatermarks } from '../../../../projections/watermarks.js'
import { DAY_MS } from '../../../model/age.js'
import { ensure } from '../../../model/ensure.js'
import { fullPath, modifiedAt } from '../../../model/source.js'
import { webuiBackup, webuiSession } from '../../../sources/documents/hermes-webui.js'
import { kindOf } from '../../../sources/documents/kinds.js'
import { turnJournalOwner } from '../../../sources/layouts/hermes.js'
import { withSlashes } from '../../../sources/layouts/layouts.js'
import { isDeleted, isOffloaded, tombstonesIn } from '../deletions.js'
import { type Finding, type Inspection, note, run, unsafe } from '../finding.js'
import { syncedFiles } from '../synced-files.js'
import { withoutPlace } from './archived-twins.js'

const CLAUDE_CODE_KEEPS_MS = 30 * DAY_MS

type Known = Partial<SourceState & DocumentState>

/** Nothing tells a lost file from one that a person removed, so only a person may put it back. */
export async function* missingSources(inspection: Inspection): AsyncGenerator<Finding> {
  const { log, pause } = inspection
  const known = await listWatermarks<Known>(log.db, ['source', 'document'], { host: log.hostScope })
  const tombstones = new Map<string, Promise<Set<unknown>>>()
  const paths = new Set(known.map(({ path }) => path as string))
  const present = new Set([...paths].filter(existsSync).map(withoutPlace))
  let newcomers: Set<string> | undefined

  for (const [index, { sessionId, path: file, detail }] of known.entries()) {
    await pause(index / known.length)
    const path = file as string
    if ((present.has(withoutPlace(path)) && !detail.absent) || isTransient(path, detail)) continue
    if ((await isDeleted(log, sessionId)) || (await isOffloaded(log, path))) continue
    if (detail.document && kindOf(detail.document) === webuiSession) {
      // A list that cannot be read, and a backup that is left, have findings of their own.
      const folder = dirname(path)
      const deleted = await ensure(tombstones, folder, () => tombstonesIn(log, folder).catch(() => new Set()))
      if (deleted.has(sessionId) || existsSync(`${path}.bak`)) continue
    }
    newcomers ??= await namesBeside(inspection, paths)
    // It has moved, and its new place is reported as behind.
    if (newcomers.has(basename(path)) && basename(path).includes(sessionId)) continue

    const subject = { sessionId, path }
    const remedy = `The journal holds it, and can put it back. ${run('restore', sessionId, ...(detail.absent ? ['--to', 'DIR'] : ['--missing']))}`
    if (detail.absent || hasExpired(detail))
      yield note('source_missing', subject, `The agent has cleared the session away. ${remedy}`)
    else yield unsafe('source_missing', subject, `The file is gone, perhaps on purpose. ${remedy}`)
  }
}

/** Its agent removes it in the ordinary course of things, or makes it again. */
function isTransient(path: string, { document }: Known): boolean {
  const kind = document === undefined ? undefined : kindOf(document)
  return kind?.isIndex || kind === webuiBackup || turnJournalOwner(withSlashes(path)) !== undefined
}

function hasExpired({ format, stat }: Known): boolean {
  return format === 'claude-code' && Date.now() - (modifiedAt(stat) ?? Date.now()) > CLAUDE_CODE_KEEPS_MS
}

/** The names of the files in synced folders that the journal does not know yet. */
async function namesBeside(inspection: Inspection, known: ReadonlySet<string>): Promise<Set<string>> {
  const names = new Set<string>()
  for await (const file of syncedFiles(inspection, /\.json/))
    if (!known.has(fullPath(file))) names.add(basename(file.path))
  return names
}
