import { execFileSync } from 'node:child_process'
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import Sqlite from 'better-sqlite3'
import { describe, expect, it } from 'vitest'
import { open } from '../support/engines.js'
import { say } from '../support/messages.js'
import { scratch } from '../support/scratch.js'

/** FTS5 stores of each term only what the term before it lacks, so the telling part comes last. */
const secretWords = (batch) => Array.from({ length: 200 }, (_, n) => `w${batch}x${n}xqzsecret`).join(' ')

/** Another process reads, since closing the file in this one would drop SQLite's locks. */
const rawBytes = (path) => execFileSync('cat', [path, `${path}-wal`].filter(existsSync), { maxBuffer: 2 ** 28 })

function alter(path, statements) {
  const db = new Sqlite(path)
  db.exec(statements)
  db.close()
}

/** Two sessions whose terms share many segments of the index. */
async function mixed(batches = 40) {
  const path = join(scratch(), 'journal.db')
  const journal = await open(path)
  for (let batch = 0; batch < batches; batch++) {
    // Upper case, so that only the index holds the lower-case term.
    await journal.session('secret').append(say(`s${batch}`, secretWords(batch).toUpperCase()))
    await journal.session('kept').append(say(`k${batch}`, `${'public '.repeat(1 + (batch % 5))} w${batch}x1`))
    await journal.search('public', { limit: 1 })
  }
  await journal.session('secret').update({ title: 'TITLEXQZSECRET' })
  await journal.search('public', { limit: 1 })
  expect(rawBytes(path).includes('qzsecret')).toBe(true)
  return { path, journal }
}

async function expectForgotten({ path, journal }, kept) {
  expect(rawBytes(path).includes('qzsecret')).toBe(false)
  expect((await journal.search('public', { limit: 1000 })).items).toHaveLength(kept)
}

describe("the search index in SQLite's file", () => {
  it.each([1, 3, 130])('keeps no term of a purged session of %i messages', async (batches) => {
    const both = await mixed(batches)
    await both.journal.session('secret').purge()
    await expectForgotten(both, batches)
    await both.journal.session('secret').purge()
    await both.journal.rebuild()
    await expectForgotten(both, batches)
  })

  it('keeps none when a purge is a small part of a merged index, and others write meanwhile', async () => {
    const both = await mixed(2)
    const { journal } = both
    const bulk = (n) => say(`b${n}`, Array.from({ length: 400 }, (_, word) => `w${word * 7919}y${n}`).join(' '))
    await journal.session('bulk').append(Array.from({ length: 600 }, (_, n) => bulk(n)))
    await journal.rebuild({ projections: ['search'] })
    let purged = false
    const purge = journal
      .session('secret')
      .purge()
      .finally(() => {
        purged = true
      })
    let written = 0
    for (; !purged; written++) {
      await journal.session('kept').append(say(`late${written}`, 'public'))
      await journal.search('public', { limit: 1 })
    }
    await purge
    expect(written).toBeGreaterThan(1)
    await expectForgotten(both, 2 + written)
  })

  it('keeps none in the shadow of an interrupted rebuild', async () => {
    const both = await mixed()
    const stop = new AbortController()
    const onProgress = ({ done }) => done > 0 && stop.abort()
    await both.journal.session('long').append(Array.from({ length: 30 }, (_, n) => say(`l${n}`, ' '.repeat(100_000))))
    const rebuild = both.journal.rebuild({ projections: ['search'], signal: stop.signal, onProgress })
    await expect(rebuild).rejects.toMatchObject({ code: 'aborted' })
    await both.journal.session('secret').purge()
    await expectForgotten(both, 40)
  })

  it('gives a reader the same pages when it lacks its tail, or is gone', async () => {
    const { path, journal } = await mixed()
    await journal.session('kept').update({ title: 'Public' })
    const pages = async (reader) => {
      const first = await reader.search('public', { limit: 25 })
      return [first, await reader.search('public', { cursor: first.nextCursor })]
    }
    const expected = await pages(journal)
    expect(expected.map(({ items }) => items.length)).toEqual([25, 16])
    await journal.close()

    const cutTail = `delete from search where rowid >= 31 * 8192;
      update watermarks set position = 30 where key = 'projection:search'`
    for (const damage of [cutTail, 'drop table search']) {
      alter(path, damage)
      const reader = await open(path, { readOnly: true })
      expect(await pages(reader)).toEqual(expected)
      await reader.close()
    }
    expect(await pages(await open(path))).toEqual(expected)
  })
})
