import { asObject, asText, defined, type JsonObject, toNumber, toText } from '../../model/json.js'
import { tableOf } from '../../sources/stores/documents/stored-items.js'
import type { Item, StoredItem } from '../../sources/stores/store.js'
import { type MessageRecord, opencodeReader } from './reader.js'

/** How OpenCode introduces a command that the person ran. */
const BEFORE_COMMAND = 'The following tool was executed by the user'
const CLEARED = '[This output was cleared from the context.]'

/** What a session says about its messages, in either store. */
export interface SessionFacts {
  createdAt: unknown
  revert: unknown
}

export const createdAt = ({ info }: MessageRecord): number => toNumber(asObject(info.time).created) || 0

const byId = (a: JsonObject, b: JsonObject): number =>
  Number(toText(a.id) > toText(b.id)) - Number(toText(a.id) < toText(b.id))

/** Ids begin with a clock that wraps, so they order only what has the same time. */
export function inOrder(messages: readonly MessageRecord[]): MessageRecord[] {
  return messages
    .map((message) => ({ ...message, parts: message.parts.toSorted(byId) }))
    .sort((a, b) => createdAt(a) - createdAt(b) || byId(a.info, b.info))
}

/** A fork's copies keep their times, so they are older than their session. */
export function isCopy(message: MessageRecord, session: SessionFacts): boolean {
  return createdAt(message) > 0 && createdAt(message) < toNumber(session.createdAt)
}

export function messagesIn(items: readonly StoredItem[]): MessageRecord[] {
  return inOrder(items.flatMap(({ key, value }) => (tableOf(key) === 'message' ? (value as MessageRecord) : [])))
}

/** An item for each message, with its state, in the order in which the model gets them. `messages` are `inOrder`. */
export function messageItems(session: SessionFacts, messages: readonly MessageRecord[]): Item[] {
  const { messageID, partID } = asObject(session.revert)
  const undoneFrom = asText(partID)
  const undone = messages.findIndex(({ info }) => info.id === messageID)
  const end = undone < 0 ? messages.length : undone + (undoneFrom ? 1 : 0)
  const commands = new Set(messages.filter(introducesCommand).map(({ info }) => info.id))
  const records = messages.map((message, index) =>
    defined<MessageRecord>({
      ...message,
      isCopy: isCopy(message, session) || undefined,
      isCommand: (commands.has(message.info.parentID) && isCommand(message)) || undefined,
      undoneFrom: index === undone ? undoneFrom : undefined,
    }),
  )
  const { ordered, start } = withSummariesAhead(records.slice(0, end))
  return [
    ...ordered.slice(0, start).map((record) => itemOf(record, 'compacted')),
    ...ordered.slice(start).flatMap(activeItems),
    ...records.slice(end).map((record) => itemOf(record, 'rewound')),
  ]
}

function introducesCommand({ parts }: MessageRecord): boolean {
  return parts.some(({ synthetic, text }) => synthetic && text === BEFORE_COMMAND)
}

/** The model's own calls come in steps. */
function isCommand({ parts }: MessageRecord): boolean {
  return parts.every(({ type, state }) => type === 'tool' && asText(asObject(asObject(state).input).command))
}

/** Puts each finished compaction ahead of the earlier messages that it keeps. The context starts with the last. */
function withSummariesAhead(messages: readonly MessageRecord[]): { ordered: MessageRecord[]; start: number } {
  const ordered: MessageRecord[] = []
  let start = 0
  for (const message of messages) {
    ordered.push(message)
    const { summary, finish, error, parentID } = message.info
    const asked = summary === true && finish && !error ? ordered.findLastIndex(({ info }) => info.id === parentID) : -1
    const compaction = ordered[asked]?.parts.find(({ type }) => type === 'compaction')
    if (!compaction) continue
    const kept = ordered.findIndex(({ info }) => info.id === compaction.tail_start_id)
    start = kept < 0 ? asked : Math.min(kept, asked)
    ordered.splice(start, 0, ...ordered.splice(asked))
  }
  return { ordered, start }
}

/** OpenCode clears old outputs from the context, and keeps them. The model then gets another form of the message. */
function activeItems(record: MessageRecord): Item[] {
  const isCleared = ({ state }: JsonObject): boolean => Boolean(asObject(asObject(state).time).compacted)
  if (!record.parts.some(isCleared)) return [itemOf(record, 'active')]
  const parts = record.parts.map((part) =>
    isCleared(part)
      ? { ...part, state: { status: 'completed', input: asObject(part.state).input, output: CLEARED } }
      : part,
  )
  const key = `cleared ${toText(record.info.id)}`
  return [itemOf(record, 'compacted'), { key, id: key, as: 'context', value: { ...record, parts, isCopy: true } }]
}

/** An answer with nothing to show may still have been paid for. */
function itemOf(value: MessageRecord, state: Item['state']): Item {
  const id = toText(value.info.id)
  return { key: `message ${id}`, value, id, state, as: opencodeReader.read(value, {}).message ? 'message' : 'session' }
}
