import type { Rows } from '../src/model/projection.js'
import type { Entry } from '../src/model/reading.js'
import { identityOf, type TranscriptRow, transcript } from './transcript.js'
import { callKey, usage } from './usage.js'

/** Where a summary that reused an id is rewound, the last message that had the id gets it back. */
export async function returnIdentities(rows: Rows, sessionId: string): Promise<void> {
  const retired = await rows.find(transcript, (eb) =>
    eb.and([eb('sessionId', '=', sessionId), eb('key', 'like', 'r%'), eb('state', '<>', 'rewound')]),
  )
  for (const earlier of retired.sort((a, b) => b.ordinal - a.ordinal)) {
    const holder = await rows.get(transcript, sessionId, identityOf(earlier.key))
    if (holder?.state === 'rewound') await swap(rows, earlier, holder)
  }
}

/** A message's usage is filed under its identity, and moves with it. */
async function swap(rows: Rows, earlier: TranscriptRow, holder: TranscriptRow): Promise<void> {
  const { sessionId } = holder
  const usageKey = ({ predecessors }: TranscriptRow): string => callKey({ key: holder.key } as Entry, predecessors)
  const moves = [
    { row: earlier, to: holder, paid: await rows.get(usage, sessionId, usageKey(earlier)) },
    { row: holder, to: earlier, paid: await rows.get(usage, sessionId, usageKey(holder)) },
  ]
  for (const { row, to, paid } of moves) {
    rows.put(transcript, { ...row, key: to.key, predecessors: to.predecessors })
    if (paid) rows.put(usage, { ...paid, key: usageKey(to) })
    else rows.delete(usage, sessionId, usageKey(to))
  }
}
