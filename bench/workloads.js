import { deepStrictEqual, ok } from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { timed } from './interleave.js'

/**
 * Times `write` and the close after it, where a store may do work that it put off. Then `check` reads from the
 * reopened store, since one that lost data has no figure.
 */
async function timeWrites(openStore, folder, { write, check }) {
  const store = await openStore(folder)
  const { ms } = await timed(async () => {
    await write(store)
    await store.close()
  })
  await openStore.checkClosed?.(folder)
  const reopened = await openStore(folder)
  await check(reopened)
  await reopened.close()
  return ms
}

/** Deals the messages out to the sessions. All sessions append one message at once, and wait before the next. */
export function appending(messages, sessionCount) {
  const appends = messages.map((message, index) => ({ sessionId: `session-${index % sessionCount}`, message }))
  return (openStore, folder) =>
    timeWrites(openStore, folder, {
      async write(store) {
        for (let at = 0; at < appends.length; at += sessionCount)
          await store.appendAtOnce(appends.slice(at, at + sessionCount))
      },
      async check(store) {
        for (const { sessionId } of appends.slice(0, sessionCount)) {
          const appended = appends.filter((append) => append.sessionId === sessionId).map(({ message }) => message)
          deepStrictEqual(await store.messages(sessionId), appended)
        }
      },
    })
}

export function syncing(transcripts) {
  const { root, paths } = transcripts
  return (openStore, folder) =>
    timeWrites(openStore, folder, {
      write: (store) => store.sync(transcripts),
      async check(store) {
        for (const [index, text] of (await store.files(paths)).entries()) {
          ok(text === readFileSync(join(root, paths[index]), 'utf8'), `${paths[index]} came back changed`)
        }
      },
    })
}
