import { join } from 'node:path'
import { expect } from 'vitest'
import { replay } from '../../src/index.js'
import { open } from '../support/engines.js'
import { texts } from '../support/messages.js'
import { scratch } from '../support/scratch.js'

/** A session that an adapter wrote is listed, shown, searched, backed up and purged like any other. */
export async function expectOrdinary(journal, { id, format, word }) {
  const session = journal.session(id)
  expect((await journal.sessions()).items).toMatchObject([{ id, format }])
  const shown = await texts(session)
  expect(shown.join()).toContain(word)
  expect((await journal.search(word)).items).toContainEqual(expect.objectContaining({ sessionId: id }))

  const [backup, copy] = [join(scratch(), 'backup'), join(scratch(), 'copy.db')]
  await journal.backup(backup)
  await replay([backup], { to: copy })
  expect(await texts((await open(copy)).session(id))).toEqual(shown)

  await session.purge()
  expect([(await journal.search(word)).items, (await journal.routes()).items]).toEqual([[], []])
}
