import { existsSync, readFileSync } from 'node:fs'
import { join, normalize, posix } from 'node:path'
import { DAY_MS } from '../../model/check.js'
import { ensure } from '../../model/ensure.js'
import { orNothing } from '../../model/or-nothing.js'
import { shellWord } from '../../model/shell-word.js'
import { namesIn } from '../../sources/paths.js'
import type { Warning } from '../../sources/report.js'
import type { RestoredFile } from '../agent.js'
import { isBlank } from './blank-chats.js'
import { cwdOf, folderNameOf, hashOf, MARKER, placeOf } from './projects.js'
import { cleanUpOf } from './retention.js'

const CHAT = /\/chats\/session-[^/]+\.jsonl?$/
/** In a message's text, the quotes would be escaped. */
const LAST_UPDATED = /"lastUpdated": ?"([^"]+)"/g

/** What stands between restored chats and a resume. Their bytes stay as they were, so the person must act. */
export function adviseOn(files: readonly RestoredFile[]): Warning[] {
  const chats = files.filter(({ path }) => CHAT.test(path))
  return [...aboutCleanUp(chats), ...chats.flatMap(aboutOldFolder)]
}

/** One warning for each file of settings that must change. */
function aboutCleanUp(chats: readonly RestoredFile[]): Warning[] {
  const due = new Map<string, string[]>()
  const counts = new Map<string, number>()
  for (const { path, cwd } of chats) {
    const { settings, maxAgeMs = Number.POSITIVE_INFINITY, maxCount } = cleanUpOf(path, cwd) ?? {}
    if (settings === undefined) continue
    const folder = posix.dirname(path)
    const count = ensure(counts, folder, () => namesIn(folder).filter((name) => name.startsWith('session-')).length)
    // The next start adds a chat, and may not be today.
    const isOld = Date.now() - lastUpdatedOf(path) > maxAgeMs - Math.min(DAY_MS, maxAgeMs / 2)
    const endangersOthers =
      isBlank(path) && namesIn(folder).filter((name) => name.endsWith(path.slice(path.lastIndexOf('-')))).length > 1
    if (isOld || endangersOthers || (maxCount !== undefined && count >= maxCount))
      ensure(due, settings, () => []).push(path)
  }
  return Array.from(due, ([settings, [path = '', ...others]]) => ({
    kind: 'before_resume',
    path: normalize(path),
    message:
      `Gemini CLI deletes old chats when it starts, and this one ${others.length > 0 ? `and ${others.length} more are` : 'is'} due. ` +
      `Before you start it, set general.sessionRetention.enabled to false in ${settings}: ` +
      '{ "general": { "sessionRetention": { "enabled": false } } }',
  }))
}

function lastUpdatedOf(path: string): number {
  const text = orNothing(() => readFileSync(path, 'latin1')) ?? ''
  const times = Array.from(text.matchAll(LAST_UPDATED), ([, time = '']) => Date.parse(time))
  return (path.endsWith('.json') ? times[0] : times.at(-1)) ?? Number.NaN
}

/** Gemini CLI copies a folder with a hash for a name to the project's new one, but only while that is empty. */
function aboutOldFolder({ path }: RestoredFile): Warning[] {
  const [place, cwd] = [placeOf(path), cwdOf(path)]
  if (!place || cwd === undefined || place.name !== hashOf(cwd)) return []
  const named = join(place.projects, folderNameOf(place.projects, cwd))
  const isFound = [place.below, `${place.below}l`].some((below) => existsSync(join(named, below)))
  if (isFound || namesIn(named).every((name) => name === MARKER)) return []
  const message = `Gemini CLI no longer looks in this folder. Run: session-journal restore --map ${shellWord(`${cwd}=${cwd}`)}`
  return [{ kind: 'before_resume', path: normalize(path), message }]
}
