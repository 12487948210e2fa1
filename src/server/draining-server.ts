import { once } from 'node:events'
import { type RequestListener, Server, type ServerResponse } from 'node:http'
import type { Socket } from 'node:net'

/** How long a shutdown waits for clients that have stopped sending or reading. */
const GRACE_MS = 10_000
const SWEEP_MS = 20

export class DrainingServer extends Server {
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

  /** Node's own, which `close` calls, cuts off an answer that is still being sent, and spares an unused connection. */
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
