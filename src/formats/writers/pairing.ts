import { ensure } from '../../model/ensure.js'
import { toMessage } from '../../model/message.js'
import type { Call, Result } from './blocks.js'

export interface Answer {
  call: Call
  result: Result
  /** The call had no result, so this one is made up. */
  missing?: true
}

export interface Stray {
  kind: 'orphan_tool_result' | 'duplicate_tool_result'
  result: Result
}

interface Question {
  call: Call
  /** Those of its turn. */
  answers: Answer[]
}

export const NO_RESULT =
  'The tool call was interrupted before its result was recorded. It may or may not have taken effect.'

/** Gives each tool call exactly one result, however late, early or often results come. */
export class Pairing {
  readonly #open = new Map<string, Question[]>()
  readonly #unanswered = new Set<Question>()
  readonly #strays = new Set<Stray>()
  /** Orphans since the last prompt. Agents sometimes write a result before its call. */
  readonly #early = new Map<string, Stray>()

  ask(call: Call, answers: Answer[]): void {
    const question = { call, answers }
    ensure(this.#open, call.part.callId, () => []).push(question)
    this.#unanswered.add(question)
    const early = this.#early.get(call.part.callId)
    if (early && this.#strays.delete(early)) this.answer(early.result)
  }

  answer(result: Result): void {
    const open = this.#open.get(result.part.callId)
    // Some providers number calls from 0 in each turn, so a result is for the latest turn that waits for its id.
    const question = open?.find(({ answers }) => answers === open.at(-1)?.answers)
    if (open && question) {
      open.splice(open.indexOf(question), 1)
      this.#unanswered.delete(question)
      question.answers.push({ call: question.call, result })
      return
    }
    const stray: Stray = { kind: open ? 'duplicate_tool_result' : 'orphan_tool_result', result }
    this.#strays.add(stray)
    if (!open) this.#early.set(result.part.callId, stray)
  }

  prompt(): void {
    this.#early.clear()
  }

  /** Answers the calls that are still open, and returns the results that answer none. */
  close(): Stray[] {
    for (const { call, answers } of this.#unanswered) answers.push({ call, result: failure(call), missing: true })
    return [...this.#strays]
  }
}

function failure({ part: call, message }: Call): Result {
  const part = { type: 'tool_result', callId: call.callId, output: NO_RESULT, isError: true } as const
  const id = `${message.id}.result-${message.parts.indexOf(call)}`
  const raw = { role: 'tool', tool_call_id: call.callId, content: NO_RESULT, is_error: true }
  return { part, given: {}, message: toMessage(id, { role: 'tool', parts: [part], synthetic: true }, 'active', raw) }
}
