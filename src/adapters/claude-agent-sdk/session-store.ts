import { isDeepStrictEqual } from 'node:util'
import {
  foldSessionSummary,
  type SessionKey,
  type SessionStore,
  type SessionStoreEntry,
  type SessionSummaryEntry,
} from '@anthropic-ai/claude-agent-sdk'
import type { JournalScope, Session, SessionInfo } from '../../index.js'
import { checkJournal, invalidInput } from '../checks.js'
import { KeyedQueue } from '../keyed-queue.js'
import { checkKey, FORMAT, sessionAt, sessionIdsIn, subpathsOf } from './keys.js'
import { loadEntries, uuidOf } from './load-entries.js'

/** Of summaries, and of replays that stopped short of the end. */
const MOST_REMEMBERED = 10_000

/**
 * A `SessionStore` for the Claude Agent SDK's `query()` and session functions.
 *
 * - A session has the SDK's `sessionId` as its id, and a subagent `<sessionId>:agent-<id>`. Where another project or a
 *   deleted session has that id, it gets a ULID. The route `claude-agent-sdk/<projectKey>/<sessionId>` leads to it;
 *   sync its file with `{ path, sessionId }`.
 * - `load` and the transcript have each entry once, in the file's order, whether it was mirrored or synced. Sessions
 *   that were only synced are in the store too, with their folder's name as the project key.
 * - An entry with a known `uuid` replaces that entry, in its place. One with none is stored each time, unless it comes
 *   in a replay of known messages: a retry or a second import. So an import does not undo a rename.
 * - `delete` takes the subagents too.
 * - Summaries are folded when they are first listed, and again for the sessions that have changed.
 * - The ledger gets each API call once in all of a tenant's sessions. If a later line raises its counts, a second row
 *   has the rise. A line that a sync stored first has none.
 */
export function sessionStore(journal: JournalScope): Required<SessionStore> {
  checkJournal(journal, 'sessionStore')
  return new JournalSessionStore(journal)
}

class JournalSessionStore implements Required<SessionStore> {
  readonly #journal: JournalScope
  readonly #appends = new KeyedQueue()
  readonly #replays = new Map<string, ReplayPoint>()
  readonly #summaries = new Map<string, { sequence: number; erasedAt?: number; summary: SessionSummaryEntry }>()

  constructor(journal: JournalScope) {
    this.#journal = journal
  }

  async append(key: SessionKey, entries: SessionStoreEntry[]): Promise<void> {
    checkKey(key)
    if (!Array.isArray(entries) || !entries.every((entry) => typeof entry?.type === 'string'))
      throw invalidInput('The entries must be a list of objects, each with a type.')
    if (entries.length === 0) return
    const name = JSON.stringify([key.projectKey, key.sessionId, key.subpath])
    await this.#appends.run(name, () => this.#store(key, entries))
  }

