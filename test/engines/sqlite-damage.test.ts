import { readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import Sqlite from 'better-sqlite3'
import { expect, onTestFinished, test, vi } from 'vitest'
import { openJournal } from '../../src/index.js'
import { transcriptPath, turn, uuid } from '../support/claude-code.js'
import { runCli } from '../support/cli.js'
import { open } from '../support/engines.js'
import { say, texts } from '../support/messages.js'
import { useKey } from '../support/s3.js'
import { jsonl, scratch, tree, write } from '../support/scratch.js'

const PAGE_BYTES = 4096

async function use(path, work, options?) {
  const journal = await openJournal(path, options)
  return work(journal).finally(() => journal.close())
}

function query(path, sql, ...parameters) {
  const db = new Sqlite(path)
  const values = db.prepare(sql).pluck().all(parameters)
  db.close()
  return values
}

const readAll = async (journal) => ({
  sessions: await journal.sessions(),
  texts: await texts(journal.session('chat'), { limit: 1000 }),
  usage: await journal.usage(),
  hits: await journal.search('needle'),
  events: await journal.events(),
})

async function filledJournal(name = 'journal.db') {
  const path = join(scratch(), name)
  const root = scratch()
  // Enough files for their watermarks to fill several pages.
  for (let n = 0; n < 20; n++) write(transcriptPath(root, uuid(n)), jsonl([turn(2, 'hello', { sessionId: uuid(n) })]))
  const expected = await use(path, async (journal) => {
    await journal.sync([root])
    await journal.session('chat').append(Array.from({ length: 300 }, (_, n) => say(`m${n}`, `needle number${n}`)))
    return readAll(journal)
  })
  return { path, expected }
}

/** Zeroes the pages that a condition on `dbstat` and `sqlite_schema` picks. */
function zero(path, condition) {
  const pages = query(path, `select pageno from dbstat left join sqlite_schema using (name) where ${condition}`)
  expect(pages).not.toEqual([])
  const bytes = readFileSync(path)
  for (const page of pages) bytes.fill(0, (page - 1) * PAGE_BYTES, page * PAGE_BYTES)
  write(path, bytes)
}

const corruption = (command) => ({ code: 'journal_corrupt', message: expect.stringContaining(command) })

const SEEN_BY_A_READ = [
  ['the sessions', "tbl_name = 'sessions'"],
  ['a leaf of the transcript', "name = 'transcript' and path = '/001/'"],
  ['the usage', "name = 'usage'"],
  ['the watermarks', "name = 'watermarks'"],
  ['the search index', "name = 'search_data'"],
  ["the search index's settings", "name = 'search_config'"],
  ['every derived table', "tbl_name not in ('journal', 'events', 'holders')"],
]

test.each(SEEN_BY_A_READ)('damage to %s is reported with the command that mends it', async (_, pages) => {
  const { path } = await filledJournal()
  zero(path, pages)
  await expect(use(path, readAll, { readOnly: true })).rejects.toMatchObject(
    corruption(`session-journal rebuild --journal ${path}`),
  )
})

test.each([
  ...SEEN_BY_A_READ,
  ["the transcript's indexes", "tbl_name = 'transcript' and type = 'index'"],
  ["a leaf of the sources' watermarks", "name = 'watermarks' and path = '/001/'"],
  ["the watermarks' index", "tbl_name = 'watermarks' and type = 'index'"],
  ["the search index's sizes", "name = 'search_docsize'"],
])('a rebuild mends damage to %s', async (_, pages) => {
  const warnings = vi.spyOn(process, 'emitWarning').mockReturnValue()
  onTestFinished(() => warnings.mockRestore())
  const { path, expected } = await filledJournal()
  zero(path, pages)
  const journal = await open(path, { reconcile: false })
  await journal.rebuild()
  expect(await readAll(journal)).toEqual(expected)
  expect(await journal.sync()).toMatchObject({ events: 0, warnings: [] })
  expect(await journal.session('chat').append([say('m0', 'needle number0'), say('new')])).toMatchObject({ appended: 1 })
  expect(query(path, 'pragma integrity_check')).toEqual(['ok'])
})

test.each([
  ['sessions', /^$/],
  ['watermarks', /watermarks of .* were damaged/],
])('the command mends damage to the %s', async (table, stderr) => {
  const { path, expected } = await filledJournal()
  zero(path, `name = '${table}'`)
  expect(await runCli(['rebuild', '--journal', path])).toMatchObject({
    status: 0,
    stderr: expect.stringMatching(stderr),
  })
  expect(await use(path, readAll, { readOnly: true })).toEqual(expected)
})

async function withRemoteAndBackup() {
  await useKey()
  const { path } = await filledJournal()
  await use(path, async (journal) => {
    await journal.remote.add(scratch())
    await journal.backup(scratch())
  })
  return path
}

const SETTINGS = "select path from watermarks where kind in ('remote', 'backup') order by kind"

test('mending another table keeps the remote and the known backups', async () => {
  const path = await withRemoteAndBackup()
  const before = query(path, SETTINGS)
  expect(before).toHaveLength(2)
  zero(path, "name in ('usage', 'search_data')")
  await use(path, (journal) => journal.rebuild({ projections: ['search'] }), { reconcile: false })
  expect(query(path, SETTINGS)).toEqual(before)
})

test('mending the watermarks warns that the remote and the backups are forgotten', async () => {
  const path = await withRemoteAndBackup()
  const warn = vi.spyOn(process, 'emitWarning').mockReturnValue()
  onTestFinished(() => warn.mockRestore())
  zero(path, "name = 'watermarks' and path = '/001/'")
  await use(path, (journal) => journal.rebuild(), { reconcile: false })
  expect(query(path, SETTINGS)).toEqual([])
  expect(warn).toHaveBeenCalledWith(expect.stringMatching(/remote and its backups/))
})

test('a write that meets a damaged projection says so', async () => {
  const { path } = await filledJournal()
  zero(path, "name = 'transcript'")
  const append = (await open(path)).session('chat').append(say('new'))
  await expect(append).rejects.toMatchObject(corruption('session-journal rebuild'))
})

test.each([
  ['the schema', 'pageno = 1'],
  ['the log', "name = 'events'"],
  ['the log and the watermarks', "name = 'watermarks' or (name = 'events' and pagetype = 'overflow')"],
])('damage to %s asks for a salvage, and is left as it is', async (_, pages) => {
  const { path } = await filledJournal("Ann's journal.db")
  zero(path, pages)
  const before = tree(dirname(path))
  await expect(use(path, (journal) => journal.rebuild())).rejects.toMatchObject(
    corruption(`session-journal salvage '${dirname(path)}/Ann'\\''s journal.db' --to <new journal>`),
  )
  expect(tree(dirname(path))).toEqual(before)
})

test('an event that does not match its hash asks for a salvage', async () => {
  const { path } = await filledJournal()
  write(path, Buffer.from(readFileSync(path, 'latin1').replaceAll('needle number7"', 'noodle number7"'), 'latin1'))
  await expect(use(path, readAll)).rejects.toMatchObject(corruption('session-journal salvage on its file'))
})
