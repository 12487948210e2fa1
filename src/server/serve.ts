import { once } from 'node:events'
import { createServer, type Server as HttpServer } from 'node:http'
import { type AddressInfo, isIPv6 } from 'node:net'
import { getRequestListener } from '@hono/node-server'
import type { Journal } from '../index.js'
import { checkOptions, is } from '../model/check.js'
import { invalidInput, JournalError, messageOf } from '../model/journal-error.js'
import { APP_RULES, type AppOptions, createApp, tokenOf } from './create-app.js'
import { isLoopback } from './guard.js'

const DEFAULT_PORT = 4747
/** How long a shutdown waits for clients that have stopped sending or reading. */
const GRACE_MS = 10_000
const SWEEP_MS = 20

export interface ServeOptions extends Omit<AppOptions, 'signal'> {
  /** `127.0.0.1` by default. Any address but loopback needs a token. */
  host?: string
  /** 4747 by default. 0 takes a free one. */
  port?: number
}

export interface Server {
  url: string
  /** Takes no new connections, answers the requests under way, and ends the streams. It does not close the journal. */
  close(): Promise<void>
}

export function checkServeOptions(options: ServeOptions): void {
  const { signal: _, ...rules } = APP_RULES
  checkOptions(options, { ...rules, host: is.name, port: is.integer(0, 65_535) })
  if (options.host !== undefined && !isLoopback(options.host) && tokenOf(options) === undefined)
    throw invalidInput(`Other machines can reach ${options.host}, so it needs a token. Set SESSION_JOURNAL_TOKEN.`)
}

/** Listens, with the app of `createApp`. */
export async function serve(journal: Journal, options: ServeOptions = {}): Promise<Server> {
  checkServeOptions(options)
  const { host = '127.0.0.1', port = DEFAULT_PORT, allowedHosts = [], ...rest } = options
  const stopping = new AbortController()
  const app = createApp(journal, { ...rest, allowedHosts: [host, ...allowedHosts], signal: stopping.signal })
  const listener = getRequestListener(app.fetch)
  const server = createServer((request, response) => {
    // Or a busy client would keep its connection, and the shutdown, going.
    if (stopping.signal.aborted) response.shouldKeepAlive = false
    return listener(request, response)
  })
  try {
    await once(server.listen(port, host), 'listening')
  } catch (error) {
    throw new JournalError('io_error', `${messageOf(error)}. Choose another host or port.`, error)
  }

  let closed: Promise<void> | undefined
  return {
    url: `http://${isIPv6(host) ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`,
    close(): Promise<void> {
      stopping.abort()
      closed ??= drain(server)
      return closed
    },
  }
}

async function drain(server: HttpServer): Promise<void> {
  const sweep = setInterval(() => server.closeIdleConnections(), SWEEP_MS)
  const deadline = setTimeout(() => server.closeAllConnections(), GRACE_MS)
  await once(server.close(), 'close')
  clearInterval(sweep)
  clearTimeout(deadline)
}
