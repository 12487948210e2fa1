import { toJournalError } from '../../src/model/journal-error.js'
import type { Chance } from './chance.js'

/** What fuzz.test.ts has made for every target. */
export interface Seeds {
  /** Has `homes/<agent>` with each agent's sample, and `backup` and `journal.db` of a journal that has synced some. */
  folder: string
  /** By agent, the texts in its source and the literal parts of its patterns. */
  words: Record<string, string[]>
}

/** One case. It has an empty folder, which is also the home, and throws at a find. */
export type Case = (chance: Chance, home: string, index: number) => unknown

export type Target = (seeds: Seeds) => Case | Promise<Case>

/** Gives `undefined` for an error that the product means to give. */
export async function unlessRefused<T>(work: () => T | Promise<T>): Promise<T | undefined> {
  try {
    return await work()
  } catch (error) {
    const { code } = toJournalError(error)
    if (code === 'internal_error') throw (error as Error).cause ?? error
    return undefined
  }
}
