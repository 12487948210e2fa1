import {
  closeSync,
  constants,
  fstatSync,
  fsyncSync,
  futimesSync,
  openSync,
  readSync,
  statSync,
  writeSync,
} from 'node:fs'
import { dirname, join } from 'node:path'
import { promisify } from 'node:util'
import { gunzipSync, gzip } from 'node:zlib'
import { maskBytes } from '../log/replacements.js'
import { yieldWhenDue } from '../log/yield-when-due.js'
import { ensure } from '../model/ensure.js'
import { stringifyExact } from '../model/exact-json.js'
import { isAbsence, throwIfAborted } from '../model/journal-error.js'
import { MIB } from '../model/limits.js'
import type { Span } from '../model/mask.js'
import { orNothing } from '../model/or-nothing.js'
import { modifiedAt } from '../model/source.js'
import { checkReplaceable } from '../sources/offload/open-files.js'
import { holdsLines, withSlashes } from '../sources/paths.js'
import { faultOfFile } from '../sources/report.js'
import { isUnreadable, readDocument } from '../sources/stores/documents/read-document.js'
import { type ByteOrder, byteOrderOf, DecodedText, isCompressed, isGzip } from '../sources/stores/files/decoded-text.js'
import { SourceFile } from '../sources/stores/files/source-file.js'
import type { DocumentPart } from '../sources/stores/store.js'
import type { Ingestion } from '../sources/stores/store-kind.js'
import { writeFileSafely } from '../sources/write-file.js'
import { findTexts } from './find-text.js'
import { maskTexts, spansToMask } from './mask-json.js'
import { spansInUtf16 } from './utf16-spans.js'

export interface FileMasking {
  texts: readonly string[]
  /** The sessions that had a text. */
  sessions: ReadonlySet<string>
  /** The sessions that have one in an id or a path, where a mask would wreck their files. */
  unmaskable: ReadonlySet<string | undefined>
  yes: boolean
  signal: AbortSignal
}

/** The files' paths. */
export interface MaskedFiles {
  masked: string[]
  /** They have a text, or may have, and could not be masked without harm. */
  left: string[]
  /** All that were looked at. */
  seen: Set<string>
}

interface AgentFile {
  path: string
  kind: 'appended' | 'whole' | 'sqlite'
  sessions: string[]
}

type Outcome = 'masked' | 'left' | undefined

/** Looks through all of this machine's files that the journal knows, since one may have a text that is erased already. */
export async function maskFiles(ingestion: Ingestion, masking: FileMasking): Promise<MaskedFiles> {
  const files: MaskedFiles = { masked: [], left: [], seen: new Set() }
  for (const file of await agentFiles(ingestion)) {
    const outcome = await maskFile(ingestion, file, masking).catch((error): Outcome => {
      throwIfAborted(masking.signal)
      if (!isUnreadable(error)) faultOfFile(error)
      return isAbsence(error) ? undefined : 'left'
    })
    files.seen.add(file.path)
    if (outcome) files[outcome].push(file.path)
  }
  return files
}

async function agentFiles({ known, stores }: Ingestion): Promise<AgentFile[]> {
  const files = new Map<string, AgentFile>()
  const add = (path: string, kind: AgentFile['kind'], sessionId: string): unknown =>
    ensure(files, path, () => ({ path, kind, sessions: [] })).sessions.push(sessionId)
  for (const { path, sessionId, detail } of await known.documents()) {
    const store = stores.ofDocument(detail.document)
    add(path as string, holdsLines(path as string) ? 'appended' : store.kind, sessionId)
    for (const other of (store.kind === 'whole' && store.spread?.filesOf(withSlashes(path as string))) || [])
      add(join(dirname(path as string), other), 'whole', sessionId)
  }
  for (const { path, sessionId } of await known.files()) add(path as string, 'appended', sessionId)
  return [...files.values()].sort((a, b) => (a.path < b.path ? -1 : 1))
}

