import { once } from 'node:events'
import { createServer } from 'node:http'
import { text } from 'node:stream/consumers'
import { onTestFinished } from 'vitest'

export async function serve(handle) {
  const server = createServer(handle).listen(0, '127.0.0.1')
  await once(server, 'listening')
  onTestFinished(() => {
    server.close()
    server.closeAllConnections()
  })
  return `http://127.0.0.1:${server.address().port}`
}

/**
 * Follows Hindsight's documented protocol. An operation stores its items when it is asked about for the second time.
 * `fault(items)` may name what goes wrong with a submit, or give a function that answers it.
 */
export async function hindsightStandIn({ token } = {}) {
  const operations = new Map()
  const service = { documents: new Map(), received: [], submits: 0, mostInFlight: 0, fault: () => undefined }
  const store = (operation) => {
    for (const item of operation.items) service.documents.set(item.document_id, item)
    operation.status = 'completed'
  }

  service.url = await serve(async (request, response) => {
    const reply = (status, body) =>
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body))
    const body = await text(request).catch(() => undefined)
    if (body === undefined) return
    service.received.push(`${request.url} ${body}`)
    if (token && request.headers.authorization !== `Bearer ${token}`) return reply(401, { detail: 'Invalid API key' })
    const [, bank_id, kind, id, retry] = /^\/v1\/default\/banks\/([^/]+)\/(\w+)(?:\/([^/]+)(\/retry)?)?$/.exec(
      request.url,
    )

    if (kind === 'operations') {
      const operation = operations.get(id)
      if (retry && operation?.status !== 'failed') return reply(409, { detail: 'Not failed' })
      if (retry) operation.status = 'pending'
      else if (operation?.status === 'pending') operation.status = 'processing'
      else if (operation?.status === 'processing' && operation.failures-- > 0) operation.status = 'failed'
      else if (operation?.status === 'processing') store(operation)
      return reply(200, { success: true, operation_id: id, status: operation?.status ?? 'not_found' })
    }

    const { items, operation_id, async } = JSON.parse(body)
    service.submits++
    const isValid =
      async &&
      /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/.test(operation_id) &&
      items.every(({ metadata }) => Object.values(metadata).every((value) => typeof value === 'string'))
    if (!isValid) return reply(422, { detail: 'Not valid' })
    const fault = service.fault(items)
    if (typeof fault === 'function') return fault(response)
    if (typeof fault === 'number') return reply(fault, { detail: 'No' })
    if (fault === 'hang') return
    if (!operations.has(operation_id) && fault !== 'forget')
      operations.set(operation_id, { items, status: 'pending', failures: fault === 'fail later' ? 2 : 0 })
    const inFlight = [...operations.values()].filter(
      ({ status }) => status === 'pending' || status === 'processing',
    ).length
    service.mostInFlight = Math.max(service.mostInFlight, inFlight)
    if (fault !== 'store and drop')
      return reply(200, { success: true, bank_id, items_count: items.length, async, operation_id })
    store(operations.get(operation_id))
    response.destroy()
  })
  service.contents = () => [...service.documents.values()].map(({ content }) => content)
  return service
}

export const exchange = (n, session = '') => [
  { id: `u${n}`, role: 'user', content: `ask${session}-${n}.` },
  { id: `a${n}`, role: 'assistant', content: `answer${session}-${n}.` },
]

export const exchanges = (first, last, session?) =>
  Array.from({ length: last - first + 1 }, (_, n) => exchange(first + n, session)).flat()
