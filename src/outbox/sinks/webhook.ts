import { createHmac } from 'node:crypto'
import type { SinkSettings } from '../settings.js'
import { type Sink, SinkError } from '../sink.js'
import { boundedFetch, checkUrl, checkVariable, failureOf, readToken, SESSIONS_AT_ONCE } from './http.js'

export const DEFAULT_VARIABLE = 'SESSION_JOURNAL_WEBHOOK_SECRET'
const ENCODED_SECRET = 'whsec_'

export interface WebhookOptions extends SinkSettings {
  name?: string
  url: string
  /** The environment variable that holds the signing secret: `SESSION_JOURNAL_WEBHOOK_SECRET` by default. */
  tokenEnv?: string
}

/**
 * Posts each `Delivery` as JSON, signed as Standard Webhooks are. A success other than 202 says that it is stored.
 *
 * `webhook-signature` is `v1,` and the base64 HMAC-SHA256 of `{webhook-id}.{webhook-timestamp}.{body}`. A secret that
 * starts with `whsec_` is base64. For other base64, the header has two signatures with a space between them: one by the
 * text, and one by the decoded key.
 */
export function webhook({ name = 'webhook', url, tokenEnv = DEFAULT_VARIABLE, ...settings }: WebhookOptions): Sink {
  checkUrl(url)
  checkVariable(tokenEnv)
  return {
    name,
    settings: { ...settings, concurrency: settings.concurrency ?? SESSIONS_AT_ONCE },
    async deliver(delivery, signal): Promise<void> {
      const secret = readToken(tokenEnv)
      const id = delivery.deliveryId
      const timestamp = String(Math.floor(Date.now() / 1000))
      const body = JSON.stringify(delivery)
      const sign = (key: Buffer | string): string =>
        `v1,${createHmac('sha256', key).update(`${id}.${timestamp}.${body}`).digest('base64')}`
      const headers = {
        'content-type': 'application/json',
        'webhook-id': id,
        'webhook-timestamp': timestamp,
        'webhook-signature': keysOf(secret).map(sign).join(' '),
      }
      const reply = await boundedFetch(new Request(url, { method: 'POST', headers, body }), signal)
      if (reply.status === 202) throw new SinkError('The service answered HTTP 202: received, but not yet stored.')
      if (!reply.ok) throw await failureOf(reply, true, secret)
    },
  }
}

/** The standard's libraries decode a secret that has no prefix too, where other receivers take its text for the key. */
function keysOf(secret: string): (Buffer | string)[] {
  if (secret.startsWith(ENCODED_SECRET)) return [Buffer.from(secret.slice(ENCODED_SECRET.length), 'base64')]
  const decoded = Buffer.from(secret, 'base64')
  return decoded.toString('base64').startsWith(secret) ? [secret, decoded] : [secret]
}
