import type { ContentfulStatusCode } from 'hono/utils/http-status'
import { type ErrorCode, toJournalError } from '../model/journal-error.js'
import { jsonResponse } from './responses.js'

const STATUSES: Record<ErrorCode, ContentfulStatusCode> = {
  invalid_input: 400,
  read_only: 403,
  session_not_found: 404,
  message_not_found: 404,
  run_not_found: 404,
  session_ambiguous: 409,
  session_archived: 409,
  session_exists: 409,
  sequence_conflict: 409,
  idempotency_conflict: 409,
  run_exists: 409,
  run_ended: 409,
  lease_held: 409,
  lease_lost: 409,
  journal_exists: 409,
  session_deleted: 410,
  limit_exceeded: 413,
  journal_not_found: 500,
  journal_corrupt: 500,
  journal_too_new: 500,
  io_error: 500,
  internal_error: 500,
  journal_busy: 503,
  journal_closed: 503,
  journal_unavailable: 503,
  projection_stalled: 503,
  aborted: 503,
  disk_full: 507,
}

const HEADERS: Record<number, Record<string, string>> = {
  401: { 'WWW-Authenticate': 'Bearer' },
  503: { 'Retry-After': '1' },
}

/** A failure that only HTTP has. */
export class Refusal extends Error {
  readonly status: ContentfulStatusCode
  readonly code: ErrorCode | 'unauthorized' | 'forbidden' | 'not_found'

  constructor(status: ContentfulStatusCode, code: Refusal['code'], message: string) {
    super(message)
    this.status = status
    this.code = code
  }
}

export function errorBody(error: unknown): { error: { code: Refusal['code']; message: string } } {
  const { code, message } = error instanceof Refusal ? error : toJournalError(error)
  return { error: { code, message } }
}

export function errorResponse(error: unknown): Response {
  const status = error instanceof Refusal ? error.status : STATUSES[toJournalError(error).code]
  return jsonResponse(errorBody(error), status, HEADERS[status])
}
