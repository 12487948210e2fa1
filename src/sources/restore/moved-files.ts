import { createReadStream, existsSync, readFileSync } from 'node:fs'
import { posix } from 'node:path'
import { buffer } from 'node:stream/consumers'
import type { SourceWatermark } from '../../../projections/sources.js'
import { linesOf } from '../../formats/slice-reader.js'
import { NEWLINE, splitRecords } from '../../formats/split-records.js'
import type { JsonObject } from '../../model/json.js'
import { orNothing } from '../../model/or-nothing.js'
import { fullPath } from '../../model/source.js'
import { statsOf, withSlashes } from '../paths.js'
import { ingestFile } from '../stores/files/ingest-files.js'
import type { Ingestion } from '../stores/store-kind.js'
import type { Relocation } from './relocation.js'
import type { Copy, Move, PlannedFile, Target } from './restoration.js'
import { splitLines } from './split-lines.js'

// What an agent wants, beyond their place, of the files of a session that has moved.

/** The content of a file of lines after its move, or `undefined` if it needs no change. */
export function movedContent(move: Move, content: Copy['content']): Promise<Copy['content'] | undefined> {
  return move.header ? withMovedHeader(move, content) : withMoveRecords(move, content)
}

/** The same for a file that is only kept. */
export async function movedSideFile(
  { sideFile, cwd }: Move,
  path: string,
  content: Copy['content'],
): Promise<Copy['content'] | undefined> {
  if (!sideFile?.matches(withSlashes(path))) return undefined
  const text = (await buffer(content())).toString()
  const moved = sideFile.moved(text, cwd)
  if (moved === text) return undefined
  return async function* () {
    yield Buffer.from(moved)
  }
}

async function withMovedHeader(move: Move, content: Copy['content']): Promise<Copy['content'] | undefined> {
  const pieces: Buffer[] = []
  for await (const bytes of content()) {
    pieces.push(bytes)
    if (bytes.includes(NEWLINE)) break
  }
  const [line = Buffer.alloc(0)] = linesOf(Buffer.concat(pieces))
  const [first] = splitRecords(line).found
  const header = first && move.header?.(first.record, move.cwd)
  if (!first || header === first.record) return undefined
  const replaced = line.lastIndexOf('}', first.end - 1) + 1
  return async function* () {
    yield Buffer.from(JSON.stringify(header))
    let offset = 0
    for await (const bytes of content()) {
      yield bytes.subarray(Math.max(0, replaced - offset))
      offset += bytes.length
    }
  }
}

async function withMoveRecords(move: Move, content: Copy['content']): Promise<Copy['content'] | undefined> {
  let endsInLine = false
  async function* noted(): AsyncGenerator<Buffer> {
    for await (const bytes of content()) {
      if (bytes.length > 0) endsInLine = bytes.at(-1) !== NEWLINE
      yield bytes
    }
  }
  const added = await move.recordsToAdd?.(recordsIn(noted()), move.cwd)
  if (!added?.length) return undefined
  const lines = [...(endsInLine ? [''] : []), ...added.map((record) => JSON.stringify(record))]
  return async function* () {
    yield* content()
    yield Buffer.from(`${lines.join('\n')}\n`)
  }
}

/** If another machine's version ends in a cwd that is not on this one, gives a move to the cwd of the file at `path`. */
export async function moveBack(
  relocation: Relocation,
  path: string,
  content: Copy['content'],
): Promise<Move | undefined> {
  if (!relocation.cwdAfter || !statsOf(path)?.isFile()) return undefined
  const there = await lastCwd(relocation, content())
  if (there === undefined || existsSync(there)) return undefined
  const cwd = await lastCwd(relocation, createReadStream(path))
  return cwd !== undefined && existsSync(cwd) ? { ...relocation, cwd } : undefined
}

export async function lastCwd({ cwdAfter }: Relocation, content: AsyncIterable<Buffer>): Promise<string | undefined> {
  let cwd: string | undefined
  for await (const record of recordsIn(content)) cwd = cwdAfter?.(record) ?? cwd
  return cwd
}

async function* recordsIn(content: AsyncIterable<Buffer>): AsyncGenerator<JsonObject> {
  for await (const line of splitLines(content)) if (line) yield* splitRecords(line).found.map(({ record }) => record)
}

/** The file that goes with a transcript and tells of its move, if its agent wants one. */
export function planMarker(
  ingestion: Ingestion,
  { source, target: beside, move }: { source: SourceWatermark; target: Target; move?: Move },
  signal: AbortSignal,
): PlannedFile | undefined {
  const marker = move?.marker?.(withSlashes(fullPath(beside)), move.cwd)
  if (!marker) return undefined
  const target = { ...beside, path: posix.join(posix.dirname(beside.path), marker.name) }
  const path = fullPath(target)
  const bytes = Buffer.from(marker.text)
  const claim = { sessionId: source.sessionId, format: source.detail.format, mode: 'bytes', displaced: true } as const
  const copy: Copy = {
    async *content() {
      yield bytes
    },
    inspect: async (exists) =>
      exists && marker.isMetBy(orNothing(() => readFileSync(path, 'utf8')) ?? '') ? 'unchanged' : undefined,
    keepReplaced: async () => (await ingestFile(ingestion, target, claim, signal))?.detail.stat,
    written: async () => undefined,
  }
  return { target, size: bytes.length, prepare: async () => copy }
}
