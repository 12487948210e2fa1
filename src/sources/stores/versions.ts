import { type DocumentWatermark, itemsOf } from '../../../projections/documents.js'
import type { SourceWatermark } from '../../../projections/sources.js'
import { linesOf } from '../../formats/slice-reader.js'
import { NEWLINE, splitRecords } from '../../formats/split-records.js'
import { scanDecoded } from '../../log/event-queries.js'
import { ensure } from '../../model/ensure.js'
import { MIB } from '../../model/limits.js'
import { shellWord } from '../../model/shell-word.js'
import { isPulled, machineOf, modifiedAt } from '../../model/source.js'
import { lastCwd, movedContent } from '../restore/moved-files.js'
import type { Relocation } from '../restore/relocation.js'
import type { Copy } from '../restore/restoration.js'
import { streamOf } from './documents/stored-items.js'
import { contentOf, type FileHistories, sizeOfExtents } from './files/file-histories.js'
import type { Ingestion } from './store-kind.js'

// Several machines can have one file. A version is outdated when another has gone on from it.

type Version = SourceWatermark | DocumentWatermark
type Content = Copy['content']

export function areOfSeveralMachines(versions: readonly Version[]): boolean {
  return versions.some(({ host }) => isPulled(host)) && versions.some(({ host }) => host !== versions[0]?.host)
}

/** Those that no other covers. This machine's come first, and stand for their equals. */
async function newest<V extends Version>(
  all: readonly V[],
  covers: (one: V, other: V) => Promise<boolean>,
): Promise<V[]> {
  let found: V[] = []
  for (const version of all.toSorted((a, b) => Number(isPulled(a.host)) - Number(isPulled(b.host)))) {
    const others: V[] = []
    let isCovered = false
    for (const other of found) isCovered ||= await covers(other, version)
    if (isCovered) continue
    for (const other of found) if (!(await covers(version, other))) others.push(other)
    found = [...others, version]
  }
  return found
}

/** More than one, where several machines went on from the same point. What a `--map` has changed does not count. */
export function newestFiles(
  { db }: Ingestion['log'],
  histories: FileHistories,
  versions: readonly SourceWatermark[],
  relocation: Relocation,
  signal: AbortSignal,
): Promise<SourceWatermark[]> {
  const { header, recordsToAdd } = relocation
  async function read(source: SourceWatermark, generation?: number): Promise<Content> {
    const { text, mode } = source.detail
    const extents = await (text ? histories.textExtentsOf(source, generation) : histories.extentsOf(source, generation))
    const content = (): AsyncIterable<Buffer> => contentOf(db, extents, signal)
    return (header && (text || mode === 'lines') && (await movedContent({ header, cwd: '' }, content))) || content
  }

  /** A file that is only kept may be written anew at each change. */
  async function onceWas(one: SourceWatermark, other: SourceWatermark): Promise<boolean> {
    for (let generation = one.detail.generation - 1; generation > 0; generation--) {
      if (sizeOfExtents(await histories.extentsOf(one, generation)) < other.detail.size) continue
      if ((await endNotIn(await read(other), await read(one, generation)))?.length === 0) return true
    }
    return false
  }

  return newest(versions, async (one, other) => {
    const isKept = one.detail.mode === 'bytes' && !one.detail.text
    const end = await endNotIn(await read(other), await read(one))
    if (isKept && !(end?.length === 0 && one.detail.size === other.detail.size)) {
      const [follows, precedes] = [await onceWas(one, other), await onceWas(other, one)]
      if (follows && precedes) return (modifiedAt(one.detail.stat) ?? 0) >= (modifiedAt(other.detail.stat) ?? 0)
      if (follows || precedes) return follows
    }
    if (!end?.length || isKept || !recordsToAdd) return end?.length === 0
    // It may end in nothing but the records of a move, which are those that a further move would repeat.
    const content = await read(one)
    const isStart = (await endNotIn(content, await read(other)))?.length === 0
    const cwd = isStart ? await lastCwd(relocation, content()) : ''
    if (cwd === undefined) return false
    const lines = Array.from(linesOf(end), (line) => splitRecords(line).found[0]?.record ?? {})
    return (await recordsToAdd(toAsync(lines), cwd)).length === lines.length
  })
}