async function maskFile(
  { log, known, stores }: Ingestion,
  { path, kind, sessions }: AgentFile,
  masking: FileMasking,
): Promise<Outcome> {
  const { texts, yes, signal } = masking
  async function hasText(file: SourceFile): Promise<boolean> {
    for await (const [, bytes] of windowsOf(file, masking)) if (findTexts(bytes, texts).length > 0) return true
    return false
  }
  const isOfErasedSession = sessions.some((id) => masking.sessions.has(id))
  // A database has indexes and a WAL that only its agent can keep right.
  if (kind === 'sqlite') {
    let isHeld = statSync(path).isFile() && isOfErasedSession
    const look = async ({ items }: DocumentPart): Promise<void> => {
      throwIfAborted(signal)
      isHeld ||= items.some(({ value }) => findTexts(Buffer.from(stringifyExact(value)), texts).length > 0)
      await yieldWhenDue()
    }
    if (!isHeld) await readDocument(path, stores.documentsAt(path, await known.documents({ path })), log, look)
    return isHeld ? 'left' : undefined
  }

  const found = await SourceFile.use(path, async (file) => {
    const start = file.read(0, 4)
    const order = byteOrderOf(start)
    const text = order || isCompressed(file) ? await DecodedText.open(file, log.limits, signal) : undefined
    try {
      // The text may be in what could not be unpacked.
      if (!(await hasText((await text?.whole()) ?? file)) && !(text?.fault && isOfErasedSession)) return undefined
    } finally {
      await text?.close()
    }
    const canBeMasked = !text || (!text.fault && file.size <= log.limits.writeBytes && (order || isGzip(start)))
    return { order, isPacked: isGzip(start), canBeMasked }
  })
  if (!found) return undefined
  const { order, isPacked, canBeMasked } = found
  if (!canBeMasked || sessions.some((id) => masking.unmaskable.has(id))) return 'left'
  // Whoever has a document open may be saving it.
  if (kind === 'whole' || isPacked) await checkReplaceable(path)
  if (!yes) return 'masked'
  const isMasked = isPacked
    ? await repack(path, texts, log.limits.writeBytes)
    : await SourceFile.use(path, (file) => overwrite(path, order ? inUtf16(file, order, texts) : inUtf8(file, masking)))
  return isMasked ? 'masked' : 'left'
}

const WINDOW_BYTES = MIB
const LONGEST_LINE_BYTES = 256 * MIB

/** Whole lines, with their offset. A text of several lines is whole in one of the windows. */
async function* windowsOf(file: SourceFile, { texts, signal }: FileMasking): AsyncGenerator<[number, Buffer]> {
  const overlap = texts.reduce((most, text) => Math.max(most, text.includes('\n') ? Buffer.byteLength(text) : 0), 0)
  const lineEndFrom = (offset: number): number =>
    Math.min(offset + (file.lineLength(offset, LONGEST_LINE_BYTES) ?? LONGEST_LINE_BYTES), file.size)
  for (let start = 0; start < file.size; ) {
    throwIfAborted(signal)
    await yieldWhenDue()
    const next = lineEndFrom(start + WINDOW_BYTES)
    yield [start, file.read(start, (overlap > 0 ? lineEndFrom(next + overlap) : next) - start)]
    start = next
  }
}

/** Bytes of a file, and the spans of them to mask. */
interface Edit {
  offset: number
  bytes: Buffer
  spans: Span[]
}

async function* inUtf8(file: SourceFile, masking: FileMasking): AsyncGenerator<Edit> {
  for await (const [offset, bytes] of windowsOf(file, masking))
    yield { offset, bytes, spans: spansToMask(bytes, findTexts(bytes, masking.texts)) }
}

function inUtf16(file: SourceFile, order: ByteOrder, texts: readonly string[]): Edit[] {
  const bytes = file.read(0, file.size)
  const utf8 = Buffer.from(new TextDecoder(order, { ignoreBOM: true }).decode(bytes))
  return [{ offset: 0, bytes, spans: spansInUtf16(utf8, spansToMask(utf8, findTexts(utf8, texts)), order) }]
}

/**
 * Writes only the masks, so the file keeps its inode and length, and its agent can go on appending. Says false if the
 * file has been rewritten since it was read.
 */
async function overwrite(path: string, edits: AsyncIterable<Edit> | Edit[]): Promise<boolean> {
  const descriptor = openSync(path, constants.O_RDWR | constants.O_NONBLOCK)
  try {
    const { size, atime, mtimeMs } = fstatSync(descriptor)
    for await (const { offset, bytes, spans } of edits) {
      const masked = maskBytes(bytes, spans)
      // From the end, so that a number is valid JSON at each step.
      for (const [start, end] of spans.toReversed()) {
        const now = Buffer.alloc(end - start)
        readSync(descriptor, now, 0, now.length, offset + start)
        if (now.some((byte, at) => byte !== bytes[start + at] && byte !== masked[start + at])) return false
        writeSync(descriptor, masked, start, end - start, offset + start)
      }
    }
    // Agents continue the session that changed last, and clear old ones away, by this time.
    if (fstatSync(descriptor).size === size) futimesSync(descriptor, atime, mtimeMs / 1000)
    fsyncSync(descriptor)
    return true
  } finally {
    closeSync(descriptor)
  }
}

async function repack(path: string, texts: readonly string[], maxOutputLength: number): Promise<boolean> {
  const [stamp, bytes] = await SourceFile.use(path, async (file) => [file.stamp, file.read(0, file.size)] as const)
  const plain = orNothing(() => gunzipSync(bytes, { maxOutputLength }))
  const masked = plain && maskTexts(plain, texts)
  if (!masked || masked === plain) return false
  return writeFileSafely(path, [await promisify(gzip)(masked)], stamp, checkReplaceable, modifiedAt(stamp))
}
