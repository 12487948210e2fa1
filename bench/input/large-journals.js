import { equal } from 'node:assert/strict'
import { copyFileSync } from 'node:fs'
import { join } from 'node:path'
import { openJournal } from '../../dist/index.js'

const SMALL = 100_000
const MESSAGES_PER_SESSION = 100
const SESSIONS_AT_ONCE = 10

export const LONG_SESSION = 'long'
export const RARE_WORD = 'quokkaberry'
export const RARE_HITS = 10

async function fill(journal, transcripts, from, to, sessionAt = (at) => `session-${at}`) {
  for (let at = from; at < to; ) {
    const appends = []
    for (; appends.length < SESSIONS_AT_ONCE; at += MESSAGES_PER_SESSION)
      appends.push(journal.session(sessionAt(at)).append(transcripts.shortMessages(at, MESSAGES_PER_SESSION)))
    await Promise.all(appends)
  }
}

async function countMessages(journal) {
  let [count, cursor] = [0, undefined]
  do {
    const page = await journal.sessions({ limit: 500, cursor })
    for (const { messageCount } of page.items) count += messageCount
    cursor = page.nextCursor
  } while (cursor)
  return count
}

async function grow(file, messages, write) {
  const journal = await openJournal(file)
  await write(journal)
  await journal.close()
  // A boot with time to spare finishes whatever indexing is left.
  const reopened = await openJournal(file, { reconcile: { budgetMs: 3_600_000 } })
  equal(await countMessages(reopened), messages + RARE_HITS)
  await reopened.close()
}

/** A journal of 100,000 short messages, and a copy grown to 1,000,000, of which one session has 100,000. */
export async function largeJournals(folder, transcripts) {
  const [small, large] = [join(folder, 'small.db'), join(folder, 'large.db')]
  await grow(small, SMALL, async (journal) => {
    for (let hit = 0; hit < RARE_HITS; hit++)
      await journal.session(`rare-${hit}`).append({ role: 'user', content: `What is a ${RARE_WORD}?` })
    await fill(journal, transcripts, 0, SMALL)
  })
  copyFileSync(small, large)
  await grow(large, SMALL * 10, async (journal) => {
    await fill(journal, transcripts, SMALL, SMALL * 2, () => LONG_SESSION)
    await fill(journal, transcripts, SMALL * 2, SMALL * 10)
  })
  return { small, large }
}
