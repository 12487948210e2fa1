import type { JsonObject } from '../../model/json.js'
import type { Content } from '../../model/message.js'
import { Chain } from './chain.js'
import type { Note } from './change.js'
import type { Dialect, ToolCall } from './dialects.js'
import { withoutEmptyText, withoutLoneSurrogates, withResultsAsText } from './mend-content.js'
import type { Survey } from './survey.js'

/** Mends the records of one file, in their order. Without a dialect, only what needs no knowledge of the format. */
export class RecordMender {
  readonly #dialect: Dialect | undefined
  readonly #lost: Survey['lost']
  readonly #chain: Chain | undefined

  constructor(dialect: Dialect | undefined, survey: Survey) {
    this.#dialect = dialect
    this.#lost = survey.lost
    this.#chain = dialect?.chain && new Chain(survey, dialect.chain === 'joined')
  }

  /** Each version that the record goes through. One step at a time, the bytes that stay can be told. */
  *mend(original: JsonObject, message: Content | undefined, note: Note): Generator<JsonObject> {
    let record = original
    function* become(next: JsonObject, ...change: Parameters<Note> | []): Generator<JsonObject> {
      if (next === record) return
      if (change.length === 2) note(...change)
      record = next
      yield next
    }
    const dialect = this.#dialect
    if (dialect && message) {
      const orphans = withResultsAsText(record, dialect, this.#orphansIn(message))
      yield* become(orphans, 'orphan_tool_result', 'A tool result whose call is not in the file became text.')
      // A tool may well say nothing.
      if (record.role !== 'tool')
        yield* become(withoutEmptyText(record, dialect), 'empty_text', 'Empty text was removed.')
    }
    yield* become(withoutLoneSurrogates(record), 'lone_surrogate', 'Half a surrogate pair became U+FFFD.')
    if (this.#chain) yield* become(this.#chain.link(record, note))
  }

  /** The records to put right after this one. */
  answer(record: JsonObject, message: Content | undefined, note: Note): JsonObject[] {
    const calls = (message?.parts ?? []).filter(
      (part): part is ToolCall => part.type === 'tool_call' && this.#lost.has(`result ${part.callId}`),
    )
    if (!this.#dialect || calls.length === 0) return []
    for (const { callId, name } of calls)
      note('unanswered_tool_call', `The call ${callId} of ${name} had no result, and got an error as one.`)
    const answers = this.#dialect.answer(record, calls).map(withoutLoneSurrogates)
    for (const answer of answers) this.#chain?.insert(answer)
    return answers
  }

  #orphansIn({ parts }: Content): Map<unknown, unknown> {
    const outputs = new Map<unknown, unknown>()
    for (const part of parts)
      if (part.type === 'tool_result' && this.#lost.has(`call ${part.callId}`)) outputs.set(part.callId, part.output)
    return outputs
  }
}
