import { describe, expect, onTestFinished, test } from 'vitest'
import { watermarks } from '../../projections/watermarks.js'
import { AGENTS } from '../../src/agents/agents.js'
import { openEngine } from '../../src/engines/open-engine.js'
import { formatsWith } from '../../src/formats/formats.js'
import { Log } from '../../src/log/log.js'
import { DEFAULT_LIMITS } from '../../src/model/limits.js'
import { knownStamps, saveStamp } from '../../src/sources/stores/documents/stamps.js'
import { engines, open } from '../support/engines.js'
import { acme } from '../support/raised-reader.js'

async function openLog(target, readerVersion, readOnly = false) {
  const options = { readOnly, create: !readOnly, limits: DEFAULT_LIMITS, lockWaitMs: DEFAULT_LIMITS.lockWaitMs }
  const formats = formatsWith([acme(readerVersion), ...AGENTS])
  const log = await Log.open(await openEngine(target, options), { ...options, formats })
  onTestFinished(() => log.close())
  return log
}

const stampedPaths = async (log) => [...(await knownStamps(log)).keys()].sort()

describe.each(engines)('the cache on $name', ({ target }) => {
  test('a file that was not recognised counts as unseen once a reader is raised', async () => {
    const place = target()
    const old = await openLog(place, 1)
    await saveStamp(old, '/known', { stamp: '1', recognised: true })
    await saveStamp(old, '/unknown', { stamp: '2', recognised: false })
    expect(await stampedPaths(await openLog(place, 1))).toEqual(['/known', '/unknown'])
    expect(await stampedPaths(await openLog(place, 2))).toEqual(['/known'])
  })

  test('the rows of version 0.1 are read where they are, and the first writer moves them', async () => {
    const place = target()
    const old = await openLog(place, 1)
    const row = { sessionId: '', position: 0, host: old.host, path: null }
    await old.engine.write(async (transaction) => {
      await transaction.db.schema.dropTable('cache').execute()
      transaction.putRows(watermarks(), [
        { ...row, key: 'stamp:1', kind: 'stamp', path: '/known', detail: { stamp: '1', recognised: true } },
        { ...row, key: 'stamp:2', kind: 'stamp', path: '/unknown', detail: { stamp: '2', recognised: false } },
        { ...row, key: 'pacing:memory', kind: 'pacing', detail: { notBefore: 0, failures: 1, error: 'Down' } },
      ])
    })
    const sinks = [{ name: 'memory', deliver: async () => {} }]
    for (const readOnly of [true, false]) {
      const journal = await open(place, { readOnly, sinks })
      expect(await journal.outbox.status()).toMatchObject([{ status: 'paused', error: 'Down' }])
      expect(await stampedPaths(await openLog(place, 1, readOnly))).toEqual(['/known'])
    }
    expect(await old.db.selectFrom('watermarks').select('kind').distinct().execute()).toEqual([{ kind: 'projection' }])
  })
})
