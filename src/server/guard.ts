import { hash, timingSafeEqual } from 'node:crypto'
import { BlockList, isIP } from 'node:net'
import { hostname } from 'node:os'
import type { Context, HonoRequest } from 'hono'
import { HttpError } from './responses.js'
import { type Caller, tenantTokenReader } from './tenant-token.js'

const LOOPBACK = new BlockList()
LOOPBACK.addSubnet('127.0.0.0', 8)
LOOPBACK.addAddress('::1', 'ipv6')

export function isLoopback(name: string): boolean {
  if (name === 'localhost' || name === '127.0.0.1') return true
  const version = isIP(name)
  return version !== 0 && LOOPBACK.check(name, version === 4 ? 'ipv4' : 'ipv6')
}

function hostOf(request: HonoRequest): { host: string; name: string } {
  const host = (request.header('host') ?? new URL(request.url).host).toLowerCase()
  return { host, name: host.replace(/:\d+$/, '').replace(/^\[(.*)\]$/, '$1') }
}

const PROXY_HEADERS = ['forwarded', 'x-forwarded-for', 'x-forwarded-host', 'x-real-ip']

const isProxied = (request: HonoRequest): boolean =>
  !isLoopback(hostOf(request).name) || PROXY_HEADERS.some((name) => request.header(name) !== undefined)

const digest = (text: string): Buffer => hash('sha256', text, 'buffer')

export interface Secrets {
  token?: string
  jwtSecret?: string
}

/** Decides who may ask. A web page can reach a local port, under its own origin or under a name that it points here. */
export class Guard {
  readonly #token: Buffer | undefined
  readonly #readTenantToken: ReturnType<typeof tenantTokenReader> | undefined
  readonly #needsToken: boolean
  readonly #hosts: Set<string>

  constructor({ token, jwtSecret }: Secrets, allowedHosts: readonly string[]) {
    this.#token = token === undefined ? undefined : digest(token)
    this.#readTenantToken = jwtSecret === undefined ? undefined : tenantTokenReader(jwtSecret)
    this.#needsToken = token !== undefined || jwtSecret !== undefined
    this.#hosts = new Set(
      [...allowedHosts, ...(this.#needsToken ? [hostname()] : [])].map((name) => name.toLowerCase()),
    )
  }

  /** For the viewer's own files, which hold no data, and must load to ask for the token. */
  checkHostAndOrigin({ req, env }: Context): void {
    const { host, name } = hostOf(req)
    // No page can point an address at another machine, as it can a name.
    if (!isLoopback(name) && !this.#hosts.has(name) && !(this.#needsToken && isIP(name)))
      throw forbidden('This server does not answer under that host name. Add it with --allow-host, or allowedHosts.')
    const origin = req.header('origin')
    if (origin !== undefined && origin.replace(/^https?:\/\//, '') !== host)
      throw forbidden('This server does not answer pages of another origin.')
    const arrivedAt: string | undefined = env?.incoming?.socket?.localAddress
    if (!this.#needsToken && arrivedAt && !isLoopback(arrivedAt))
      throw forbidden('Without a token, this server answers only on loopback. Give it one.')
  }

  async callerOf(context: Context): Promise<Caller> {
    this.checkHostAndOrigin(context)
    // An image or a script that a foreign page embeds is asked for with no Origin.
    if (context.req.header('sec-fetch-site')?.endsWith('-site'))
      throw forbidden('This server does not answer pages of another origin.')
    if (!this.#needsToken) return { isProxied: isProxied(context.req) }
    const [, given = ''] = /^Bearer +(.*)$/i.exec(context.req.header('authorization') ?? '') ?? []
    if (this.#token && timingSafeEqual(digest(given), this.#token)) return {}
    const caller = await this.#readTenantToken?.(given)
    if (caller) return caller
    const fault = this.#readTenantToken ? 'missing, wrong or expired' : 'missing or wrong'
    throw new HttpError(401, 'unauthorized', `The token is ${fault}. Send it as: Authorization: Bearer <token>`)
  }
}

export function forbidden(message: string): HttpError {
  return new HttpError(403, 'forbidden', message)
}
