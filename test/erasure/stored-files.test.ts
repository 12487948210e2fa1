import { dirname, join } from 'node:path'
import { expect, test } from 'vitest'
import { OVERLAP_BYTES } from '../../src/erasure/passage.js'
import { isFileEvent, StoredFiles } from '../../src/erasure/stored-files.js'
import { scanEnvelopes } from '../../src/log/event-queries.js'
import { openLog } from '../sources/open-log.js'
import { SESSION, turn } from '../support/claude-code.js'
import { jsonl, scratch, write } from '../support/scratch.js'
import { syncedFolder } from '../support/synced.js'

test('the end of a file is searched, also when a recovery has lost megabytes before it', async () => {
  const place = join(scratch(), 'journal.db')
  const { path, save } = await syncedFolder(place)
  write(join(dirname(path), SESSION, 'tool-results/long.txt'), `${'some output\n'.repeat(500_000)}the end`)
  await save(jsonl([turn(1)]))
  const { db } = await openLog(place)
  const events = []
  for await (const row of scanEnvelopes(db, { type: 'source.stored' })) if (isFileEvent(row)) events.push(row)

  const files = new StoredFiles(db, SESSION, OVERLAP_BYTES)
  for (const row of [events[0], events.at(-1)]) files.add(row)
  const masks = []
  for await (const { bytes, locate } of files.passages(undefined))
    if (bytes.includes('the end')) masks.push(...locate([[bytes.length - 7, bytes.length]]))
  const { position, size } = events.at(-1)
  expect(masks).toEqual([{ position, spans: [[size - 7, size]] }])
})
