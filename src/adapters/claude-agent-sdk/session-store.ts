import {
  foldSessionSummary,
  type SessionKey,
  type SessionStore,
  type SessionStoreEntry,
  type SessionSummaryEntry,
} from '@anthropic-ai/claude-agent-sdk'
import type { Journal, SessionInfo } from '../../index.js'
import { checkJournal } from '../check-journal.js'
import { invalidInput } from '../invalid-input.js'
import { checkKey, FORMAT, sessionAt, sessionIdsIn, subpathsOf } from './keys.js'
import { loadEntries } from './load-entries.js'
import { mirror, type ReplayPoint } from './mirror.js'

/** Of summaries, and of replays that stopped short of the end. */
const MOST_REMEMBERED = 10_000

/** A `SessionStore` for the Claude Agent SDK's `query()` and session functions. */
export function sessionStore(journal: Journal): Required<SessionStore> {
  checkJournal(journal, 'sessionStore')
  return new JournalSessionStore(journal)
}

class JournalSessionStore implements Required<SessionStore> {
  readonly #journal: Journal
  /** The last append to each key, since the next must come after it. */
  readonly #appends = new Map<string, Promise<unknown>>()
  readonly #replays = new Map<string, ReplayPoint>()
  readonly #summaries = new Map<string, { sequence: number; summary: SessionSummaryEntry }>()

  constructor(journal: Journal) {
    this.#journal = journal
  }

  async append(key: SessionKey, entries: SessionStoreEntry[]): Promise<void> {
    checkKey(key)
    if (!Array.isArray(entries) || !entries.every((entry) => typeof entry?.type === 'string'))
      throw invalidInput('The entries must be a list of objects, each with a type.')
    if (entries.length === 0) return
    const name = JSON.stringify([key.projectKey, key.sessionId, key.subpath])
    const store = (): Promise<void> => this.#store(key, entries)
    const stored = this.#appends.get(name)?.then(store, store) ?? store()
    this.#appends.set(name, stored)
    await stored.finally(() => this.#appends.get(name) === stored && this.#appends.delete(name))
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
      if (known?.sequence !== info.sequence) {
        const entries = await loadEntries(this.#journal, info.id)
        const summary = foldSessionSummary(undefined, { projectKey, sessionId }, entries, { mtime: mtimeOf(info) })
        known = { sequence: info.sequence, summary }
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
