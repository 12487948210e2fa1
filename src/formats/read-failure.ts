import { asText } from '../model/json.js'
import type { Reading } from '../model/reading.js'

/** A failed request, as a message that people see and the model does not. */
export function readFailure(reason: unknown, timestamp: string | undefined): Reading {
  const text = asText(reason) || 'The request failed.'
  return {
    timestamp,
    message: { role: 'system', parts: [{ type: 'text', text }], timestamp, transcriptOnly: true, error: true },
  }
}
