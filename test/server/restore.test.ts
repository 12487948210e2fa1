import { existsSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { setImmediate } from 'node:timers/promises'
import Sqlite from 'better-sqlite3'
import { sign } from 'hono/jwt'
import { describe, expect, onTestFinished, test } from 'vitest'
import { enterScratchHome } from '../../scripts/scratch-home.js'
import { serve } from '../../src/server/index.js'
import { isUnfinished } from '../../src/sources/write-file.js'
import { sample as codex } from '../agents/codex/sample.js'
import { sample as gemini } from '../agents/gemini-cli/sample.js'
import { sample as openclaw } from '../agents/openclaw/sample.js'
import { sample as opencode } from '../agents/opencode/sample.js'
import { saveFiles } from '../agents/sample.js'
import { SESSION, transcriptPath, turn, turns } from '../support/claude-code.js'
import { engines, open } from '../support/engines.js'
import { jsonl, scratch, tree, write } from '../support/scratch.js'
import { ask, served } from './client.js'

const SECRET = 'a-secret-that-is-long-enough-for-the-server'
const ROUTE = `/v1/sessions/${SESSION}/restore`
const CONTENT = jsonl(turns(1, 4))

async function lose(journal) {
  const root = scratch()
  const file = write(transcriptPath(root), CONTENT)
  await journal.sync(root)
  rmSync(file)
  return { root, file }
}

describe.each(engines)('restoring over HTTP on $name', (engine) => {
  test('puts a missing file back, and leaves one that is there, however short', async () => {
    const { journal, api } = await served(engine.target())
    const { file } = await lose(journal)
    expect(await api.ok('GET', '/v1/permissions')).toEqual({ restore: true })
    expect(await api.ok('POST', ROUTE, {})).toEqual({ restored: [file], conflicts: [], warnings: [] })
    expect(readFileSync(file, 'utf8')).toBe(CONTENT)
    for (const content of [jsonl(turns(1, 2)), '', 'Something else\n']) {
      write(file, content)
      expect((await api.ok('POST', ROUTE)).restored).toEqual([])
      expect(readFileSync(file, 'utf8')).toBe(content)
    }
  })

  test('leaves the files that appear during the restore: the one being written, and one still to come', async () => {
    const { journal, api } = await served(engine.target())
    const root = scratch()
    const scout = (n) => turn(n, 'Scout', { isSidechain: true, agentId: 'a1' })
    const files = [
      [transcriptPath(root), turns(1, 4)],
      [join(dirname(transcriptPath(root)), SESSION, 'subagents/agent-a1.jsonl'), [scout(1), scout(2)]],
    ]
    for (const [path, records] of files) write(path, jsonl(records))
    await journal.sync(root)
    for (const [path] of files) rmSync(path)

    const answer = api.ok('POST', ROUTE)
    while (!files.some(([path]) => readdirSync(dirname(path)).some(isUnfinished))) await setImmediate()
    for (const [path, [first]] of files) write(path, jsonl([first]))
    const { restored, warnings } = await answer
    expect(restored).toEqual([])
    expect(warnings.map(({ message }) => message)).toEqual([
      expect.stringMatching(/changed during the restore/),
      expect.stringMatching(/left as it is/),
    ])
    for (const [path, [first]] of files) expect(readFileSync(path, 'utf8')).toBe(jsonl([first]))
  })

  test('takes no option, no part of an id, and no deleted session', async () => {
    const { journal, api } = await served(engine.target())
    const { root } = await lose(journal)
    const to = scratch()
    for (const body of [{ to }, { map: { '/srv/shop': to } }, { force: true }, { all: true }, { generation: 1 }])
      expect(await api.refusal('POST', ROUTE, body)).toBe('400 invalid_input')
    expect(await api.refusal('POST', `${ROUTE}?force=true`)).toBe('400 invalid_input')
    expect(await api.refusal('POST', `/v1/sessions/${SESSION.slice(0, 8)}/restore`)).toBe('404 session_not_found')
    await journal.session(SESSION).delete()
    expect(await api.refusal('POST', ROUTE)).toBe('410 session_deleted')
    expect([tree(root), tree(to)]).toEqual([{}, {}])
  })
})

describe('who may restore', () => {
  async function outcome(url, file, headers) {
    const { body } = await ask(`${url}/v1/permissions`, { headers })
    const answer = await ask(url + ROUTE, { method: 'POST', headers })
    return { isOffered: body.restore === true, status: answer.status, isBack: existsSync(file) }
  }
  const refused = (status) => ({ isOffered: false, status, isBack: false })
  const DONE = { isOffered: true, status: 200, isBack: true }

  test("the full token, and no tenant's, even for its own session", async () => {
    const { journal, server } = await served(':memory:', { token: 'full', jwtSecret: SECRET })
    await journal.forTenant('acme').session(SESSION).create()
    const { file } = await lose(journal)
    const bearing = (token) => outcome(server.url, file, { authorization: `Bearer ${token}` })
    expect(await bearing('wrong')).toEqual(refused(401))
    for (const scope of [undefined, 'write', 'read'])
      expect(await bearing(await sign({ sub: 'acme', scope, exp: Date.now() / 1000 + 600 }, SECRET))).toEqual(
        refused(403),
      )
    expect(await bearing('full')).toEqual(DONE)
  })

  test.each([
    ["another site's page", { origin: 'http://elsewhere.example' }],
    ["another site's form", { 'sec-fetch-site': 'cross-site' }],
    ['a name that was pointed here', { host: 'elsewhere.example' }],
    ['a caller under an allowed name', { host: 'journal.example' }],
    ['a caller behind a proxy', { 'x-forwarded-for': '192.0.2.1' }],
    ['a caller behind a standard proxy', { forwarded: 'for=192.0.2.1' }],
  ])('without a token, a local user and not %s', async (_, headers) => {
    const { journal, server } = await served(':memory:', { allowedHosts: ['journal.example'] })
    const { file } = await lose(journal)
    expect(await outcome(server.url, file, headers)).toEqual(refused(403))
    expect(await outcome(server.url, file, { origin: server.url })).toEqual(DONE)
  })

  test('nobody on a read-only server', async () => {
    const path = join(scratch(), 'journal.db')
    const { file } = await lose(await open(path))
    const server = await serve(await open(path, { readOnly: true }), { port: 0 })
    onTestFinished(() => server.close())
    expect(await outcome(server.url, file)).toEqual(refused(403))
  })
})

describe('a file that a session shares with others', () => {
  async function synced(files) {
    const home = scratch()
    enterScratchHome(home)
    saveFiles(home, files)
    const { journal, api } = await served(':memory:')
    await journal.sync(undefined, { discover: true })
    return { home, journal, api }
  }

  async function expectLeftAlone(api, id, path) {
    const before = [readFileSync(path), statSync(path).mtimeMs]
    const { conflicts, warnings } = await api.ok('POST', `/v1/sessions/${id}/restore`)
    expect([readFileSync(path), statSync(path).mtimeMs]).toEqual(before)
    expect(conflicts).toEqual([path])
    expect(warnings).toContainEqual(expect.objectContaining({ path, message: expect.stringMatching(/left as it is/) }))
  }

  test('an index of lines gets no entry', async () => {
    const [id] = Object.keys(codex.sessions)
    const entry = (id) => jsonl([{ id, thread_name: 'A name', updated_at: '2026-01-01T00:00:00Z' }])
    const { home, api } = await synced({ ...codex.files, '.codex/session_index.jsonl': entry(id) })
    await expectLeftAlone(api, id, write(join(home, '.codex/session_index.jsonl'), entry(SESSION)))
  })

  test('an index for an import gets no entry', async () => {
    const { home, api } = await synced(openclaw.files)
    rmSync(join(home, '.openclaw'), { recursive: true })
    const index = write(join(home, '.openclaw/agents/main/sessions/sessions.json'), '{}')
    await expectLeftAlone(api, Object.keys(openclaw.sessions)[0], index)
  })

  test('a database that is gone comes back with all its sessions', async () => {
    const { journal, api } = await synced(opencode.files)
    const [{ path }] = (await journal.session('ses_helper').info()).sources
    rmSync(path)
    expect((await api.ok('POST', '/v1/sessions/ses_helper/restore')).restored).toEqual([path])
    const db = new Sqlite(path)
    expect(db.prepare('select id from session').pluck().all()).toEqual(
      expect.arrayContaining(['ses_helper', 'ses_main']),
    )
    db.close()
  })

  test('a folder that has gone to another project gets no file, and neither does a new one', async () => {
    const { home, api } = await synced(gemini.files)
    const restore = () => api.ok('POST', `/v1/sessions/${Object.keys(gemini.sessions)[0]}/restore`)
    const marker = join(
      home,
      Object.keys(gemini.files).find((name) => name.endsWith('.project_root')),
    )
    rmSync(dirname(marker), { recursive: true })
    expect(await restore()).toMatchObject({ restored: expect.arrayContaining([marker]), conflicts: [] })

    rmSync(dirname(marker), { recursive: true })
    write(marker, '/opt/another')
    const before = tree(home)
    expect((await restore()).warnings).toContainEqual(
      expect.objectContaining({ message: expect.stringMatching(/new place/) }),
    )
    expect(tree(home)).toEqual(before)
  })

  test('a database gets no import', async () => {
    const { home, journal, api } = await synced(opencode.files)
    const [id] = Object.keys(opencode.sessions)
    const [{ path }] = (await journal.session(id).info()).sources
    expect(path.startsWith(home)).toBe(true)
    const db = new Sqlite(path)
    db.exec('pragma foreign_keys = off; delete from part; delete from message; delete from session')
    db.close()
    await expectLeftAlone(api, id, path)
  })
})
