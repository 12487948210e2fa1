import { countBetween, identityOf, type MessagePointer, type Selection } from '../../projections/transcript.js'
import { MESSAGE_LINE, type MessageSnapshot } from '../formats/snapshot.js'
import { defined } from '../model/json.js'
import { givenKey } from '../model/message-key.js'
import type { Database } from '../model/projection.js'
import { type Resolved, readMessages } from './read-messages.js'

/** A message on its way to a copy of its session. */
export interface Copied extends Resolved {
  summaryAhead?: number
}

/** A copy numbers its messages anew, so each compacted one is told how far ahead its summary is. */
export async function* readForCopy(db: Database, sessionId: string, selection: Selection): AsyncGenerator<Copied[]> {
  const summaryRanks = new Map<number, number>()
  let rank = 0
  for await (const group of readMessages(db, sessionId, selection)) {
    for (const copied of group as Copied[]) {
      const { state, ordinal, hiddenBy } = copied.pointer
      rank++
      if (state !== 'compacted' || hiddenBy === null) continue
      const summaryRank =
        summaryRanks.get(hiddenBy) ?? rank + 1 + (await countBetween(db, sessionId, selection, [ordinal, hiddenBy]))
      summaryRanks.set(hiddenBy, summaryRank)
      copied.summaryAhead = summaryRank - rank
    }
    yield group
  }
}

/** One snapshot of a message, or one for each of its fragments. */
export function snapshotsOf({ pointer, entries, message, summaryAhead }: Copied): MessageSnapshot[] {
  return entries.map((entry, fragment) =>
    defined<MessageSnapshot>({
      type: MESSAGE_LINE,
      id: message.id,
      derived: identityOf(pointer.key) !== givenKey(message.id) || undefined,
      predecessors: fragment === 0 && sharesId(pointer) ? pointer.predecessors : undefined,
      state: message.state,
      summaryAhead,
      format: entry.format,
      record: entry.record,
      item: pointer.item ?? entry.item,
      model: entry.message?.model,
      usage: entry.message?.usage,
      contextOnly: pointer.kind === 'context' || undefined,
      humanTurn: message.role === 'user' && !entry.humanTurn ? false : undefined,
      copied: entry.copied || undefined,
    }),
  )
}

function sharesId({ key, predecessors }: MessagePointer): boolean {
  return predecessors > 0 || identityOf(key) !== key
}
