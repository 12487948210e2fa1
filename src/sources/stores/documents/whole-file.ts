import { lstatSync, readFileSync, statSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { promisify } from 'node:util'
import { constants, gunzipSync, gzip } from 'node:zlib'
import { linesOf } from '../../../formats/slice-reader.js'
import { isSplittable, splitRecords } from '../../../formats/split-records.js'
import { parseExact, stringifyExact } from '../../../model/exact-json.js'
import { messageOf } from '../../../model/journal-error.js'
import { nestsDeeperThan } from '../../../model/json.js'
import { fitsHeap, OUTLINE_FROM_LENGTH, outlineOf } from '../../../model/json-outline.js'
import type { Limits } from '../../../model/limits.js'
import { orNothing } from '../../../model/or-nothing.js'
import { textOfFile } from '../../../model/text/file-text.js'
import { statsOf, withoutGzip, withSlashes } from '../../paths.js'
import type { Warn } from '../../report.js'
import { isGzip } from '../files/decoded-text.js'
import { SourceFile } from '../files/source-file.js'
import type { Zstd } from '../files/zstd.js'
import type { DocumentStore, StoredItem, WholeFile, WholeFileStore } from '../store.js'

const HEAD_BYTES = 1024
/** A file that does not parse, and changed this recently, may be in the middle of a save. */
const SAVE_MS = 1000

const TOO_DEEP = 'it nests deeper than limits.nesting'
const TOO_MANY_VALUES = 'it has more values than the heap can hold, unless you raise --max-old-space-size'

export class HalfWritten extends SyntaxError {}

export interface DocumentReading {
  limits: Limits
  warn?: Warn
  /** The caller tries again when a file, or one beside it, is `HalfWritten`. */
  canWait?: boolean
}

/** A file's content, unpacked and in UTF-8. */
export function plainBytesOf(path: string, { writeBytes }: Limits, zstd?: Zstd): Buffer {
  if (statSync(path).size > writeBytes) throw new SyntaxError('it is over limits.writeBytes')
  const inflated = (zstd?.inflate ?? inflate)(readFileSync(path), writeBytes)
  return /^(fffe|feff)/.test(inflated.toString('hex', 0, 2)) ? Buffer.from(textOfFile(inflated)) : inflated
}

/** Reads nothing before it is asked to. `zstd` is for a file that is packed so. */
export function openWholeFile(path: string, reading: DocumentReading, zstd?: Zstd): WholeFile {
  const { limits, warn, canWait } = reading
  const bytes = (): Buffer => plainBytesOf(path, limits, zstd)
  function parse(text: string): unknown {
    try {
      return JSON.parse(text)
    } catch (error) {
      throw canWait && Math.abs(Date.now() - (statsOf(path)?.mtimeMs ?? 0)) < SAVE_MS ? new HalfWritten() : error
    }
  }
  let parsed: unknown
  return {
    path: withoutGzip(withSlashes(path)),
    text: () => textOfFile(bytes()),
    json(): unknown {
      if (parsed !== undefined) return parsed
      const text = textOfFile(bytes())
      const outline = text.length < OUTLINE_FROM_LENGTH ? undefined : outlineOf(text, limits.nesting)
      if (outline && outline.depth > limits.nesting) throw new SyntaxError(TOO_DEEP)
      if (outline && !fitsHeap(outline)) throw new SyntaxError(TOO_MANY_VALUES)
      const plain = parse(text)
      if (nestsDeeperThan(plain, limits.nesting)) throw new SyntaxError(TOO_DEEP)
      parsed = parseExact(text, plain)
      return parsed
    },
    records: () =>
      Array.from(linesOf(bytes())).flatMap((text, index) => {
        if (!isSplittable(text)) throw new SyntaxError(TOO_MANY_VALUES)
        const { found, problem } = splitRecords(text)
        const line = index + 1
        if (problem) warn?.({ kind: 'damaged_line', line, message: `Line ${line} ${problem}. Its bytes are kept.` })
        return found.map(({ record }) => record)
      }),
    beside(name): unknown {
      const plain = join(dirname(path), name)
      const other = [plain, `${plain}.gz`].find((one) => orNothing(() => lstatSync(one).isFile()))
      try {
        return other && openWholeFile(other, reading).json()
      } catch (error) {
        if (error instanceof HalfWritten) throw error
        // Its own turn reports it.
        return undefined
      }
    },
  }
}

export async function* writeWholeFile(
  store: WholeFileStore,
  parts: AsyncIterable<StoredItem[]>,
  path: string,
): AsyncGenerator<Buffer> {
  const all: StoredItem[][] = []
  for await (const part of parts) all.push(part)
  yield await packedFor(path, asJsonFile(store.write?.(all.flat().sort(byIndex))))
}

export async function packedFor(path: string, content: Buffer): Promise<Buffer> {
  return path.endsWith('.gz') ? promisify(gzip)(content) : content
}

export const byIndex = (a: StoredItem, b: StoredItem): number => (a.at ?? 0) - (b.at ?? 0)

export function asJsonFile(value: unknown): Buffer {
  return Buffer.from(stringifyExact(value, 2))
}

/** A transcript may be one huge array, which is no document, and must not be read whole to find that out. */
export async function plausibleStores(
  path: string,
  stores: readonly DocumentStore[],
): Promise<readonly DocumentStore[]> {
  if (!withoutGzip(path).endsWith('.json')) return stores
  const head = await SourceFile.use(path, async (file) => file.read(0, HEAD_BYTES))
  const text = textOfFile(path.endsWith('.gz') ? inflateHead(head) : head)
  return text.trimStart().startsWith('[') ? stores.filter((store) => store.isIndex || owns(store, path)) : stores
}

export function owns(store: DocumentStore, path: string): boolean {
  return store.kind === 'whole' && store.owns?.(withoutGzip(withSlashes(path))) === true
}

function inflateHead(head: Buffer): Buffer {
  try {
    return gunzipSync(head, { finishFlush: constants.Z_SYNC_FLUSH })
  } catch {
    // Reading it whole says what is wrong.
    return head
  }
}

function inflate(bytes: Buffer, maxOutputLength: number): Buffer {
  try {
    return isGzip(bytes) ? gunzipSync(bytes, { maxOutputLength }) : bytes
  } catch (error) {
    throw new SyntaxError(`its gzip is damaged or too large: ${messageOf(error)}`)
  }
}
