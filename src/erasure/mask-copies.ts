import { posix } from 'node:path'
import { eventAt, scanEnvelopes } from '../log/event-queries.js'
import { type Envelope, unpack } from '../log/event-row.js'
import type { Log } from '../log/log.js'
import { MaskedPieces, type PiecePlace } from '../log/masked-pieces.js'
import { pulledOrigin } from '../log/origins.js'
import { REPLACED } from '../log/replacements.js'
import { yieldWhenDue } from '../log/yield-when-due.js'
import { ensure } from '../model/ensure.js'
import type { SourceRef } from '../model/event.js'
import { sessionOfStream } from '../model/ids.js'
import type { Mask, Span } from '../model/mask.js'
import type { Database } from '../model/projection.js'
import { walkStoredText } from './stored-text.js'

// An erasure names the events that its machine had. Another machine may have journaled the same lines from its own copy of
// the file, and these are known by the digests that the replacements keep.

/** Where two maskings of one line differ, the later of these is the mask. A number is masked as a 0 and spaces. */
const FILLS = Buffer.from('0 *')

/** The file or the documents that an event came from. The `name` is the same on every machine. */
interface FileName {
  id: string
  name: string
}

type FileAt = (position: number) => Promise<FileName>

async function fileOf(db: Database, position: number): Promise<FileName> {
  const query = db.selectFrom('events').select(['header', 'meta']).where('position', '=', position)
  const row = await query.executeTakeFirstOrThrow()
  const { source, path = '' }: Partial<SourceRef> = JSON.parse(row.header ?? '{}')
  return { id: `${source ?? pulledOrigin(row)?.from}`, name: posix.basename(path).replace(/\.(gz|zst)$/, '') }
}

const isCopyOf = (one: FileName, other: FileName): boolean => one.name === other.name && one.id !== other.id

/** By session, the masks that copies of erased lines still lack, where the events after a position may have made any. */
export async function masksOfCopies(log: Log, after: number, signal: AbortSignal): Promise<Map<string, Mask[]>> {
  const sessions = await sessionsWithCopies(log, after)
  const masks = new Map<string, Mask[]>()
  if (sessions.size === 0) return masks
  const files = new Map<number, Promise<FileName>>()
  const fileAt: FileAt = (position) => ensure(files, position, () => fileOf(log.db, position))
  for (const [sessionId, pieces] of sessions) masks.set(sessionId, await masksOfTwins(log, pieces, fileAt))
  for await (const passage of walkStoredText(log, { sessionIds: new Set(sessions.keys()), signal })) {
    const { kind, bytes, sessionId = '' } = passage
    if (kind !== 'records' && kind !== 'file') continue
    // An erased message may well be said again in its own file, or be a line of another.
    async function isSameLine(places: readonly PiecePlace[]): Promise<boolean> {
      const own = await fileAt(passage.position)
      const maskedIn = await Promise.all(places.map(({ position }) => fileAt(position)))
      return maskedIn.some((file) => isCopyOf(own, file)) && !maskedIn.some(({ id }) => id === own.id)
    }
    const spans = spansBetween(bytes, await (sessions.get(sessionId) as MaskedPieces).maskAgain(bytes, { isSameLine }))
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

async function mayHaveAny(db: Database, { type, position }: Envelope, pieces: MaskedPieces): Promise<boolean> {
  // Bytes that are only kept are cut anywhere, and may be compressed.
  if (type === REPLACED || type === 'source.stored') return true
  const row = await eventAt(db, position)
  const bytes = row.codec === 'erased' ? Buffer.alloc(0) : unpack(row)
  return (await pieces.maskAgain(bytes)) !== bytes
}

/** Two machines may each have masked another text in their own copy of one line. Each copy gets the masks of all. */
async function masksOfTwins({ db }: Log, pieces: MaskedPieces, fileAt: FileAt): Promise<Mask[]> {
  const masks: Mask[] = []
  let last: { position: number; bytes: Buffer } | undefined
  for (const places of pieces.twins()) {
    const copies: (PiecePlace & { file: FileName; line: Buffer })[] = []
    for (const place of places) {
      const { position, offset, length } = place
      if (last?.position !== position) last = { position, bytes: unpack(await eventAt(db, position)) }
      const line = Buffer.from(last.bytes.subarray(offset, offset + length))
      copies.push({ ...place, file: await fileAt(position), line })
    }
    const forms = new Map(copies.map((copy) => [`${copy.file.id} ${copy.line.toString('latin1')}`, copy]))
    for (const { position, offset, file, line } of copies) {
      const others = [...forms.values()].filter((other) => isCopyOf(file, other.file))
      const spans = spansBetween(line, others.map((other) => other.line).reduce(withMasksOf, line), offset)
      if (spans.length > 0) masks.push({ position, spans })
    }
    await yieldWhenDue()
  }
  return masks
}

function withMasksOf(line: Buffer, other: Buffer): Buffer {
  const stronger = (byte: number, theirs = byte): number =>
    FILLS.indexOf(theirs) > FILLS.indexOf(byte) ? theirs : byte
  return Buffer.from(line.map((byte, at) => stronger(byte, other[at])))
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
