import { FORMAT_VERSION } from '../../migrations/migrations.js'
import type { EventRow } from '../engines/engine.js'
import { undeclared } from '../log/event-queries.js'
import type { LoadedRow } from '../log/event-row.js'
import { pulledOrigin } from '../log/origins.js'
import { REPLACED, replacementStream } from '../log/replacements.js'
import { isName } from '../model/check.js'
import { codeOf } from '../model/journal-error.js'
import { isCount } from '../model/json.js'
import type { Limits } from '../model/limits.js'
import {
  decodeSegment,
  isOmitted,
  MANIFEST,
  type Manifest,
  matchesName,
  readManifest,
  type Segment,
  segmentRange,
} from '../recovery/backup/segment.js'
import { hasPayload } from '../recovery/event-source.js'
import { folderPlace } from '../recovery/places/folder.js'
import { isBucket, type Place } from '../recovery/places/place.js'
import { IF_IT_STAYS, type KnownMachine, notThere, type Positions, Problem } from './machines.js'
import type { Point } from './setting.js'

/** How often the manifest is read again for one segment, while its writer keeps replacing that. */
const ATTEMPTS = 5

/** With what the head says of it, so that both change in one write. */
export interface RemoteManifest extends Manifest {
  writer: string
  omits: Positions
  carried?: Positions
}

/** The backup is no continuation of what was read from it before. */
export class Diverged extends Error {}

/** Reads one machine's backup, a segment at a time, and gives out nothing that it has not checked. */
export class BackupReader {
  readonly #machine: KnownMachine
  readonly #limits: Limits
  #segments: Segment[] | undefined
  /** For `rowAt`. */
  #current: EventRow[] = []
  #lookedUp: EventRow[] = []

  constructor(machine: KnownMachine, limits: Limits) {
    this.#machine = machine
    this.#limits = limits
  }

