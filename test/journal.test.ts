import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { openJournal, salvage } from '../src/index.js'
import { open } from './support/engines.js'
import { texts } from './support/messages.js'
import { joined, say } from './support/remote.js'
import { useKey } from './support/s3.js'
import { scratch } from './support/scratch.js'

test('a watch that fails in one of its parts has stopped in all of them', async () => {
  await useKey()
  const journal = await joined(scratch(), 'desk')
  let syncs = 0
  const watching = journal.watch({
    rescanMs: 1,
    onSync: () => syncs++,
    onRemoteSync() {
      throw new Error('The listener broke')
    },
  })
  await expect(watching).rejects.toThrow('The listener broke')
  const atFailure = syncs
  await sleep(300)
  expect(syncs).toBe(atFailure)
})

test('a watch ends quietly on a signal that is aborted already, and refuses what is no signal', async () => {
  const journal = await open(':memory:')
  await journal.watch({ signal: AbortSignal.abort() })
  await expect(journal.watch({ signal: 'soon' })).rejects.toMatchObject({ code: 'invalid_input' })
})

test('salvage passes over an option that is not its own, as 0.1 did', async () => {
  const [file, to] = [join(scratch(), 'journal.db'), join(scratch(), 'new.db')]
  const journal = await open(file)
  await say(journal, 'chat', 'Hello')
  await journal.close()
  await salvage(file, { to, until: 0, label: 'nightly' })
  expect(await texts((await open(to)).session('chat'))).toEqual(['Hello'])
})

test.each([
  [{ limits: { valueOf: 1 } }, /no limit "valueOf"/],
  [{ reconcile: true }, /reconcile must be false or an object/],
])('openJournal says what is wrong with %j', async (options, message) => {
  await expect(openJournal(':memory:', options)).rejects.toThrow(message)
})
