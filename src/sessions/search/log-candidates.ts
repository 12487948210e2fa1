import { passagesOf } from '../../../projections/search-passages.js'
import { scanEvents } from '../../log/event-queries.js'
import { decodeEvent } from '../../log/event-row.js'
import { sessionOfStream, sessionStream } from '../../model/ids.js'
import { type Candidate, scoreOf } from './rank.js'
import { inScope, type Range, type Scope } from './scope.js'

/** Finds in the events themselves what the index would, newest first. */
export async function* logCandidates(scope: Scope, terms: string[], range: Range): AsyncGenerator<Candidate> {
  if (range.oldest > range.newest) return
  const stream = scope.sessionId === undefined ? undefined : sessionStream(scope.sessionId)
  const events = scanEvents(scope.log.db, { after: range.oldest - 1, before: range.newest + 1, stream, order: 'desc' })
  const admitted = new Map<string, boolean>()
  for await (const row of events) {
    const sessionId = sessionOfStream(row.stream)
    if (sessionId === undefined) continue
    if (!admitted.has(sessionId)) admitted.set(sessionId, await admits(scope, row.position))
    if (!admitted.get(sessionId)) continue
    for (const { terms: held, ...place } of passagesOf(decodeEvent(row)).reverse()) {
      const has = (term: string): boolean => held.includes(term)
      if (terms.every(has)) yield { ...place, sessionId, score: scoreOf(place.grade, terms, has) }
    }
  }
}

async function admits(scope: Scope, position: number): Promise<boolean> {
  const event = scope.log.db.selectFrom('events').select('position').where('position', '=', position)
  return (await event.where((eb) => inScope(eb, scope)).executeTakeFirst()) !== undefined
}
