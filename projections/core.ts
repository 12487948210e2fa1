import type { LogEvent } from '../src/model/event.js'
import { ownStream, sessionOfStream } from '../src/model/ids.js'
import type { Projection, Rows } from '../src/model/projection.js'
import { precedenceOf, withoutOutdated } from './copies.js'
import { foldDocument, items } from './documents.js'
import { foldLifecycle, metadata, tags } from './lifecycle.js'
import { foldOffload, isOffload } from './offloads.js'
import { foldSink, sinkStream } from './outbox.js'
import { forgetErrors } from './pacing.js'
import { foldReceipt, receipts } from './receipts.js'
import { foldRoute, forgetRoutes, routes } from './routes.js'
import { foldRun, runs } from './runs.js'
import { foldSession, getSession, newSession, sessions } from './sessions.js'
import { foldRoot, foldSource, wantSource } from './sources.js'
import { transcript } from './transcript.js'
import { foldTranscript, wantMessages } from './transcript-fold.js'
import { dropLines } from './transcript-states.js'
import { foldUsage, usage, wantCalls } from './usage.js'
import { watermarks } from './watermarks.js'

/**
 * The read models that every commit folds, under one watermark. They are never behind, and a rebuild leaves them in
 * use until it swaps, so commands decide on them: the log needs no second copy of each message's identity.
 */
export const core: Projection = {
  name: 'core',
  version: 1,
  tables: [sessions, metadata, tags, transcript, usage, runs, routes, receipts, items, watermarks()],

  want(rows, event): void {
    const sessionId = sessionOfStream(event.stream)
    if (sessionId === undefined) return
    rows.want(sessions, sessionId, '')
    wantSource(rows, event)
    wantMessages(rows, sessionId, event.decoded?.entries ?? [])
    wantCalls(rows, sessionId, event.decoded?.entries ?? [])
  },

  async fold(rows, event): Promise<void> {
    const sessionId = sessionOfStream(event.stream)
    // An erased switch still took its route away from the session before.
    if (event.stream.startsWith(ownStream('route', ''))) await foldRoute(rows, event)
    if (event.erased) return
    if (sessionId !== undefined) await foldIntoSession(rows, sessionId, event)
    else if (event.stream.startsWith(ownStream('run', ''))) await foldRun(rows, event)
    else if (event.stream.startsWith(sinkStream(''))) await foldSink(rows, event)
    else if (event.type === 'document.changed') await foldDocument(rows, undefined, event)
    else if (event.type === 'source.registered') foldRoot(rows, event)
    else if (isOffload(event)) await foldOffload(rows, event)
    foldReceipt(rows, event)
  },
}

async function foldIntoSession(rows: Rows, sessionId: string, event: LogEvent): Promise<void> {
  const startsAfresh = event.type === 'session.purged' || event.type === 'session.fork_started'
  if (startsAfresh) for (const table of core.tables) await rows.clear(table, sessionId)
  if (event.type === 'session.purged') await foldPurge(rows, sessionId, event)
  const session = (await getSession(rows, sessionId)) ?? newSession(sessionId, event)
  if (event.type === 'document.changed') await foldDocument(rows, session, event)
  const source = event.type === 'document.changed' ? undefined : await foldSource(rows, sessionId, event)
  const precedence = await precedenceOf(rows, session, event, source)
  const news = await withoutOutdated(rows, sessionId, event, precedence)
  foldSession(session, news)
  if (event.type.startsWith('session.')) await foldLifecycle(rows, session, event)
  await foldTranscript(rows, session, event, precedence)
  if (event.type === 'source.retired' && source?.displaced) await dropLines(rows, session, source.source, 1)
  await foldUsage(rows, session, news)
  // A session that only ever stood in for one file, whose first line has now named another.
  const wasStandIn = event.type === 'source.released' && session.sourceCount === 1 && session.lastOrdinal === 0
  if (wasStandIn) rows.delete(sessions, sessionId, '')
  else rows.put(sessions, session)
}

/** The watermark stands until the session's bytes are gone from the disk, so that a boot can finish the work. */
async function foldPurge(rows: Rows, sessionId: string, { position }: LogEvent): Promise<void> {
  await forgetRoutes(rows, sessionId)
  await forgetErrors(rows, sessionId)
  rows.put(watermarks(), { sessionId, key: 'purge', kind: 'purge', position, host: null, path: null, detail: null })
}
