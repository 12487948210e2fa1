import { errorBody } from './refusal.js'
import { respond, streamOf } from './responses.js'

/** Proxies drop a connection that is silent for long, and a write is what finds out that a client has gone. */
const KEEP_ALIVE_MS = 15_000

export interface SentEvent {
  id?: string
  event?: string
  data: unknown
}

/** Server-sent events, read from the journal only as fast as the client takes them. */
export async function eventStream(
  stopping: AbortSignal,
  follow: (signal: AbortSignal) => AsyncIterable<SentEvent>,
): Promise<Response> {
  const gone = new AbortController()
  const stop = (): void => gone.abort()

  async function* pieces(): AsyncGenerator<string> {
    yield 'retry: 1000\n\n'
    const events = follow(gone.signal)[Symbol.asyncIterator]()
    stopping.addEventListener('abort', stop)
    try {
      for (let next = events.next(); !stopping.aborted; ) {
        const result = await unlessSilent(next)
        if (result?.done) break
        yield result ? format(result.value) : ':\n\n'
        if (result) next = events.next()
      }
    } catch (error) {
      yield format({ event: 'error', data: errorBody(error) })
    } finally {
      stop()
      stopping.removeEventListener('abort', stop)
    }
  }
  return respond(await streamOf(pieces(), stop), 'text/event-stream', 200, { 'X-Accel-Buffering': 'no' })
}

async function unlessSilent<Result>(awaited: Promise<Result>): Promise<Result | undefined> {
  let timer: NodeJS.Timeout | undefined
  const silence = new Promise<undefined>((resolve) => {
    timer = setTimeout(() => resolve(undefined), KEEP_ALIVE_MS)
  })
  return Promise.race([awaited, silence]).finally(() => clearTimeout(timer))
}

/** JSON has no line breaks, so no content can start a field of its own. */
function format({ id, event, data }: SentEvent): string {
  return `${id ? `id: ${id}\n` : ''}${event ? `event: ${event}\n` : ''}data: ${JSON.stringify(data)}\n\n`
}
