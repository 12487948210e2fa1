import { sql } from 'kysely'
import type { Family } from '../src/model/event.js'
import { digestOf, ownStream } from '../src/model/ids.js'
import type { Database, Row, Rows, Table } from '../src/model/projection.js'
import type { CorePart, Fold, Folding } from './part.js'
import { getSession, sessions } from './sessions.js'

/** One row for each route that leads somewhere, under its stream. It belongs to the journal, not to a session. */
export interface RouteRow extends Row {
  /** Whose key it is. The journal's own key may lead to a tenant's session too. */
  tenant: string | null
  name: string
  target: string
  sequence: number
}

declare module '../src/model/projection.js' {
  interface Tables {
    routes: Stored<RouteRow>
  }
}

export const routes: Table<RouteRow> = {
  name: 'routes',
  columns: { tenant: 'text', name: 'text', target: 'text', sequence: 'integer' },
  indexes: [{ columns: ['tenant', 'name'] }, { columns: ['target'] }],
}

/** A route's key can name a person, and a stream's name outlives a purge. */
export function routeStream(name: string, tenant?: string): string {
  return ownStream('route', digestOf(tenant === undefined ? name : `${tenant}\n${name}`))
}

export const routesPart: CorePart = {
  name: 'routes',
  version: 2,
  tables: [routes],
  ignoresReaders: true,
  sessionEvents: {
    async 'session.purged'({ rows, session: { sessionId } }) {
      for (const { key } of await rows.find(routes, (eb) => eb('target', '=', sessionId))) rows.delete(routes, '', key)
    },
  },
  otherEvents: {
    async 'route.switched'({ rows }, { stream, sequence, meta, replacement, body: { key: name, sessionId: target } }) {
      if (meta?.origin?.outdated) return
      await leave(rows, stream)
      const tenant = replacement?.header.ownRoute || stream === routeStream(name) ? null : (meta?.tenant ?? null)
      rows.put(routes, { sessionId: '', key: stream, tenant, name, target, sequence })
      const entered = await getSession(rows, target)
      if (entered) rows.put(sessions, { ...entered, route: name })
    },
    'route.cleared': ({ rows }, { stream, meta }) => !meta?.origin?.outdated && leave(rows, stream),
    // An erased switch still took its route away from the session before.
    erased: ({ rows }, { stream, storedType, meta }) =>
      storedType === 'route.switched' && !meta?.origin?.outdated && leave(rows, stream),
  } satisfies Fold<Family<'route'> | 'erased', Folding>,
}

async function leave(rows: Rows, stream: string): Promise<void> {
  const before = await rows.get(routes, '', stream)
  const left = before && (await getSession(rows, before.target))
  if (left && left.route === before?.name) rows.put(sessions, { ...left, route: null })
  rows.delete(routes, '', stream)
}

export interface RouteQuery {
  /** Without one, the keys of the journal itself. */
  tenant: string | undefined
  name?: string
  prefix?: string
  after?: string
}

/** By name. A route to a deleted session leads nowhere, so that its key can be used again. */
export async function listRoutes(
  db: Database,
  { tenant, name, prefix, after }: RouteQuery,
  limit: number,
): Promise<RouteRow[]> {
  let query = db
    .selectFrom('routes')
    .innerJoin('sessions', 'sessions.sessionId', 'routes.target')
    .selectAll('routes')
    .where('routes.tenant', tenant === undefined ? 'is' : '=', tenant ?? null)
    .where('sessions.status', 'in', ['active', 'archived'])
  if (name !== undefined) query = query.where('name', '=', name)
  if (after !== undefined) query = query.where('name', '>', after)
  if (prefix) {
    query = query.where('name', '>=', prefix).where('name', '<=', `${prefix}\u{10FFFF}\u{10FFFF}`)
    query = query.where(sql`substr("name", 1, ${sql.lit([...prefix].length)})`, '=', prefix)
  }
  return query.orderBy('routes.tenant').orderBy('name').limit(limit).execute()
}
