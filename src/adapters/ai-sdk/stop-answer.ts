import { setTimeout as sleep } from 'node:timers/promises'
import type { Journal } from '../../index.js'

const POLL_MS = 20
/** The owner hears of a cancel within a tenth of a second. One that is paused must not hold the chat up. */
const PATIENCE_MS = 5000

/** Cancels the latest answer, or the one before a run, and waits until its process has saved what it had. */
export async function stopAnswer(journal: Journal, sessionId: string, beforeRun?: string): Promise<void> {
  const { items } = await journal.runs({ sessionId })
  const latest = items[items.findIndex(({ id }) => id === beforeRun) + 1]
  if (!latest || latest.endedAt) return
  const run = journal.run(latest.id)
  await run.cancel()
  const deadline = performance.now() + PATIENCE_MS
  while ((await run.info())?.endedAt === undefined && performance.now() < deadline) await sleep(POLL_MS)
}
