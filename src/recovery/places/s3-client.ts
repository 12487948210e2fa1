import { request as httpRequest, type IncomingHttpHeaders, type IncomingMessage } from 'node:http'
import { request as httpsRequest } from 'node:https'
import { setTimeout as sleep } from 'node:timers/promises'
import { AwsV4Signer } from 'aws4fetch'
import { sha256 } from '../../log/event-row.js'
import { codeOf, invalidInput, JournalError, messageOf, throwIfAborted } from '../../model/journal-error.js'
import { tooLarge } from './place.js'

export interface Patience {
  /** How long a store may be silent. */
  silenceMs: number
  /** Before the second attempt. It doubles for each further one. */
  backoffMs: number
}

const PATIENCE: Patience = { silenceMs: 20_000, backoffMs: 250 }
const ATTEMPTS = 6
const SILENT_ATTEMPTS = 2
/** A transfer that is slower than this is given up, although it moves. */
const SLOWEST_BYTES_PER_MS = 8
const SHORT_REPLY_BYTES = 64 * 1024
/** What S3 allows between its clock and a signature's. */
const SKEW_MS = 15 * 60_000
const PASSING_CODES = ['RequestTimeout', 'SlowDown', 'OperationAborted', 'IncompleteBody', 'XAmzContentSHA256Mismatch']
const LOGIN_CODES = ['ExpiredToken', 'InvalidToken', 'InvalidAccessKeyId', 'SignatureDoesNotMatch']

interface Request {
  method: 'GET' | 'PUT' | 'DELETE'
  key: string
  query?: Record<string, string>
  body?: Buffer
  maxBytes?: number
}

interface Reply {
  status: number
  headers: IncomingHttpHeaders
  body: Buffer
}

/** Sends signed requests to one bucket, and repeats those that may yet succeed. A missing object gives `undefined`. */
export function s3Client(
  bucket: string,
  signal: AbortSignal | undefined,
  { silenceMs, backoffMs }: Patience = PATIENCE,
): (request: Request) => Promise<Buffer | undefined> {
  const { base, ...login } = settingsFor(bucket)
  const { origin } = new URL(base)

  async function attempt({ method, key, query = {}, body, maxBytes }: Request): Promise<Reply> {
    const parameters = Object.entries(query).map(([name, value]) => `${name}=${escaped(value)}`)
    const path = key && `/${key.split('/').map(escaped).join('/')}`
    const url = `${base}${path}${parameters.length > 0 ? `?${parameters.join('&')}` : ''}`
    // With the body's hash, the store refuses an upload that was damaged on the way.
    const headers = { 'x-amz-content-sha256': sha256(body ?? '') }
    const signed = await new AwsV4Signer({ ...login, service: 's3', method, url, headers }).sign()
    const outgoing = (url.startsWith('https:') ? httpsRequest : httpRequest)(url, {
      method,
      headers: Object.fromEntries(signed.headers),
      signal,
      timeout: silenceMs,
    })
    let silence: Error | undefined
    const giveUp = (): void => {
      silence = Object.assign(new Error('it does not answer in time'), { code: 'ETIMEDOUT' })
      outgoing.destroy(silence)
    }
    const startedAt = performance.now()
    let received = 0
    const pace = setInterval(() => {
      if (performance.now() - startedAt > silenceMs + ((body?.length ?? 0) + received) / SLOWEST_BYTES_PER_MS) giveUp()
    }, silenceMs)
    try {
      const incoming = await new Promise<IncomingMessage>((resolve, reject) =>
        outgoing.on('response', resolve).on('error', reject).on('timeout', giveUp).end(body),
      )
      const status = incoming.statusCode as number
      const isWanted = status === 200 && maxBytes !== undefined
      const chunks: Buffer[] = []
      for await (const chunk of incoming as AsyncIterable<Buffer>) {
        received += chunk.length
        if (isWanted && received > maxBytes) throw tooLarge(`s3://${bucket}/${key}`, maxBytes)
        if (!isWanted && received > SHORT_REPLY_BYTES) break
        chunks.push(chunk)
      }
      if (silence) throw silence
      return { status, headers: incoming.headers, body: Buffer.concat(chunks) }
    } catch (error) {
      throw silence ?? error
    } finally {
      clearInterval(pace)
      // A store may refuse an upload before it has read it.
      if (!outgoing.writableFinished) outgoing.destroy()
    }
  }

  return async (request) => {
    for (let attempts = 1, silent = 0; ; attempts++) {
      let cause: string
      try {
        const reply = await attempt(request)
        const { status } = reply
        if (status === 200 || (status === 204 && request.method !== 'GET')) return reply.body
        const code = textOf(reply.body.toString(), 'Code')?.match(/^[\w.]{1,64}$/)?.[0]
        if (code === 'NoSuchKey' && request.method !== 'PUT') return undefined
        cause = code ?? `status ${status}`
        const mayPass = status === 408 || status === 429 || (status >= 500 && status !== 501 && status !== 507)
        if (!mayPass && !PASSING_CODES.includes(cause)) throw refusal(reply, cause, bucket, origin)
      } catch (error) {
        throwIfAborted(signal)
        if (error instanceof JournalError) throw error
        if (codeOf(error) === 'ETIMEDOUT') silent++
        cause = messageOf(error).trim() || (codeOf(error) ?? 'no connection')
      }
      if (attempts === ATTEMPTS || silent === SILENT_ATTEMPTS) {
        throw new JournalError(
          'journal_unavailable',
          `The store at ${origin} is not available (${cause}). Check the network and AWS_ENDPOINT_URL, and try again.`,
        )
      }
      const waitMs = backoffMs * 2 ** (attempts - 1) * (0.5 + Math.random() / 2)
      await sleep(waitMs, undefined, { signal }).catch(() => throwIfAborted(signal))
    }
  }
}

