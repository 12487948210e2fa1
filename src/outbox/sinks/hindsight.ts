import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { check, is } from '../../model/check.js'
import { invalidInput } from '../../model/journal-error.js'
import { asObject, asText, type JsonObject, tryParse } from '../../model/json.js'
import type { SinkSettings } from '../settings.js'
import { type Delivery, type Sink, SinkError } from '../sink.js'
import { boundedFetch, checkUrl, checkVariable, failureOf, readToken, SESSIONS_AT_ONCE } from './http.js'

const FIRST_POLL_MS = 25
const LONGEST_POLL_MS = 3000

export interface HindsightOptions extends SinkSettings {
  name?: string
  url: string
  bank: string
  /** The environment variable that holds the bearer token, if the server needs one. */
  tokenEnv?: string
}

interface Bank {
  /** Gives the id of the operation that will store it. */
  submit(delivery: Delivery, operationId: string): Promise<string>
  statusOf(operationId: string): Promise<unknown>
  /** Says whether the server runs it again. */
  retry(operationId: string): Promise<boolean>
}

/**
 * Retains each delivery in a bank of Hindsight, and waits until its operation has completed.
 *
 * The operation's id is the same in every attempt. A failed operation is retried, and after eight attempts its slice is
 * set aside. This is tested against a stand-in that follows the documented protocol, and was not tried against
 * Hindsight's own server.
 */
export function hindsight({ name = 'hindsight', url, tokenEnv, ...settings }: HindsightOptions): Sink {
  const { search, hash } = checkUrl(url)
  if (search || hash) throw invalidInput("Hindsight's URL is that of its server, with no ? or #.")
  check('bank', settings.bank, is.name)
  checkVariable(tokenEnv)
  return {
    name,
    settings: { ...settings, concurrency: settings.concurrency ?? SESSIONS_AT_ONCE },
    async deliver(delivery, signal): Promise<void> {
      const bank = openBank(url.replace(/\/+$/, ''), settings.bank, tokenEnv && readToken(tokenEnv), signal)
      let operation = await bank.submit(delivery, delivery.deliveryId)
      if ((await outcomeOf(bank, operation, signal)) === 'completed') return
      // Submitting it again under its id would only find the same dead operation.
      if (!(await bank.retry(operation))) operation = await bank.submit(delivery, randomUUID())
      const outcome = await outcomeOf(bank, operation, signal)
      if (outcome !== 'completed')
        throw new SinkError(`Hindsight received the slice, but its operation is ${outcome}. See the server's log.`, {
          suspect: true,
        })
    },
  }
}

async function outcomeOf(bank: Bank, operation: string, signal: AbortSignal): Promise<string> {
  for (let pauseMs = FIRST_POLL_MS; ; pauseMs = Math.min(pauseMs * 2, LONGEST_POLL_MS)) {
    const status = await bank.statusOf(operation)
    if (status === 'completed' || status === 'failed' || status === 'cancelled' || status === 'not_found') return status
    if (status !== 'pending' && status !== 'processing') throw malformed()
    await sleep(pauseMs, undefined, { signal })
  }
}

function openBank(baseUrl: string, bank: string, token: string | undefined, signal: AbortSignal): Bank {
  /** The reply's JSON, or `undefined` for one of the statuses that are expected. */
  async function ask(
    method: string,
    path: string[],
    expected: number[],
    body?: object,
  ): Promise<JsonObject | undefined> {
    const url = `${baseUrl}/v1/default/banks/${[bank, ...path].map(encodeURIComponent).join('/')}`
    const headers = new Headers(body && { 'content-type': 'application/json' })
    if (token) headers.set('authorization', `Bearer ${token}`)
    const reply = await boundedFetch(new Request(url, { method, headers, body: body && JSON.stringify(body) }), signal)
    if (expected.includes(reply.status)) return undefined
    if (!reply.ok) throw await failureOf(reply, body !== undefined, token)
    return asObject(tryParse(await reply.text()))
  }

  return {
    async submit({ content, documentId, timestamp, metadata, tags }, operation_id): Promise<string> {
      const items = [{ content, document_id: documentId, timestamp, metadata, tags }]
      const said = await ask('POST', ['memories'], [409], { items, async: true, operation_id })
      if (said && said.success !== true) throw malformed()
      return asText(said?.operation_id) ?? operation_id
    },
    async statusOf(operation): Promise<unknown> {
      const said = await ask('GET', ['operations', operation], [404])
      return said ? said.status : 'not_found'
    },
    retry: async (operation) => (await ask('POST', ['operations', operation, 'retry'], [400, 404, 409])) !== undefined,
  }
}

function malformed(): SinkError {
  return new SinkError("The reply is empty, or is not Hindsight's. Check the URL.")
}
