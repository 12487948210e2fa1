import { readFileSync } from 'node:fs'
import { DAY_MS } from '../../model/check.js'
import { asArray, asObject, isObject, tryParse } from '../../model/json.js'
import { MIB } from '../../model/limits.js'
import { orNothing } from '../../model/or-nothing.js'
import { statsOf } from '../../sources/paths.js'
import { isHeader, isNotice, isSessionContext } from './reader.js'

// Gemini CLI opens a chat at each start, also under the id that it is about to resume, and deletes that if nothing is
// said there. Should it find such a file later, it deletes every chat with the same id.

const BEGUN = /\/chats\/session-(\d{4}-\d\d-\d\dT\d\d)-(\d\d)-[^/]+\.jsonl$/

/** Whether a chat was opened within a day, and nothing is said in it so far. */
export function isJustOpened(path: string): boolean {
  const [, hour, minute] = BEGUN.exec(path) ?? []
  return hour !== undefined && Date.now() - Date.parse(`${hour}:${minute}Z`) < DAY_MS && isBlank(path)
}

/** Whether nothing is said in a chat. */
export function isBlank(path: string): boolean {
  if ((statsOf(path)?.size ?? MIB) >= MIB) return false
  const lines = orNothing(() => readFileSync(path, 'utf8').split('\n'))
  return lines?.every((line) => line === '' || saysNothing(tryParse(line))) ?? false
}

function saysNothing(record: unknown): boolean {
  if (!isObject(record)) return false
  const fields = isHeader(record) ? record : record.$set
  if (fields) return asArray(asObject(fields).messages).every(saysNothing)
  return isNotice(record) || isSessionContext(record)
}
