import { isUtf8 } from 'node:buffer'
import { z } from '@hono/zod-openapi'
import type { HonoRequest } from 'hono'
import { exactIds, hasNumericId } from '../formats/native.js'
import { hasChangedNumber, parseExact } from '../model/exact-json.js'
import { invalidInput, JournalError, messageOf } from '../model/journal-error.js'
import { asObject, type JsonObject } from '../model/json.js'
import { heapBytes, type JsonOutline, outlineOf, PART_BYTES } from '../model/json-outline.js'
import { DEEPEST_NESTING } from '../model/limits.js'
import type { BodyShare } from './body-budget.js'
import type { Access, Call, Operation } from './operation.js'
import { HttpError } from './responses.js'

const JSON_TYPE = /^application\/json\s*(;\s*charset="?utf-?8"?\s*)?$/i
const RECORD_FIELDS = ['messages', 'append', 'summary', 'input']
const MOST_FIELDS = 1000

/** The heap that storing takes at its peak for each part of a body, beside two copies of its value. Measured on Node 20. */
const HEAP_BYTES = {
  byte: 2,
  comma: 16,
  string: 30,
  hashedKey: 170,
  novelKey: 450,
  quotedContainer: 112,
  record: 310,
  message: 1100,
  exactValue: 250,
}
/** For sharing the heap, a body counts as this many times what it is sure to need. */
const MARGIN = 4

/** A missing body counts as an empty object. */
async function readBody(request: HonoRequest, schema: z.ZodObject, share: BodyShare): Promise<JsonObject> {
  const bytes = await readBytes(request, share).catch((error) => {
    throw error instanceof JournalError ? error : invalidInput(`The body did not arrive whole: ${messageOf(error)}`)
  })
  if (bytes.length === 0) return parse('body', schema, {})
  if (!JSON_TYPE.test(request.header('content-type') ?? ''))
    throw new HttpError(415, 'invalid_input', 'The body must be sent with: Content-Type: application/json')
  // Decoding would replace the bad bytes, and store what the client never said.
  if (!isUtf8(bytes)) throw invalidInput('The body is not UTF-8.')
  // The body and its list are two levels around a record.
  const deepest = DEEPEST_NESTING + 2
  const outline = outlineOf(bytes.toString('latin1'), deepest)
  if (outline.depth > deepest)
    throw new JournalError('limit_exceeded', 'The body nests deeper than limits.nesting allows. Flatten it.')
  if (outline.topKeys > MOST_FIELDS) throw invalidInput('The body has fields that no route takes. See /openapi.json.')
  const neededBytes = heapFor(outline, bytes.length)
  checkHeap(neededBytes)
  await share.awaitHeap(MARGIN * neededBytes)

  const json = bytes.toString().replace(/^\uFEFF/, '')
  const given = parseJson(json)
  const body = parse('body', schema, given)
  const records = recordsIn(given)
  const withRecords = neededBytes + heapForRecords(records)
  checkHeap(withRecords)
  if (records.some((record) => hasNumericId(asObject(record))) && hasChangedNumber(json)) {
    checkHeap(withRecords + HEAP_BYTES.byte * bytes.length + HEAP_BYTES.exactValue * outline.commas)
    keepIdsExact(records, parseExact(json, given))
  }
  return body
}

function heapFor(outline: JsonOutline, bytes: number): number {
  return (
    2.1 * outline.parsedBytes +
    HEAP_BYTES.byte * bytes +
    HEAP_BYTES.comma * outline.commas +
    HEAP_BYTES.string * outline.strings +
    HEAP_BYTES.hashedKey * outline.hashedKeys +
    HEAP_BYTES.novelKey * outline.novelKeys +
    HEAP_BYTES.quotedContainer * outline.quotedContainers +
    PART_BYTES * outline.parts
  )
}

function heapForRecords(records: unknown[]): number {
  let bytes = 0
  for (const record of records) bytes += 'role' in asObject(record) ? HEAP_BYTES.message : HEAP_BYTES.record
  return bytes
}

