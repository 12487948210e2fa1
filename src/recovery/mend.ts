import { type DocumentState, type DocumentWatermark, itemsOf } from '../../projections/documents.js'
import { getSession, sessions } from '../../projections/sessions.js'
import type { SourceState } from '../../projections/sources.js'
import { listWatermarks, watermarks } from '../../projections/watermarks.js'
import { finishErasures } from '../erasure/apply-masks.js'
import type { Commit } from '../log/commit.js'
import { eventAt, type LogReader } from '../log/event-queries.js'
import { bodyOf, decodeEvent, NO_PAYLOAD, noneIfDamaged } from '../log/event-row.js'
import type { Log } from '../log/log.js'
import { planStream } from '../log/replacements.js'
import type { DocumentChange } from '../model/document.js'
import type { LostRange } from '../model/event.js'
import { sessionOfStream } from '../model/ids.js'
import { defined } from '../model/json.js'
import type { SessionChange } from '../model/session-info.js'
import { appendTombstones, finishPurges } from '../sessions/lifecycle/purge.js'
import { submit } from '../sessions/session-command.js'
import { sessionWrite } from '../sessions/session-write.js'
import { digestOfItems } from '../sources/stores/documents/plan-change.js'
import { storedItems, streamOf } from '../sources/stores/documents/stored-items.js'
import { FileHistories } from '../sources/stores/files/file-histories.js'
import { SourceWriter } from '../sources/stores/files/source-writer.js'
import { PLANNED } from './event-source.js'
import type { Losses } from './losses.js'
import type { Removals } from './removals.js'

/** For a session whose beginning is lost. */
export const STUB_LABEL = {
  title: 'Recovered session (its beginning is lost)',
  titleSource: 'auto',
  addTags: ['recovered-stub'],
} satisfies SessionChange

/** Appends what makes a recovered journal work in spite of its gaps. Gives the warnings. */
export async function mendSessions(
  log: Log,
  removals: Removals,
  losses: Losses,
  lost: readonly LostRange[],
  signal: AbortSignal,
): Promise<string[]> {
  const purged = [...removals.purged].flatMap((stream) => sessionOfStream(stream) ?? [])
  const run = (decide: (commit: Commit) => Promise<unknown>): Promise<unknown> => log.submit({ bytes: 0, decide })

  for (const sessionId of purged) {
    await run(async (commit) => {
      const { session, emit } = await sessionWrite(commit, sessionId)
      if (session?.status !== 'purged') await emit({ type: 'session.purged', payload: NO_PAYLOAD })
      // The content was never written here, so there is nothing to scrub.
      commit.rows.delete(watermarks(), sessionId, 'purge')
    })
  }
  await run(async (commit) => {
    // A fork is hidden until its last event, and that may be among the lost.
    for (const { sessionId, origin } of await commit.rows.find(sessions, (eb) => eb('status', '=', 'forking'))) {
      if (lost.some(({ to }) => to > origin))
        await (await sessionWrite(commit, sessionId)).emit({ type: 'session.forked', ...bodyOf({}) })
    }
  })
  // A purge takes a session's subagents too, but the inputs may have lost their tombstones. This comes after the forks
  // are finished, since one that is still hidden would go with its parent.
  for (const sessionId of purged) await submit({ log, sessionId }, {}, appendTombstones())
  await finishPurges(log, signal)
  for (const plan of removals.owedPlans())
    await run((commit) => commit.emit({ stream: planStream(undefined), type: PLANNED, ...bodyOf(plan) }))
  await finishErasures(log, signal)
  if (lost.length === 0) return []

  await run(async (commit) => {
    for (const sessionId of losses.lostTheirStart) {
      const session = await getSession(commit.rows, sessionId)
      if (!session || session.status === 'purged' || session.tags.includes(STUB_LABEL.addTags[0] as string)) continue
      const isNamed = session.titleSource === 'auto' || session.titleSource === 'manual'
      await (await sessionWrite(commit, sessionId)).emit({
        type: 'session.updated',
        ...bodyOf(isNamed ? { addTags: STUB_LABEL.addTags } : STUB_LABEL),
      })
    }
  })
  const lostMedia = Array.from(
    losses.lostMedia,
    ([sessionId, events]) =>
      `A lost event of "${sessionId}" stored media for ${events} of the later ones. They are kept, with a note in its place.`,
  )
  return [
    ...lostMedia,
    ...(await retireBrokenSources(log, [...losses.lostAnEvent])),
    ...(await resetBrokenDocuments(log)),
  ]
}

/** A file with a hole cannot be verified. Once its source is retired, the next sync takes the file afresh. */
async function retireBrokenSources(log: Log, sessionIds: readonly string[]): Promise<string[]> {
  const warnings: string[] = []
  const histories = new FileHistories(log.db)
  for (const sessionId of sessionIds) {
    for (const source of await listWatermarks<SourceState>(log.db, 'source', { sessionIds: [sessionId] })) {
      if (await histories.extentsOf(source).catch(noneIfDamaged)) continue
      await SourceWriter.write(log, source, (writer) => writer.retire({ broken: true }))
      warnings.push(
        `Part of ${source.path} is lost, so it cannot be restored. If the file is still there, the next sync journals it again.`,
      )
    }
  }
  return warnings
}

/** Makes the next sync store afresh each document that the log no longer adds up to. Gives a warning for each. */
async function resetBrokenDocuments(log: Log): Promise<string[]> {
  const warnings: string[] = []
  for (const part of await listWatermarks<DocumentState>(log.db, 'document')) {
    if (part.detail.broken || (await isWhole(log, part))) continue
    await reset(log, part)
    const whose = part.sessionId && ` of "${part.sessionId}"`
    warnings.push(
      `Records${whose} in ${part.path} are lost. If the file still has them, the next sync journals them again.`,
    )
  }
  return warnings
}

async function isWhole(reader: LogReader, part: DocumentWatermark): Promise<boolean> {
  const items = await storedItems(reader, part).catch(noneIfDamaged)
  const { digest } = part.detail
  return items !== undefined && (digest === undefined || digest === digestOfItems(items))
}

async function reset(log: Log, { sessionId, position, detail }: DocumentWatermark): Promise<void> {
  const { document, path, generation, host, root } = detail
  const last = decodeEvent(await eventAt(log.db, position), log.formats)
  if (last.type !== 'document.changed') return
  const header = { document, path, format: last.header.format, generation }
  // No value has an empty hash, so each counts as changed.
  const items = (await itemsOf(log.db, sessionId))
    .filter((row) => row.document === document && !row.removed)
    .map(({ item, at, message }) =>
      defined({ key: item, hash: '', at: at ?? undefined, message: message ?? undefined }),
    )
  const content = bodyOf({ items, broken: true } satisfies DocumentChange)
  const draft = {
    stream: streamOf(sessionId),
    sessionId: sessionId || undefined,
    header,
    meta: { host, root },
    ...content,
  }
  await log.submit({
    bytes: 0,
    want: (commit) => commit.wantStream(draft.stream),
    decide: (commit) => commit.emit({ ...draft, type: 'document.changed' }),
  })
}
