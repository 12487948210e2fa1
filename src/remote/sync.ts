import { setTimeout as sleep } from 'node:timers/promises'
import type { Commit } from '../log/commit.js'
import { lastPosition } from '../log/event-queries.js'
import type { Log } from '../log/log.js'
import { JournalError, throwIfAborted, toJournalError } from '../model/journal-error.js'
import type { WorkOptions } from '../model/progress.js'
import { isBucket, type Place } from '../recovery/places/place.js'
import { asSoleHolder, type SoleHolder } from '../sessions/sole-holder.js'
import { removeAbandoned } from '../sources/write-file.js'
import { isPast, leftToCopy, newCopies, Overtaken, takeNewName, whileClaimed } from './copies.js'
import {
  checkIsThere,
  folderOf,
  listMachines,
  type Machine,
  openRemote,
  type RemoteWarning,
  warningOf,
  wrongKeyAmong,
} from './machines.js'
import { hasNews, pull } from './pull.js'
import { hasLost, isIntact, newsAfter, push, reliedOn, type Survey } from './push.js'
import { noteRemote, type RemoteSetting, requireRemote, START, writerOf } from './setting.js'
import { takenUpTo } from './take-in.js'

const DUTY = { owner: '\u0001remote', key: 'sync', name: 'the sync with the remote' }
const TURN_POLL_MS = 100

export interface RemoteSyncReport {
  /** How many of this machine's events were sent, and how many of the others' were taken in. */
  pushed: number
  pulled: number
  warnings: RemoteWarning[]
}

type SyncOptions = WorkOptions & { signal: AbortSignal; onlyPushes?: boolean }

export async function survey(remote: Place, writer: string): Promise<Survey> {
  const machines = await listMachines(remote)
  const folder = folderOf(writer)
  const own = machines.find((machine) => machine.folder === folder) ?? { folder, place: remote.within(folder) }
  const wrongKey = wrongKeyAmong([own])
  if (wrongKey) throw wrongKey
  return { writer, own, others: machines.filter((machine) => machine !== own) }
}

export function warningsOf(others: readonly Machine[]): RemoteWarning[] {
  return others.flatMap((machine) => (machine.problem ? warningOf(machine, machine.problem) : []))
}

/** With nothing to do it takes no lock, and writes neither there nor here. A failure is kept for `status`. */
export async function syncRemote(log: Log, options: SyncOptions): Promise<RemoteSyncReport> {
  const seen = await requireRemote(log.db)
  try {
    const found = await survey(await openRemote(seen.path, options.signal), writerOf(log, seen))
    if (await isIdle(log, seen, found)) return { pushed: 0, pulled: 0, warnings: warningsOf(found.others) }
    return await inTurn(log, options.signal, async (holder) => {
      const setting = await requireRemote(log.db)
      const isFresh = JSON.stringify(setting) === JSON.stringify(seen)
      const now = isFresh ? found : await survey(await openRemote(setting.path, options.signal), writerOf(log, setting))
      return exchangeAsAnyCopy(log, setting, now, holder, { ...options, signal: holder.signal })
    })
  } catch (error) {
    const { code, message } = toJournalError(error)
    if (!options.signal.aborted && !['lease_lost', 'journal_busy'].includes(code) && message !== seen.detail.error) {
      const decide = (commit: Commit): Promise<void> => noteRemote(commit, seen.path, { error: message })
      await log.submit({ bytes: 0, decide }).catch(() => undefined)
    }
    throw error
  }
}

async function isIdle(log: Log, setting: RemoteSetting, found: Survey): Promise<boolean> {
  const taken = await takenUpTo(log.db)
  if (setting.detail.error !== undefined || found.others.some((machine) => hasNews(machine, taken))) return false
  return (await lastPosition(log.db)) === setting.position && !(await needsRepair(setting, found))
}

async function needsRepair(setting: RemoteSetting, found: Survey): Promise<boolean> {
  const { pushed, relied } = setting.detail
  if (hasLost(found.others, relied) || hasLost(found.others, found.own.head?.omits ?? {})) return true
  return !(await isIntact(found, pushed))
}

