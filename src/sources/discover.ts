import { listWatermarks } from '../../projections/watermarks.js'
import type { Log } from '../log/log.js'
import { type Place, standardPlaces } from './places.js'
import type { Warning } from './report.js'
import { isInside } from './scan.js'
import { realPathOf } from './walk.js'

/** Where discovery looked, and what was there. */
export interface Discovery extends Place {
  found: boolean
  /** How many of the journal's sessions have come from there. */
  sessions: number
}

/** The agents' folders that exist. One that lies in another is left to it, so that a restore keeps the layout. */
export function discoverFolders(warnings?: Warning[]): string[] {
  const folders = [...new Set(standardPlaces().flatMap(({ path }) => realPathOf(path, warnings) ?? []))]
  return folders.filter((folder) => !folders.some((other) => other !== folder && isInside(folder, other)))
}

export async function describePlaces(log: Log): Promise<Discovery[]> {
  const sources = await listWatermarks(log.db, ['source', 'document'], { host: log.hostScope })
  const places = standardPlaces().map((place) => ({ place, folder: realPathOf(place.path), ids: new Set<string>() }))
  // A profile lies in Hermes' home and is listed after it, so the last place to hold a file is the nearest.
  for (const { path, sessionId } of sources) {
    if (path && sessionId) places.findLast(({ folder }) => folder && isInside(path, folder))?.ids.add(sessionId)
  }
  return places.map(({ place, folder, ids }) => ({ ...place, found: folder !== undefined, sessions: ids.size }))
}