  async load(key: SessionKey): Promise<SessionStoreEntry[] | null> {
    checkKey(key)
    const session = await sessionAt(this.#journal, key).find()
    const entries = session ? await loadEntries(this.#journal, session.id) : []
    return entries.length > 0 ? entries : null
  }

  async listSessions(projectKey: string): Promise<{ sessionId: string; mtime: number }[]> {
    return (await this.#sessionsIn(projectKey)).map(({ sessionId, info }) => ({ sessionId, mtime: mtimeOf(info) }))
  }

  /** Folded on demand and not stored, since a sync adds entries without this store knowing. */
  async listSessionSummaries(projectKey: string): Promise<SessionSummaryEntry[]> {
    const summaries: SessionSummaryEntry[] = []
    for (const { sessionId, info } of await this.#sessionsIn(projectKey)) {
      let known = this.#summaries.get(info.id)
      // An erasure does not move the sequence.
      const newest = { sessionId: info.id, type: 'journal.replaced', order: 'desc', limit: 1 } as const
      const erasedAt = (await this.#journal.events({ ...newest, after: known?.erasedAt })).items[0]?.position
      if (known?.sequence !== info.sequence || erasedAt !== undefined) {
        const entries = await loadEntries(this.#journal, info.id)
        const summary = foldSessionSummary(undefined, { projectKey, sessionId }, entries, { mtime: mtimeOf(info) })
        known = { sequence: info.sequence, erasedAt: erasedAt ?? known?.erasedAt, summary }
        remember(this.#summaries, info.id, known)
      }
      summaries.push(structuredClone(known.summary))
    }
    return summaries
  }

  async delete(key: SessionKey): Promise<void> {
    checkKey(key)
    const subpaths = key.subpath === undefined ? await subpathsOf(this.#journal, key) : []
    await Promise.all(subpaths.map((subpath) => sessionAt(this.#journal, { ...key, subpath }).delete()))
    await sessionAt(this.#journal, key).delete()
  }

  async listSubkeys(key: SessionKey): Promise<string[]> {
    checkKey(key)
    return subpathsOf(this.#journal, key)
  }

  async #store(key: SessionKey, entries: SessionStoreEntry[]): Promise<void> {
    const main = await sessionAt(this.#journal, { ...key, subpath: undefined }).open()
    const parent = { id: main.id, relation: 'subagent' } as const
    const session = key.subpath === undefined ? main : await sessionAt(this.#journal, key).open({ parent })
    const reached = await mirror(this.#journal, session, entries, this.#replays.get(session.id))
    if (reached === undefined) this.#replays.delete(session.id)
    else remember(this.#replays, session.id, reached)
  }

  async #sessionsIn(projectKey: string): Promise<{ sessionId: string; info: SessionInfo }[]> {
    const found: { sessionId: string; info: SessionInfo }[] = []
    for (const sessionId of await sessionIdsIn(this.#journal, projectKey)) {
      const info = await (await sessionAt(this.#journal, { projectKey, sessionId }).find())?.info()
      // One that was made only as a subagent's parent has no entries, and so no format yet.
      if (info?.format === FORMAT) found.push({ sessionId, info })
    }
    return found
  }
}

function mtimeOf({ lastRecordedAt }: SessionInfo): number {
  return Date.parse(lastRecordedAt)
}

function remember<Value>(memory: Map<string, Value>, key: string, value: Value): void {
  if (memory.size >= MOST_REMEMBERED) memory.clear()
  memory.set(key, value)
}

const MOST_IDS = 1000

/** Where in the session's entries a replay has got to, if the last batch was part of one. */
type ReplayPoint = number | undefined

/**
 * Stores a batch. The journal leaves out a repeat that has a uuid. One that has none, such as a title, is a repeat only
 * within a replay: a retry, a second import, or a batch that a sync overtook. Stored again, it would undo a rename.
 */
async function mirror(
  journal: JournalScope,
  session: Session,
  batch: SessionStoreEntry[],
  reached: ReplayPoint,
): Promise<ReplayPoint> {
  const ids = batch.flatMap((entry) => uuidOf(entry) ?? []).slice(0, MOST_IDS)
  const isReplay =
    reached !== undefined || (await session.transcript({ ids, limit: 1, includeRewound: true })).items.length > 0
  if (!isReplay) return void (await session.append(batch, { format: FORMAT }))

  const stored = await loadEntries(journal, session.id)
  const indexes = new Map(stored.map((entry, index) => [uuidOf(entry), index]))
  let next = reached ?? 0
  // Until a uuid shows that this batch is a replay too, only an exact continuation counts as one.
  const mayLookAhead = ids.some((id) => indexes.has(id))
  function indexOf(entry: SessionStoreEntry, from: number, end: number): number | undefined {
    for (let index = from; index < end; index++) if (isDeepStrictEqual(stored[index], entry)) return index
    return undefined
  }
  const fresh = batch.filter((entry) => {
    const uuid = uuidOf(entry)
    const storedAt = uuid ? indexes.get(uuid) : indexOf(entry, next, mayLookAhead ? stored.length : next + 1)
    if (storedAt !== undefined) next = storedAt + 1
    else if (uuid || !mayLookAhead) next = stored.length
    return uuid !== undefined || storedAt === undefined
  })
  await session.append(fresh, { format: FORMAT })
  return next < stored.length ? next : undefined
}
