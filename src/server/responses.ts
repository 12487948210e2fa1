import type { ContentfulStatusCode } from 'hono/utils/http-status'
import type { Page, PageOptions } from '../index.js'
import { onAbort } from '../model/abort.js'
import { withoutCommands } from '../model/advice.js'
import { type ErrorCode, toJournalError } from '../model/journal-error.js'
import { LONGEST_TIMER_MS } from '../model/limits.js'
import type { Caller } from './tenant-token.js'

const PAGE_SIZE = 200

/** Transcripts are private, and no answer may be taken for a page or a script. */
const ALWAYS = { 'Cache-Control': 'no-store', 'X-Content-Type-Options': 'nosniff' }

export function respond(body: string | ReadableStream, type: string, status = 200, headers?: object): Response {
  return new Response(body, { status, headers: { 'Content-Type': type, ...ALWAYS, ...headers } })
}

export function jsonResponse(value: unknown, status = 200, headers?: object): Response {
  return respond(JSON.stringify(value), 'application/json', status, headers)
}

export function noContent(): Response {
  return new Response(null, { status: 204, headers: ALWAYS })
}

/** Makes each piece only when the client has taken the last. The first comes at once, so that it can fail as a request. */
export async function streamOf(pieces: AsyncIterator<string>, onCancel?: () => void): Promise<ReadableStream> {
  const first = await pieces.next()
  const send = (controller: ReadableStreamDefaultController, { done, value }: IteratorResult<string>): void =>
    done ? controller.close() : controller.enqueue(Buffer.from(value))
  return new ReadableStream(
    {
      start: (controller) => send(controller, first),
      pull: async (controller) => send(controller, await pieces.next()),
      async cancel(): Promise<void> {
        onCancel?.()
        await pieces.return?.()
      },
    },
    { highWaterMark: 0 },
  )
}

/** With no `limit` the library gives the whole list. Here that is streamed, since a transcript can outgrow memory. */
export async function pageOrAll<Item>(
  { limit, cursor }: PageOptions,
  list: (page: PageOptions) => Promise<Page<Item>>,
): Promise<Page<Item> | Response> {
  if (limit !== undefined) return list({ limit, cursor })
  async function* pieces(): AsyncGenerator<string> {
    let page = await list({ limit: PAGE_SIZE, cursor })
    yield '{"items":['
    for (let separator = ''; ; page = await list({ limit: PAGE_SIZE, cursor: page.nextCursor })) {
      for (const item of page.items) {
        yield separator + JSON.stringify(item)
        separator = ','
      }
      if (!page.nextCursor) break
    }
    yield ']}'
  }
  return respond(await streamOf(pieces()), 'application/json')
}

export const STATUSES: Record<ErrorCode, ContentfulStatusCode> = {
  invalid_input: 400,
  read_only: 403,
  session_not_found: 404,
  message_not_found: 404,
  run_not_found: 404,
  session_ambiguous: 409,
  session_archived: 409,
  session_exists: 409,
  sequence_conflict: 409,
  idempotency_conflict: 409,
  run_exists: 409,
  run_ended: 409,
  lease_held: 409,
  lease_lost: 409,
  journal_exists: 409,
  session_deleted: 410,
  limit_exceeded: 413,
  journal_not_found: 500,
  journal_corrupt: 500,
  journal_too_new: 500,
  io_error: 500,
  internal_error: 500,
  journal_busy: 503,
  journal_closed: 503,
  journal_unavailable: 503,
  projection_stalled: 503,
  aborted: 503,
  disk_full: 507,
}

const HEADERS: Record<number, Record<string, string>> = {
  401: { 'WWW-Authenticate': 'Bearer' },
  503: { 'Retry-After': '1' },
}

/** A failure that only HTTP has. */
export class HttpError extends Error {
  readonly status: ContentfulStatusCode
  readonly code: ErrorCode | 'unauthorized' | 'forbidden' | 'not_found'

  constructor(status: ContentfulStatusCode, code: HttpError['code'], message: string) {
    super(message)
    this.status = status
    this.code = code
  }
}

function errorBody(error: unknown, tenant?: string): { error: { code: HttpError['code']; message: string } } {
  if (error instanceof HttpError) return { error: { code: error.code, message: error.message } }
  const { code, message } = toJournalError(error)
  return { error: { code, message: tenant === undefined ? message : toldToTenant(code, message) } }
}

/** The server's own faults, and the commands that its owner may run, name its files and its database. */
function toldToTenant(code: ErrorCode, message: string): string {
  const isServers = STATUSES[code] >= 500 || code === 'read_only'
  return isServers ? 'The server cannot do this now. Try again, or tell its owner.' : withoutCommands(message)
}

export function errorResponse(error: unknown, tenant?: string): Response {
  const status = error instanceof HttpError ? error.status : STATUSES[toJournalError(error).code]
  return jsonResponse(errorBody(error, tenant), status, HEADERS[status])
}

/** Proxies drop a connection that is silent for long, and a write is what finds out that a client has gone. */
const KEEP_ALIVE_MS = 15_000

export interface SentEvent {
  id?: string
  event?: string
  data: unknown
}

/** Server-sent events, read from the journal only as fast as the client takes them, and no longer than its token lasts. */
export async function eventStream(
  { stopping, expiresAt, tenant }: Caller & { stopping: AbortSignal },
  follow: (signal: AbortSignal) => AsyncIterable<SentEvent>,
): Promise<Response> {
  const gone = new AbortController()
  const stop = (): void => gone.abort()

  async function* pieces(): AsyncGenerator<string> {
    yield 'retry: 1000\n\n'
    const events = follow(gone.signal)[Symbol.asyncIterator]()
    const forget = onAbort(stopping, stop)
    const expiry =
      expiresAt === undefined ? undefined : setTimeout(stop, Math.min(expiresAt - Date.now(), LONGEST_TIMER_MS))
    try {
      while (!stopping.aborted) {
        const result = yield* keepingAlive(events.next())
        if (result.done) break
        yield formatEvent(result.value)
      }
    } catch (error) {
      yield formatEvent({ event: 'error', data: errorBody(error, tenant) })
    } finally {
      stop()
      forget()
      clearTimeout(expiry)
    }
  }
  return respond(await streamOf(pieces(), stop), 'text/event-stream', 200, { 'X-Accel-Buffering': 'no' })
}

/** Sends comments until the result comes. Racing it against each timer anew would leave memory on it for each. */
async function* keepingAlive<Result>(awaited: Promise<Result>): AsyncGenerator<string, Result> {
  let isSettled = false
  let wake = (): void => undefined
  const settle = (): void => {
    isSettled = true
    wake()
  }
  awaited.then(settle, settle)
  while (!isSettled) {
    await within(
      KEEP_ALIVE_MS,
      new Promise<void>((resolve) => {
        wake = resolve
      }),
    )
    if (!isSettled) yield ':\n\n'
  }
  return awaited
}

/** The result, or `undefined` if it has not come in time. */
export async function within<Result>(timeoutMs: number, awaited: Promise<Result>): Promise<Result | undefined> {
  let timer: NodeJS.Timeout | undefined
  const late = new Promise<undefined>((resolve) => {
    timer = setTimeout(() => resolve(undefined), timeoutMs)
  })
  return Promise.race([awaited, late]).finally(() => clearTimeout(timer))
}

/** JSON has no line breaks, so no content can start a field of its own. */
function formatEvent({ id, event, data }: SentEvent): string {
  return `${id ? `id: ${id}\n` : ''}${event ? `event: ${event}\n` : ''}data: ${JSON.stringify(data)}\n\n`
}
