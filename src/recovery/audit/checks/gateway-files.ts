import { readdirSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { asObject } from '../../../model/json.js'
import { fullPath } from '../../../model/source.js'
import { transcriptOwner } from '../../../sources/layouts/hermes.js'
import { withSlashes } from '../../../sources/layouts/layouts.js'
import { guarded } from '../failures.js'
import { type Finding, type Inspection, note, run } from '../finding.js'
import { readJson } from '../read-json.js'
import { syncedFiles } from '../synced-files.js'

/** Hermes' `sessions.json` lists only each chat's current session, so a file that it leaves out is history. */
export async function* gatewayFiles(inspection: Inspection): AsyncGenerator<Finding> {
  for await (const index of syncedFiles(inspection, /\/sessions\/sessions\.json$/))
    yield* guarded({ path: fullPath(index) }, unindexed(inspection, fullPath(index)))
}

async function* unindexed({ log }: Inspection, index: string): AsyncGenerator<Finding> {
  const current = new Set(
    Object.values(asObject(await readJson(log, index))).map((entry) => asObject(entry).session_id),
  )
  for (const name of readdirSync(dirname(index)).sort()) {
    const path = join(dirname(index), name)
    const sessionId = /^session_(.+)\.json$/.exec(name)?.[1] ?? transcriptOwner(withSlashes(path))
    if (sessionId === undefined || current.has(sessionId)) continue
    const advice = `It is no chat's current session, but history. To clear old files away safely: ${run('offload', '--older-than', '30d')}`
    yield note('unindexed_gateway_file', { sessionId, path }, advice)
  }
}
