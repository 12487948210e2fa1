import { ok } from 'node:assert/strict'
import { once } from 'node:events'
import EventStore from 'event-storage'

/** A message that outgrows the write buffer is written with no fsync, so both buffers must hold the largest. */
const BUFFER_BYTES = 2 ** 21

/** Flat files, with a stream for each session. It cannot list streams by their last write. */
export async function open(folder) {
  const store = new EventStore('sessions', {
    storageDirectory: folder,
    storageConfig: { syncOnFlush: true, writeBufferSize: BUFFER_BYTES, readBufferSize: BUFFER_BYTES },
  })
  await once(store, 'ready')
  const append = ({ sessionId, message }) => new Promise((resolve) => store.commit(sessionId, message, resolve))

  return {
    appendAtOnce: (appends) => Promise.all(appends.map(append)),

    messages: (sessionId) => store.getEventStream(sessionId).events,

    close() {
      ok(Object.values(store.storage.partitions).every(({ syncOnFlush }) => syncOnFlush))
      store.close()
    },
  }
}