  /** The rows after a point, up to the head's. Throws a `Problem` at the first that is not there or not right. */
  async *rowsAfter(start: Point): AsyncGenerator<LoadedRow> {
    const { head } = this.#machine
    const chains = new Map<string, Pick<EventRow, 'sequence' | 'hash'>>()
    if (start.position > 0) this.#segments ??= await this.#readSegments()
    const endsSegment = this.#segments?.some(({ last, lastHash }) => last === start.position && lastHash === start.hash)
    let reached = endsSegment ? start.position : Math.max(start.position - 1, 0)
    try {
      while (reached < head.position) {
        this.#current = []
        this.#current = await this.#rowsFrom(reached + 1)
        for (const row of this.#current) {
          const { position, stream, sequence, hash } = row
          if (position <= reached || position > head.position) continue
          if (undeclared({ from: reached + 1, to: position - 1 }, head.lost).length > 0)
            throw new Problem('refused', `Its backup lacks the event at position ${reached + 1}.`)
          if (position === start.position ? hash !== start.hash : reached < start.position) throw new Diverged()
          const last = chains.get(stream)
          const mayLack = head.lost.length > 0 && last !== undefined && sequence > last.sequence + 1
          if (last && !mayLack && (sequence !== last.sequence + 1 || row.previousHash !== last.hash))
            throw new Problem('refused', `Its event at position ${position} does not follow the one before it.`)
          if (position === head.position && hash !== head.hash) throw notThere(this.#machine, MANIFEST)
          chains.set(stream, { sequence, hash })
          reached = position
          if (position > start.position) yield row
        }
        const end = this.#current.at(-1)?.position ?? 0
        if (reached < head.position && end > head.position) throw notThere(this.#machine, MANIFEST)
      }
    } finally {
      this.#current = []
      this.#lookedUp = []
    }
  }

  /** For an event that refers to another by its position. */
  async rowAt(position: number): Promise<EventRow | undefined> {
    const { head } = this.#machine
    if (!isCount(position) || position < 1 || position > head.position) return undefined
    const isIt = (row: EventRow): boolean => row.position === position
    const near = this.#current.find(isIt) ?? this.#lookedUp.find(isIt)
    if (near) return near
    this.#lookedUp = await this.#rowsFrom(position)
    return this.#lookedUp.find(isIt)
  }

  /** Of the first segment that reaches a position. Its writer may replace it at any time, and then the manifest says by what. */
  async #rowsFrom(position: number): Promise<LoadedRow[]> {
    for (let attempts = 1, absent: string | undefined; ; attempts++) {
      this.#segments ??= await this.#readSegments()
      const segment = this.#segments.find(({ last }) => last >= position)
      if (!segment) throw notThere(this.#machine, MANIFEST)
      if (segment.file === absent || attempts > ATTEMPTS) throw notThere(this.#machine, segment.file)
      const content = await this.#fetch(segment)
      if (content?.length === segment.bytes) return this.#decode(segment, content)
      absent = segment.file
      this.#segments = undefined
    }
  }

  async #fetch({ file, bytes }: Segment): Promise<Buffer | undefined> {
    const { place } = this.#machine
    try {
      return await place.get(file, bytes)
    } catch (error) {
      if (codeOf(error) !== 'journal_corrupt') throw error
      const stored = (await place.list()).files.get(file) ?? 0
      if (stored < bytes || (await endsInZeros(place, file))) return undefined
      throw new Problem('refused', `${place.location}/${file}.age is damaged. ${IF_IT_STAYS}`, error)
    }
  }

  async #readSegments(): Promise<Segment[]> {
    const { place, head } = this.#machine
    const manifest = (await readManifest(place)) as RemoteManifest | undefined
    if (!manifest) throw notThere(this.#machine, MANIFEST)
    const refused = (what: string): Problem =>
      new Problem('refused', `${place.location}/${MANIFEST}.age ${what}. ${IF_IT_STAYS}`)
    if (manifest.writer !== head.writer) throw refused("is another machine's")
    const { segments } = manifest
    if (!segments.every(isInOrder)) throw refused('is not as session-journal writes it')
    return segments
  }

  #decode({ file, first, last }: Segment, content: Buffer): LoadedRow[] {
    const { place } = this.#machine
    const refused = (what: string): Problem => new Problem('refused', `${place.location}/${file}.age ${what}`)
    if (!matchesName(place, file, content)) throw refused(`does not match its checksum. ${IF_IT_STAYS}`)
    const mostBytes = Math.max(this.#limits.writeBytes, this.#limits.recordBytes)
    // Before a payload is inflated to check its hash.
    const isAllowed = (row: EventRow): boolean => {
      if (row.version > FORMAT_VERSION) throw refused(`has format ${row.version}. Upgrade session-journal.`)
      if (row.size > mostBytes) throw refused(`has an event of ${row.size} bytes. Raise limits.writeBytes to take it.`)
      return true
    }
    const all: LoadedRow[] = [...decodeSegment(content, isAllowed, { allowsOmitted: true })]
    const rows = all.filter(({ position }) => position <= last)
    const rises = rows.every(({ position }, index) => position > (rows[index - 1]?.position ?? first - 1))
    if (!rises || rows.at(-1)?.position !== last) throw refused('has events that are damaged or out of order.')

    const replacements = new Map(
      all.filter((row) => row.type === REPLACED && hasPayload(row)).map((row) => [row.stream, row]),
    )
    for (const row of rows) {
      if (isOmitted(row) && !(isCount(pulledOrigin(row)?.position) && isName(pulledOrigin(row)?.hash)))
        throw refused(`lacks the content of the event at position ${row.position}.`)
      if (row.codec !== 'replaced') continue
      row.replacement = replacements.get(row.type === REPLACED ? row.stream : replacementStream(row.position))
      if (!row.replacement) throw refused(`lacks the replacement of the event at position ${row.position}.`)
    }
    return rows
  }
}

/** A synced drive may give a file its whole length before its content. An age file ends in a tag, which is never all zeros. */
async function endsInZeros({ location }: Place, file: string): Promise<boolean> {
  const stored = isBucket(location) ? undefined : await folderPlace(location).get(`${file}.age`)
  return stored?.subarray(-16).every((byte) => byte === 0) ?? false
}

/** Its name is then no path either. */
function isInOrder(segment: Segment, index: number, all: readonly Segment[]): boolean {
  const range = segmentRange(segment.file)
  if (!range || range.first !== segment.first || range.last !== segment.last) return false
  return range.first <= range.last && range.first > (all[index - 1]?.last ?? 0)
}
