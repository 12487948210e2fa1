import { once } from 'node:events'
import { Server as HttpServer, type RequestListener, type ServerResponse } from 'node:http'
import { type AddressInfo, isIPv6, type Socket } from 'node:net'
import { getRequestListener } from '@hono/node-server'
import type { Journal } from '../index.js'
import { checkOptions, is } from '../model/check.js'
import { invalidInput, JournalError, messageOf } from '../model/journal-error.js'
import { APP_RULES, type AppOptions, appOf, secretsOf, servicesOf } from './create-app.js'
import { isLoopback } from './guard.js'

const DEFAULT_PORT = 4747

export interface ServeOptions extends Omit<AppOptions, 'signal'> {
  /** `127.0.0.1` by default. Any address but loopback needs a token. */
  host?: string
  /** 4747 by default. 0 takes a free one. */
  port?: number
}

export interface Server {
  url: string
  /** Answers the requests under way, and ends the streams and its clients' runs and leases. The journal stays open. */
  close(): Promise<void>
}

export function checkServeOptions(options: ServeOptions): void {
  const { signal: _, ...rules } = APP_RULES
  checkOptions(options, { ...rules, host: is.name, port: is.integer(0, 65_535) })
  const { token, jwtSecret } = secretsOf(options)
  if (options.host !== undefined && !isLoopback(options.host) && (token ?? jwtSecret) === undefined)
    throw invalidInput(`Other machines can reach ${options.host}, so it needs a token. Set SESSION_JOURNAL_TOKEN.`)
}

/**
 * Listens, with the app of {@link createApp}. It does so through `@hono/node-server`, which puts its own `Request` and
 * `Response` in the place of the global ones.
 */
export async function serve(journal: Journal, options: ServeOptions = {}): Promise<Server> {
  checkServeOptions(options)
  const { host = '127.0.0.1', port = DEFAULT_PORT, allowedHosts = [], ...rest } = options
  const stopping = new AbortController()
  const services = servicesOf(journal, stopping.signal)
  const app = appOf(services, { ...rest, allowedHosts: [host, ...allowedHosts] })
  const server = new DrainingServer(getRequestListener(app.fetch))
  try {
    await once(server.listen(port, host), 'listening')
  } catch (error) {
    throw new JournalError('io_error', `${messageOf(error)}. Choose another host or port.`, error)
  }

  async function close(): Promise<void> {
    stopping.abort()
    await server.drain()
    await Promise.all([services.runs.releaseAll(), services.leases.releaseAll()])
  }

  let closed: Promise<void> | undefined
  return {
    url: `http://${isIPv6(host) ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`,
    close(): Promise<void> {
      closed ??= close()
      return closed
    },
  }
}

/** How long a shutdown waits for clients that have stopped sending or reading. */
const GRACE_MS = 10_000
const SWEEP_MS = 20

class DrainingServer extends HttpServer {
  readonly #lastResponses = new Map<Socket, ServerResponse | undefined>()

  constructor(listener: RequestListener) {
    super()
    this.on('connection', (socket) => {
      this.#lastResponses.set(socket, undefined)
      socket.once('close', () => this.#lastResponses.delete(socket))
    })
    this.on('request', (request, response) => {
      this.#lastResponses.set(request.socket, response)
      // Or a busy client would keep its connection, and the shutdown, going.
      if (!this.listening) response.shouldKeepAlive = false
      listener(request, response)
    })
  }

  /** Node's own, which `close` calls, cuts off an answer that is still being sent, and leaves an unused connection open. */
  override closeIdleConnections(): void {
    for (const [socket, response] of this.#lastResponses) if (!response || response.writableFinished) socket.destroy()
  }

  /** Takes no new connections, and resolves once the requests under way are answered. */
  async drain(): Promise<void> {
    const sweep = setInterval(() => this.closeIdleConnections(), SWEEP_MS)
    const deadline = setTimeout(() => this.closeAllConnections(), GRACE_MS)
    await once(this.close(), 'close')
    clearInterval(sweep)
    clearTimeout(deadline)
  }
}
