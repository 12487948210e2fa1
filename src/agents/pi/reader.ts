import { elementsAround, INJECTED, markBoilerplate } from '../../formats/mark-boilerplate.js'
import { readParts, toolCall, toolResult } from '../../formats/read-parts.js'
import { readParent, readTitle, readUnknownVersion } from '../../formats/read-session.js'
import { readTime } from '../../formats/read-time.js'
import { digestOf } from '../../model/ids.js'
import { asCount, asObject, asText, isObject, type JsonObject } from '../../model/json.js'
import type { Content, Part, Usage } from '../../model/message.js'
import { derivedKey } from '../../model/message-key.js'
import type { Format, ReaderState, Reading, TreeLink } from '../../model/reading.js'

const VERSIONS = [1, 2, 3]
const TIMED_NAME = /(?:^|[\\/])\d{4}-\d\d-\d\dT[\d-]+Z_([^\\/]+)\.jsonl$/

const attachedIn = elementsAround('(?:skill|file)(?= name=")')

export const piReader: Format = {
  name: 'pi',
  version: 2,

  recognises: (record) =>
    isHeader(record) || (record.type === 'message' && 'timestamp' in record && 'role' in asObject(record.message)),

  read(record, state): Reading {
    if (record.type === 'session') return readHeader(record, state)
    const reading = record.type === 'context_edit' ? readEdit(record) : readEntry(record)
    // Version 1 has no ids, and only its messages and compactions need a place.
    if (reading.id === undefined && !reading.message && !reading.compaction && !reading.call) return reading
    if (reading.id === undefined) reading.key = keyWithoutId(record)
    reading.anchor = true
    reading.link = linkOf(record)
    if (isCopy(record, state)) Object.assign(reading, { copied: true, call: undefined })
    return reading
  },

  formerKey: keyWithoutId,
}

export function isHeader({ type, id, cwd, timestamp }: JsonObject): boolean {
  return type === 'session' && asText(id) !== undefined && (typeof cwd === 'string' || typeof timestamp === 'string')
}

/** The id in a name that pi gave a file. The path may be another system's. */
export function idInName(path: string): string | undefined {
  return TIMED_NAME.exec(path)?.[1]
}

function readHeader(header: JsonObject, state: ReaderState): Reading {
  const { version, cwd, parentSession, branchedFrom, timestamp } = header
  const origin = asText(parentSession ?? branchedFrom)
  if (origin) state[branchedFrom ? 'branchedAt' : 'forkedAt'] = readTime(timestamp)
  return {
    cwd: asText(cwd),
    parent: readParent(idInName(origin ?? ''), 'fork'),
    unknownVersion: readUnknownVersion(version, VERSIONS),
  }
}

/** A fork's copies are older than its header. The oldest versions gave them new entries, and only the message shows it. */
function isCopy({ timestamp, message }: JsonObject, { forkedAt, branchedAt }: ReaderState): boolean {
  const start = asText(forkedAt ?? branchedAt)
  if (start === undefined) return false
  const written = (branchedAt ? readTime(asObject(message).timestamp) : undefined) ?? readTime(timestamp)
  return written !== undefined && written < start
}

/** It leaves out all that pi changes when it rewrites an old file. */
function keyWithoutId({ type, timestamp, message, summary }: JsonObject): string {
  return derivedKey(digestOf(JSON.stringify([type, timestamp, message, summary])))
}

/** pi writes an entry's id ahead of its time, except when it adds one to an entry of version 1. */
function beganWithoutId(entry: JsonObject): boolean {
  return Object.keys(entry).find((field) => field === 'id' || field === 'timestamp') !== 'id'
}

function linkOf(entry: JsonObject): TreeLink {
  const { parentId, firstKeptEntryId, firstKeptEntryIndex: index } = entry
  const keepsFrom = Number.isSafeInteger(index) && (index as number) > 0 ? { line: (index as number) + 1 } : undefined
  return {
    as: 'node',
    parent: parentId === null ? null : asText(parentId),
    keepsFrom: asText(firstKeptEntryId) ?? keepsFrom,
    beganWithoutId: beganWithoutId(entry),
  }
}

function readEdit({ id, targetId, replacement }: JsonObject): Reading {
  const [target, { content }] = [asText(targetId), asObject(replacement)]
  if (target === undefined || (replacement !== null && content === undefined)) return { id: asText(id) }
  const message: Content = { role: 'user', parts: readContent(content) }
  return { id: asText(id), message, contextOnly: true, edits: { id: target, output: content } }
}

