import { z } from '@hono/zod-openapi'
import type { HonoRequest } from 'hono'
import { invalidInput } from '../model/journal-error.js'
import type { Admit } from './body-budget.js'
import type { Call, Operation, Services } from './operation.js'
import { readBody } from './read-body.js'

const NOTHING = z.strictObject({})

type Request = Omit<Call<Record<string, unknown>, Record<string, unknown>>, keyof Services>

export async function readRequest(request: HonoRequest, operation: Operation, admit: Admit): Promise<Request> {
  const { query = NOTHING, body = NOTHING, method } = operation
  const hasBody = method !== 'get'
  return {
    id: readId(request),
    query: parse('query', query, readQuery(request, query)),
    body: hasBody ? parse('body', body, await readBody(request, admit)) : {},
    idempotencyKey: request.header('idempotency-key'),
    leaseId: request.header('lease-id'),
    lastEventId: request.header('last-event-id') || undefined,
  }
}

/** The router keeps an escape that it cannot decode, which would name another session. */
function readId(request: HonoRequest): string {
  try {
    decodeURIComponent(request.url)
  } catch {
    throw invalidInput('The URL has a % that does not start an escape of UTF-8. Encode it as %25.')
  }
  return request.param('id') ?? ''
}

/** A query has only text, so each value is read as the type that its schema wants. */
function readQuery(request: HonoRequest, { shape }: z.ZodObject): object {
  const entries = Object.entries(request.queries()).map(([name, values]) => {
    const schema = shape[name] instanceof z.ZodOptional ? shape[name].unwrap() : shape[name]
    const [text = ''] = values
    if (schema instanceof z.ZodArray || values.length > 1) return [name, values]
    if (schema instanceof z.ZodNumber && /^\d+$/.test(text)) return [name, Number(text)]
    if (schema instanceof z.ZodBoolean && /^(true|false)$/.test(text)) return [name, text === 'true']
    return [name, text]
  })
  return Object.fromEntries(entries)
}

function parse(part: string, schema: z.ZodObject, value: unknown): Record<string, unknown> {
  const { data, error } = schema.safeParse(value)
  if (!error) return data
  const [{ path, message } = { path: [], message: '' }] = error.issues
  throw invalidInput(`${[part, ...path].join('.')}: ${message}. See /openapi.json.`)
}
