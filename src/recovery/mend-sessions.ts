import { getSession, sessions } from '../../projections/sessions.js'
import type { SourceState } from '../../projections/sources.js'
import { listWatermarks, watermarks } from '../../projections/watermarks.js'
import type { Commit } from '../log/commit.js'
import type { Log } from '../log/log.js'
import type { LostRange } from '../log/lost-ranges.js'
import { bodyOf, NO_PAYLOAD } from '../log/payload.js'
import { sessionOfStream } from '../model/ids.js'
import { codeOf } from '../model/journal-error.js'
import type { SessionChange } from '../model/labels.js'
import { finishPurges } from '../sessions/lifecycle/erase.js'
import { bury } from '../sessions/lifecycle/purge.js'
import { submit } from '../sessions/session-command.js'
import { sessionWrite } from '../sessions/session-write.js'
import { FileHistories } from '../sources/file-histories.js'
import { Intake } from '../sources/intake.js'
import { SourceWriter } from '../sources/source-writer.js'
import type { Losses } from './losses.js'
import { resetBrokenDocuments } from './mend-documents.js'

/** For a session whose beginning is lost. */
export const STUB_LABEL = {
  title: 'Recovered session (its beginning is lost)',
  titleSource: 'auto',
  addTags: ['recovered-stub'],
} satisfies SessionChange

/** Appends what makes a recovered journal work in spite of its gaps. Gives what a person should know of that. */
export async function mendSessions(
  log: Log,
  purged: ReadonlySet<string>,
  losses: Losses,
  lost: readonly LostRange[],
  signal: AbortSignal,
): Promise<string[]> {
  const run = (decide: (commit: Commit) => Promise<unknown>): Promise<unknown> => log.submit({ bytes: 0, decide })

  for (const sessionId of [...purged].flatMap((stream) => sessionOfStream(stream) ?? [])) {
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
  // Only now, since a fork that is still hidden would go with its parent.
  await buryKin(log, [...purged], signal)
  if (lost.length === 0) return []

  await run(async (commit) => {
    for (const sessionId of losses.beheaded) {
      const session = await getSession(commit.rows, sessionId)
      if (!session || session.status === 'purged' || session.tags.includes(STUB_LABEL.addTags[0] as string)) continue
      const isNamed = session.titleSource === 'auto' || session.titleSource === 'manual'
      await (await sessionWrite(commit, sessionId)).emit({
        type: 'session.updated',
        ...bodyOf(isNamed ? { addTags: STUB_LABEL.addTags } : STUB_LABEL),
      })
    }
  })
  return [...(await retireBrokenSources(log, [...losses.harmed])), ...(await resetBrokenDocuments(log))]
}

/** A purge takes a session's subagents too, but the inputs may have lost their tombstones. */
async function buryKin(log: Log, streams: readonly string[], signal: AbortSignal): Promise<void> {
  for (const sessionId of streams.flatMap((stream) => sessionOfStream(stream) ?? []))
    await submit({ log, sessionId }, {}, bury())
  await finishPurges(log, signal)
}

/** A file with a hole cannot be verified. Once its source is retired, the next sync takes the file afresh. */
async function retireBrokenSources(log: Log, sessionIds: readonly string[]): Promise<string[]> {
  const warnings: string[] = []
  const histories = new FileHistories(log.db)
  for (const sessionId of sessionIds) {
    for (const source of await listWatermarks<SourceState>(log.db, 'source', { sessionIds: [sessionId] })) {
      const failure = await histories.extentsOf(source).then(
        () => undefined,
        (error) => error,
      )
      if (!failure) continue
      if (codeOf(failure) !== 'journal_corrupt') throw failure
      const intake = new Intake(log)
      SourceWriter.of(intake, source, () => undefined).retire({ broken: true })
      await intake.flush()
      warnings.push(
        `Part of ${source.path} is lost, so it cannot be restored. If the file is still there, the next sync journals it again.`,
      )
    }
  }
  return warnings
}
