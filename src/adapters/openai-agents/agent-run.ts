import { randomUUID } from 'node:crypto'
import type { AgentInputItem, RunContext } from '@openai/agents'
import { asDraft, callIdsIn, promptIn, runOfCalls, supersede } from './drafts.js'
import type { History } from './history.js'
import { type ItemRecord, toRecords } from './item-record.js'
import type { Operation } from './operations.js'
import { UsageMeter } from './usage-meter.js'

/** The SDK hands one context to a run's session and to its hooks. Nothing else tells a hook whose run it is. */
const runs = new WeakMap<RunContext, AgentRun>()

/** One run of the SDK, as its session and its hooks see it. */
export class AgentRun {
  readonly usage: UsageMeter
  readonly #history: History
  #id: string | undefined
  #hasDrafts = false
  /** The history that the run was given, until its first agent starts. */
  #given: ItemRecord[] | undefined
  /** Gives the prompt, while that is not stored. Only a run that uses a tool needs to work it out. */
  #prompt: (() => ItemRecord[]) | undefined
  #savedCalls = new Set<unknown>()
  #unwritten: ItemRecord[] = []
  #writing: Promise<unknown> = Promise.resolve()

  private constructor(history: History, context: RunContext) {
    this.#history = history
    this.usage = new UsageMeter(context)
  }

  static find(context: RunContext): AgentRun | undefined {
    return runs.get(context)
  }

  static join(context: RunContext, history: History): AgentRun {
    const known = runs.get(context)
    const run = known && known.#history === history ? known : new AgentRun(history, context)
    runs.set(context, run)
    return run
  }

  async read(): Promise<ItemRecord[]> {
    this.#given = await this.#history.read()
    return this.#given
  }

  /** An agent that starts right after a read begins a run, even with a context used before. Others are handoffs. */
  start(input: AgentInputItem[]): void {
    const given = this.#given
    if (!given) return
    this.#id = randomUUID()
    this.#hasDrafts = false
    this.#given = undefined
    this.#prompt = () => promptIn(input, given)
    this.#savedCalls.clear()
  }

  async draft(item: ItemRecord): Promise<void> {
    // The call waited for approval, and the SDK saves its result by itself.
    if (this.#savedCalls.has(item.callId)) return
    this.#id ??= randomUUID()
    for (const record of [...(this.#prompt?.() ?? []), ...toRecords([item], 'tool')])
      this.#unwritten.push(asDraft(record, this.#id))
    this.#prompt = undefined
    this.#hasDrafts = true
    const written = this.#writing.then(() => this.#writeDrafts())
    this.#writing = written.catch(() => undefined)
    await written
  }

  /** Stores the SDK's own items, in the place of any drafts of them. */
  async save(saved: ItemRecord[], operation?: Operation): Promise<void> {
    await this.settle()
    const usage = this.usage.take()
    // A run that goes on from its state, with another session object, has drafts under the id that it had before.
    const isRestored = this.#id === undefined && this.#given === undefined
    if (this.#hasDrafts || isRestored || operation) {
      const runId = (records: ItemRecord[]): string | undefined => (isRestored ? runOfCalls(records, saved) : this.#id)
      await this.#history.edit((records) => supersede(records, runId(records), saved), { usage, operation })
    } else await this.#history.append(saved, usage)
    this.#given = this.#prompt = undefined
    this.#unwritten = []
    for (const callId of callIdsIn(saved)) this.#savedCalls.add(callId)
  }

  /** Waits for the drafts that are on their way. */
  async settle(): Promise<void> {
    await this.#writing
  }

  /** Drafts that fail are tried again with the next, so that no result is stored without its call. */
  async #writeDrafts(): Promise<void> {
    const drafts = [...this.#unwritten]
    if (drafts.length === 0) return
    await this.#history.append(drafts, this.usage.take())
    this.#unwritten.splice(0, drafts.length)
  }
}