interface Settings {
  /** The bucket's URL. */
  base: string
  region: string
  accessKeyId: string
  secretAccessKey: string
  sessionToken?: string
}

export function settingsFor(bucket: string): Settings {
  const setting = (name: string, form: RegExp = /^[ -~]+$/): string | undefined => {
    const value = process.env[name]?.trim()
    if (value && !form.test(value)) throw invalidInput(`${name} has a character that does not belong there.`)
    return value || undefined
  }
  const [accessKeyId, secretAccessKey] = [setting('AWS_ACCESS_KEY_ID'), setting('AWS_SECRET_ACCESS_KEY', /./)]
  if (!accessKeyId || !secretAccessKey)
    throw invalidInput(`There is no login for s3://${bucket}. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.`)
  const region = setting('AWS_REGION', /^[\w-]+$/) ?? 'us-east-1'
  const login = { region, accessKeyId, secretAccessKey, sessionToken: setting('AWS_SESSION_TOKEN') }
  const endpoint = setting('AWS_ENDPOINT_URL', /./)
  if (endpoint === undefined) {
    const host = `s3.${region}.amazonaws.com${region.startsWith('cn-') ? '.cn' : ''}`
    // Amazon's certificate covers one more label, and no dots.
    return { ...login, base: /^[a-z0-9-]+$/.test(bucket) ? `https://${bucket}.${host}` : `https://${host}/${bucket}` }
  }
  if (!/^https?:\/\/[^?#@]+$/i.test(endpoint) || !URL.canParse(endpoint))
    throw invalidInput('AWS_ENDPOINT_URL must be like https://host or http://host:port, without a login or a query.')
  return { ...login, base: `${new URL(endpoint).href.replace(/\/+$/, '')}/${bucket}` }
}

/** Of the store's own words only the code is shown: the rest can repeat the login. */
function refusal({ status, headers, body }: Reply, cause: string, bucket: string, origin: string): JournalError {
  const failed = (message: string): JournalError => new JournalError('io_error', message)
  const skewMs = Math.abs(Date.now() - Date.parse(headers.date ?? ''))
  const isDenied = status === 401 || status === 403 || LOGIN_CODES.includes(cause)
  if (cause === 'RequestTimeTooSkewed' || ((isDenied || status === 400) && skewMs > SKEW_MS)) {
    const by = skewMs > 60_000 ? ` by ${Math.round(skewMs / 60_000)} minutes` : ''
    return failed(`This machine's clock differs from that of ${origin}${by}. Set the clock right, and try again.`)
  }
  if (cause === 'NoSuchBucket')
    return failed(`There is no bucket "${bucket}" at ${origin}. Create it, or check its name and AWS_ENDPOINT_URL.`)
  if (status === 301 || status === 307 || cause === 'AuthorizationHeaderMalformed') {
    const named = String(headers['x-amz-bucket-region'] ?? textOf(body.toString(), 'Region') ?? '')
    const region = /^[\w-]{1,64}$/.test(named) ? named : "the bucket's region"
    return failed(`The bucket "${bucket}" is not in this region of ${origin} (${cause}). Set AWS_REGION to ${region}.`)
  }
  if (isDenied) {
    return failed(
      `${origin} refused the login (${cause}). Check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN, and that they may list, read, write and delete in "${bucket}".`,
    )
  }
  if (status === 507) return new JournalError('disk_full', `The store at ${origin} is full. Free some space there.`)
  return notS3(`${origin} refused a request for the bucket "${bucket}" (${cause})`)
}

export function notS3(what: string): JournalError {
  return new JournalError('io_error', `${what}. Check the bucket, and that AWS_ENDPOINT_URL is a store's S3 address.`)
}

/** As a signature has it, so that the store signs the same text. */
function escaped(text: string): string {
  return encodeURIComponent(text).replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`)
}

/** What is inside each element of this name. Those of S3's replies have no attributes, and none is inside its like. */
export function elements(xml: string, name: string): string[] {
  const [, ...opened] = xml.split(`<${name}>`)
  return opened.map((rest) => rest.split(`</${name}>`, 1)[0] as string)
}

const ENTITIES: Record<string, string> = { amp: '&', lt: '<', gt: '>', quot: '"', apos: "'" }

export function textOf(xml: string, name: string): string | undefined {
  return elements(xml, name)[0]?.replace(
    /&(?:(amp|lt|gt|quot|apos)|#(x[0-9a-fA-F]{1,5}|\d{1,6}));/g,
    (_, entity, point) => ENTITIES[entity] ?? String.fromCodePoint(Number(`0${point}`)),
  )
}
