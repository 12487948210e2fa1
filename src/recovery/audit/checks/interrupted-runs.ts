import { listRuns, type RunRow } from '../../../../projections/runs.js'
import { findSession } from '../../../../projections/session-queries.js'
import { type Finding, type Inspection, note, repairable, run } from '../finding.js'

const PAGE_RUNS = 500

export async function* interruptedRuns({ log: { db }, runs, pause }: Inspection): AsyncGenerator<Finding> {
  const sweep = (): Promise<number> => runs.sweep()
  for (const { run: open, live } of await runs.census()) {
    const problem = `The owner of the run "${open.key}" is gone, and its text is in no message yet.`
    if (!live) yield repairable('interrupted_run', { sessionId: open.sessionId }, problem, sweep)
  }

  const pageBefore = (last?: RunRow): Promise<RunRow[]> =>
    listRuns(db, { status: 'interrupted', before: last?.position }, PAGE_RUNS)
  for (let page = await pageBefore(); page.length > 0; page = await pageBefore(page.at(-1))) {
    for (const { sessionId, key, endedAt } of page) {
      const session = await findSession(db, sessionId)
      if (session?.status !== 'active' || session.lastRecordedAt > (endedAt ?? 0)) continue
      const problem = `The run "${key}" was interrupted, and the session has not gone on since.`
      yield note('interrupted_answer', { sessionId }, `${problem} ${run('show', sessionId)}`)
    }
    await pause()
  }
}
