import type { JournalEvent } from '../../index.js'
import { checkServer, onServerState, whenLive } from './connection.js'
import type { RequestError } from './http.js'
import { journal, request } from './journal.js'

const FIRST_RETRY_MS = 250
const LONGEST_RETRY_MS = 5000

export type Following = 'connecting' | 'live' | 'reconnecting'

interface Follower {
  signal: AbortSignal
  onConnection(connection: Following): void
  onEvent(event: JournalEvent): void
  /** It could not go on from the last event, as with a journal recovered from a backup, so anything may have changed. */
  onReset(): void
}

/** Reports each new event of a session once, over as many connections as it takes. */
export async function followSession(sessionId: string, follower: Follower): Promise<void> {
  const { signal, onConnection, onEvent, onReset } = follower
  let isRetry = false
  let headers: Record<string, string> = {}
  for (let retryMs = FIRST_RETRY_MS; !signal.aborted; retryMs = Math.min(retryMs * 2, LONGEST_RETRY_MS)) {
    // A stream may stay open and silent when its server is gone.
    const attempt = new AbortController()
    const stopWatching = onServerState(({ connection }) => connection === 'lost' && attempt.abort())
    const end = (): void => attempt.abort()
    signal.addEventListener('abort', end)
    try {
      const after = headers['Last-Event-ID'] ? undefined : await startingPosition(sessionId)
      const response = await request('v1/events', { query: { sessionId, after }, headers, signal: attempt.signal })
      if (isRetry && after !== undefined) onReset()
      onConnection('live')
      for await (const { id, data } of serverSentEvents(response)) {
        retryMs = FIRST_RETRY_MS
        onEvent(JSON.parse(data))
        if (id) headers['Last-Event-ID'] = id
      }
    } catch (error) {
      // Whatever broke the stream, the remedy is to connect again.
      if ((error as RequestError).status === 400) headers = {}
    }
    stopWatching()
    signal.removeEventListener('abort', end)
    if (signal.aborted) return
    isRetry = true
    onConnection('reconnecting')
    if (await checkServer()) await new Promise((resolve) => setTimeout(resolve, retryMs))
    else await whenLive()
  }
}

/** The newest event, or the start of a run under way, whose text so far is only in its events. */
async function startingPosition(sessionId: string): Promise<number> {
  const [newest] = (await journal.events({ sessionId, order: 'desc', limit: 1 })).items
  const { items: running } = await journal.runs({ sessionId, status: 'running' })
  const head = newest?.position ?? 0
  if (running.length === 0) return head
  const { items: starts } = await journal.events({ sessionId, type: 'run.started', order: 'desc' })
  const underWay = starts.filter(({ stream }) => running.some(({ id }) => stream.endsWith(id)))
  return Math.min(head, ...underWay.map(({ position }) => position - 1))
}

export interface ServerSentEvent {
  id?: string
  data: string
}

/** `EventSource` cannot send a token, so the stream is read by hand. */
async function* serverSentEvents(response: Response): AsyncGenerator<ServerSentEvent> {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader()
  let unfinished = ''
  let fields = new Map<string, string>()
  for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) {
    // Only the new text is split, since one event may span thousands of chunks.
    const lines = chunk.value.split('\n')
    lines[0] = unfinished + lines[0]
    unfinished = lines.pop() ?? ''
    for (const line of lines) {
      const [start, name] = /^(\w+): ?/.exec(line) ?? []
      if (start && name) fields.set(name, line.slice(start.length))
      if (line !== '') continue
      const data = fields.get('data')
      if (data && (fields.get('event') ?? 'message') === 'message') yield { id: fields.get('id'), data }
      fields = new Map()
    }
  }
}
