import { descendantsOf } from '../../projections/session-queries.js'
import { checkOptions, is } from '../model/check.js'
import { invalidInput } from '../model/journal-error.js'
import { defined } from '../model/json.js'
import { backupsWith, filesAndSinksOf, type PurgeResult } from '../sessions/lifecycle/purge.js'
import { type SessionTarget, submit } from '../sessions/session-command.js'
import { applyMasks } from './apply-masks.js'
import { MessageSearch } from './message-search.js'

export interface EraseMessagesOptions {
  /** Of messages on any branch, 1,000 at most. */
  messageIds: string[]
  signal?: AbortSignal
}

export interface EraseMessagesResult extends PurgeResult {
  /** How many messages were named. */
  count: number
  /** The ids of those that keep some content, since their format needs it to be read. */
  unmasked?: string[]
}

const MOST_MESSAGES = 1000

export async function eraseMessages(
  target: SessionTarget,
  options: EraseMessagesOptions,
): Promise<EraseMessagesResult> {
  checkOptions(options, { messageIds: is.texts, signal: is.signal })
  const ids = [...new Set(options.messageIds)]
  if (ids.length === 0 || ids.length > MOST_MESSAGES)
    throw invalidInput('messageIds must have from 1 to 1,000 ids of messages.')
  const { log, sessionId } = target
  // This command writes nothing. It makes the checks that a write to the session would.
  await submit(
    target,
    {},
    {
      when: ['active', 'archived', 'deleted'],
      leavesRunsAlone: true,
      describe: () => 'erase',
      repeated: () => undefined,
      decide: async () => undefined,
    },
  )

  return log.task(options.signal, async (signal) => {
    const search = new MessageSearch(log, sessionId, signal)
    const masks = await search.masksOf(ids)
    const { done, last } = await applyMasks(log, masks, signal)
    const { files, sinks } = await filesAndSinksOf(log, [sessionId])
    const forks = (await descendantsOf(log.db, sessionId, 'fork')).filter(({ status }) => status !== 'purged')
    const backups = await backupsWith(log.db, { from: masks[0]?.position ?? last, before: last })
    return defined<EraseMessagesResult>({
      count: ids.length,
      remaining: { files, forks: forks.map((fork) => fork.sessionId), sinks, backups },
      unmasked: search.unmasked.size > 0 ? [...search.unmasked] : undefined,
      pending: done ? undefined : true,
    })
  })
}
