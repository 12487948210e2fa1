import { basename, join } from 'node:path'
import { DAY_MS } from '../../model/check.js'
import { stampOf } from '../../model/source.js'
import { namesIn, statsOf } from '../../sources/paths.js'
import { bytesAt } from '../files.js'
import { settingsAt } from '../settings.js'
import type { SideFolders } from '../side-files.js'
import { claudeHome, claudeProjects } from './stores.js'

const DEFAULT_CLEANUP_DAYS = 30
const TAIL_BYTES = 65_536
const IN_HOME = /^(.*)\/(?:projects\/(?:[A-Za-z]-)?-[^/]*|file-history|tasks|todos|plans|image-cache|uploads)\//
const MEMORY = /\/(?:projects\/[^/]+\/memory|agent-memory)\//

export const claudeSideFolders: SideFolders = {
  agent: 'claude-code',
  transcripts: claudeProjects,
  homeName: '.claude',
  ofSessions: ['file-history', 'tasks', 'todos', 'plans', 'image-cache', 'uploads'],
  shared: ['tasks', 'plans', 'agent-memory'],
  list: (projects) =>
    new Map(
      namesIn(projects).flatMap((slug) =>
        namesIn(join(projects, slug))
          .filter((name) => name.endsWith('.jsonl'))
          .map((name) => [basename(name, '.jsonl'), join(projects, slug, name)]),
      ),
    ),
  isOf: (folder, name, transcript) =>
    folder === 'plans' && name.replace(/(-agent-.+)?\.md$/, '') === planNameOf(transcript),
}

const planNames = new Map<string, { stamp: string; name?: string }>()

/** A plan is named by the `slug` that its session's records carry from then on, so the transcript's end tells. */
function planNameOf(transcript: string): string | undefined {
  const stats = statsOf(transcript)
  if (!stats?.isFile()) return undefined
  const stamp = stampOf(stats)
  if (planNames.get(transcript)?.stamp !== stamp) {
    const tail = bytesAt(transcript, TAIL_BYTES, Math.max(0, stats.size - TAIL_BYTES))?.toString('latin1') ?? ''
    const name = [...tail.matchAll(/"slug": ?"([\w-]+)"/g)].at(-1)?.[1]
    // A match would keep the whole tail in memory.
    planNames.set(transcript, { stamp, name: name && Buffer.from(name).toString() })
  }
  return planNames.get(transcript)?.name
}

/** At its start, Claude Code removes all but memories once they are `cleanupPeriodDays` old. */
export function claudeRetention(path: string): number | undefined {
  if (MEMORY.test(path)) return undefined
  const settings = join(IN_HOME.exec(path)?.[1] ?? claudeHome(), 'settings.json')
  const days = settingsAt(settings).cleanupPeriodDays
  return (typeof days === 'number' && days > 0 ? days : DEFAULT_CLEANUP_DAYS) * DAY_MS
}
