import { randomInt } from 'node:crypto'
import { isDeepStrictEqual } from 'node:util'
import type { RunnableConfig } from '@langchain/core/runnables'
import {
  BaseCheckpointSaver,
  type ChannelVersions,
  type Checkpoint,
  type CheckpointListOptions,
  type CheckpointMetadata,
  type CheckpointPendingWrite,
  type CheckpointTuple,
  getCheckpointId,
  maxChannelVersion,
  type PendingWrite,
  type SerializerProtocol,
  TASKS,
  WRITES_IDX_MAP,
} from '@langchain/langgraph-checkpoint'
import { JournalError, type JournalScope } from '../../index.js'
import { checkJournal, invalidInput, requiredText } from '../checks.js'
import { unpack } from './pack.js'
import { type CheckpointRecord, isObject, type JsonObject, type Serialised, type WritesRecord } from './records.js'
import type { Thread } from './thread.js'
import { Threads } from './threads.js'

const NAME_THE_THREAD = "Pass { configurable: { thread_id: 'chat-42' } }."

/**
 * A LangGraph checkpointer that keeps each thread as a session, and each of its messages once.
 *
 * It needs `@langchain/langgraph-checkpoint`, which LangGraph brings along.
 *
 * The transcript has every message that the graph saved, a subgraph's too, also once it is removed from the state. An
 * edit revises its message. One that was saved before LangGraph gave it an id, as inputs and tool results are, has an
 * id of the journal's. The ledger gets each message with `usage_metadata` once in a thread.
 *
 * After time travel the transcript follows the latest branch, and the other's messages are rewound. Every checkpoint
 * can still be read. It follows the root graph's `messages` channel: under another name, or in a `DeltaChannel`, it
 * shows the messages of all branches.
 *
 * A message is stored again when an abandoned branch is taken up again, or when it reached the disk before its prompt,
 * which `durability: 'sync'` rules out. A bare string, a `[role, text]` pair and a tool call in a `Send` are also kept
 * in that form. A list is stored as what follows its longest stored beginning, so changing an early item stores the
 * rest again: a short link for each message, and other items whole.
 *
 * A checkpointer that meets a thread reads its outlines, and then only the stretches of the log that it needs. An
 * outline is a `langgraph.outlined` event that says where about 256 records are; a thread with none gets them at its
 * next write. From then on it reads only what is new. It remembers 32 million characters of content and the places of
 * 250,000 records, or all the places of one larger thread.
 */
export function checkpointer(journal: JournalScope): BaseCheckpointSaver {
  checkJournal(journal, 'checkpointer')
  return new JournalSaver(journal)
}

class JournalSaver extends BaseCheckpointSaver {
  readonly #threads: Threads