/** A fixed number of values would refuse what a larger heap can store. */
function checkHeap(neededBytes: number): void {
  if (neededBytes <= heapBytes()) return
  const remedy = 'Send them in several requests, or raise its --max-old-space-size.'
  throw new JournalError('limit_exceeded', `The body has more values than this server's heap can hold. ${remedy}`)
}

function parseJson(json: string): unknown {
  try {
    return JSON.parse(json)
  } catch (error) {
    throw invalidInput(`The body is not JSON: ${messageOf(error)}`)
  }
}

function recordsIn(body: unknown): unknown[] {
  return RECORD_FIELDS.flatMap((field) => listAt(body, field))
}

function listAt(body: unknown, field: string): unknown[] {
  const value = asObject(body)[field]
  return Array.isArray(value) ? value : [value]
}

/** Two records whose numeric ids round alike would be one message, so such an id is stored as text. */
function keepIdsExact(records: unknown[], exactBody: unknown): void {
  for (const [index, exact] of recordsIn(exactBody).entries())
    Object.assign(asObject(records[index]), exactIds(asObject(exact)))
}

/** Reading through a stream is slow, and a socket's buffer holds this much anyway. */
const READ_AT_ONCE_BYTES = 64 * 1024

async function readBytes(request: HonoRequest, share: BodyShare): Promise<Buffer> {
  const declared = Number(request.header('content-length'))
  if (declared > 0) share.announce(declared)
  // The app that mounts this one may have read the body already, and Hono has then kept it.
  if (declared <= READ_AT_ONCE_BYTES || request.raw.bodyUsed) {
    const bytes = Buffer.from(await request.arrayBuffer())
    share.add(bytes.length)
    return bytes
  }
  const pieces: Uint8Array[] = []
  await new Promise<void>((resolve, reject) => {
    let isDropped = false
    share.onDropped((error) => {
      isDropped = true
      pieces.length = 0
      reject(error)
    })
    async function gather(): Promise<void> {
      for await (const piece of request.raw.body?.values({ preventCancel: true }) ?? []) {
        if (isDropped) return
        share.add(piece.length)
        pieces.push(piece)
      }
      share.complete()
    }
    gather().then(resolve, reject)
  })
  return Buffer.concat(pieces.splice(0))
}

const NOTHING = z.strictObject({})

type Request = Omit<Call<Record<string, unknown>, Record<string, unknown>>, keyof Access>

export async function readRequest(request: HonoRequest, operation: Operation, share: BodyShare): Promise<Request> {
  const { query = NOTHING, body = NOTHING, method } = operation
  const hasBody = method !== 'get'
  return {
    id: readId(request),
    query: parse('query', query, readQuery(request, query)),
    body: hasBody ? await readBody(request, body, share) : {},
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

/** A schema makes an issue of each wrong item of a list, so a long one is tried a piece at a time first. */
const ITEMS_AT_ONCE = 1000
const LONGEST_PROBLEM = 500

function parse(part: string, schema: z.ZodObject, value: unknown): JsonObject {
  for (const [name, field] of Object.entries(schema.shape)) {
    const items = listAt(value, name)
    for (let start = 0; items.length > ITEMS_AT_ONCE && start < items.length; start += ITEMS_AT_ONCE) {
      const { error } = z.safeParse(field, items.slice(start, start + ITEMS_AT_ONCE))
      if (error) throw refusal([part, name], error, start)
    }
  }
  const { data, error } = schema.safeParse(value)
  if (error) throw refusal([part], error, 0)
  return data
}

function refusal(place: string[], { issues: [issue] }: z.core.$ZodError, firstIndex: number): JournalError {
  const { path = [], message = '' } = issue ?? {}
  const steps = path.map((step, index) => (index === 0 && typeof step === 'number' ? step + firstIndex : step))
  return invalidInput(
    `${`${[...place, ...steps].join('.')}: ${message}`.slice(0, LONGEST_PROBLEM)}. See /openapi.json.`,
  )
}
