import { throwIfAborted } from '../../model/journal-error.js'
import type { Database } from '../../model/projection.js'
import { keptEvents } from './stage.js'
import { STANDING, type Standing } from './wal-history.js'

interface StagedCommit {
  id: string
  start: number
  end: number
  standing: Standing
}

/**
 * Decides which of the commits that only the WAL holds did complete, and returns those left in doubt. The positions of
 * one that did not are given out again, and the next commit overwrites it from the front: the earlier in the WAL wins.
 */
export async function keepCommits(stage: Database, signal?: AbortSignal): Promise<StagedCommit[]> {
  const undecided = stage.selectFrom('commits').select(['id', 'start', 'end', 'standing']).where('kept', '=', 0)
  const doubtful: StagedCommit[] = []
  let fork = Number.POSITIVE_INFINITY
  for (const commit of await undecided.orderBy('frame').orderBy('start').execute()) {
    throwIfAborted(signal)
    // Whatever followed a commit that was replaced is of the same abandoned history.
    if (commit.end >= fork || (await isReplaced(stage, commit))) fork = Math.min(fork, commit.start)
    else if (await didComplete(stage, commit))
      await stage.updateTable('commits').set({ kept: 1 }).where('id', '=', commit.id).execute()
    else doubtful.push(commit)
  }
  return doubtful
}

async function isReplaced(stage: Database, { start, end }: StagedCommit): Promise<boolean> {
  const before = stage.selectFrom('commits').select('end').where('kept', '=', 1).where('start', '<=', end)
  const nearest = await before.orderBy('start', 'desc').limit(1).executeTakeFirst()
  return nearest !== undefined && nearest.end >= start
}

async function didComplete(stage: Database, { id, start, end, standing }: StagedCommit): Promise<boolean> {
  if (standing === STANDING.committed) return true
  const rows = await stage
    .selectFrom('events')
    .select(['stream', 'sequence', 'hash'])
    .where('position', '>=', start)
    .where('position', '<=', end)
    .where('commitId', '=', id)
    .execute()
  // The next event of a stream names the one that really came before it.
  for (const { stream, sequence, hash } of rows) {
    const next = keptEvents(stage)
      .select('previousHash')
      .where('stream', '=', stream)
      .where('sequence', '=', sequence + 1)
    const successor = await next.executeTakeFirst()
    if (successor) return hash === successor.previousHash
  }
  // Such a write may not have been acknowledged, but it is whole, and a retry of it is safe.
  return standing === STANDING.marked && rows.length === end - start + 1
}
