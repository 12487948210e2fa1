import { isUtf8 } from 'node:buffer'
import type { HonoRequest } from 'hono'
import { invalidInput, JournalError, messageOf } from '../model/journal-error.js'
import type { Admit } from './body-budget.js'
import { Refusal } from './refusal.js'

const JSON_TYPE = /^application\/json\s*(;\s*charset="?utf-?8"?\s*)?$/i

/** No body is an empty object. */
export async function readBody(request: HonoRequest, admit: Admit): Promise<unknown> {
  const bytes = await readBytes(request, admit).catch((error) => {
    throw error instanceof JournalError ? error : invalidInput(`The body did not arrive whole: ${messageOf(error)}`)
  })
  if (bytes.length === 0) return {}
  if (!JSON_TYPE.test(request.header('content-type') ?? ''))
    throw new Refusal(415, 'invalid_input', 'The body must be sent with: Content-Type: application/json')
  // Decoding would replace the bad bytes, and store what the client never said.
  if (!isUtf8(bytes)) throw invalidInput('The body is not UTF-8.')
  try {
    return JSON.parse(bytes.toString().replace(/^\uFEFF/, ''))
  } catch (error) {
    throw invalidInput(`The body is not JSON: ${messageOf(error)}`)
  }
}

async function readBytes(request: HonoRequest, admit: Admit): Promise<Buffer> {
  const declared = request.header('content-length')
  if (declared !== undefined) {
    admit(Number(declared))
    return Buffer.from(await request.arrayBuffer())
  }
  const pieces: Uint8Array[] = []
  for await (const piece of request.raw.body?.values({ preventCancel: true }) ?? []) {
    admit(piece.length)
    pieces.push(piece)
  }
  return Buffer.concat(pieces)
}
