import {
  type Checkpoint,
  type CheckpointPendingWrite,
  type CheckpointTuple,
  maxChannelVersion,
  type SerializerProtocol,
  TASKS,
  WRITES_IDX_MAP,
} from '@langchain/langgraph-checkpoint'
import { configOf } from './address.js'
import type { CheckpointRecord, Serialised, WritesRecord } from './records.js'
import { deserialise } from './serialise.js'
import type { Thread } from './thread.js'
import { unpack } from './unpack.js'

export interface TupleSource {
  serde: SerializerProtocol
  threadId: string
  thread: Thread
}

interface Write extends Pick<WritesRecord, 'taskId' | 'taskPath'> {
  index: number
  channel: string
  value: Serialised
}

export async function readTuple(source: TupleSource, record: CheckpointRecord): Promise<CheckpointTuple> {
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
