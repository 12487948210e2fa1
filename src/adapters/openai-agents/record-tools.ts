import type { CallModelInputFilter, RunContext, Runner } from '@openai/agents'
import { invalidInput } from '../invalid-input.js'
import { AgentRun } from './agent-run.js'
import { callDraft, resultDraft } from './drafts.js'
import type { ItemRecord } from './item-record.js'

type Run = (
  agent: unknown,
  input: unknown,
  options?: { callModelInputFilter?: CallModelInputFilter },
) => Promise<unknown>

const recording = new WeakSet<Runner>()

/**
 * Has a runner store each tool call and result as it happens, in the `agentSession` of its run. By itself the SDK saves
 * a run only at its end. One runner may serve many sessions at once, and a second call does nothing.
 */
export function recordTools(runner: Runner): Runner {
  if (typeof runner?.run !== 'function') throw invalidInput('recordTools takes a Runner. Pass new Runner().')
  if (recording.has(runner)) return runner
  recording.add(runner)
  const writes = new Set<Promise<void>>()

  function draft(context: RunContext, item: ItemRecord): void {
    const run = AgentRun.find(context)
    if (!run) return
    const write: Promise<void> = run
      .draft(item)
      .catch((error) => process.emitWarning(error))
      .finally(() => writes.delete(write))
    writes.add(write)
  }

  runner.on('agent_start', (context, _agent, input = []) => AgentRun.find(context)?.start(input))
  runner.on('agent_tool_start', (context, _agent, tool, { toolCall }) => draft(context, callDraft(toolCall, tool.name)))
  runner.on('agent_tool_end', (context, _agent, tool, result, { toolCall }) => {
    // A screenshot is of no use to a model as text.
    const text = toolCall.type === 'computer_call' ? 'Done.' : result
    draft(context, resultDraft(callDraft(toolCall, tool.name), text))
  })

  awaitInRuns(runner, () => Promise.all(writes))
  return runner
}

/** The SDK does not wait for hooks. This has the drafts on disk before the model is asked again, or a run fails. */
function awaitInRuns(runner: Runner, drafts: () => Promise<unknown>): void {
  const run = runner.run.bind(runner) as Run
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
