import { readdirSync } from 'node:fs'
import { ensure } from '../../../model/ensure.js'
import { asArray, asObject, asText, type JsonObject, toNumber } from '../../../model/json.js'
import { type Check, counted, type Finding, guarded, note, repairable, run } from '../../../recovery/audit/finding.js'
import { withSlashes } from '../../../sources/paths.js'
import { CLOCK_SLACK_MS } from '../../../sources/stores/documents/identify.js'
import { turnJournalOwner, webuiReader } from '../stores.js'
import {
  asSaved,
  inWebuiFolders,
  openIfThere,
  type Saved,
  type WebuiFolder,
  wasCutOnPurpose,
  withMessages,
} from './folder.js'

const KIND = 'turn_journal_pending_turn'

export const webuiPendingTurns: Check = inWebuiFolders(/\/_turn_journal\/[^/]+\.jsonl$/, async function* (folder) {
  const journals = new Map<string, string[]>()
  for (const name of readdirSync(folder.pathOf('_turn_journal')).sort()) {
    const path = folder.pathOf(`_turn_journal/${name}`)
    const sessionId = turnJournalOwner(withSlashes(path))
    if (sessionId !== undefined) ensure(journals, sessionId, () => []).push(path)
  }
  for (const [sessionId, paths] of journals) {
    if (await folder.isDismissed(sessionId)) continue
    yield* guarded({ sessionId, path: folder.pathOf(`${sessionId}.json`) }, examine(folder, sessionId, paths))
  }
})

async function* examine(folder: WebuiFolder, sessionId: string, journals: readonly string[]): AsyncGenerator<Finding> {
  const open = openPrompts(folder, journals)
  if (open.length === 0 || (await folder.isOffloaded(sessionId))) return
  const file = await folder.open(`${sessionId}.json`)
  const live = asSaved(file.value, sessionId)
  // The session holds the prompt of a turn that is under way apart from its messages.
  const held = [...(live?.messages ?? []), { role: 'user', content: live?.pending_user_message }]
  const pending = open.filter((prompt) => {
    // People say "continue" more than once, so an earlier message is not this prompt.
    const isEarlier = (message: unknown): boolean =>
      toNumber(asObject(message).timestamp) < toNumber(prompt.timestamp) - CLOCK_SLACK_MS / 1000
    const copy = held.findIndex((message) => promptText(message) === promptText(prompt) && !isEarlier(message))
    if (copy >= 0) held.splice(copy, 1)
    return copy < 0 && promptText(prompt)
  })
  const lost = live ? pending.filter((prompt) => !mayBeUndone(live, prompt)) : []

  const subject = { sessionId, path: folder.pathOf(`${sessionId}.json`) }
  if (live && lost.length > 0) {
    const problem = `The session lacks ${counted(lost.length, 'submitted prompt')}.`
    yield repairable(KIND, subject, problem, () => file.replace(withPrompts(live, lost)))
  }
  if (pending.length > lost.length)
    yield note(
      KIND,
      subject,
      `A submitted prompt is not in the session, which was since cut or removed. ${run('show', sessionId)}`,
    )
}

/** A turn can end in another process, and so in another file, than it began in. */
function openPrompts({ ingestion }: WebuiFolder, journals: readonly string[]): JsonObject[] {
  const submitted = new Map<unknown, JsonObject>()
  const ended = new Set<unknown>()
  for (const path of journals) {
    for (const { event, turn_id, content, created_at } of openIfThere(ingestion, path)?.records() ?? []) {
      if (event === 'submitted') submitted.set(turn_id, { role: 'user', content, timestamp: created_at })
      if (event === 'completed' || event === 'interrupted') ended.add(turn_id)
    }
  }
  return [...submitted].filter(([turn]) => !ended.has(turn)).map(([, prompt]) => prompt)
}

function promptText(record: unknown): string | undefined {
  const { message } = webuiReader.read(asObject(record), {})
  if (message?.role !== 'user') return undefined
  return asText(
    message.parts
      .map((part) => (part.type === 'text' ? part.text : ''))
      .join('')
      .trim(),
  )
}

function mayBeUndone(live: Saved, { timestamp }: JsonObject): boolean {
  return wasCutOnPurpose(live) && !(toNumber(timestamp) > toNumber(live.updated_at))
}

/** A prompt that the model's context lacked would read as compacted. */
function withPrompts(live: Saved, prompts: JsonObject[]): Saved {
  const mended = withMessages(live, prompts.reduce(insertByTime, live.messages))
  const context = asArray(mended.context_messages)
  return context.length > 0 ? { ...mended, context_messages: prompts.reduce(insertByTime, context) } : mended
}

function insertByTime(messages: unknown[], prompt: JsonObject): unknown[] {
  const later = messages.findIndex((message) => toNumber(asObject(message).timestamp) > toNumber(prompt.timestamp))
  return messages.toSpliced(later < 0 ? messages.length : later, 0, prompt)
}
