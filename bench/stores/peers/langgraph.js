import { deepStrictEqual } from 'node:assert/strict'
import { join } from 'node:path'
import { emptyCheckpoint } from '@langchain/langgraph-checkpoint'
import { SqliteSaver } from '@langchain/langgraph-checkpoint-sqlite'

/**
 * A checkpoint for each message, holding all of its thread's messages, as a graph saves them. The saver is called
 * directly, so it is spared a graph's reads and pending writes.
 */
export function open(folder) {
  const saver = SqliteSaver.fromConnString(join(folder, 'checkpoints.db'))
  saver.setup()
  saver.db.pragma('synchronous = FULL')
  saver.db.pragma('fullfsync = ON')
  deepStrictEqual(saver.db.prepare('select * from pragma_journal_mode, pragma_synchronous').get(), {
    journal_mode: 'wal',
    synchronous: 2,
  })
  const threads = new Map()
  const configOf = (sessionId) => ({ configurable: { thread_id: sessionId } })

  async function appendAll(sessionId, added) {
    const { config, messages: earlier } = threads.get(sessionId) ?? { config: configOf(sessionId), messages: [] }
    const messages = [...earlier, ...added]
    const step = messages.length
    const checkpoint = { ...emptyCheckpoint(), channel_values: { messages }, channel_versions: { messages: step } }
    threads.set(sessionId, { messages, config: await saver.put(config, checkpoint, { source: 'loop', step }) })
  }

  return {
    appendAll,

    appendAtOnce: (appends) => Promise.all(appends.map(({ sessionId, message }) => appendAll(sessionId, [message]))),

    messages: async (sessionId) => (await saver.get(configOf(sessionId))).channel_values.messages,

    // It lists checkpoints and not threads, which is the same only while each thread has one.
    async newest(limit) {
      const ids = []
      for await (const { config } of saver.list({}, { limit })) ids.push(config.configurable.thread_id)
      return ids
    },

    close: () => saver.db.close(),
  }
}
