import { describe, expect, test } from 'vitest'
import { FORMAT_VERSION } from '../../migrations/migrations.js'
import { openEngine } from '../../src/engines/open-engine.js'
import { rowHash } from '../../src/log/event-row.js'
import { engines, open } from '../support/engines.js'
import { say } from '../support/messages.js'
import { scratch, tree } from '../support/scratch.js'

describe.each(engines)('an open journal that gets an event of a later format, on $name', (engine) => {
  async function withLaterEvent() {
    const target = engine.target()
    const journal = await open(target, { reconcile: false })
    await journal.session('chat').append(say('m1'))
    const other = await openEngine(target, { readOnly: false, create: false, lockWaitMs: 30_000 })
    await other.write(async (transaction) => {
      const last = await transaction.db.selectFrom('events').selectAll().orderBy('position', 'desc').executeTakeFirst()
      const position = last.position + 1
      const place = { position, commitStart: position, commitEnd: position, sequence: last.sequence + 1, slice: null }
      const row = { ...last, ...place, previousHash: last.hash, version: FORMAT_VERSION + 1 }
      transaction.insertEvents([{ ...row, hash: rowHash(row) }])
    })
    await other.close()
    return journal
  }

  test('does not read it', async () => {
    const journal = await withLaterEvent()
    await expect(journal.events()).rejects.toMatchObject({ code: 'journal_too_new' })
  })

  test('does not back it up under its own format', async () => {
    const [journal, folder] = [await withLaterEvent(), scratch()]
    await expect(journal.backup(folder)).rejects.toMatchObject({ code: 'journal_too_new' })
    expect(Object.keys(tree(folder))).toEqual(['manifest.json'])
  })
})
