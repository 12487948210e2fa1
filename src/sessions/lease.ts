import { threadId } from 'node:worker_threads'
import { checkOptions, is } from '../model/check.js'
import { digestOf, newId } from '../model/ids.js'
import { LONGEST_TIMER_MS } from '../model/limits.js'
import {
  checkLease,
  type Hold,
  hold,
  holders,
  keepAlive,
  LEASE_KEY,
  leaseIdFor,
  liveHold,
  whileHeld,
} from './holders.js'
import { thisProcess } from './process-identity.js'
import { keepWaitingText } from './runs/close-run.js'
import { type SessionTarget, submit } from './session-command.js'
import { WRITE_RULES, type WriteOptions } from './session-write.js'

const DEFAULT_TTL_MS = 30_000

/**
 * A repeat under its `idempotencyKey` gives the same lease while this process holds it, and otherwise fails with
 * `lease_lost`.
 */
export interface LeaseOptions extends WriteOptions {
  /** How long the holder may be silent before it loses the lease. 30 seconds by default. */
  ttlMs?: number
}

export async function acquireLease(
  { log, sessionId, ownsRun }: SessionTarget,
  options: LeaseOptions,
): Promise<{ leaseId: string; release(): Promise<void> }> {
  checkOptions(options, { ...WRITE_RULES, ttlMs: is.integer(1, LONGEST_TIMER_MS) })
  const { ttlMs = DEFAULT_TTL_MS, idempotencyKey } = options
  // A retry finds its own lease. Another process with the same key must not share it.
  const name =
    idempotencyKey === undefined ? newId() : digestOf(JSON.stringify([thisProcess(), threadId, idempotencyKey]))
  const holderId = leaseIdFor(name, log.tenant)
  const held: Hold = { sessionId, key: LEASE_KEY, holderId, ttlMs }
  await submit({ log, sessionId, ownsRun }, options, {
    when: ['new', 'forking', 'active', 'archived', 'deleted'],
    ignoresOthersLease: true,
    describe: () => `acquireLease ${ttlMs}`,
    repeated: (_, commit) => checkLease(commit, sessionId, holderId),
    async decide({ commit }): Promise<void> {
      // A commit whose answer was lost is run again, and finds its own hold.
      const isOurs = (await commit.rows.get(holders, sessionId, LEASE_KEY))?.holderId === holderId
      if (!isOurs) await checkLease(commit, sessionId, undefined)
      hold(commit, held)
    },
  })

  // Others may have written once it ran out, so it is never revived.
  const stop = keepAlive(log, held, async (commit) => {
    if (await liveHold(commit, sessionId, LEASE_KEY)) hold(commit, held)
    else commit.rows.delete(holders, sessionId, LEASE_KEY)
  })
  let released: Promise<unknown> | undefined
  const release = async (): Promise<void> => {
    stop()
    forget()
    released ??= whileHeld(log, held, async (commit) => {
      commit.rows.delete(holders, sessionId, LEASE_KEY)
      await keepWaitingText(commit, sessionId)
    })
    try {
      await released
    } catch (error) {
      released = undefined
      throw error
    }
  }
  const forget = log.beforeClosing(release)
  return { leaseId: held.holderId, release }
}
