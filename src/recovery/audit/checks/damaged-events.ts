import { core } from '../../../../projections/core.js'
import type { EventRow, StreamHead } from '../../../engines/engine.js'
import { lastPosition, scanEvents } from '../../../log/event-queries.js'
import { openEnvelope } from '../../../log/event-row.js'
import { damagedEvent, unpack } from '../../../log/payload.js'
import { checkNotBeyond, findMark } from '../../../log/projection-mark.js'
import { sessionOfStream } from '../../../model/ids.js'
import type { Database } from '../../../model/projection.js'
import { findingOf } from '../failures.js'
import { type Finding, type Inspection, run, unsafe } from '../finding.js'

const MOST_FINDINGS = 1000
const HEADS_KEPT = 10_000
const EVENTS_BETWEEN_PAUSES = 100

type Head = Pick<StreamHead, 'sequence' | 'hash'>

/** Verifies each event's hashes, its place in its stream's chain, and that no position is missing. */
export async function* damagedEvents({ log: { db }, deep, pause }: Inspection): AsyncGenerator<Finding> {
  const mark = await findMark(db, 'projection', core)
  const last = await lastPosition(db)
  checkNotBeyond(mark, last)
  if (!deep) return

  const heads = new Map<string, Head>()
  let expected = 1
  let found = 0
  for await (const row of scanEvents(db, { after: 0, before: last + 1 })) {
    const { position, stream, sequence, hash } = row
    if (position > expected) {
      const others = position - expected > 1 ? `, and so are those up to ${position - 1}` : ''
      yield findingOf(damagedEvent(expected, `is missing${others}`), { position: expected })
      found++
    }
    const head = heads.get(stream) ?? (await headBefore(db, row))
    try {
      verify(row, head)
    } catch (error) {
      yield findingOf(error, { position, sessionId: sessionOfStream(row.owner ?? stream) })
      found++
    }
    if (found >= MOST_FINDINGS) {
      const advice = `Later events were not verified. ${run('restore', '--all', '--to', 'DIR')}`
      return yield unsafe('damaged_event', { position }, advice)
    }
    if (heads.size >= HEADS_KEPT) heads.clear()
    heads.set(stream, { sequence, hash })
    expected = position + 1
    if (position % EVENTS_BETWEEN_PAUSES === 0) await pause(position / last)
  }
}

function verify(row: EventRow, head: Head): void {
  if (!openEnvelope(row).erased) unpack(row)
  const follows = row.sequence === head.sequence + 1 && row.previousHash?.toString('hex') === head.hash?.toString('hex')
  if (!follows) throw damagedEvent(row.position, 'does not follow the one before it in its stream')
}

async function headBefore(db: Database, { stream, position }: EventRow): Promise<Head> {
  const earlier = db
    .selectFrom('events')
    .select(['sequence', 'hash'])
    .where('stream', '=', stream)
    .where('position', '<', position)
  return (await earlier.orderBy('position', 'desc').limit(1).executeTakeFirst()) ?? { sequence: 0, hash: null }
}
