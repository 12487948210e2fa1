import { randomInt } from 'node:crypto'
import { isDeepStrictEqual } from 'node:util'
import type { RunnableConfig } from '@langchain/core/runnables'
import {
  BaseCheckpointSaver,
  type ChannelVersions,
  type Checkpoint,
  type CheckpointListOptions,
  type CheckpointMetadata,
  type CheckpointTuple,
  type PendingWrite,
} from '@langchain/langgraph-checkpoint'
import type { Journal } from '../../index.js'
import { checkJournal } from '../check-journal.js'
import { invalidInput } from '../invalid-input.js'
import { type Address, addressOf, configOf, required, threadIdOf } from './address.js'
import { readTuple, type TupleSource } from './read-tuple.js'
import { type CheckpointRecord, isObject, type JsonObject } from './records.js'
import { deserialise, serialise, serialiseChannels } from './serialise.js'
import { Threads } from './threads.js'

const NAME_THE_THREAD = "Pass { configurable: { thread_id: 'chat-42' } }."

/** A LangGraph checkpointer that keeps each thread as a session, and each of its messages once. */
export function checkpointer(journal: Journal): BaseCheckpointSaver {
  checkJournal(journal, 'checkpointer')
  return new JournalSaver(journal)
}

class JournalSaver extends BaseCheckpointSaver {
  readonly #threads: Threads

  constructor(journal: Journal) {
    super()
    this.#threads = new Threads(journal)
  }

  async getTuple(config: RunnableConfig): Promise<CheckpointTuple | undefined> {
    const { threadId, namespace = '', checkpointId } = addressOf(config)
    if (threadId === undefined) return undefined
    const thread = await this.#threads.find(threadId)
    const record = await thread?.checkpoint(namespace, checkpointId ?? thread.latestId(namespace) ?? '')
    return thread && record && readTuple({ serde: this.serde, threadId, thread }, record)
  }

  async *list(config: RunnableConfig, options: CheckpointListOptions = {}): AsyncGenerator<CheckpointTuple> {
    let { limit: left = Number.POSITIVE_INFINITY, before, filter = {} } = options
    if (left <= 0) return
    for await (const [source, record] of this.#checkpoints(addressOf(config), addressOf(before).checkpointId)) {
      const metadata = await deserialise<JsonObject | undefined>(this.serde, record.metadata)
      if (!Object.entries(filter).every(([key, value]) => isDeepStrictEqual(metadata?.[key], value))) continue
      yield await readTuple(source, record)
      if (--left <= 0) return
    }
  }

  async put(
    config: RunnableConfig,
    checkpoint: Checkpoint,
    metadata: CheckpointMetadata,
    newVersions: ChannelVersions,
  ): Promise<RunnableConfig> {
    const { threadId: given, namespace = '', checkpointId: parentId } = addressOf(config)
    const threadId = required('thread_id', given, NAME_THE_THREAD)
    const checkpointId = required('checkpoint.id', checkpoint?.id, 'Start from emptyCheckpoint().')
    // The contract has a first input hold only its new channels. Later, an unchanged one costs a link.
    const isFirstInput = parentId === undefined && metadata?.source === 'input' && isObject(newVersions)
    const values = Object.entries(checkpoint.channel_values ?? {}).filter(
      ([channel]) => !isFirstInput || channel in newVersions,
    )
    const parts = Promise.all([
      serialise(this.serde, 'the checkpoint', { ...checkpoint, channel_values: {} }),
      serialise(this.serde, 'the metadata', metadata),
      serialiseChannels(this.serde, values),
    ])
    await this.#threads.write(threadId, parts, (draft, [checkpoint, metadata, channels]) =>
      draft.addCheckpoint({ type: 'checkpoint', namespace, checkpointId, parentId, checkpoint, metadata, channels }),
    )
    return configOf(threadId, namespace, checkpointId)
  }

  async putWrites(config: RunnableConfig, writes: PendingWrite[], taskId: string, taskPath = ''): Promise<void> {
    const { namespace = '', ...address } = addressOf(config)
    const threadId = required('thread_id', address.threadId, NAME_THE_THREAD)
    const checkpointId = required('checkpoint_id', address.checkpointId, 'Pass the config that put() returned.')
    required('taskId', taskId, 'Pass the id of the task that wrote.')
    if (!Array.isArray(writes) || !writes.every((write) => Array.isArray(write) && typeof write[0] === 'string'))
      throw invalidInput('writes has the wrong shape. Pass a list of [channel, value] pairs.')
    await this.#threads.write(threadId, serialiseChannels(this.serde, writes), (draft, writes) =>
      draft.addWrites({ type: 'writes', namespace, checkpointId, taskId, taskPath: String(taskPath ?? ''), writes }),
    )
  }

  async deleteThread(threadId: string): Promise<void> {
    await this.#threads.delete(required('threadId', threadIdOf(threadId), "Pass the thread's thread_id."))
  }

  /** Two branches count through the same whole numbers, so a random fraction keeps their versions apart. */
  override getNextVersion(current: number | undefined): number {
    return Number(`${Math.floor(current ?? 0) + 1}.${randomInt(1e8, 1e9)}`)
  }

  /** Thread by thread, newest first. */
  async *#checkpoints(wanted: Address, beforeId?: string): AsyncGenerator<[TupleSource, CheckpointRecord]> {
    for await (const threadId of wanted.threadId === undefined ? this.#threads.ids() : [wanted.threadId]) {
      const thread = await this.#threads.find(threadId)
      if (!thread) continue
      for (const [namespace, id] of thread.checkpointIds()) {
        const matches = namespace === (wanted.namespace ?? namespace) && id === (wanted.checkpointId ?? id)
        const record = matches && (beforeId === undefined || id < beforeId) && (await thread.checkpoint(namespace, id))
        if (record) yield [{ serde: this.serde, threadId, thread }, record]
      }
    }
  }
}