/** What one entry says by itself, wherever it stands in its tree. */
export function readEntry(entry: JsonObject): Reading {
  const [id, timestamp] = [asText(entry.id), readTime(entry.timestamp)]
  const body = entry.type === 'message' ? asObject(entry.message) : entry
  const reading = entry.type === 'message' ? readMessage(body) : readOther(entry)
  reading.id = id
  reading.timestamp = timestamp
  for (const content of reading.compaction ?? [reading.message]) if (content) content.timestamp = timestamp

  const usage = readUsage(body.usage)
  if (!usage) return reading
  const model = asText(body.responseModel) ?? asText(body.model)
  if (reading.message?.role === 'assistant') reading.message.usage = usage
  // Ids are unique only within a file.
  const sharedKey = id && timestamp && `${id} ${timestamp} ${Object.values(usage)}`
  reading.call = { model, usage, sharedKey, hourCacheWriteTokens: asCount(asObject(body.usage).cacheWrite1h) }
  return reading
}

function readUsage(usage: unknown): Usage | undefined {
  if (!isObject(usage)) return undefined
  return {
    inputTokens: asCount(usage.input),
    outputTokens: asCount(usage.output),
    cacheReadTokens: asCount(usage.cacheRead),
    cacheWriteTokens: asCount(usage.cacheWrite),
  }
}

function readOther(entry: JsonObject): Reading {
  switch (entry.type) {
    case 'compaction':
      return { compaction: [inUsersName(asText(entry.summary))] }
    case 'branch_summary':
      return asText(entry.summary) ? { message: inUsersName(entry.summary), humanTurn: false } : {}
    case 'custom_message':
      return readInjected(entry)
    case 'session_info':
      return { title: readTitle(asText(entry.name)?.trim(), 'manual') }
    default:
      return {}
  }
}

function readMessage(message: JsonObject): Reading {
  switch (message.role) {
    case 'user': {
      const prompt = markBoilerplate(inUsersName(message.content), attachedIn)
      return { message: prompt, humanTurn: true, promptTitle: titleIn(prompt) }
    }
    case 'assistant':
      return { message: readAnswer(message) }
    case 'toolResult': {
      const result = toolResult(message.toolCallId, message.content, message.isError === true)
      return { message: { role: 'tool', parts: [result] } }
    }
    case 'bashExecution':
      return { message: readShellCommand(message), humanTurn: false }
    case 'custom':
    case 'hookMessage':
      return readInjected(message)
    default:
      return {}
  }
}

/** pi puts a skill, or the files that were attached, in front of what the person typed. */
function titleIn({ parts: [first] }: Content): Reading['promptTitle'] {
  const text = first?.type === 'text' ? first.text : ''
  const [, tag, name] = /^<(skill|file) name="([^"]*)"/.exec(text) ?? []
  const end = tag ? text.lastIndexOf(`</${tag}>`) : -1
  if (end < 0) return undefined
  const typed = text.slice(end + `</${tag}>`.length).trim()
  return { text: asText(typed), standIn: tag === 'skill' ? `/skill:${name}` : `@${name}` }
}

function inUsersName(content: unknown): Content {
  return { role: 'user', parts: readParts(content) }
}

/** An extension's text for the model, which it may hide from the person. */
function readInjected({ content, display }: JsonObject): Reading {
  return { message: markBoilerplate(inUsersName(content), INJECTED), humanTurn: false, contextOnly: !display }
}

/** An answer that failed or was stopped is shown, but pi never sends it again. */
function readAnswer({ content, model, responseModel, stopReason, errorMessage }: JsonObject): Content {
  const parts = readContent(content)
  const answer: Content = { role: 'assistant', parts, model: asText(responseModel) ?? asText(model) }
  if (stopReason !== 'error' && stopReason !== 'aborted') return answer
  if (stopReason === 'error') parts.push(...readParts(asText(errorMessage)))
  return { partial: true, transcriptOnly: true, error: stopReason === 'error' || undefined, ...answer }
}

function readContent(content: unknown): Part[] {
  return Array.isArray(content) ? content.flatMap(readBlock) : readParts(content)
}

function readBlock(block: unknown): Part[] {
  const { type, id, name, arguments: input } = asObject(block)
  return type === 'toolCall' ? [toolCall(id, name, input)] : readParts([block])
}

/** The person ran it, so it is no tool call. */
function readShellCommand({ command, output, exitCode, excludeFromContext }: JsonObject): Content {
  const failure = typeof exitCode === 'number' && exitCode !== 0 ? `(exit code ${exitCode})` : undefined
  const lines = [`$ ${asText(command) ?? ''}`, asText(output)?.trimEnd(), failure]
  return { transcriptOnly: excludeFromContext === true || undefined, ...inUsersName(lines.filter(Boolean).join('\n')) }
}
