import type { z } from '@hono/zod-openapi'
import type { Journal, JournalScope, Lease, Run, Session } from '../index.js'
import { JournalError } from '../model/journal-error.js'
import type { ClientHolds, OwnHolds } from './client-holds.js'
import type { Metrics } from './metrics.js'
import type { Caller } from './tenant-token.js'

/** A client's run, with the key of the lease that it was started under. */
interface HeldRun {
  run: Run
  lease?: string
}

/** What all the requests to one app share. */
export interface Services {
  journal: Journal
  runs: ClientHolds<HeldRun>
  leases: ClientHolds<Lease>
  metrics: Metrics
  /** Ends the streams. */
  stopping: AbortSignal
}

/** What one caller can reach. */
export interface Access extends Caller, Pick<Services, 'stopping'> {
  journal: JournalScope
  mayRestore: boolean
  runs: OwnHolds<HeldRun>
  leases: OwnHolds<Lease>
}

export interface Call<Query, Body> extends Access {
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
  Extra = unknown,
> {
  method: 'get' | 'post' | 'put' | 'patch' | 'delete'
  path: string
  summary: string
  description?: string
  /** The library's call whose options and result these are, such as `Session.append`. */
  call?: string
  query?: Query
  body?: Body
  /** With none, the handler returns nothing and the answer is `{}`. */
  result?: Result
  /** The media types of a result that is not JSON. */
  types?: string[]
  headers?: ('Idempotency-Key' | 'Lease-Id' | 'Last-Event-ID')[]
  headersRequired?: true
  /** Statuses besides 200 that come with the result, and not with an error. */
  also?: Record<number, string>
  /** Set by `ownerOperation`. */
  ownerOnly?: true
  handle(call: Call<z.output<Query>, z.output<Body>> & Extra): Promise<z.output<Result> | Response>
}

/** Has the compiler hold a handler to its schemas. */
export function operation<Query extends z.ZodObject, Body extends z.ZodObject, Result extends z.ZodType = z.ZodVoid>(
  definition: Operation<Query, Body, Result>,
): Operation {
  return definition as unknown as Operation
}

/** An operation over the whole journal, which no tenant may call. Every other gets only its caller's part. */
export function ownerOperation<Query extends z.ZodObject, Body extends z.ZodObject, Result extends z.ZodType>(
  definition: Operation<Query, Body, Result, Pick<Services, 'journal' | 'metrics'>>,
): Operation {
  return { ...definition, ownerOnly: true } as unknown as Operation
}

type Keyed<Body> = Body & { idempotencyKey?: string }

/** The options of a write: its body, with the key from its header. */
export function optionsOf<Body>({ body, idempotencyKey }: Call<unknown, Body>): Keyed<Body> {
  return { idempotencyKey, ...body }
}

export const WRITE_HEADERS: Operation['headers'] = ['Idempotency-Key', 'Lease-Id']

/** A POST that writes to the session in its path. */
interface SessionOperation<Body extends z.ZodObject, Result extends z.ZodType>
  extends Pick<Operation, 'summary' | 'description' | 'call'> {
  body: Body
  result: Result
  handle(session: Session, options: Keyed<z.output<Body>>, call: Call<unknown, unknown>): Promise<z.output<Result>>
}

export function sessionOperation<Body extends z.ZodObject, Result extends z.ZodType>(
  action: string,
  write: SessionOperation<Body, Result>,
): Operation {
  return operation({
    ...write,
    method: 'post',
    path: `/v1/sessions/{id}/${action}`,
    headers: WRITE_HEADERS,
    handle: (call) => write.handle(sessionOf(call), optionsOf(call), call),
  })
}

export const leaseKey = (sessionId: string, leaseId: string): string => `${sessionId}\n${leaseId}`

/** The session in the path, through the caller's lease if it names one. */
export function sessionOf({ journal, leases, id, leaseId, idempotencyKey }: Call<unknown, unknown>): Session {
  if (leaseId === undefined) return journal.session(id)
  const lease = leases.use(leaseKey(id, leaseId))
  if (lease) return lease.session
  if (idempotencyKey !== undefined) return journal.session(id).underLostLease()
  const message = `The lease on "${id}" ran out, or is of another server. Acquire a new one, and read the session again.`
  throw new JournalError('lease_lost', message)
}
