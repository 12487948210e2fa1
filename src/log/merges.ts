import { listWatermarks, watermarks } from '../../projections/watermarks.js'
import { ownStream } from '../model/ids.js'
import { codeOf, messageOf, throwIfAborted } from '../model/journal-error.js'
import { NO_PAYLOAD } from './event-row.js'
import { mergedHistory } from './fold-page.js'
import type { Log } from './log.js'

/**
 * Puts in order each session that got events beside others which their writer had not seen. One with a damaged event
 * stays as it is, and gets a message.
 */
export async function finishMerges(log: Pick<Log, 'db' | 'submit'>, signal?: AbortSignal): Promise<string[]> {
  const problems: string[] = []
  for (const { sessionId, key } of await listWatermarks(log.db, 'merge')) {
    throwIfAborted(signal)
    try {
      await log.submit({
        bytes: 0,
        isAlone: true,
        async decide(commit): Promise<void> {
          if (!(await commit.rows.get(watermarks(), sessionId, key))) return
          const history = mergedHistory(commit, sessionId, commit.nextPosition)
          const stream = ownStream('journal', 'merges')
          await commit.emit({ stream, sessionId, type: 'journal.merged', payload: NO_PAYLOAD, history })
        },
      })
    } catch (error) {
      if (codeOf(error) !== 'journal_corrupt') throw error
      problems.push(`The session "${sessionId}" keeps the order in which its events arrived. ${messageOf(error)}`)
    }
  }
  return problems
}
