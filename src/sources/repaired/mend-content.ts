import { asArray, asObject, isObject, type JsonObject } from '../../model/json.js'
import type { Dialect } from './dialects.js'

// Each of these gives the same object back when it has nothing to mend, and otherwise shares all that it did not change.

const NO_CONTENT = '(no content)'
const THINKING: readonly unknown[] = ['thinking', 'redacted_thinking', 'reasoning']

/** The API checks these against a signature, so any change would cost the whole session. */
function isSealed(value: unknown): boolean {
  const { type, thought, thoughtSignature } = asObject(value)
  return THINKING.includes(type) || thought === true || thoughtSignature !== undefined
}

export function withoutLoneSurrogates<T>(value: T): T {
  if (typeof value === 'string') return value.toWellFormed() as T
  if (Array.isArray(value)) return unlessSame(value, value.map(withoutLoneSurrogates)) as T
  if (!isObject(value) || isSealed(value)) return value
  const entries = Object.entries(value)
  const mended = unlessSame(entries, entries.map(withoutLoneSurrogates))
  return mended === entries ? value : (Object.fromEntries(mended) as T)
}

/** A message that would be left with nothing keeps its place in the chain, and gets a placeholder. */
export function withoutEmptyText(record: JsonObject, dialect: Dialect): JsonObject {
  return changeAt(record, dialect.contentPath(record), (content) => {
    if (isBlank(content)) return record.tool_calls ? content : NO_CONTENT
    if (!Array.isArray(content)) return content
    const blocks = withoutBlankBlocks(content)
    return blocks.length > 0 || content.length === 0 ? blocks : [{ ...asObject(content[0]), text: NO_CONTENT }]
  })
}

/** The API refuses a result whose call it does not see. What the tool said stays, as text, behind the other results. */
export function withResultsAsText(record: JsonObject, dialect: Dialect, outputs: Map<unknown, unknown>): JsonObject {
  const callOf = (block: unknown): unknown => dialect.answered(asObject(block))
  return changeAt(record, dialect.contentPath(record), (content) => {
    const orphans = asArray(content).filter((block) => outputs.has(callOf(block)))
    const texts = orphans.map((block) => {
      const output = outputs.get(callOf(block))
      const said = typeof output === 'string' ? output : JSON.stringify(output)
      return dialect.text(`The result of a tool call that was not recorded:\n${said}`)
    })
    return texts.length > 0 ? [...asArray(content).filter((block) => !orphans.includes(block)), ...texts] : content
  })
}

function withoutBlankBlocks(blocks: unknown[]): unknown[] {
  const kept = blocks.filter((block) => isSealed(block) || !isBlank(asObject(block).text))
  const inResults = (block: unknown): unknown =>
    isObject(block) && block.type === 'tool_result'
      ? changeAt(block, ['content'], (content) => (Array.isArray(content) ? withoutBlankBlocks(content) : content))
      : block
  return unlessSame(blocks, kept.map(inResults))
}

function isBlank(text: unknown): boolean {
  return typeof text === 'string' && !/\S/.test(text)
}

function unlessSame<T>(before: T[], after: T[]): T[] {
  return after.length === before.length && after.every((item, index) => item === before[index]) ? before : after
}

function changeAt(object: JsonObject, [key = '', ...rest]: string[], change: (value: unknown) => unknown): JsonObject {
  const before = object[key]
  const after = rest.length === 0 ? change(before) : isObject(before) ? changeAt(before, rest, change) : before
  return after === before ? object : { ...object, [key]: after }
}
