import { readHourCacheWrites, readUsage } from '../../formats/read-usage.js'
import { asArray, asObject, asText, type JsonObject } from '../../model/json.js'
import type { Content, Usage } from '../../model/message.js'
import type { ApiCall } from '../../model/reading.js'

/** The "model" of the messages that Claude Code writes itself, such as an API error. */
export const NO_MODEL = '<synthetic>'

/** The steps of a call that its own counts leave out. */
const BILLED_APART: readonly unknown[] = ['advisor_message', 'compaction']

/** The call that a line reports, and then those of its steps that are billed apart. */
export function callsOf(record: JsonObject, body: JsonObject, { model, usage }: Content): ApiCall[] {
  if (!usage || model === NO_MODEL) return []
  const call = callOf(record, asText(body.id), model, usage)
  call.hourCacheWriteTokens = readHourCacheWrites(body.usage)
  const steps = asArray(asObject(body.usage).iterations)
    .map(asObject)
    .filter(({ type }) => BILLED_APART.includes(type))
  const apart = steps.flatMap((step, index) => {
    const names = [call.key ?? asText(record.uuid), call.sharedKey, call.recordKey]
    const [key, sharedKey, recordKey] = names.map((name) => name && `${name} step ${index}`)
    const stepModel = asText(step.model) ?? (step.type === 'compaction' ? model : asText(record.advisorModel))
    const paid = readUsage(step)
    const hourCacheWriteTokens = readHourCacheWrites(step)
    return key && paid ? { key, sharedKey, recordKey, model: stepModel, usage: paid, hourCacheWriteTokens } : []
  })
  return [call, ...apart]
}

/**
 * The lines of one API message repeat its id, its request id and its usage. Gateways send no request id and reuse
 * message ids: there the size of the prompt tells calls apart within a session, and the uuid finds a copy in another.
 * A side question's copy has another request id. A fork's can have another uuid, but names the one that it had.
 */
function callOf(record: JsonObject, id: string | undefined, model: string | undefined, usage: Usage): ApiCall {
  const uuid = asText(asObject(record.forkedFrom).messageUuid) ?? asText(record.uuid)
  if (!id) return { sharedKey: uuid, model, usage }
  const request = asText(record.requestId)
  const recordKey = uuid && `${id} ${uuid}`
  if (request) return { key: `${id} ${request}`, sharedKey: `${id} ${request}`, recordKey, model, usage }
  const promptTokens = usage.inputTokens + usage.cacheReadTokens + usage.cacheWriteTokens
  return { key: `${id} ${promptTokens}`, sharedKey: recordKey, model, usage }
}
