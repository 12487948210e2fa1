import type { z } from '@hono/zod-openapi'
import type { Journal, Lease, Run } from '../index.js'
import type { Holdings } from './holdings.js'
import type { Metrics } from './metrics.js'

/** What all the requests to one app share. */
export interface Services {
  journal: Journal
  /** Each with the key of the lease that it was started under. */
  runs: Holdings<{ run: Run; lease?: string }>
  leases: Holdings<Lease>
  metrics: Metrics
  /** Ends the streams. */
  stopping: AbortSignal
}

export interface Call<Query, Body> extends Services {
  /** The one parameter in the path: of a session, a run or a route. */
  id: string
  query: Query
  body: Body
  idempotencyKey: string | undefined
  leaseId: string | undefined
  lastEventId: string | undefined
}

/** One route. Its schemas check requests, and make the OpenAPI document. */
export interface Operation<
  Query extends z.ZodObject = z.ZodObject,
  Body extends z.ZodObject = z.ZodObject,
  Result extends z.ZodType = z.ZodType,
> {
  method: 'get' | 'post' | 'put' | 'patch' | 'delete'
  path: string
  summary: string
  query?: Query
  body?: Body
  result: Result
  /** The media types of a result that is not JSON. */
  types?: string[]
  headers?: ('Idempotency-Key' | 'Lease-Id' | 'Last-Event-ID')[]
  headersRequired?: true
  /** Statuses besides 200 that come with the result, and not with an error. */
  also?: Record<number, string>
  handle(call: Call<z.output<Query>, z.output<Body>>): Promise<z.output<Result> | Response>
}

/** Has the compiler hold a handler to its schemas. */
export function operation<Query extends z.ZodObject, Body extends z.ZodObject, Result extends z.ZodType>(
  definition: Operation<Query, Body, Result>,
): Operation {
  return definition as unknown as Operation
}

/** The options of a write: its body, with the key from its header. */
export function optionsOf<Body>({ body, idempotencyKey }: Call<unknown, Body>): Body & { idempotencyKey?: string } {
  return { idempotencyKey, ...body }
}
