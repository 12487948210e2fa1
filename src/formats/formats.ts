import { invalidInput, JournalError } from '../model/journal-error.js'
import type { JsonObject } from '../model/json.js'
import type { Format } from '../model/reading.js'
import { aiSdk } from './ai-sdk.js'
import { claudeCode } from './claude-code.js'
import { codex } from './codex.js'
import { hermes, hermesWebui } from './hermes.js'
import { langGraph } from './langgraph.js'
import { native } from './native.js'
import { openAiAgents } from './openai-agents.js'
import { qwenCode } from './qwen-code.js'
import { snapshotFormat } from './snapshot.js'

/** The most particular first: the first to recognise a record has it. */
export const FORMATS: readonly Format[] = [
  snapshotFormat((name) => byName.get(name)),
  qwenCode,
  codex,
  claudeCode,
  hermes,
  hermesWebui,
  openAiAgents,
  langGraph,
  aiSdk,
  native,
]

const byName: Map<string, Format> = new Map(FORMATS.map((format) => [format.name, format]))

export function formatNamed(name: string): Format {
  const format = byName.get(name)
  if (!format) throw invalidInput(`There is no format "${name}". Use one of ${[...byName.keys()].join(', ')}.`)
  return format
}

/** The format of a slice that is in the log. */
export function storedFormat(name: string): Format {
  const format = byName.get(name)
  if (!format)
    throw new JournalError('journal_too_new', `This release cannot read the format "${name}". Upgrade session-journal.`)
  return format
}

export function recogniseFormat(records: readonly JsonObject[]): Format | undefined {
  return FORMATS.find((format) => records.some((record) => format.recognises(record)))
}
