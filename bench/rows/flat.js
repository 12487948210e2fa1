import { equal } from 'node:assert/strict'
import { rmSync } from 'node:fs'
import { openJournal } from '../../dist/index.js'
import { LONG_SESSION, largeJournals, RARE_HITS, RARE_WORD } from '../input/large-journals.js'
import { interleave, meanMs, timed } from '../interleave.js'
import { scratch } from '../scratch.js'

const APPENDS_PER_ROUND = 300
const PAGE = 50

/** The word that the most messages have in their text. */
function commonestWord(records) {
  const counts = new Map()
  for (const { message } of records) {
    const parts = [message.content].flat().map((part) => part?.text ?? part?.content ?? part)
    const text = parts.filter((part) => typeof part === 'string').join(' ')
    for (const word of new Set(text.match(/\b[a-z]{4,}\b/g))) counts.set(word, (counts.get(word) ?? 0) + 1)
  }
  return [...counts].sort((a, b) => b[1] - a[1])[0][0]
}

function compareReads({ small, large }, reads, count, read) {
  return interleave({ small, large }, async (file) => {
    const journal = await openJournal(file)
    await read(journal)
    const ms = await meanMs(
      reads,
      () => read(journal),
      ({ items }) => equal(items.length, count),
    )
    await journal.close()
    return ms
  })
}

function compareAppends({ small, large }, transcripts) {
  let turns = 0
  const contenders = { small: { file: small }, large: { file: large }, long: { file: large, id: LONG_SESSION } }
  return interleave(contenders, async ({ file, id }) => {
    turns++
    const messages = transcripts
      .shortMessages(0, APPENDS_PER_ROUND)
      .map((message) => ({ ...message, uuid: `${turns}-${message.uuid}` }))
    const journal = await openJournal(file)
    const session = journal.session(id)
    const before = (await session.info())?.messageCount ?? 0
    const { ms } = await timed(async () => {
      for (const message of messages) await session.append(message)
      await journal.close()
    })
    const reopened = await openJournal(file)
    equal((await reopened.session(session.id).info()).messageCount, before + messages.length)
    await reopened.close()
    return ms / messages.length
  })
}

const figure = (name, { ms, timeRatio }, [one, other] = ['large', 'small'], atMost = 1.5) => ({
  name,
  value: timeRatio(one, other),
  atMost,
  detail: `${ms(one).toFixed(2)} against ${ms(other).toFixed(2)} ms`,
})

export async function* measure(transcripts) {
  const folder = scratch()
  const files = await largeJournals(folder, transcripts)
  const word = commonestWord(transcripts.shortRecords)
  const atAMillion = (what, times) => figure(`${what} at 1,000,000 messages, time against 100,000`, times)
  const search = (text) => (journal) => journal.search(text, { limit: RARE_HITS })

  yield atAMillion('list', await compareReads(files, 100, PAGE, (journal) => journal.sessions({ limit: PAGE })))
  yield atAMillion('search for a common word', await compareReads(files, 10, RARE_HITS, search(word)))
  yield atAMillion('search for a rare word', await compareReads(files, 20, RARE_HITS, search(RARE_WORD)))

  const appends = await compareAppends(files, transcripts)
  yield atAMillion('append', appends)
  yield figure('append to a session of 100,000 messages, time against a new one', appends, ['long', 'large'], 1.2)
  rmSync(folder, { recursive: true })
}
