import { ensure } from '../model/ensure.js'
import { sessionStream } from '../model/ids.js'
import type { Pins, ReplacementHeader } from '../model/mask.js'
import { preparedQuery } from '../model/prepared-query.js'
import type { Database } from '../model/projection.js'
import type { Entry } from '../model/reading.js'
import { eventAt, scanEnvelopes } from './event-queries.js'
import { type Envelope, unpack } from './event-row.js'
import { digestIn, stringsOf, withoutBreaks } from './pieces.js'
import { REPLACED, replacementStream } from './replacements.js'

const replacementsOwnedBy = preparedQuery((db, owner: string) =>
  db.selectFrom('events').select('header').where('owner', '=', owner).where('type', '=', REPLACED),
)

type Replacement = Pick<Envelope, 'header'>

async function replacementsOf(db: Database, sessionId: string, stream: string): Promise<Replacement[]> {
  if (sessionId !== '') return replacementsOwnedBy(db, stream)
  // The part of a document that is about no session has no owner to be found by.
  const replaced = db
    .selectFrom('events')
    .select('position')
    .where('stream', '=', stream)
    .where('codec', '=', 'replaced')
  const found: Replacement[] = []
  for (const { position } of await replaced.execute())
    for await (const row of scanEnvelopes(db, { stream: replacementStream(position) })) found.push(row)
  return found
}

export interface PiecePlace {
  position: number
  offset: number
  length: number
}

interface Sameness {
  isRevision?: boolean
  /** Whether a line is the one that was masked at these places, and not only equal to it. By default it is. */
  isSameLine?(places: readonly PiecePlace[]): Promise<boolean>
}

/** The lines and strings that erasures have masked in one session's files and documents. */
export class MaskedPieces {
  /** How many there were. */
  readonly replacements: number
  readonly #sessionId: string
  readonly #db: Database
  readonly #stream: string
  readonly #lengths = new Set<number>()
  readonly #byDigest = new Map<string, { position: number; offset: number; everywhere: boolean }>()
  readonly #places = new Map<string, PiecePlace[]>()
  readonly #aliases = new Map<string, string>()
  #longestBytes = 0
  #last: { position: number; bytes: Buffer } | undefined

  /** `stream` is where the events are, for those of no session. */
  static async of(db: Database, sessionId: string, stream: string = sessionStream(sessionId)): Promise<MaskedPieces> {
    return new MaskedPieces(db, sessionId, stream, await replacementsOf(db, sessionId, stream))
  }

  private constructor(db: Database, sessionId: string, stream: string, replacements: readonly Replacement[]) {
    this.#db = db
    this.#sessionId = sessionId
    this.#stream = stream
    this.replacements = replacements.length
    for (const { header } of replacements) {
      const { position, pieces = [], aliases = {} }: ReplacementHeader = JSON.parse(header as string)
      for (const [alias, key] of Object.entries(aliases)) this.#aliases.set(alias, key)
      // The strings of a line follow it.
      let lineEnd = 0
      for (const [offset, length, digest, everywhere = false] of pieces) {
        this.#lengths.add(length)
        if (offset >= lineEnd) ensure(this.#places, digest, () => []).push({ position, offset, length })
        lineEnd = Math.max(lineEnd, offset + length)
        this.#longestBytes = Math.max(this.#longestBytes, length)
        if (!this.#byDigest.get(digest)?.everywhere) this.#byDigest.set(digest, { position, offset, everywhere })
      }
    }
  }

  get longestBytes(): number {
    return this.#longestBytes
  }

  /** The places of each line that was masked in more than one event. */
  twins(): PiecePlace[][] {
    return [...this.#places.values()].filter((places) => new Set(places.map(({ position }) => position)).size > 1)
  }

  /** By their index, the keys that masked records had before the erasure, if any had another. */
  formerKeys(entries: readonly Entry[]): Pins['keys'] {
    const keys = entries.flatMap(({ key = '' }, index) =>
      this.#aliases.has(key) ? [[index, this.#aliases.get(key)]] : [],
    )
    return keys.length > 0 ? Object.fromEntries(keys) : undefined
  }

  /** Whether an erasure has touched the session since. */
  async isOutdated(db: Database): Promise<boolean> {
    return (await replacementsOf(db, this.#sessionId, this.#stream)).length !== this.replacements
  }

  /**
   * Gives the same buffer if nothing in it was ever masked. A string of an erased message may well be said again, so
   * it is masked only in a revision of a record that is stored.
   */
  async maskAgain(bytes: Buffer, { isRevision = false, isSameLine }: Sameness = {}): Promise<Buffer> {
    if (this.#byDigest.size === 0) return bytes
    const masked = Buffer.from(bytes)
    for (const line of withoutBreaks(masked)) {
      const places = isSameLine && this.#lengths.has(line.length) && this.#places.get(digestIn(this.#stream, line))
      if (await this.#mask(line, places ? await isSameLine(places) : true)) continue
      for (const string of [...stringsOf(line)])
        if (this.#lengths.has(string.length)) await this.#mask(string, isRevision)
    }
    return masked.equals(bytes) ? bytes : masked
  }

  async #mask(piece: Buffer, isSameRecord: boolean): Promise<boolean> {
    const found = this.#lengths.has(piece.length) && this.#byDigest.get(digestIn(this.#stream, piece))
    if (!found || !(isSameRecord || found.everywhere)) return false
    const { position, offset } = found
    if (this.#last?.position !== position) this.#last = { position, bytes: unpack(await eventAt(this.#db, position)) }
    this.#last.bytes.copy(piece, 0, offset, offset + piece.length)
    return true
  }
}
