import { type CreateOptions, type Journal, JournalError, type Session, type SessionInfo } from '../index.js'

/** Joins a framework's name and its key. Any text may be a part, and a part's `/` or `%` cannot be taken for a joint. */
export function routeKey(framework: string, ...parts: string[]): string {
  const escaped = (unit: string): string => `%${unit.charCodeAt(0).toString(16).padStart(4, '0')}`
  return [framework, ...parts.map((part) => part.replace(/[%/\p{Cc}\p{Cs}]/gu, escaped))].join('/')
}

/** The parts that `routeKey` joined, without the framework's name. */
export function partsOfKey(key: string): string[] {
  const unescaped = (_: string, hex: string): string => String.fromCharCode(Number.parseInt(hex, 16))
  return key
    .split('/')
    .slice(1)
    .map((part) => part.replace(/%(\w{4})/g, unescaped))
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
  readonly #journal: Journal
  readonly #key: SessionKey

  constructor(journal: Journal, key: SessionKey) {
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
    const ifNowhere = { expectedSequence: 0 }
    for (let id = this.#named()?.id; ; ) {
      const current = await route.current()
      if (current) return current
      try {
        const adopted = await this.#adoptable()
        return await (adopted ? route.switchTo(adopted.id, ifNowhere) : route.reset({ ...options, id, ...ifNowhere }))
      } catch (error) {
        if (hasCode(error, 'session_exists') && id !== undefined) id = undefined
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
    return (this.#key.adopts?.(info) ?? info.messageCount === 0) ? session : undefined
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
