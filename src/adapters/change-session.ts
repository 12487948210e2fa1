import type { Session } from '../index.js'
import { hasCode } from './keyed-session.js'

const ATTEMPTS = 100

/** Runs a read and the write that depends on it, again if another writer came between. */
export async function changeSession<Result>(
  session: Session,
  change: (guard: { expectedSequence: number }) => Promise<Result>,
): Promise<Result> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await change({ expectedSequence: (await session.info())?.sequence ?? 0 })
    } catch (error) {
      if (!hasCode(error, 'sequence_conflict') || attempt === ATTEMPTS) throw error
    }
  }
}
