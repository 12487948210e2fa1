import { existsSync } from 'node:fs'
import { sinkStream } from '../../../projections/outbox.js'
import { descendantsOf, findSession } from '../../../projections/session-queries.js'
import { type SessionRow, sessions } from '../../../projections/sessions.js'
import { listWatermarks } from '../../../projections/watermarks.js'
import type { Commit } from '../../log/commit.js'
import { scanEnvelopes } from '../../log/event-queries.js'
import type { Log } from '../../log/log.js'
import { RECOVERED, type RecoveredMeta } from '../../log/lost-ranges.js'
import { NO_PAYLOAD } from '../../log/payload.js'
import { checkOptions } from '../../model/check.js'
import { ownStream, sessionStream } from '../../model/ids.js'
import { fullPath, locationOf } from '../../model/source.js'
import { holders } from '../holders.js'
import { checkLease } from '../lease-fence.js'
import { type SessionDecision, type SessionTarget, submit } from '../session-command.js'
import { sessionWrite } from '../session-write.js'
import { WRITE_RULES, type WriteOptions } from '../write-guard.js'
import { finishPurges } from './erase.js'

export interface PurgeResult {
  /** Where copies of the content still are. */
  remaining: { files: string[]; forks: string[]; sinks: string[]; backups: string[] }
  /** The content can no longer be read, but a long reader kept its bytes on disk. The next purge or boot removes them. */
  pending?: true
}

export async function purge(target: SessionTarget, options: WriteOptions): Promise<PurgeResult> {
  checkOptions(options, WRITE_RULES)
  const { log, sessionId } = target
  await submit(target, options, bury())
  return log.task(undefined, async (signal) => {
    const done = await finishPurges(log, signal)
    return { remaining: await remainingCopies(log, sessionId), ...(done ? {} : { pending: true }) }
  })
}

/** Appends the tombstones of a session and its family, in one commit. From then on nothing of them is served or stored. */
export function bury(): SessionDecision<void> {
  return {
    when: ['active', 'archived', 'deleted', 'purged', 'forking'],
    leavesRunsAlone: true,
    bytes: 0,
    describe: () => 'purge',
    repeated: () => undefined,
    async decide(write): Promise<void> {
      const { commit } = write
      const family = await familyOf(commit, write.session as SessionRow)
      for (const { sessionId } of family.slice(1)) await checkLease(commit, sessionId, undefined)
      for (const member of family) {
        if (member.status === 'purged') continue
        const { emit } = member.sessionId === write.sessionId ? write : await sessionWrite(commit, member.sessionId)
        const header =
          member.parentId === null ? undefined : { parent: { id: member.parentId, relation: member.relation } }
        await emit({ type: 'session.purged', header, payload: NO_PAYLOAD })
        await commit.rows.clear(holders, member.sessionId)
      }
    },
  }
}

/** The session first, then its subagents, and the hidden copies that killed forks of them left. */
export async function familyOf({ rows }: Commit, session: SessionRow): Promise<SessionRow[]> {
  const family = new Map([[session.sessionId, session]])
  for (const { sessionId } of family.values()) {
    const children = await rows.find(sessions, (eb) => eb('parentId', '=', sessionId))
    for (const child of children.sort((a, b) => a.origin - b.origin)) {
      if (child.relation === 'subagent' || child.status === 'forking') family.set(child.sessionId, child)
    }
  }
  return [...family.values()]
}

export async function remainingCopies(log: Log, sessionId: string): Promise<PurgeResult['remaining']> {
  const files = new Set<string>()
  const forks: string[] = []
  const sinks = new Set<string>()
  for (const id of [sessionId, ...(await descendantsOf(log.db, sessionId, 'subagent')).map((row) => row.sessionId)]) {
    for await (const { header, meta } of scanEnvelopes(log.db, { stream: sessionStream(id) })) {
      const location = header && meta ? locationOf({ header: JSON.parse(header), meta: JSON.parse(meta) }) : undefined
      if (!location) continue
      const isElsewhere = log.hostScope !== undefined && log.hostScope !== location.host
      if (isElsewhere || existsSync(fullPath(location))) files.add(fullPath(location))
    }
    // A slice that was cut may have arrived, whether or not that was confirmed.
    for await (const { stream } of scanEnvelopes(log.db, { sessionId: id, type: 'sink.cut' }))
      sinks.add(stream.slice(sinkStream('').length))
    for (const fork of await descendantsOf(log.db, id, 'fork')) if (fork.status !== 'purged') forks.push(fork.sessionId)
  }
  const tombstone = (await findSession(log.db, sessionId))?.origin ?? 0
  const backups = (await listWatermarks(log.db, 'backup'))
    .filter(({ position }) => position < tombstone)
    .map(({ path }) => path as string)
  return {
    files: [...files],
    forks,
    sinks: [...sinks],
    backups: [...backups, ...(await recoveryInputs(log, sessionId))],
  }
}

/** What the journal was recovered from, since the session began. */
async function recoveryInputs({ db }: Log, sessionId: string): Promise<Set<string>> {
  const first = db
    .selectFrom('events')
    .select('position')
    .where('stream', '=', sessionStream(sessionId))
    .orderBy('position')
  const after = (await first.limit(1).executeTakeFirst())?.position
  const inputs = new Set<string>()
  for await (const { meta } of scanEnvelopes(db, { stream: ownStream('journal'), type: RECOVERED, after })) {
    for (const path of (JSON.parse(meta as string) as RecoveredMeta).inputs) if (existsSync(path)) inputs.add(path)
  }
  return inputs
}
