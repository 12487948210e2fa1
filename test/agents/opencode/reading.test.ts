import { readFileSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { homedir } from 'node:os'
import { join } from 'node:path'
import { gzipSync } from 'node:zlib'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { opencodeReader } from '../../../src/agents/opencode/reader.js'
import { allSessions } from '../../support/answers.js'
import { copyCorpus, expectedOf, hasCorpus } from '../../support/corpus.js'
import { engines, open } from '../../support/engines.js'
import { allPayloads } from '../../support/payloads.js'
import { jsonl, scratch, tree, write } from '../../support/scratch.js'
import { saveFiles } from '../sample.js'
import { EPOCH, olderFiles, opencodeStore, rowsIn, step, text, tool } from './store.js'

describe.each(engines)('$name', ({ target }) => {
  /** A database that stays open, with a session `ses_a`. */
  async function inUse(root = scratch(), name = 'opencode.db') {
    const path = join(root, name)
    const store = opencodeStore(path)
    onTestFinished(() => void store.db.close())
    store.session('ses_a')
    const place = target()
    const journal = await open(place)
    const sync = () => journal.sync(root)
    const messages = async (id = 'ses_a') => (await journal.session(id).transcript({ includeRewound: true })).items
    async function states(id?) {
      expect((await sync()).warnings).toEqual([])
      return (await messages(id)).map(({ text, state }) => (state === 'active' ? text : `${text}: ${state}`))
    }
    const context = () => journal.session('ses_a').context()
    return {
      ...store,
      stored: () => allPayloads(place),
      root,
      path,
      journal,
      sync,
      messages,
      states,
      context,
      info: (id = 'ses_a') => journal.session(id).info(),
    }
  }

  test('a session without messages is dated by its row', async () => {
    const { sync, info } = await inUse()
    await sync()
    const time = new Date(EPOCH + 1).toISOString()
    expect(await info()).toMatchObject({ messageCount: 0, createdAt: time, updatedAt: time })
  })

  test.skipIf(!hasCorpus('opencode'))('recorded sessions give the expected counts, and come back', async () => {
    const [root, to, journal] = [copyCorpus('opencode'), scratch(), await open(target())]
    expect((await journal.sync(root)).warnings).toEqual([])
    const { sessions } = expectedOf('opencode')
    expect((await allSessions(journal)).map(({ id }) => id).sort()).toEqual(sessions.map(({ id }) => id).sort())
    for (const { file, ...figures } of sessions) {
      const { items } = await journal.session(figures.id).transcript()
      const toolCalls = items.flatMap(({ parts }) => parts).filter(({ type }) => type === 'tool_call').length
      expect({ ...(await journal.session(figures.id).info()), toolCalls }, file).toMatchObject(figures)
    }
    await journal.restore({ all: true, to })
    expect(rowsIn(join(to, 'opencode.db'))).toEqual(rowsIn(join(root, 'opencode.db')))
    expect(tree(join(to, 'storage'))).toEqual(tree(join(root, 'storage')))
  })

  test('an answer that streams is one message, with its reasoning, its tools and each call once', async () => {
    const { ask, message, addPart, setPart, sync, messages, info, db } = await inUse()
    ask('ses_a', text('Read this', { synthetic: true }), 'Count the pears')
    const id = message('ses_a', { role: 'assistant', modelID: 'model-a', tokens: step(0, 0).tokens }, [])
    await sync()
    expect(await info()).toMatchObject({ title: 'Count the pears', cwd: '/shop', messageCount: 1 })
    addPart('ses_a', id, { type: 'reasoning', text: 'Hm' })
    const call = addPart('ses_a', id, tool('c1', { status: 'running' }))
    await sync()
    setPart(call, tool('c1', { status: 'completed', output: '42' }))
    addPart('ses_a', id, tool('c2', { status: 'error', error: 'No' }))
    addPart('ses_a', id, step(10, 5, { reasoning: 2, total: 17 }))
    await sync()
    addPart('ses_a', id, step(100, 50, { reasoning: 20, total: 180, cache: { read: 30, write: 0 } }))
    db.exec("update session set title = 'Pears'")
    await sync()

    expect(await info()).toMatchObject({
      title: 'Pears',
      messageCount: 2,
      usage: { inputTokens: 110, outputTokens: 57, cacheReadTokens: 30 },
    })
    expect((await messages())[1]).toMatchObject({
      id,
      model: 'model-a',
      parts: [
        { type: 'reasoning', text: 'Hm' },
        { type: 'tool_call', callId: 'c1', name: 'bash' },
        { type: 'tool_result', output: '42', isError: false },
        { type: 'tool_call', callId: 'c2' },
        { type: 'tool_result', output: 'No', isError: true },
      ],
    })
  })

  test("messages go by their times, a person's command is no call, and a failure stays out of the context", async () => {
    const { message, ask, states, context, messages } = await inUse()
    message('ses_a', { id: 'msg_fff', role: 'user' }, ['before the wrap'])
    message(
      'ses_a',
      { id: 'msg_000', role: 'assistant', error: { name: 'APIError', data: { message: 'Refused' } } },
      [],
    )
    const parentID = ask('ses_a', text('The following tool was executed by the user', { synthetic: true }))
    const command = tool('c1', { status: 'completed', input: { command: 'ls' }, output: 'pears' })
    message('ses_a', { role: 'assistant', parentID }, [command])
    expect(await states()).toEqual(['before the wrap', 'Refused', expect.any(String), '$ ls\npears'])
    expect((await messages()).filter(({ error }) => error)).toMatchObject([{ text: 'Refused' }])
    expect(JSON.stringify(await context())).not.toMatch(/Refused|tool_call/)
  })

  test.each([true, false])('undo, redo and the next prompt (synced between: %s)', async (isFollowed) => {
    const { ask, answer, undo, db, states, info } = await inUse()
    ask('ses_a', 'one')
    const messageID = ask('ses_a', 'two')
    answer('ses_a', 'three', step(7, 3))
    await states()
    if (isFollowed) {
      undo('ses_a', { messageID })
      expect(await states()).toEqual(['one', 'two: rewound', 'three: rewound'])
      undo('ses_a', null)
      expect(await states()).toEqual(['one', 'two', 'three'])
      undo('ses_a', { messageID })
      await states()
    }
    db.prepare('delete from message where id >= ?').run(messageID)
    undo('ses_a', null)
    ask('ses_a', 'four')
    expect(await states()).toEqual(['one', 'two: rewound', 'three: rewound', 'four'])
    db.exec('delete from session')
    expect(await states()).toEqual(['one', 'two: rewound', 'three: rewound', 'four'])
    expect(await info()).toMatchObject({ messageCount: 2, usage: { inputTokens: 7 } })
  })

  test('an undo within a message takes back only its later parts', async () => {
    const { answer, addPart, undo, states } = await inUse()
    const messageID = answer('ses_a', 'kept')
    undo('ses_a', { messageID, partID: addPart('ses_a', messageID, text('undone')) })
    answer('ses_a', 'later')
    expect(await states()).toEqual(['kept', 'later: rewound'])
    undo('ses_a', null)
    expect(await states()).toEqual(['kept\nundone', 'later'])
  })

  test('a compaction leaves its summary, the tail and what follows, without the outputs that were cleared', async () => {
    const { ask, answer, message, addPart, setPart, undo, states, context, journal } = await inUse()
    ask('ses_a', 'old')
    const tail = ask('ses_a', 'recent')
    const call = addPart(
      'ses_a',
      answer('ses_a', 'looking', step(7, 3)),
      tool('c1', { status: 'completed', output: 'LONG' }),
    )
    const parentID = ask('ses_a')
    const compaction = addPart('ses_a', parentID, { type: 'compaction' })
    await states()
    message('ses_a', { role: 'assistant', parentID, summary: true, finish: 'stop' }, ['so far'])
    await states()
    setPart(compaction, { type: 'compaction', tail_start_id: tail })
    ask('ses_a', 'next')
    const asked = 'Summarise the conversation so far.'
    expect(await states()).toEqual(['old: compacted', asked, 'so far', 'recent', 'looking', 'next'])

    setPart(call, tool('c1', { status: 'completed', output: 'LONG', time: { compacted: 1 } }))
    await states()
    const sent = await context()
    expect(sent.map(({ text }) => text).filter(Boolean)).toEqual([asked, 'so far', 'recent', 'looking', 'next'])
    expect(JSON.stringify(sent)).not.toContain('LONG')
    expect((await journal.search('LONG')).items).toHaveLength(1)
    expect((await journal.usage()).total.inputTokens).toBe(7)

    undo('ses_a', { messageID: parentID })
    await states()
    expect((await context()).map(({ text }) => text).filter(Boolean)).toEqual(['old', 'recent', 'looking'])
  })

  test('a fork names the session that it copied, and its copies cost nothing', async () => {
    const { session, message, answer, sync, messages, info, journal } = await inUse()
    answer('ses_a', 'first', step(7, 3))
    await sync()
    const time = { created: Date.parse((await messages())[0].timestamp) }
    session('ses_b', { title: 'Renamed' })
    message('ses_b', { role: 'assistant', time }, ['first', step(7, 3)])
    answer('ses_b', 'second', step(1, 1))
    await sync()
    expect(await info('ses_b')).toMatchObject({ parent: { id: 'ses_a', relation: 'fork' }, messageCount: 2 })
    expect((await journal.usage()).total).toMatchObject({ inputTokens: 8, outputTokens: 4 })
  })

  test.each([true, false])('the database wins over the older files (those synced first: %s)', async (areFirst) => {
    const { root, db, session, message, states, info, journal } = await inUse()
    const [one, two] = [1, 2].map((n) => ({ id: `msg_${n}`, role: 'assistant', time: { created: EPOCH + 100 + n } }))
    const stale = { id: 'ses_b', title: 'Stale', revert: { messageID: 'msg_2' } }
    const save = (more?) =>
      saveFiles(
        join(root, 'storage'),
        olderFiles({ ...stale, ...more }, [
          [one, text('half'), step(7, 3)],
          [two, text('two')],
          [{ ...two, id: 'msg_3' }, text('gone')],
        ]),
      )
    save()
    if (areFirst) expect(await states('ses_b')).toEqual(['half', 'two: rewound', 'gone: rewound'])
    session('ses_b', { title: 'Fresh' })
    message('ses_b', one, ['whole', step(7, 3)])
    message('ses_b', two, ['two'])
    const gone = areFirst ? ['gone: rewound'] : []
    expect(await states('ses_b')).toEqual(['whole', 'two', ...gone])
    save({ title: 'Touched' })
    db.exec("delete from message where id = 'msg_2'")
    expect(await states('ses_b')).toEqual(['whole', 'two: rewound', ...gone])
    expect(await info('ses_b')).toMatchObject({ title: 'Fresh', usage: { inputTokens: 7 } })
    expect((await journal.audit({ deep: true })).status).toBe('ok')
  })

  test('a change in any of the older files is seen, and a damaged one is named', async () => {
    const { root, states, sync } = await inUse()
    const save = (words) =>
      saveFiles(join(root, 'storage'), olderFiles({ id: 'ses_b' }, [[{ id: 'msg_1', role: 'user' }, text(words)]]))
    save('half')
    await sync()
    const part = join(root, 'storage/part/msg_1/prt_msg_1_0.json')
    write(part, `\uFEFF${JSON.stringify({ id: 'prt_msg_1_0', ...text('whole') })}`)
    expect(await states('ses_b')).toEqual(['whole'])
    write(join(root, 'storage/part/msg_1/prt_torn.json'), '{"id')
    expect((await sync()).warnings).toMatchObject([
      { kind: 'unreadable', message: expect.stringContaining('prt_torn') },
    ])
  })

  test('the earliest layout is named as one that is not read, and its shares are passed over', async () => {
    const { root, sync, journal } = await inUse()
    saveFiles(join(root, 'project/shop/storage/session'), {
      'info/ses_b.json': '{"id":"ses_b"}',
      'message/ses_b/msg_1.json': '{"id":"msg_1","role":"user"}',
      'share/ses_b.json': '{"secret":"planted-secret"}',
    })
    expect((await sync()).warnings).toMatchObject([{ kind: 'unknown_version' }])
    expect((await sync()).warnings).toEqual([])
    expect((await journal.audit()).items).toEqual([])
  })

  test('the older files may be copied under another name, and compressed', async () => {
    const [root, journal] = [scratch(), await open(target())]
    const files = olderFiles({ id: 'ses_b' }, [[{ id: 'msg_1', role: 'user' }, text('pears')]])
    for (const [name, json] of Object.entries(files)) write(join(root, `${name}.gz`), gzipSync(json))
    expect(await journal.sync(root)).toMatchObject({ sources: 1, warnings: [] })
    expect(await allSessions(journal)).toMatchObject([{ id: 'ses_b', title: 'pears' }])
  })

  test.each(['discovery', 'its name'])('no credential is journaled when the folder is found by %s', async (way) => {
    const root = way === 'discovery' ? join(homedir(), '.local/share/opencode') : scratch()
    onTestFinished(() => rmSync(root, { recursive: true, force: true }))
    const { db, insert, ask, journal, stored } = await inUse(root)
    const secret = 'planted-secret'
    ask('ses_a', 'in the open')
    insert('account', { id: secret, email: secret, access_token: secret, refresh_token: secret })
    insert('control_account', { email: secret, access_token: secret, refresh_token: secret })
    insert('credential', { id: secret, value: secret })
    insert('session_share', { session_id: 'ses_a', secret })
    db.exec(`create table vault (session_id, value); insert into vault values ('ses_a', '${secret}');
      alter table session add share_secret; update session set share_secret = '${secret}';
      alter table project add access_token; update project set access_token = '${secret}'`)
    for (const name of ['auth', 'mcp-auth', 'storage/share/ses_b', 'storage/session_share/ses_b'])
      write(join(root, `${name}.json`), JSON.stringify({ id: 'ses_b', secret }))
    for (const folder of ['worktree/p1/copy', 'repos/one', 'log', 'tool-output'])
      write(join(root, folder, 'chat.jsonl'), jsonl([{ role: 'user', content: secret }]))
    saveFiles(join(root, 'storage'), olderFiles({ id: 'ses_b', share: { url: 'an-address', secret } }, []))

    const report = await (way === 'discovery' ? journal.sync(undefined, { discover: true }) : journal.sync(root))
    expect(report.warnings).toEqual([])
    const events = await stored()
    expect(events).toContain('in the open')
    expect(events).toContain('an-address')
    expect(events).not.toContain(secret)
    const to = scratch()
    await journal.restore({ all: true, to })
    expect(JSON.stringify(tree(to))).toContain('in the open')
    expect(JSON.stringify(tree(to))).not.toContain(secret)
  })

  test('a database is never journaled as a file, whatever it is called or said to be', async () => {
    const { db, insert, ask, path, root, journal, stored } = await inUse()
    ask('ses_a', 'in the open')
    insert('credential', { id: 'c', value: `\n${jsonl([{ role: 'user', content: 'planted-secret' }])}` })
    const wal = readFileSync(`${path}-wal`)
    db.close()
    const bytes = readFileSync(path)
    const copies = { 'backup.db': bytes, 'backup.db-wal': wal, 'opencode.db.gz': gzipSync(bytes), 'a.jsonl': bytes }
    const refusal = [{ message: expect.stringContaining('It is a database') }]
    for (const [name, content] of Object.entries(copies)) {
      const copy = write(join(root, name), content)
      for (const said of [{}, { format: 'native' }, { sessionId: name }])
        expect((await journal.sync({ path: copy, ...said })).warnings, name).toMatchObject(refusal)
    }
    expect((await journal.sync({ path, sessionId: 'named' })).warnings).toEqual([])
    await journal.sync(root)

    const chat = write(join(root, 'chat.jsonl'), jsonl([{ role: 'user', content: 'a chat' }]))
    await journal.sync({ path: chat, sessionId: 'chat' })
    expect((await journal.audit()).items).toEqual([])
    writeFileSync(chat, bytes)
    expect((await journal.sync(chat)).warnings).toMatchObject(refusal)
    expect(await journal.restore({ ids: ['chat'], force: true })).toMatchObject({ conflicts: [chat] })
    expect(readFileSync(chat).equals(bytes)).toBe(true)
    expect((await allSessions(journal)).map(({ id }) => id).sort()).toEqual(['chat', 'ses_a'])
    expect(await stored()).not.toContain('planted-secret')
  })

  test('a file of credentials is refused even with a format or a session, but not a chat of such a name', async () => {
    const { root, journal, stored } = await inUse()
    for (const name of ['auth.json', 'mcp-auth.json', 'auth-profiles.json', 'secrets.json', '.env']) {
      const path = write(join(root, name), jsonl([{ vendor: { type: 'api', key: 'planted-secret' } }]))
      for (const said of [{}, { format: 'native' }, { sessionId: name }])
        expect((await journal.sync({ path, ...said })).warnings, name).toMatchObject([
          { message: expect.stringContaining('credentials') },
        ])
    }
    await journal.sync(write(join(root, 'on-credentials.json'), '[{"role":"user","content":"in the open"}]'))
    expect(await allSessions(journal)).toMatchObject([{ title: 'in the open' }])
    expect(await stored()).not.toContain('planted-secret')
  })

  test('an unknown version is named, and what is unknown comes back', async () => {
    const { db, insert, message, ask, sync, messages, journal, path } = await inUse()
    ask('ses_a', 'known', { type: 'hologram' })
    message('ses_a', { role: 'oracle' }, ['unknown'])
    db.exec(`insert into message values ('msg_torn', 'ses_a', 1, 1, '{"role'); alter table part add extra;
      update part set extra = x'00ff', data = ' ' || data; insert into migration values ('20990101000000_next', 1)`)
    insert('session_message', { id: 'm1', session_id: 'ses_a', type: 'user', data: '{}' })
    expect((await sync()).warnings).toMatchObject([
      { kind: 'unknown_version', message: expect.stringContaining('20990101000000_next') },
      { kind: 'unknown_version', message: expect.stringContaining('ses_a') },
    ])
    const [to, tables] = [scratch(), ['message', 'part', 'session_message']]
    await journal.restore({ all: true, to })
    expect(rowsIn(join(to, 'opencode.db'), tables)).toEqual(rowsIn(path, tables))

    db.exec('alter table message rename column data to body')
    expect((await sync()).warnings).toMatchObject([{ message: expect.stringContaining('unknown version') }])
    expect(await messages()).toMatchObject([{ text: 'known', state: 'active' }])
  })

  test('a sync reads only the sessions that changed', async () => {
    const { session, ask, addPart, setPart, sync, states } = await inUse()
    const part = addPart('ses_a', ask('ses_a'), text('pears'))
    session('ses_b')
    const idle = ask('ses_b', 'figs')
    await sync()
    const read = vi.spyOn(opencodeReader, 'read')
    onTestFinished(() => read.mockRestore())
    for (const fruit of ['plums', 'limes']) {
      setPart(part, text(fruit))
      expect(await states()).toEqual([fruit])
    }
    expect(JSON.stringify(read.mock.calls)).toContain('limes')
    expect(JSON.stringify(read.mock.calls)).not.toContain(idle)
  })

  test('an edit that keeps the length and the time of a row is found by a deep audit, and repaired', async () => {
    const { db, ask, journal, states } = await inUse()
    ask('ses_a', 'pears')
    await states()
    db.exec("update part set data = replace(data, 'pears', 'plums')")
    expect(await states()).toEqual(['pears'])
    expect((await journal.audit({ deep: true })).items).toMatchObject([{ kind: 'source_behind', sessionId: 'ses_a' }])
    expect((await journal.repair({ deep: true })).audit.items).toEqual([])
    expect(await states()).toEqual(['plums'])
  })

  test('a large database that is not in use is read in place, and its folder stays as it was', async () => {
    const { root, path, db, ask, states } = await inUse()
    ask('ses_a', 'pears')
    db.exec('create table event as select zeroblob(17000000)').close()
    const { mtimeMs } = statSync(path)
    vi.stubEnv('TMPDIR', join(root, 'no room for a copy'))
    onTestFinished(() => void vi.unstubAllEnvs())
    expect(await states()).toEqual(['pears'])
    expect([Object.keys(tree(root)), statSync(path).mtimeMs]).toEqual([['opencode.db'], mtimeMs])
  })

  test('watch follows the WAL of a database that a variable names, and a sync without the variable still does', async () => {
    const { path, ask, journal, messages } = await inUse(scratch(), 'chats')
    vi.stubEnv('OPENCODE_DB', path)
    onTestFinished(() => void vi.unstubAllEnvs())
    const stop = new AbortController()
    const watching = journal.watch({ discover: true, signal: stop.signal })
    for (const words of ['pears', 'plums']) {
      ask('ses_a', words)
      await vi.waitFor(async () => expect((await messages()).at(-1).text).toBe(words), 20_000)
    }
    stop.abort()
    await watching
    vi.unstubAllEnvs()
    ask('ses_a', 'figs')
    expect(await journal.sync()).toMatchObject({ changed: 1, warnings: [] })
  })

  test('a file that is no database gets a warning', async () => {
    const [root, journal] = [scratch(), await open(target())]
    writeFileSync(join(root, 'opencode.db'), 'not a database, though it is long enough to be looked at')
    const { warnings } = await journal.sync(root)
    expect(warnings).toMatchObject([{ kind: 'unreadable', message: expect.not.stringContaining('salvage') }])
  })
})
