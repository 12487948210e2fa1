import { digestOf } from '../../model/ids.js'
import { defined, isObject, type JsonObject, toText } from '../../model/json.js'
import { anthropicAnswer, nativeRepair, type RecordRepair } from '../../sources/restore/repaired/record-repair.js'

export const claudeCodeRepair: RecordRepair = {
  ...nativeRepair,
  chain: 'joined',
  contentPath: ({ message }) => (isObject(message) ? ['message', 'content'] : ['content']),
  answer: (record, calls) =>
    isObject(record.message) ? [childOf(record, 'user', anthropicAnswer(calls))] : nativeRepair.answer(record, calls),
}

/** Its uuid comes from its parent's, so that repairing again gives the same file. */
export function childOf(record: JsonObject, type: string, message: JsonObject): JsonObject {
  const { uuid: parentUuid, isSidechain, agentId, userType, cwd, sessionId, version, gitBranch, timestamp } = record
  const digest = digestOf(`answer ${toText(parentUuid ?? message)}`)
  const uuid = digest.replace(/^(.{8})(.{4}).(.{3}).(.{3})/, '$1-$2-4$3-8$4-')
  const envelope = { parentUuid, isSidechain, agentId, userType, cwd, sessionId, version, gitBranch }
  return defined({ ...envelope, type, message, uuid, timestamp })
}
