import { allOf, markBoilerplate } from '../../formats/mark-boilerplate.js'
import { readTitle } from '../../formats/read-session.js'
import { readTime } from '../../formats/read-time.js'
import { asObject, asText, isObject, type JsonObject } from '../../model/json.js'
import type { Format, Reading } from '../../model/reading.js'
import { readEntry } from '../pi/reader.js'

/** What OpenClaw has on one chat, such as `agent:main:main`: its session, name and settings. One that has gone on has no key. */
export type Chat = { sessionKey?: string; entry: JsonObject }

/** An entry that a fork or a rewind took over from an earlier session. */
export type Copy = { copyOf: JsonObject }

/** Earlier versions put the time, and what they knew of the sender, before a prompt. */
const ENVELOPE =
  /^(?:\s*(?:\[\w{3} \d{4}-\d\d-\d\d \d\d:\d\d[^\]\n]*\]|[^\s(][^\n(]*\(untrusted[^\n)]*\):\n```json\n[^`]*\n```)){1,10000}/

/** Its entries are pi's. They are read as documents, which give them their ids and their states. */
export const openclawReader: Format = {
  name: 'openclaw',
  version: 2,
  recognises: () => false,

  read(record): Reading {
    if (record.type === 'session') return { cwd: asText(record.cwd), timestamp: readTime(record.timestamp) }
    if ('type' in record) return readOwnEntry(record)
    if (!isObject(record.copyOf)) return { title: titleOf(asObject(record.entry)) }
    return { ...readOwnEntry(record.copyOf), record: record.copyOf, copied: true, call: undefined }
  },
}

function readOwnEntry(entry: JsonObject): Reading {
  const { id, compaction, ...reading } = readEntry(entry)
  if (compaction) return { ...reading, message: compaction[0], contextOnly: true }
  if (!reading.message) return reading.call ? { ...reading, call: { key: id, ...reading.call } } : reading
  if (!reading.humanTurn) return reading
  // Other sessions and the gateway write in the user's name too.
  const { kind = 'external_user' } = asObject(asObject(entry.message).provenance)
  markBoilerplate(reading.message, (text) => allOf(ENVELOPE.exec(text)?.[0] ?? '', 'time and sender'))
  const [words] = reading.message.parts.flatMap((part) => (part.type === 'text' ? part.text : []))
  const promptTitle = { text: asText(words?.replace(ENVELOPE, '').trim()) }
  return { ...reading, humanTurn: kind === 'external_user', promptTitle }
}

function titleOf({ label, displayName }: JsonObject): Reading['title'] {
  return readTitle(label, 'manual') ?? readTitle(displayName, 'auto')
}
