import { dirname, posix } from 'node:path'
import { SESSION_LINE, SNAPSHOT_FORMAT } from '../../formats/snapshot.js'
import { isUsableName } from '../../model/check.js'
import type { Root } from '../../model/event.js'
import { digestOf } from '../../model/ids.js'
import { asText, type JsonObject } from '../../model/json.js'
import type { KnownRoot } from '../known-sources.js'
import {
  agentsPathOf,
  CREDENTIAL,
  holdsLines,
  isInside,
  isNamedVaguely,
  maySaveTranscript,
  withoutGzip,
  withSlashes,
} from '../paths.js'
import { owns } from './documents/whole-file.js'
import { firstRecords, type HeadReading, startsWhole, startsWithMessages } from './files/file-head.js'
import type { SourceFile } from './files/source-file.js'
import type {
  Archive,
  BytesStore,
  Candidate,
  Claim,
  DocumentStore,
  IgnoredFiles,
  LinesStore,
  Owner,
  Registered,
  Spread,
  Store,
  WholeFileStore,
} from './store.js'

const keepsBytes = (store: DocumentStore): boolean => 'keepsBytesFor' in store

/** The stores of all agents. It tells whose a file is. */
export class Stores {
  readonly archives: readonly Archive[]
  /** The first to recognise a file has it. Files are synced in this order too: a session's fullest store comes first. */
  readonly documents: readonly DocumentStore[]
  readonly #lines: readonly Registered<LinesStore>[]
  readonly #bytes: readonly Registered<BytesStore>[]
  readonly #ignored: readonly IgnoredFiles[]
  readonly #spread: readonly WholeFileStore[]
  readonly #salvaged: readonly string[]
  readonly #reading: HeadReading

  constructor(agents: readonly { name: string; stores: readonly Store[]; salvage?: unknown }[], reading: HeadReading) {
    const all = agents.flatMap(({ name, stores }) => stores.map((store) => ({ format: name, ...store })))
    const rank = (store: DocumentStore): number =>
      store.isIndex ? 2 : Number(store.isTransient ?? (store.kind === 'whole' && !store.write))
    this.documents = all
      .filter((store) => 'name' in store)
      .sort((a, b) => rank(a) - rank(b) || Number(!a.isAskedFirst) - Number(!b.isAskedFirst))
    this.#lines = all.filter((store) => store.kind === 'lines').reverse()
    this.#bytes = all
      .filter((store) => store.kind === 'bytes')
      .map((store) => ({
        ...store,
        sessionOf: (path: string) => (CREDENTIAL.test(path) ? undefined : store.sessionOf(path)),
      }))
      .reverse()
    this.#ignored = all.filter((store) => store.kind === 'ignored')
    this.#spread = this.documents.flatMap((store) => (store.kind === 'whole' && store.spread ? store : []))
    this.#salvaged = agents.flatMap(({ name, salvage }) => (salvage ? name : []))
    this.archives = this.#lines.flatMap(({ archive }) => archive ?? [])
    this.#reading = reading
  }

  /** Whether a file at this path may be one of lines or bytes. */
  matches(fullPath: string): boolean {
    const path = withSlashes(fullPath)
    const mayBe =
      this.#lines.some((store) => store.matches(path)) ||
      this.#bytes.some((store) => store.sessionOf(path) !== undefined) ||
      maySaveTranscript(path) ||
      this.documents.some((store) => keepsBytes(store) && store.matches(path))
    return mayBe && !this.#isIgnored(path)
  }