async function* toAsync<T>(items: Iterable<T>): AsyncGenerator<T> {
  yield* items
}

/** A content from the line on in which another differs from it or ends, or `undefined` if that is over a MiB. */
export async function endNotIn(content: Content, other: Content): Promise<Buffer | undefined> {
  const others = other()[Symbol.asyncIterator]()
  let [theirs, end]: [Buffer, Buffer] = [Buffer.alloc(0), Buffer.alloc(0)]
  let [hasParted, isLong] = [false, false]
  try {
    for await (const bytes of content()) {
      let same = 0
      while (!hasParted && same < bytes.length) {
        if (theirs.length === 0) {
          const next = await others.next()
          hasParted = next.done === true
          theirs = next.value ?? theirs
          continue
        }
        const length = Math.min(theirs.length, bytes.length - same)
        hasParted = bytes.compare(theirs, 0, length, same, same + length) !== 0
        const equal = hasParted ? theirs.findIndex((byte, at) => byte !== bytes[same + at]) : length
        same += equal
        theirs = theirs.subarray(equal)
      }
      const start = bytes.subarray(0, same).lastIndexOf(NEWLINE) + 1
      if (start > 0) isLong = false
      end = start > 0 || isLong ? bytes.subarray(start) : Buffer.concat([end, bytes])
      isLong ||= end.length > MIB
      if (hasParted && isLong) return undefined
    }
    return hasParted ? end : Buffer.alloc(0)
  } finally {
    await others.return?.()
  }
}

/** The same for one session's part of a document. `haveParted` says whether each has messages that another lacks. */
export async function newestDocuments(
  log: Ingestion['log'],
  versions: readonly DocumentWatermark[],
): Promise<{ newest: DocumentWatermark[]; haveParted: boolean }> {
  const { sessionId } = versions[0] as DocumentWatermark
  const messages = new Map<string, Map<string, boolean>>()
  for (const { document, message, removed } of await itemsOf(log.db, sessionId)) {
    const held = ensure(messages, document, () => new Map<string, boolean>())
    if (message) held.set(message.id, held.get(message.id) || !removed)
  }
  const digests = new Map<string, Set<string | undefined>>()
  for await (const event of scanDecoded(log, { stream: streamOf(sessionId), type: 'document.changed' }))
    if (event.type === 'document.changed' && event.body.digest)
      ensure(digests, event.header.document, () => new Set()).add(event.body.digest)

  const knowsAll = ({ detail: one }: DocumentWatermark, { detail: other }: DocumentWatermark): boolean =>
    [...(messages.get(other.document) ?? [])].every(([id, stands]) => !stands || messages.get(one.document)?.has(id))
  const onceWas = (one: DocumentWatermark, other: DocumentWatermark): boolean =>
    digests.get(one.detail.document)?.has(other.detail.digest) === true
  const found = await newest(versions, async (one, other) => {
    if (one.detail.broken || other.detail.broken) return !one.detail.broken
    return knowsAll(one, other) && (onceWas(one, other) || !knowsAll(other, one))
  })
  return { newest: found, haveParted: found.some((one) => found.some((other) => !knowsAll(one, other))) }
}

/** Says which versions there are, and how to take one. */
export function describeParting(versions: readonly Version[]): string {
  const all = versions.map(({ host, detail }) => {
    return `source ${detail.source} on ${isPulled(host) ? JSON.stringify(machineOf(host)) : 'this machine'}`
  })
  const { sessionId, detail } = versions.at(-1) as Version
  const command = `session-journal restore ${shellWord(sessionId)} --source ${detail.source} --force`
  return `The session went on in different ways, and each is kept whole: ${all.join(', ')}. To go on with one, restore that source, here or --to another folder. Run: ${command}`
}
