import { randomUUID } from 'node:crypto'
import type { AgentInputItem, CallModelInputFilter, RunContext, Runner } from '@openai/agents'
import { readUsage, type Usage } from '../../index.js'
import { invalidInput } from '../checks.js'
import type { History, Operation } from './history.js'
import {
  asDraft,
  callDraft,
  callIdsIn,
  type ItemRecord,
  promptIn,
  resultDraft,
  runOfCalls,
  supersede,
  toRecords,
} from './item-record.js'

/** The SDK hands one context to a run's session and to its hooks. Nothing else tells a hook whose run it is. */
const runs = new WeakMap<RunContext, AgentRun>()

/** One run of the SDK, as its session and its hooks see it. */
export class AgentRun {
  readonly #context: RunContext
  readonly #history: History
  /** The part of the run's usage that is stored, or on its way. */
  #charged: Usage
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
    this.#context = context
    this.#charged = totalOf(context)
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
    // A run that goes on from its state, with another session object, has drafts under the id that it had before.
    const isRestored = this.#id === undefined && this.#given === undefined
    const runId = (records: ItemRecord[]): string | undefined => (isRestored ? runOfCalls(records, saved) : this.#id)
    await this.withUsage((usage) =>
      this.#hasDrafts || isRestored || operation
        ? this.#history.edit((records) => supersede(records, runId(records), saved), { usage, operation })
        : this.#history.append(saved, usage),
    )
    this.#given = this.#prompt = undefined
    this.#unwritten = []
    for (const callId of callIdsIn(saved)) this.#savedCalls.add(callId)
  }

  /** Gives a write what was used since the last one that succeeded, if anything. The SDK keeps only a running total. */
  async withUsage(write: (usage?: Usage) => Promise<void>): Promise<void> {
    const total = totalOf(this.#context)
    const usage = minus(total, this.#charged)
    this.#charged = total
    try {
      await write(Object.values(usage).some((tokens) => tokens > 0) ? usage : undefined)
    } catch (error) {
      this.#charged = minus(this.#charged, usage)
      throw error
    }
  }

  /** Waits for the drafts that are on their way. */
  async settle(): Promise<void> {
    await this.#writing
  }

  /** Drafts that fail are tried again with the next, so that no result is stored without its call. */
  async #writeDrafts(): Promise<void> {
    const drafts = [...this.#unwritten]
    if (drafts.length === 0) return
    await this.withUsage((usage) => this.#history.append(drafts, usage))
    this.#unwritten.splice(0, drafts.length)
  }
}

function totalOf({ usage }: RunContext): Usage {
  return readUsage(usage) as Usage
}

function minus(total: Usage, part: Usage): Usage {
  const rest = { ...total }
  for (const kind of Object.keys(rest) as (keyof Usage)[]) rest[kind] -= part[kind]
  return rest
}

type Run = (
  agent: unknown,
  input: unknown,
  options?: { callModelInputFilter?: CallModelInputFilter; session?: unknown },
) => Promise<unknown>

/** The runners that have the hooks, and the prototypes of the classes that were given. */
const recording = new WeakSet<Runner>()

/**
 * Has a runner store each tool call and result as it happens, in the `agentSession` of its run. By itself the SDK saves
 * a run only at its end. One runner may serve many sessions at once, and a second call does nothing.
 *
 * It writes drafts of the prompt, the calls and their results. When the SDK saves the run, its items take their place
 * in one commit.
 *
 * - The SDK does not wait for hooks. A call is written while its tool starts, so a kill in those milliseconds can lose
 *   it. A result is on disk before the model is asked again or the run fails: this wraps the runner's `run`, and adds a
 *   `callModelInputFilter` that waits and then calls yours.
 * - The prompt is drafted with the first call. A run that is not streamed, and is killed before any tool starts, leaves
 *   nothing.
 * - A call that was killed before its result is in the transcript and in `resume()`, but the SDK hides it from the
 *   model.
 * - Drafts have no reasoning or assistant text, and a result is text. Shell, patch and computer calls are drafted as
 *   function calls. Hosted tools, and the tools of an agent that is used as a tool, are not drafted.
 * - A draft that cannot be written gives a process warning, and is tried again with the next. The run goes on.
 */
export function recordTools(runner: Runner): Runner
/** Given the class `Runner`, it records the tools of every runner, also the SDK's own behind its plain `run()`. */
export function recordTools(runnerClass: typeof Runner): void
export function recordTools(given: Runner | typeof Runner): Runner | undefined {
  const runner: Runner = typeof given === 'function' ? given.prototype : given
  if (typeof runner?.run !== 'function')
    throw invalidInput('recordTools takes a Runner. Pass new Runner(), or the class Runner for all of them.')
  if (runner === given) return record(runner)
  if (recording.has(runner)) return undefined
  recording.add(runner)
  const run = runner.run as Run
  // The SDK gives out its own runner nowhere but here, as `this`.
  const recorded: Run = function (this: Runner, agent, input, options) {
    // An agent that is used as a tool has a runner without a session, but shares its caller's context.
    if (recording.has(this) || !options?.session) return run.call(this, agent, input, options)
    return (record(this, run).run as Run)(agent, input, options)
  }
  runner.run = recorded as Runner['run']
  return undefined
}

function record(runner: Runner, run = runner.run as Run): Runner {
  if (recording.has(runner)) return runner
  recording.add(runner)
  const writes = new Set<Promise<void>>()

  function draft(context: RunContext, item: ItemRecord): void {
    const run = runs.get(context)
    if (!run) return
    const write: Promise<void> = run
      .draft(item)
      .catch((error) => process.emitWarning(error))
      .finally(() => writes.delete(write))
    writes.add(write)
  }

  runner.on('agent_start', (context, _agent, input = []) => runs.get(context)?.start(input))
  runner.on('agent_tool_start', (context, _agent, tool, { toolCall }) => draft(context, callDraft(toolCall, tool.name)))
  runner.on('agent_tool_end', (context, _agent, tool, result, { toolCall }) => {
    // A screenshot is of no use to a model as text.
    const text = toolCall.type === 'computer_call' ? 'Done.' : result
    draft(context, resultDraft(callDraft(toolCall, tool.name), text))
  })

  awaitInRuns(runner, run.bind(runner), () => Promise.all(writes))
  return runner
}

/** The SDK does not wait for hooks. This has the drafts on disk before the model is asked again, or a run fails. */
function awaitInRuns(runner: Runner, run: Run, drafts: () => Promise<unknown>): void {
  const waiting: Run = (agent, input, options) => {
    const filter = options?.callModelInputFilter ?? runner.config.callModelInputFilter
    const callModelInputFilter: CallModelInputFilter = async (args) => {
      await drafts()
      return filter ? filter(args) : args.modelData
    }
    // A filter may carry settings as properties.
    Object.assign(callModelInputFilter, filter)
    return run(agent, input, { ...options, callModelInputFilter }).finally(drafts)
  }
  runner.run = waiting as Runner['run']
}