  #isIgnored(path: string): boolean {
    return this.#ignored.some((store) => store.matches?.(path))
  }

  passesOver(folder: string): boolean {
    const path = withSlashes(folder)
    return this.#ignored.some((store) => store.matchesFolder?.(path))
  }

  /** The roots, and after them the agents' side folders that go with them. */
  withSideFolders(roots: readonly KnownRoot[]): KnownRoot[] {
    const folders = [...new Set(roots.filter(({ isFile, home }) => !isFile && !home).map(({ path }) => path))]
    const beside = folders.flatMap((root) => this.#bytes.flatMap((store) => store.foldersBeside?.(root) ?? []))
    const added = [...new Set(beside)].filter((path) => !roots.some((root) => isInside(path, root.path)))
    return [...roots, ...added.map((path) => ({ path, home: dirname(path) }))]
  }

  /** The side files that lie apart from a transcript, but change with it. */
  filesWith(root: string, transcript: string): string[] {
    const sessionId = this.sessionOf(transcript)
    return sessionId ? this.#bytes.flatMap((store) => store.filesWith?.(root, transcript, sessionId) ?? []) : []
  }

  /** Whether one of an agent's stores could have a file at this path. Its settings, hooks and credentials are in none. */
  isPlaceOf(format: string, fullPath: string): boolean {
    const path = withSlashes(fullPath)
    function matches(store: LinesStore | BytesStore | DocumentStore): boolean {
      if (store.kind !== 'lines' && store.receives) return store.receives(path)
      if (store.kind !== 'bytes') return store.matches(withoutGzip(path))
      return store.sessionOf(path) !== undefined || store.mayVanish?.(path) === true
    }
    const own = [...this.#lines, ...this.#bytes, ...this.documents].filter((store) => store.format === format)
    return !CREDENTIAL.test(path) && own.some(matches)
  }

  mayVanish(fullPath: string): boolean {
    return this.#bytes.some((store) => store.mayVanish?.(withSlashes(fullPath)))
  }

  /** The session that the path alone names. */
  sessionOf(fullPath: string): string | undefined {
    const path = withSlashes(fullPath)
    if (CREDENTIAL.test(path)) return undefined
    return [...this.#lines, ...this.#bytes].map((store) => store.sessionOf?.(path)).find(Boolean)
  }

  /**
   * The stores of documents that a file may be of. Another agent's side file is of none, whatever its name. A database
   * that is `known` keeps its store, since only a variable may have named it.
   */
  documentsAt(fullPath: string, known: readonly { detail: { document: string } }[] = []): DocumentStore[] {
    const path = withoutGzip(withSlashes(fullPath))
    const before = known[0] && this.ofDocument(known[0].detail.document)
    const matching = this.documents.filter(
      (store) => store.matches(path) || (store === before && store.kind === 'sqlite'),
    )
    if (matching.length === 0 || this.#isIgnored(path)) return []
    if (this.sessionOf(fullPath) === undefined) return matching
    // A name like that of another agent's transcript does not count against a store that would keep the file's bytes.
    return this.#bytes.some((store) => store.sessionOf(path)) ? [] : matching.filter(keepsBytes)
  }

  spreadAt(fullPath: string): Spread | undefined {
    const path = withoutGzip(withSlashes(fullPath))
    return this.#spread.find((store) => store.matches(path))?.spread
  }

  canSalvage(format: string): boolean {
    return this.#salvaged.includes(format)
  }

  /** Whether a document's lines are kept as they are too. An index's are not, since they are no one session's. */
  keepsLinesOf(fullPath: string): boolean {
    const stores = this.documentsAt(fullPath)
    return holdsLines(fullPath) ? !stores.some(({ isAppended }) => isAppended) : stores.some(keepsBytes)
  }

  /** The store that a document's name begins with. There may be none for a document that a later release pushed. */
  ofDocument(document: string): DocumentStore {
    return this.documents.find(({ name }) => document.startsWith(`${name}/`)) as DocumentStore
  }

  /** The claim on a file that is only kept. Its place alone decides that, whatever it holds. */
  claimByPath(fullPath: string): Claim | undefined {
    const path = withSlashes(fullPath)
    for (const store of [...this.#bytes, ...this.documents]) {
      const sessionId =
        store.kind === 'bytes' ? store.sessionOf(path) : store.kind === 'whole' && store.keepsBytesFor?.(path)
      if (sessionId && isUsableName(sessionId, this.#reading.limits))
        return { sessionId, format: store.format, mode: 'bytes' }
    }
    return undefined
  }

  /**
   * Finds out whose a file is. What the caller said when giving the path goes before what the file says.
   * For an encoded file, `lines` is its decoded head.
   */
  claim(fullPath: string, lines: SourceFile, root: Root): Claim | undefined {
    const isDocument = (): boolean => this.documentsAt(fullPath).some((store) => store.write && owns(store, fullPath))
    if (!root.sessionId && !root.format && (this.#isIgnored(withSlashes(fullPath)) || isDocument())) return undefined
    const claim = this.claimByPath(fullPath) ?? this.#claimLines(withSlashes(fullPath), lines, root)
    if (root.sessionId === undefined) return claim
    return { format: claim?.format ?? 'native', mode: claim?.mode ?? 'lines', sessionId: root.sessionId }
  }

  #claimLines(path: string, lines: SourceFile, root: Root): Claim | undefined {
    const reading = this.#reading
    // A folder's `.json` and `.gz` files have to prove that they are conversations.
    if (isNamedVaguely(path) && !root.isFile && !(lines.isDecoded && startsWithMessages(lines, reading)))
      return undefined

    let head: JsonObject[] | undefined
    const file: Candidate = {
      path: lines.isDecoded ? agentsPathOf(path) : path,
      records: () => (head ??= firstRecords(lines, reading)),
      format: () => root.format ?? reading.formats.recognise(file.records())?.name,
      startsWhole: () => startsWhole(lines, reading.limits),
    }
    for (const { format, ownerOf } of [...this.#lines, EXPORTS]) {
      const owner = ownerOf(file)
      if (owner && isUsableName(owner.sessionId, reading.limits)) return { ...owner, format, mode: 'lines' }
    }
    const format = file.format()
    const sessionId = idFromPath(path)
    return format && isUsableName(sessionId, reading.limits)
      ? { sessionId, format, mode: 'lines', byPath: true }
      : undefined
  }
}

/** The first line of a JSONL export names its session. */
const EXPORTS = {
  format: SNAPSHOT_FORMAT,
  ownerOf({ format, records }: Candidate): Owner | undefined {
    const sessionId = format() === SNAPSHOT_FORMAT && asText(records().find(({ type }) => type === SESSION_LINE)?.id)
    return sessionId ? { sessionId } : undefined
  },
}

/** For a file that names no session. The digest keeps two files of one name apart. */
function idFromPath(path: string): string {
  return `${posix.parse(path).name.replace(/\p{Cc}/gu, '_')}-${digestOf(path).slice(0, 8)}`
}
