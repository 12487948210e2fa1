import type { RunnableConfig } from '@langchain/core/runnables'
import { getCheckpointId } from '@langchain/langgraph-checkpoint'
import { invalidInput } from '../invalid-input.js'

/** What a config names. */
export interface Address {
  threadId?: string
  namespace?: string
  checkpointId?: string
}

export function addressOf(config: RunnableConfig | undefined): Address {
  const { thread_id, checkpoint_ns } = config?.configurable ?? {}
  return {
    threadId: threadIdOf(thread_id),
    namespace: optionalText('checkpoint_ns', checkpoint_ns),
    checkpointId: optionalText('checkpoint_id', getCheckpointId(config ?? {})) || undefined,
  }
}

/** LangGraph's own savers take a number too. */
export function threadIdOf(given: unknown): string | undefined {
  return typeof given === 'number' ? String(given) : optionalText('thread_id', given)
}

export function configOf(threadId: string, namespace: string, checkpointId: string): RunnableConfig {
  return { configurable: { thread_id: threadId, checkpoint_ns: namespace, checkpoint_id: checkpointId } }
}

export function required(name: string, value: unknown, remedy: string): string {
  if (typeof value === 'string' && value !== '') return value
  throw invalidInput(`${name} must be text that is not empty. ${remedy}`)
}

function optionalText(name: string, value: unknown): string | undefined {
  if (value === undefined || value === null) return undefined
  if (typeof value === 'string') return value
  throw invalidInput(`${name} is of type ${typeof value}. Pass it as a string.`)
}
