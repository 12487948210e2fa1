import { z } from '@hono/zod-openapi'
import { digestOf, newId } from '../../model/ids.js'
import { invalidInput } from '../../model/journal-error.js'
import { type Call, type Operation, operation, optionsOf } from '../operation.js'
import { DEFAULT_TTL_MS, GUARD, options, text, ttlMs } from '../request-schemas.js'
import { nothing } from '../result-schemas.js'
import { leaseKey, sessionOf } from '../session-of.js'

function leaseIdOf({ leaseId }: Call<unknown, unknown>): string {
  if (leaseId === undefined) throw invalidInput('Name the lease in the header Lease-Id.')
  return leaseId
}

export const LEASES: Operation[] = [
  operation({
    method: 'post',
    path: '/v1/sessions/{id}/lease',
    summary: "Become a session's only writer. Send the leaseId as Lease-Id with each write",
    body: options({ ...GUARD, ttlMs }),
    headers: ['Idempotency-Key'],
    result: z.object({ leaseId: text, ttlMs }),
    async handle(call) {
      const { journal, leases, id, idempotencyKey } = call
      const { ttlMs = DEFAULT_TTL_MS, ...given } = optionsOf(call)
      const lease = await journal.session(id).acquireLease(given)
      const leaseId = idempotencyKey === undefined ? newId() : digestOf(idempotencyKey)
      leases.add(leaseKey(id, leaseId), lease, ttlMs)
      return { leaseId, ttlMs }
    },
  }),
  operation({
    method: 'put',
    path: '/v1/sessions/{id}/lease',
    summary: 'Renew a lease, as each write under it does',
    headers: ['Lease-Id'],
    headersRequired: true,
    result: nothing,
    async handle(call) {
      sessionOf({ ...call, leaseId: leaseIdOf(call), idempotencyKey: undefined })
      return {}
    },
  }),
  operation({
    method: 'delete',
    path: '/v1/sessions/{id}/lease',
    summary: 'Release a lease',
    headers: ['Lease-Id'],
    headersRequired: true,
    result: nothing,
    async handle(call) {
      await call.leases.release(leaseKey(call.id, leaseIdOf(call)))
      return {}
    },
  }),
]