  constructor(journal: JournalScope) {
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
    const threadId = requiredText('thread_id', given, NAME_THE_THREAD)
    const checkpointId = requiredText('checkpoint.id', checkpoint?.id, 'Start from emptyCheckpoint().')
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
    const threadId = requiredText('thread_id', address.threadId, NAME_THE_THREAD)
    const checkpointId = requiredText('checkpoint_id', address.checkpointId, 'Pass the config that put() returned.')
    requiredText('taskId', taskId, 'Pass the id of the task that wrote.')
    if (!Array.isArray(writes) || !writes.every((write) => Array.isArray(write) && typeof write[0] === 'string'))
      throw invalidInput('writes has the wrong shape. Pass a list of [channel, value] pairs.')
    await this.#threads.write(threadId, serialiseChannels(this.serde, writes), (draft, writes) =>
      draft.addWrites({ type: 'writes', namespace, checkpointId, taskId, taskPath: String(taskPath ?? ''), writes }),
    )
  }

  async deleteThread(threadId: string): Promise<void> {
    await this.#threads.delete(requiredText('threadId', threadIdOf(threadId), "Pass the thread's thread_id."))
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

/** What a config names. */
interface Address {
  threadId?: string
  namespace?: string
  checkpointId?: string
}

function addressOf(config: RunnableConfig | undefined): Address {
  const { thread_id, checkpoint_ns } = config?.configurable ?? {}
  return {
    threadId: threadIdOf(thread_id),
    namespace: optionalText('checkpoint_ns', checkpoint_ns),
    checkpointId: optionalText('checkpoint_id', getCheckpointId(config ?? {})) || undefined,
  }
}

/** LangGraph's own savers take a number too. */
function threadIdOf(given: unknown): string | undefined {
  return typeof given === 'number' ? String(given) : optionalText('thread_id', given)
}

function configOf(threadId: string, namespace: string, checkpointId: string): RunnableConfig {
  return { configurable: { thread_id: threadId, checkpoint_ns: namespace, checkpoint_id: checkpointId } }
}

function optionalText(name: string, value: unknown): string | undefined {
  if (value === undefined || value === null) return undefined
  if (typeof value === 'string') return value
  throw invalidInput(`${name} is of type ${typeof value}. Pass it as a string.`)
}

/** `name` is for the error message. */
async function serialise(serde: SerializerProtocol, name: string, value: unknown): Promise<Serialised> {
  try {
    const [type, data] = await serde.dumpsTyped(value)
    const bytes = Buffer.from(data)
    return [type, type === 'json' ? JSON.parse(bytes.toString()) : bytes.toString('base64')]
  } catch (cause) {
    throw new JournalError('invalid_input', `LangGraph cannot serialise ${name}. Keep plain data in the state.`, cause)
  }
}

function serialiseChannels(
  serde: SerializerProtocol,
  values: [channel: string, value: unknown][],
): Promise<[channel: string, value: Serialised][]> {
  return Promise.all(
    values.map(async ([channel, value]) => [channel, await serialise(serde, `the value of "${channel}"`, value)]),
  )
}

function deserialise<Value>(serde: SerializerProtocol, [type, data]: Serialised): Promise<Value> {
  const bytes = type === 'json' ? Buffer.from(JSON.stringify(data)) : Buffer.from(data as string, 'base64')
  return serde.loadsTyped(type, new Uint8Array(bytes))
}

interface TupleSource {
  serde: SerializerProtocol
  threadId: string
  thread: Thread
}

interface Write extends Pick<WritesRecord, 'taskId' | 'taskPath'> {
  index: number
  channel: string
  value: Serialised
}

async function readTuple(source: TupleSource, record: CheckpointRecord): Promise<CheckpointTuple> {
  const { serde, threadId } = source
  const { namespace, checkpointId, parentId } = record
  const values = record.channels.map(async ([channel, value]) => [channel, await readValue(source, value)])
  const channel_values = Object.fromEntries(await Promise.all(values))
  const checkpoint: Checkpoint = { ...(await deserialise<Checkpoint>(serde, record.checkpoint)), channel_values }
  if (checkpoint.v < 4 && parentId !== undefined) addSends(checkpoint, await readWrites(source, namespace, parentId))
  return {
    config: configOf(threadId, namespace, checkpointId),
    checkpoint,
    metadata: await deserialise(serde, record.metadata),
    pendingWrites: await readWrites(source, namespace, checkpointId),
    ...(parentId !== undefined && { parentConfig: configOf(threadId, namespace, parentId) }),
  }
}

async function readValue({ serde, thread }: TupleSource, [type, packed]: Serialised): Promise<unknown> {
  return deserialise(serde, [type, await unpack(packed, thread)])
}

async function readWrites(source: TupleSource, namespace: string, id: string): Promise<CheckpointPendingWrite[]> {
  const kept = new Map<string, Write>()
  for (const { taskId, taskPath, writes } of await source.thread.writes(namespace, id)) {
    for (const [nth, [channel, value]] of writes.entries()) {
      // A task's first result stands. Its errors, interrupts and resumes have negative indexes, and the last stands.
      const index = Object.hasOwn(WRITES_IDX_MAP, channel) ? (WRITES_IDX_MAP[channel] as number) : nth
      const key = `${index} ${taskId}`
      if (index < 0 || !kept.has(key)) kept.set(key, { taskId, taskPath, index, channel, value })
    }
  }
  const writes = [...kept.values()].sort(inReplayOrder)
  return Promise.all(
    writes.map(async ({ taskId, channel, value }) => [taskId, channel, await readValue(source, value)]),
  )
}

function inReplayOrder(a: Write, b: Write): number {
  const compare = (left: string, right: string): number => Buffer.compare(Buffer.from(left), Buffer.from(right))
  return compare(a.taskPath, b.taskPath) || compare(a.taskId, b.taskId) || a.index - b.index
}

/** Before version 4, a checkpoint's sends were only among its parent's writes. */
function addSends({ channel_values, channel_versions }: Checkpoint, parentWrites: CheckpointPendingWrite[]): void {
  channel_values[TASKS] = parentWrites.filter(([, channel]) => channel === TASKS).map(([, , send]) => send)
  const versions = Object.values(channel_versions)
  channel_versions[TASKS] = versions.length > 0 ? maxChannelVersion(...versions) : 1
}
