import { listRoutes, type RouteRow, routeStream, routes } from '../../projections/routes.js'
import { getSession } from '../../projections/sessions.js'
import type { Commit } from '../log/commit.js'
import { positionsOf } from '../log/event-queries.js'
import { bodyOf, NO_PAYLOAD } from '../log/event-row.js'
import type { Log } from '../log/log.js'
import { check, checkName, checkOptions, is } from '../model/check.js'
import type { Meta } from '../model/event.js'
import { canonicalJson, newId, storable } from '../model/ids.js'
import { defined } from '../model/json.js'
import { Cursor, DEFAULT_PAGE_SIZE, PAGE_RULES, type Page, type PageOptions } from '../model/page.js'
import { isKeptFrom } from './holders.js'
import { type CreateOptions, createdChange } from './lifecycle/describe-session.js'
import type { Session } from './session.js'
import { checkSessionState, sessionExists } from './session-command.js'
import { sessionWrite, WRITE_RULES, WriteGuard, type WriteOptions } from './session-write.js'

export interface RouteInfo {
  key: string
  sessionId: string
  /** What `expectedSequence` is compared with. A route that leads nowhere is at 0. */
  sequence: number
}

export interface RoutesOptions extends PageOptions {
  prefix?: string
}

export interface ResetOptions extends CreateOptions {
  /** The new session's id. A new ULID by default. */
  id?: string
}

type RouteDecision = (commit: Commit, current: RouteRow | undefined, meta: Meta | undefined) => Promise<string | null>

/** A key of the caller's, such as a chat's, that leads to one session at a time. */
export class Route {
  readonly key: string
  readonly #log: Log
  readonly #stream: string
  readonly #handle: (sessionId: string) => Session

  /** @internal */
  constructor(log: Log, key: string, handle: (sessionId: string) => Session) {
    checkName('A route key', key, log.limits)
    this.key = key
    this.#log = log
    this.#stream = routeStream(key, log.tenant)
    this.#handle = handle
  }

  /** `undefined` also when its session is deleted. */
  async current(): Promise<Session | undefined> {
    const [route] = await this.#log.read((db) => listRoutes(db, { tenant: this.#log.tenant, name: this.key }, 1))
    return route && this.#handle(route.target)
  }

  /** @internal Whether it has ever led to a session, which outlives a delete and a purge. */
  async wasUsed(): Promise<boolean> {
    return (await this.#log.read((db) => positionsOf(db, { stream: this.#stream }, 1))).length > 0
  }

  /** Creates a session and leads to it, in one commit. With `expectedSequence: 0`, only if it led nowhere. */
  async reset(options: ResetOptions = {}): Promise<Session> {
    check('The options', options, is.object)
    const { id: given, ...creation } = options
    const change = createdChange(creation, this.#log.limits)
    const { id } = this.#handle(given ?? newId())
    const created = await this.#write(options, ['reset', change, given ?? null], async (commit, current, meta) => {
      if ((await getSession(commit.rows, id)) || (await isKeptFrom(commit, id, commit.tenant))) throw sessionExists(id)
      const parent = change.parent ?? (current && { id: current.target, relation: 'reset' })
      await (await sessionWrite(commit, id)).emit({
        type: 'session.created',
        ...bodyOf(defined({ ...change, parent })),
      })
      return this.#switch(commit, id, meta)
    })
    return this.#handle(created as string)
  }

  /** Leads to a session that exists. */
  async switchTo(sessionId: string, options: WriteOptions = {}): Promise<Session> {
    checkOptions(options, WRITE_RULES)
    const session = this.#handle(sessionId)
    await this.#write(options, ['switchTo', sessionId], async (commit, current, meta) => {
      checkSessionState(sessionId, await getSession(commit.rows, sessionId), ['active', 'archived'])
      return current?.target === sessionId ? sessionId : this.#switch(commit, sessionId, meta)
    })
    return session
  }

  /** Leads nowhere from now on. The session stays as it is. */
  async clear(options: WriteOptions = {}): Promise<void> {
    checkOptions(options, WRITE_RULES)
    await this.#write(options, ['clear'], async (commit, _, meta) => {
      if (await commit.rows.get(routes, '', this.#stream))
        await commit.emit({ stream: this.#stream, type: 'route.cleared', meta, payload: NO_PAYLOAD })
      return null
    })
  }

  async #switch(commit: Commit, sessionId: string, meta: Meta | undefined): Promise<string> {
    await commit.emit({
      stream: this.#stream,
      sessionId,
      type: 'route.switched',
      meta,
      ...bodyOf({ key: this.key, sessionId }),
    })
    return sessionId
  }

  #write(options: WriteOptions, call: unknown[], decide: RouteDecision): Promise<string | null> {
    const guard = new WriteGuard(this.#log, this.#stream, options, () => canonicalJson(call))
    return this.#log.submit({
      bytes: 0,
      want: (commit) => {
        commit.wantStream(this.#stream)
        commit.rows.want(routes, '', this.#stream)
        guard.want(commit)
      },
      decide: async (commit) => {
        const earlier = await guard.earlier(commit)
        if (earlier) return earlier.about
        const route = await commit.rows.get(routes, '', this.#stream)
        const current = route && (await getSession(commit.rows, route.target))?.status !== 'deleted' ? route : undefined
        guard.checkSequence(`The route "${this.key}"`, current?.sequence ?? 0)
        const target = await decide(commit, current, guard.meta)
        await guard.useKey(commit, current?.sequence ?? 0)
        return target
      },
    })
  }
}

const cursors = new Cursor<[key: string]>('routes', 'string')

export async function routesPage({ db, tenant }: Log, options: RoutesOptions): Promise<Page<RouteInfo>> {
  checkOptions(options, { prefix: is.string, ...PAGE_RULES })
  const { prefix = '', limit = DEFAULT_PAGE_SIZE, cursor } = options
  const after = cursors.read(cursor)?.[0]
  const rows = await listRoutes(db, { tenant, prefix: storable(prefix), after: after && storable(after) }, limit + 1)
  const items = rows.map(({ name, target, sequence }) => ({ key: name, sessionId: target, sequence }))
  return cursors.page(items, limit, ({ key }) => [key])
}
