import { sessionNotFound } from '../sessions/resolve-session.js'
import { forbidden } from './guard.js'
import type { Access, Operation, Services } from './operation.js'
import type { Caller } from './tenant-token.js'

export function checkMayCall({ tenant, readOnly }: Caller, { ownerOnly, method }: Operation): void {
  if (ownerOnly && tenant !== undefined)
    throw forbidden("This route is over the whole journal, so it needs the owner's token.")
  if (readOnly && method !== 'get') throw forbidden('This token may only read. Use one without a scope.')
}

/** A tenant's handlers are given nothing by which they could reach another's data. */
export function accessOf(services: Services, caller: Caller): Access {
  const { journal, runs, leases, stopping } = services
  const { tenant, expiresAt, isProxied } = caller
  const mayRestore = tenant === undefined && !isProxied && !journal.readOnly
  const own = { tenant, expiresAt, isProxied, mayRestore, stopping, runs: runs.of(tenant), leases: leases.of(tenant) }
  return Object.assign(
    own,
    tenant === undefined ? { journal, metrics: services.metrics } : { journal: journal.forTenant(tenant) },
  )
}

/**
 * Gives a tenant a 404 on every route of another's session, even where the library's call would give an empty result.
 * A read of a session that does not exist gets the same, so that the two cannot be told apart.
 */
export async function checkSessionInPath(
  { journal }: Services,
  { tenant }: Caller,
  { method, path }: Operation,
  id: string,
): Promise<void> {
  if (tenant === undefined || !path.startsWith('/v1/sessions/{id}')) return
  const info = await journal.session(id).info()
  if (info ? info.tenant !== tenant : method === 'get') throw sessionNotFound(id)
}
