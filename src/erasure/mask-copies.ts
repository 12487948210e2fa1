import { eventAt, scanEnvelopes } from '../log/event-queries.js'
import { type Envelope, unpack } from '../log/event-row.js'
import type { Log } from '../log/log.js'
import { MaskedPieces } from '../log/masked-pieces.js'
import { REPLACED } from '../log/replacements.js'
import { yieldWhenDue } from '../log/yield-when-due.js'
import { ensure } from '../model/ensure.js'
import { sessionOfStream } from '../model/ids.js'
import type { Mask, Span } from '../model/mask.js'
import { walkStoredText } from './stored-text.js'

// An erasure names the events that its machine had. Another machine may have journaled the same lines from its own copy of
// the file, and these are known by the digests that the replacements keep.

/** Where two maskings of one line differ, the later of these is the mask. A number is masked as a 0 and spaces. */
const FILLS = Buffer.from('0 *')

/** By session, the masks that copies of erased lines still lack, where the events after a position may have made any. */
export async function masksOfCopies(log: Log, after: number, signal: AbortSignal): Promise<Map<string, Mask[]>> {
  const sessions = await sessionsWithCopies(log, after)
  const masks = new Map<string, Mask[]>()
  if (sessions.size === 0) return masks
  for (const [sessionId, pieces] of sessions) masks.set(sessionId, await masksOfTwins(log, pieces))
  for await (const passage of walkStoredText(log, { sessionIds: new Set(sessions.keys()), signal })) {
    const { kind, bytes, sessionId = '' } = passage
    if (kind !== 'records' && kind !== 'file') continue
    const spans = spansBetween(bytes, await (sessions.get(sessionId) as MaskedPieces).maskAgain(bytes))
    if (spans.length > 0) ensure(masks, sessionId, () => []).push(...passage.locate(spans))
  }
  return new Map([...masks].filter(([, found]) => found.length > 0))
}

/** Those that have a new replacement, or a pulled event that may have an erased line. */
async function sessionsWithCopies({ db }: Log, after: number): Promise<Map<string, MaskedPieces>> {
  const known = new Map<string, Promise<MaskedPieces>>()
  const found = new Map<string, MaskedPieces>()
  const type = [REPLACED, 'messages.appended', 'source.stored', 'document.stored']
  for await (const row of scanEnvelopes(db, { type, after })) {
    const sessionId = sessionOfStream(row.owner ?? row.stream)
    if (sessionId === undefined || found.has(sessionId) || row.codec === 'erased') continue
    if (row.type !== REPLACED && !row.meta?.includes('"origin":')) continue
    const pieces = await ensure(known, sessionId, () => MaskedPieces.of(db, sessionId))
    if (pieces.longestBytes > 0 && (await mayHaveAny(db, row, pieces))) found.set(sessionId, pieces)
    await yieldWhenDue()
  }
  return found
}

async function mayHaveAny(db: Log['db'], { type, position }: Envelope, pieces: MaskedPieces): Promise<boolean> {
  // Bytes that are only kept are cut anywhere, and may be compressed.
  if (type === REPLACED || type === 'source.stored') return true
  const row = await eventAt(db, position)
  const bytes = row.codec === 'erased' ? Buffer.alloc(0) : unpack(row)
  return (await pieces.maskAgain(bytes)) !== bytes
}

/** Two machines may each have masked another text in their own copy of one line. Each copy gets the masks of all. */
async function masksOfTwins({ db }: Log, pieces: MaskedPieces): Promise<Mask[]> {
  const masks: Mask[] = []
  let last: { position: number; bytes: Buffer } | undefined
  for (const places of pieces.twins()) {
    const forms: Buffer[] = []
    for (const { position, offset, length } of places) {
      if (last?.position !== position) last = { position, bytes: unpack(await eventAt(db, position)) }
      forms.push(Buffer.from(last.bytes.subarray(offset, offset + length)))
    }
    const joined = forms.reduce((one, other) =>
      Buffer.from(
        one.map((byte, at) =>
          FILLS.indexOf(other[at] as number) > FILLS.indexOf(byte) ? (other[at] as number) : byte,
        ),
      ),
    )
    for (const [nth, { position, offset }] of places.entries()) {
      const spans = spansBetween(forms[nth] as Buffer, joined, offset).filter(
        ([, , fill]) => !fill || /^[0 ]$/.test(fill),
      )
      if (spans.length > 0) masks.push({ position, spans })
    }
    await yieldWhenDue()
  }
  return masks
}

/** The spans that make one form of some bytes the other. */
function spansBetween(before: Buffer, after: Buffer, offset = 0): Span[] {
  const spans: Span[] = []
  for (let end = 0; before !== after && end < before.length; ) {
    const start = end++
    if (before[start] === after[start]) continue
    while (end < before.length && after[end] === after[start] && before[end] !== after[end]) end++
    const fill = after.toString('latin1', start, start + 1)
    spans.push(fill === '*' ? [offset + start, offset + end] : [offset + start, offset + end, fill])
  }
  return spans
}
