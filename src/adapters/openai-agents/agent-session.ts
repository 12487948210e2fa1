import type {
  AgentInputItem,
  RunContext,
  Session,
  SessionHistoryRewriteArgs,
  SessionHistoryTransactionArgs,
} from '@openai/agents'
import type { JournalScope, Usage } from '../../index.js'
import { checkJournal, invalidInput, requiredText } from '../checks.js'
import { AgentRun } from './agent-run.js'
import { History, mutating, readTransaction, replacingSuffix } from './history.js'
import { type ItemRecord, toItem, toRecords } from './item-record.js'

/** A `Session` for the OpenAI Agents SDK. The first write creates it in the journal. */
export function agentSession(journal: JournalScope, id: string): AgentSession {
  checkJournal(journal, 'agentSession')
  requiredText("The session's id", id, "Pass one such as 'chat-42'.")
  return new AgentSession(id, new History(journal, id))
}

/**
 * Each item is one message. It comes back as it was given, bytes and dates included, without properties that are
 * `undefined`. Each change is one commit, and safe when processes share a session. Nothing is erased: `popItem`,
 * `clearSession` and `applyHistoryMutations` rewind the old items, and `replaceHistoryWithCompaction` compacts them.
 *
 * The ledger gets a row for each write, with what the run has used since the one before. It has no model, and may sum
 * several requests. A run that throws loses what it used after its last write, and one that goes on from its state with
 * another session object may miss some.
 */
export class AgentSession implements Session {
  readonly acceptsRunContext = true
  readonly #id: string
  readonly #history: History

  /** @internal */
  constructor(id: string, history: History) {
    this.#id = id
    this.#history = history
  }

  async getSessionId(): Promise<string> {
    return this.#id
  }

  /** The newest `limit` items, oldest first. */
  async getItems(limit?: number, context?: RunContext): Promise<AgentInputItem[]> {
    if (limit !== undefined && !Number.isInteger(limit) && limit !== Number.POSITIVE_INFINITY)
      throw invalidInput('limit must be a whole number. Leave it out to get all items.')
    const records = await (this.#runOf(context) ?? this.#history).read()
    return records.slice(Math.max(records.length - (limit ?? records.length), 0)).map(toItem)
  }

  async addItems(items: AgentInputItem[], context?: RunContext): Promise<void> {
    const records = toRecords(items, 'items')
    await (this.#runOf(context)?.save(records) ?? this.#history.append(records))
  }

  async popItem(): Promise<AgentInputItem | undefined> {
    let last: ItemRecord | undefined
    await this.#history.edit((records) => {
      last = records.at(-1)
      return records.slice(0, -1)
    })
    return last && toItem(last)
  }

  clearSession(): Promise<void> {
    return this.#history.clear()
  }

  async replaceHistoryWithCompaction(items: AgentInputItem[], context?: RunContext): Promise<void> {
    const records = toRecords(items, 'items')
    const run = this.#runOf(context)
    if (run) await run.settle()
    const write = (usage?: Usage): Promise<void> =>
      records.length > 0 ? this.#history.compact(records, usage) : this.#history.edit(() => [], { usage })
    await (run?.withUsage(write) ?? write())
  }

  async applyHistoryMutations(args: SessionHistoryRewriteArgs): Promise<void> {
    await this.#history.edit(mutating(args))
  }

  /** A repeat, from any process, does nothing. Other content under its id fails with `idempotency_conflict`. */
  async applyHistoryTransaction(args: SessionHistoryTransactionArgs, context?: RunContext): Promise<void> {
    const { operation, expected, added } = readTransaction(args)
    const run = this.#runOf(context)
    if (run && !expected) return run.save(added, operation)
    const write = (usage?: Usage): Promise<void> =>
      this.#history.edit(replacingSuffix(expected ?? [], added), { operation, usage })
    await (run?.withUsage(write) ?? write())
  }

  #runOf(context: RunContext | undefined): AgentRun | undefined {
    return context && AgentRun.join(context, this.#history)
  }
}
