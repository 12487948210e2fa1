import {
  type CreateOptions,
  JournalError,
  type JournalScope,
  type Page,
  type PageOptions,
  type Session,
  type SessionInfo,
} from '../index.js'

/** Joins a framework's name and its key. Any text may be a part, and a part's `/` or `%` is escaped. */
export function routeKey(framework: string, ...parts: string[]): string {
  const escaped = (unit: string): string => `%${unit.charCodeAt(0).toString(16).padStart(4, '0')}`
  return [framework, ...parts.map((part) => part.replace(/[%/\p{Cc}\p{Cs}]/gu, escaped))].join('/')
}

/** The last part of each route whose key `routeKey` began with these parts. */
export async function* lastPartsUnder(
  journal: JournalScope,
  framework: string,
  ...parts: string[]
): AsyncGenerator<string> {
  const unescaped = (_: string, hex: string): string => String.fromCharCode(Number.parseInt(hex, 16))
  const prefix = routeKey(framework, ...parts, '')
  for await (const { key } of eachItem((page) => journal.routes({ prefix, ...page })))
    yield key.slice(key.lastIndexOf('/') + 1).replace(/%(\w{4})/g, unescaped)
}

export function hasCode(error: unknown, ...codes: JournalError['code'][]): boolean {
  return error instanceof JournalError && codes.includes(error.code)
}

export interface SessionKey {
  /** From `routeKey`. */
  route: string
  /** The framework's own id, which the session gets if it is free. Otherwise it gets a ULID. */
  id: string
  /** Whether a session that has this id already, and no route, is the one meant. By default, if it has no messages. */
  adopts?(info: SessionInfo): boolean
}

/** The session behind a framework's key. A route leads to it, so that the key can be used again after a delete. */
export class KeyedSession {
  readonly #journal: JournalScope
  readonly #key: SessionKey

  constructor(journal: JournalScope, key: SessionKey) {
    this.#journal = journal
    this.#key = key
  }

  /** Writes nothing. */
  async find(): Promise<Session | undefined> {
    return (await this.#journal.route(this.#key.route).current()) ?? this.#adoptable()
  }

  /** Makes the session if there is none. Processes that race for a key end up with the same one. */
  async open(options: CreateOptions = {}): Promise<Session> {
    const route = this.#journal.route(this.#key.route)
    const ifUnrouted = { expectedSequence: 0 }
    for (let id = this.#named()?.id; ; ) {
      const current = await route.current()
      if (current) return current
      try {
        const adopted = await this.#adoptable()
        return await (adopted ? route.switchTo(adopted.id, ifUnrouted) : route.reset({ ...options, id, ...ifUnrouted }))
      } catch (error) {
        // An id that another tenant has is not found, and not free either.
        if (hasCode(error, 'session_exists', 'session_not_found') && id !== undefined) id = undefined
        else if (!hasCode(error, 'sequence_conflict')) throw error
      }
    }
  }

  /** The session stays in the journal, for `undelete` or `purge`. */
  async delete(): Promise<void> {
    await (await this.find())?.delete()
  }

  async #adoptable(): Promise<Session | undefined> {
    const session = this.#named()
    const info = await session?.info()
    if (!info || info.route !== undefined || (info.status !== 'active' && info.status !== 'archived')) return undefined
    // The whole journal sees its tenants' sessions, but its keys are its own.
    if (info.tenant !== ('tenant' in this.#journal ? this.#journal.tenant : undefined)) return undefined
    const fits = this.#key.adopts?.(info) ?? info.messageCount === 0
    // A key that was deleted begins anew, also if its old session has been undeleted since.
    return fits && !(await this.#journal.route(this.#key.route).wasUsed()) ? session : undefined
  }

  /** A framework's id need not be one that a session may have. */
  #named(): Session | undefined {
    try {
      return this.#journal.session(this.#key.id)
    } catch (error) {
      if (hasCode(error, 'invalid_input', 'limit_exceeded')) return undefined
      throw error
    }
  }
}

const ATTEMPTS = 100

/** Runs a read and the write that depends on it, again if another writer came between. */
export async function changeSession<Result>(
  session: Session,
  change: (guard: { expectedSequence: number }) => Promise<Result>,
): Promise<Result> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await change({ expectedSequence: (await session.info())?.sequence ?? 0 })
    } catch (error) {
      if (!hasCode(error, 'sequence_conflict') || attempt === ATTEMPTS) throw error
    }
  }
}

/** All the items of a list, a page at a time. */
export async function* eachItem<Item>(list: (page: PageOptions) => Promise<Page<Item>>): AsyncGenerator<Item> {
  let cursor: string | undefined
  do {
    const page = await list({ limit: 1000, cursor })
    yield* page.items
    cursor = page.nextCursor
  } while (cursor !== undefined)
}