/** A journal that finds another copy's work in its backup goes on under a new name, and pulls the old one. */
async function exchangeAsAnyCopy(
  log: Log,
  setting: RemoteSetting,
  found: Survey,
  holder: SoleHolder,
  options: SyncOptions,
): Promise<RemoteSyncReport> {
  const copies = options.onlyPushes ? [] : newCopies(log, found.others, await takenUpTo(log.db))
  const report: RemoteSyncReport = { pushed: 0, pulled: 0, warnings: copies }
  for (let [current, now] = [setting, found]; ; ) {
    try {
      await exchange(log, current, now, holder, options, report)
      return report
    } catch (error) {
      if (!(error instanceof Overtaken)) throw error
    }
    await takeNewName(log, current, current === setting ? now.others : [], holder)
    report.warnings = [leftToCopy(found.own)]
    current = await requireRemote(log.db)
    now = await survey(await openRemote(current.path, options.signal), writerOf(log, current))
  }
}

async function exchange(
  log: Log,
  setting: RemoteSetting,
  found: Survey,
  holder: SoleHolder,
  options: SyncOptions,
  report: RemoteSyncReport,
): Promise<void> {
  const { db } = log
  const { own, others } = found
  if (own.head && !(await isPast(db, own.head))) throw new Overtaken()

  // The backup may grow to the same length again, with other events. Forgetting the last push brings on a repair.
  async function onDiverged(writer: string, position: number): Promise<void> {
    if (position <= (setting.detail.carried?.[writer] ?? 0)) return
    const carried = { ...setting.detail.carried, [writer]: position }
    await holder.commit((commit) => noteRemote(commit, setting.path, { carried, pushed: START }))
    setting = await requireRemote(db)
  }

  // Whatever keeps the others' events out, this machine's own are still to be made safe.
  const [intake] = await Promise.allSettled([pull(log, options.onlyPushes ? [] : others, { ...options, onDiverged })])
  throwIfAborted(options.signal)
  if (intake.status === 'fulfilled') report.pulled += intake.value.pulled

  const isBroken = await needsRepair(setting, found)
  const news = await newsAfter(db, isBroken ? (own.head?.position ?? 0) : setting.position, others)
  let { pushed } = setting.detail
  if (isBroken || news.needsPush) {
    await checkIsThere(setting.path)
    if (!isBucket(setting.path)) removeAbandoned(own.place.location)
    const place = fenced(own.place, setting.path, holder)
    // A claim is taken back even out of turn.
    const { position, hash } = await whileClaimed(log, { ...own.place, put: place.put }, holder, () =>
      push(log, { ...found, own: { ...own, place } }, setting.detail.carried, options),
    )
    pushed = { position, hash }
    news.own += (await newsAfter(db, news.position, others, position)).own
  }
  const position = Math.max(news.position, pushed.position)
  const relied = reliedOn(others, setting.detail.relied)
  await holder.commit((commit) =>
    noteRemote(commit, setting.path, { position, pushed, relied, syncedAt: commit.now, error: undefined }),
  )
  if (intake.status === 'rejected') throw intake.reason
  report.pushed = news.own
  report.warnings.push(...warningsOf(others), ...intake.value.warnings)
}

/** Two pushes at once would each delete the other's new segments. A dead process's turn is over at once. */
export async function inTurn<T extends object>(
  log: Log,
  signal: AbortSignal,
  work: (holder: SoleHolder) => Promise<T>,
): Promise<T> {
  for (const end = performance.now() + log.limits.lockWaitMs; performance.now() < end; ) {
    const result = await asSoleHolder(log, DUTY, signal, work)
    if (result) return result
    await sleep(TURN_POLL_MS, undefined, { signal })
  }
  throw new JournalError('journal_busy', 'Another process is syncing with the remote. Wait for it, or stop it.')
}

/** A process that was paused until another took its turn must not write on, nor one whose drive has gone. */
function fenced(place: Place, remote: string, holder: SoleHolder): Place {
  const check = (): Promise<void> => holder.commit(() => undefined).then(() => checkIsThere(remote))
  return {
    ...place,
    put: (name, content) => check().then(() => place.put(name, content)),
    delete: (name) => check().then(() => place.delete(name)),
  }
}
