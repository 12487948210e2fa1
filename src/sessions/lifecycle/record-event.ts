import { jsonPayload } from '../../log/payload.js'
import { checkName } from '../../model/check.js'
import { canonicalJson } from '../../model/ids.js'
import { invalidInput } from '../../model/journal-error.js'
import type { Limits } from '../../model/limits.js'
import { snapshot } from '../../model/snapshot.js'
import { asWritten, type SessionDecision } from '../session-command.js'
import type { WriteResult } from '../session-write.js'

const RESERVED = /^(messages|session|source|document|run|route|sink|journal)\./

export function recordEvent(type: string, data: unknown, limits: Limits): SessionDecision<WriteResult> {
  checkName('An event type', type, limits)
  if (RESERVED.test(type))
    throw invalidInput(`"${type}" is among the journal's own event types. Start yours with another word.`)
  const { value, json } = snapshot(data, 'data', limits)
  const payload = jsonPayload(json, canonicalJson(value))
  return {
    when: ['new', 'active'],
    bytes: payload.size,
    describe: () => `${type} ${payload.canonicalHash}`,
    repeated: asWritten,
    async decide({ emit, result }): Promise<WriteResult> {
      await emit({ type, body: value, payload })
      return result()
    },
  }
}
