import { appendFileSync, mkdirSync, readFileSync, renameSync, rmSync, statSync, utimesSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { gzipSync } from 'node:zlib'
import { expect, test } from 'vitest'
import { listWatermarks, watermarks } from '../../../projections/watermarks.js'
import { stampOf } from '../../../src/model/source.js'
import { SESSION, transcriptPath, turn, turns, uuid } from '../../support/claude-code.js'
import { copyCorpus, soaksCorpus } from '../../support/corpus.js'
import { say, texts } from '../../support/messages.js'
import { jsonl, write } from '../../support/scratch.js'
import { audited, inFile } from './audited.js'

async function synced(content = jsonl(turns(1, 4))) {
  const journal = await audited()
  const path = write(transcriptPath(journal.root), content)
  await journal.sync()
  return { ...journal, path }
}

async function changeWatermark({ log }, change) {
  const [source] = await listWatermarks<object>(log.db, 'source')
  const changed = { ...source, detail: { ...source.detail, ...change } }
  await log.engine.write(async (transaction) => transaction.putRows(watermarks(), [changed]))
}

test.each(['claude-code', 'qwen-code', 'codex'].filter(soaksCorpus))('the corpus of %s is healthy', async (agent) => {
  const journal = await audited(inFile(), copyCorpus(agent))
  const { status, summary, items } = await journal.audit({ deep: true })
  expect(items.filter(({ kind, category }) => category !== 'note' || kind === 'projection_unverified')).toEqual([])
  expect([status, summary.ok > 0]).toEqual(['ok', true])
})

test('a file that grew, and a new one, are behind', async () => {
  const journal = await synced()
  appendFileSync(journal.path, jsonl([turn(5)]))
  write(transcriptPath(journal.root, uuid(7)), jsonl([turn(1)]))
  expect((await journal.audit()).summary).toEqual({ ok: 0, repairable: 2, unsafeToRepair: 0 })
  await journal.mends(['source_behind', 'source_behind'])
  expect(await texts(journal.session(SESSION))).toHaveLength(5)
})

test('a file that was only touched, unrelated files and a purged session are not behind', async () => {
  const journal = await synced()
  const purged = write(transcriptPath(journal.root, uuid(7)), jsonl([turn(1)]))
  await journal.sync()
  await journal.session(uuid(7)).purge()
  appendFileSync(purged, jsonl([turn(2)]))
  utimesSync(journal.path, 1, 1)
  write(join(journal.root, 'metrics.jsonl'), jsonl([{ cpu: 1 }]))
  write(join(journal.root, 'settings.json'), '{ // not quite JSON')
  write(join(journal.root, 'old.json.bak'), '{')
  await journal.leaves([])
})

test('a file that moved is behind, not missing', async () => {
  const journal = await synced()
  const moved = journal.path.replace('-srv-shop', '-srv-store')
  mkdirSync(dirname(moved))
  renameSync(journal.path, moved)
  await journal.mends(['source_behind'])
})

test('a file that was rotated is behind, not shrunken', async () => {
  const journal = await audited()
  const path = write(join(journal.root, 'chat.jsonl'), jsonl([say('a'), say('b')]))
  await journal.sync()
  renameSync(path, join(journal.root, 'chat-1.jsonl'))
  write(path, jsonl([say('c')]))
  await journal.mends(['source_behind', 'source_behind'])
})

test('a compressed file is found, and so is the damage in it', async () => {
  const journal = await audited()
  write(`${transcriptPath(journal.root)}.gz`, gzipSync(`${jsonl([turn(1)])}{"cut\n${jsonl([turn(2)])}`))
  expect(await journal.kinds()).toEqual(['source_behind:repairable'])
  await journal.sync()
  expect(await journal.kinds({ deep: true })).toEqual(['damaged_line:unsafe_to_repair'])
})

test('a file that vanished is put back only by a restore', async () => {
  const journal = await synced()
  rmSync(journal.path)
  await journal.leaves(['source_missing:unsafe_to_repair'])
  expect(await journal.audit()).toMatchObject({
    status: 'needs_manual_review',
    items: [
      {
        sessionId: SESSION,
        path: journal.path,
        recommendation: expect.stringContaining(`restore ${SESSION} --missing`),
      },
    ],
  })
  await journal.restore({ ids: [SESSION], missing: true })
  await journal.leaves([])
})

test.each([
  ['was deleted', (journal) => journal.session(SESSION).delete(), []],
  ['was offloaded', (journal) => changeWatermark(journal, { offloaded: true }), []],
  ['expired', (journal) => changeWatermark(journal, { stat: '1 1 1000 1000' }), ['source_missing:note']],
])('a file that is gone because its session %s is no fault', async (_, explain, findings) => {
  const journal = await synced()
  await explain(journal)
  rmSync(journal.path)
  await journal.leaves(findings)
})

test('a file that shrank needs a person, until it is synced or restored', async () => {
  const journal = await synced()
  write(journal.path, jsonl(turns(1, 2)))
  await journal.leaves(['source_shrunken:unsafe_to_repair'])
  await journal.sync()
  await journal.leaves(['source_shrunken:note'])
  expect((await journal.audit()).items[0].recommendation).toContain('--generation 1 --force')
  await journal.restore({ ids: [SESSION], generation: 1, force: true })
  await journal.leaves([])
})

test('only a deep audit sees bytes change under an unchanged stat', async () => {
  const journal = await synced()
  write(journal.path, readFileSync(journal.path, 'utf8').replace('turn 2', 'turn 9'))
  await changeWatermark(journal, { stat: stampOf(statSync(journal.path)) })
  expect(await journal.kinds()).toEqual([])
  expect(await journal.kinds({ deep: true })).toEqual(['source_differs:unsafe_to_repair'])
})

test('damaged lines are one finding, and break the parent chain', async () => {
  const journal = await synced(`${jsonl(turns(1, 2))}{"cut\n${jsonl([turn(4)])}\0\0\n`)
  await journal.leaves(['broken_parent_chain:note', 'damaged_line:unsafe_to_repair'])
  expect((await journal.audit()).items[0]).toMatchObject({
    line: 3,
    recommendation: expect.stringContaining('2 damaged lines'),
  })
})

test('an unfinished last line is a note, until it is finished', async () => {
  const whole = jsonl(turns(1, 2))
  const journal = await synced(whole.slice(0, -20))
  await journal.leaves(['torn_line:note'])
  write(journal.path, whole)
  await journal.sync()
  await journal.leaves([])
})

test('a tool call is a note until it is answered', async () => {
  const block = (n, role, content) => turn(n, '', { message: { role, content: [content] } })
  const journal = await synced(
    jsonl([turn(1), block(2, 'assistant', { type: 'tool_use', id: 'c1', name: 'ls', input: {} })]),
  )
  await journal.leaves(['unanswered_tool_call:note'])
  appendFileSync(journal.path, jsonl([block(3, 'user', { type: 'tool_result', tool_use_id: 'c1', content: 'ok' })]))
  await journal.sync()
  await journal.leaves([])
})

const qwen = {
  uuid: 'u1',
  parentUuid: null,
  sessionId: SESSION,
  type: 'user',
  message: { role: 'user', parts: [{ text: 'hi' }] },
}
const codex = { timestamp: '2026-01-01T00:00:00Z', type: 'session_meta', payload: { id: SESSION, cwd: '/srv' } }

test.each([
  ['projects/-srv/chats', 'projects/-srv/chats/archive', `${SESSION}.jsonl`, qwen],
  ['sessions/2026/01/01', 'archived_sessions', `rollout-2026-01-01T00-00-00-${SESSION}.jsonl`, codex],
])('a session in both %s and %s needs a person', async (active, archive, name, record) => {
  const journal = await audited()
  const [, archived] = [active, archive].map((folder) => write(join(journal.root, folder, name), jsonl([record])))
  await journal.sync()
  await journal.leaves(['active_and_archived:unsafe_to_repair'])
  expect((await journal.audit()).items[0]).toMatchObject({ sessionId: SESSION, path: archived })
  rmSync(archived)
  await journal.sync()
  expect((await journal.audit()).status).toBe('ok')
})

test("the gateway's older files are history, and their damage is found", async () => {
  const journal = await audited()
  const save = (name, content) => write(join(journal.root, 'sessions', name), content)
  const line = jsonl([{ role: 'user', content: 'hi' }])
  save('sessions.json', JSON.stringify({ 'agent:main:telegram:dm:42': { session_id: 'now' } }))
  save('now.jsonl', `${line}{"cut\n${line}`)
  save('before.jsonl', line)
  save('session_older.json', JSON.stringify({ session_id: 'older', last_updated: '2026-01-01', messages: [] }))
  save('request_dump_1.json', '{}')
  await journal.sync()
  await journal.leaves(['damaged_line:unsafe_to_repair', 'unindexed_gateway_file:note', 'unindexed_gateway_file:note'])
})
