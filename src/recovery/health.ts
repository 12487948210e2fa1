import { existsSync, statSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { core } from '../../projections/core.js'
import { lastRunEnd } from '../../projections/runs.js'
import { search } from '../../projections/search.js'
import { listWatermarks } from '../../projections/watermarks.js'
import { listSources } from '../log/cache.js'
import { type HostReader, type LogReader, type LogStorage, lastPosition } from '../log/event-queries.js'
import type { Log } from '../log/log.js'
import { pendingRefold } from '../log/pending-refold.js'
import { defined } from '../model/json.js'
import { stampOf } from '../model/source.js'
import type { Outbox } from '../outbox/outbox.js'
import type { SinkStatus } from '../outbox/status.js'
import { isStalled } from '../sessions/holders.js'
import { vacuumRequests } from '../sessions/lifecycle/vacuum.js'
import { type RunInfo, toRunInfo } from '../sessions/runs/run-handle.js'
import type { RunKeeper } from '../sessions/runs/run-keeper.js'
import { type BackupState, backupStates } from './backup/backup.js'

export interface Health {
  /** `degraded` while a projection is stalled, or a purge or an erasure is unfinished. A postponed vacuum degrades nothing. */
  status: 'ok' | 'degraded'
  /** That of the last event. */
  position: number
  /** The open runs whose owner is alive, so a crashed one never holds a restart up. */
  activeRuns: number
  runs: RunInfo[]
  oldestRunAgeSeconds: number | null
  /** `null` before any run has ended. */
  lastRunFinishedAt: string | null
  /** 0 while a run is active. */
  idleSecondsSinceLastRun: number | null
  watermarks: {
    /** One that is `superseded` belongs to a newer program, and cannot be read here. That degrades nothing. */
    projections: { name: string; position: number; lag: number; error?: string; superseded?: true }[]
    /** This machine's files. */
    sources: { known: number; behind: number; behindBytes: number; missing: number }
    /** Purged sessions whose bytes may still be on disk. */
    pendingPurges: number
    /** Since when the bytes of a purge or an erasure have waited for a vacuum. */
    vacuumPendingSince?: string
  }
  /** How far each backup is behind. */
  backups: BackupState[]
  outbox: SinkStatus[]
  /** `flag` is the `--journal …` by which the command reaches this journal, unless it is the default. */
  storage: { engine: string; location: string; flag?: string; bytes: number; walBytes?: number }
}

type ProjectionLag = Health['watermarks']['projections'][number]

export async function health(log: Log, keeper: RunKeeper, outbox: Outbox): Promise<Health> {
  await earlierWrites(log)
  const { db, engine } = log
  const active = (await keeper.openRuns()).filter(({ live }) => live).map(({ run }) => run)
  const [position, lastEnd, now] = [await lastPosition(db), await lastRunEnd(db), await engine.now()]
  const secondsSince = (time: number | undefined): number | null =>
    time === undefined ? null : Math.max(0, now - time) / 1000
  const projections = [...(await projectionLag(log, position)), ...(await refoldLag(log))]
  const sinks = await outbox.committedStatus()
  const [purges, requests] = [await listWatermarks(db, 'purge'), await vacuumRequests(db)]
  const pendingPurges = purges.length + requests.filter(({ detail }) => detail.after === 'purge').length
  const since = requests.reduce((first, { detail }) => Math.min(first, detail.requestedAt), Number.POSITIVE_INFINITY)
  const vacuumPendingSince = requests.length > 0 ? new Date(since).toISOString() : undefined
  const erasures = await listWatermarks(db, 'erasure')
  const isUnfinished = purges.length + erasures.length > 0 || requests.some(({ detail }) => !detail.postponed)

  return {
    status: isUnfinished || projections.some(isStalledProjection) ? 'degraded' : 'ok',
    position,
    activeRuns: active.length,
    runs: active.map(toRunInfo),
    oldestRunAgeSeconds: secondsSince(active.at(-1)?.startedAt),
    lastRunFinishedAt: lastEnd === undefined ? null : new Date(lastEnd).toISOString(),
    idleSecondsSinceLastRun: active.length > 0 ? 0 : secondsSince(lastEnd),
    watermarks: { projections, sources: await sourceLag(log), pendingPurges, ...defined({ vacuumPendingSince }) },
    backups: await backupStates(log),
    outbox: sinks,
    storage: {
      engine: engine.dialect,
      location: engine.location,
      ...defined({ flag: log.flag }),
      ...(await engine.storage()),
    },
  }
}

export function isStalledProjection({ error, superseded }: ProjectionLag): boolean {
  return error !== undefined && !superseded
}

const STALL_CHECK_MS = 100

/** Waits for them as any read does, unless a vacuum holds them up: a probe must not time out over that. */
async function earlierWrites(log: Log): Promise<void> {
  const settled = log.read(async () => true)
  while (!(await Promise.race([settled, sleep(STALL_CHECK_MS, false, { ref: false })])))
    if (await isStalled(log)) return
}

async function projectionLag({ db, followers, projector }: Log, head: number): Promise<ProjectionLag[]> {
  const positions = new Map([core, ...followers.all].map(({ name }) => [name, 0]))
  for (const { key, position } of await listWatermarks(db, 'projection'))
    positions.set(key.slice('projection:'.length), position)
  const problems = new Map<string, Pick<ProjectionLag, 'error' | 'superseded'>>()
  for (const projection of followers.all) {
    const newer = await projector.superseded(projection)
    const error = (newer ?? followers.failures.get(projection))?.message
    problems.set(projection.name, { error, superseded: newer && true })
  }
  return Array.from(positions, ([name, position]) =>
    defined({ name, position, lag: Math.max(0, head - position), ...problems.get(name) }),
  )
}

/** A refold's lag is the number of events that it has yet to pass. */
async function refoldLag(log: LogReader): Promise<ProjectionLag[]> {
  const lags: ProjectionLag[] = []
  for (const projection of [core, search]) {
    const refold = await pendingRefold(log, projection)
    if (!refold) continue
    const left = log.db
      .selectFrom('events')
      .where('stream', '>', refold.detail.after)
      .where('position', '<=', refold.position)
    const { count } = await left.select(log.db.fn.countAll().as('count')).executeTakeFirstOrThrow()
    const lag = Math.max(1, Number(count))
    lags.push({ name: `${projection.name} (refold)`, position: Math.max(0, refold.position - lag), lag })
  }
  return lags
}

async function sourceLag(log: LogStorage & HostReader): Promise<Health['watermarks']['sources']> {
  const lag = { known: 0, behind: 0, behindBytes: 0, missing: 0 }
  for (const { path, detail } of await listSources(log, { here: log })) {
    lag.known++
    const stats = existsSync(path as string) ? statSync(path as string, { throwIfNoEntry: false }) : undefined
    if (!stats) lag.missing++
    else if (stampOf(stats) !== detail.stat) {
      lag.behind++
      lag.behindBytes += Math.max(0, stats.size - detail.size)
    }
  }
  return lag
}
