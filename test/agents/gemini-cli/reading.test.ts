import { appendFileSync, cpSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { gzipSync } from 'node:zlib'
import { describe, expect, test } from 'vitest'
import { geminiCliReader } from '../../../src/agents/gemini-cli/reader.js'
import { answers as allAnswers, allSessions, everything } from '../../support/answers.js'
import { engines, open } from '../../support/engines.js'
import {
  answers,
  asks,
  CHAT,
  CONTEXT_ID,
  CWD,
  call,
  chatName,
  chatPath,
  hashOf,
  header,
  inProject,
  message,
  response,
  savedWhole,
  sessionContext,
  usageOf,
  usesTool,
} from '../../support/gemini-cli.js'
import { jsonl, scratch, write } from '../../support/scratch.js'

const describePart = ({ type, text, callId, output }) => text ?? (type === 'tool_call' ? `call ${callId}` : output)
const said = ({ parts }) => parts.map(describePart).join(' + ')

const SUMMARY = '<state_snapshot>Pears were counted</state_snapshot>'
const ACKNOWLEDGEMENT = 'Got it. Thanks for the additional context!'
const copyOfAnswer = (n, ...parts) => message(n, 'gemini', parts)
const firstTurns = [
  asks(1, 'one'),
  answers(2, 'two'),
  asks(3, 'list'),
  ...usesTool(4, 'c1', 'pears'),
  answers(6, 'done'),
]
const keptTurn = [
  asks(12, 'list'),
  copyOfAnswer(13, { functionCall: call('c1') }),
  message(14, 'user', [response('c1', 'shortened')]),
  copyOfAnswer(15, { text: 'done' }),
]
const compacted = [asks(10, SUMMARY), copyOfAnswer(11, { text: ACKNOWLEDGEMENT }), ...keptTurn]
const OLD_IDS = ['m1', 'm2', 'm3', 'm4', 'm5', 'm6']

describe.each(engines)("Gemini CLI's chats on $name", ({ target }) => {
  async function viewOf(journal) {
    const session = journal.session(CHAT)
    const { items } = await session.transcript({ includeRewound: true })
    const { usage, messageCount, title, cwd } = await session.info()
    expect(messageCount).toBe(items.filter(({ state }) => state !== 'rewound').length)
    const shown = items.map((item) => (item.state === 'active' ? said(item) : `${item.state}: ${said(item)}`))
    return { shown, context: (await session.context()).map(said), usage, title, cwd }
  }

  /** A sync after each line, a second copy and a rebuild must all give what one sync does. */
  async function read(records) {
    const lines = [header(), sessionContext(), ...records]
    const [home, other] = [scratch(), scratch()]
    const [journal, stepwise] = [await open(target()), await open(target())]
    write(chatPath(home), '')
    for (const line of lines) {
      // A list is also met before its line break.
      for (const text of line.$set ? [JSON.stringify(line), '\n'] : [jsonl([line])]) {
        appendFileSync(chatPath(home), text)
        await stepwise.sync(home)
      }
    }
    const { warnings } = await journal.sync(home)
    const view = await viewOf(journal)
    expect(await viewOf(stepwise)).toEqual(view)
    cpSync(home, other, { recursive: true })
    await stepwise.sync(other)
    expect(await viewOf(stepwise)).toEqual(view)
    await journal.rebuild()
    expect(await viewOf(journal)).toEqual(view)
    return { ...view, warnings, journal, home }
  }

  test('a message that is written again counts once, and so does a result', async () => {
    const thoughts = [{ subject: 'Plan', description: 'Look first' }]
    const view = await read([asks(1, 'list'), ...usesTool(2, 'c1', 'pears'), answers(4, 'done', { thoughts })])
    const shown = ['list', 'call c1 + pears', '**Plan**\nLook first + done']
    expect(view).toMatchObject({ shown, context: shown, usage: usageOf(2), title: 'list', cwd: CWD, warnings: [] })
    expect(await view.journal.session(CHAT).resume({ as: 'anthropic' })).toMatchObject({ status: 'clean', repairs: [] })
  })

  test('the prompt that follows a list is shown', async () => {
    const view = await read([{ $set: { messages: [sessionContext()] } }, asks(1, 'one'), answers(2, 'two')])
    expect(view).toMatchObject({ shown: ['one', 'two'], title: 'one' })
  })

  test('each call gets its own result, also one that was made up for it later', async () => {
    const result = [response('c1', 'first'), response('c2', 'second')]
    const toolCalls = [{ ...call('c1'), result }, { ...call('c2'), result, status: 'error' }, call('c3')]
    const { shown, journal } = await read([
      answers(1, '', { toolCalls }),
      message(2, 'user', [...result, response('c3', 'interrupted')]),
    ])
    expect(shown).toEqual(['call c1 + call c2 + call c3 + first + second', 'interrupted'])
    const [{ parts }] = await journal.session(CHAT).context()
    expect(parts.slice(3).map(({ isError }) => isError)).toEqual([false, true])
  })

  test('the title is the summary, or else the first thing that a person typed', async () => {
    const others = ['/model', '?', '<hook_context>Rules</hook_context>', 'I ran the following shell command:\nls']
    const prompt = asks(9, 'read @a.txt\n--- Content ---', { displayContent: [{ text: 'read @a.txt' }] })
    const records = [...others.map((text, n) => asks(n + 1, text)), prompt]
    expect((await read(records)).title).toBe('read @a.txt')
    expect((await read([...records, { $set: { summary: 'Reading' } }])).title).toBe('Reading')
  })

  test('a rewind takes back its message and the later ones, and those are still paid for', async () => {
    const relisted = { $set: { messages: [asks(1, 'one'), answers(2, [{ text: 'two' }])] } }
    expect(await read([...firstTurns, { $rewindTo: 'm3' }, relisted, asks(7, 'again')])).toMatchObject({
      shown: ['one', 'two', 'rewound: list', 'rewound: call c1 + pears', 'rewound: done', 'again'],
      context: ['one', 'two', 'again'],
      usage: usageOf(3),
    })
    expect((await read([...firstTurns, { $rewindTo: 'unknown' }])).context).toEqual([])
    const toNotice = [asks(1, 'one'), message(2, 'info', 'Request cancelled.'), { $rewindTo: 'm2' }]
    expect((await read(toNotice)).context).toEqual(['one'])
  })

  const reshaped = answers(4, [{ functionCall: call('c1') }], {
    toolCalls: [{ ...call('c1'), result: [response('c1', 'shortened')] }],
  })
  const repeated = message(9, 'user', [response('c1', 'pears')], { id: 'm4_response' })
  const staying = [sessionContext(), asks(1, 'one'), answers(2, 'two'), asks(3, 'list'), reshaped, repeated]

  test.each([
    ['$set', [{ $set: { messages: [...staying, answers(6, 'done')] } }]],
    ['$patch', [repeated, { $patch: { updates: [{ id: 'm4', content: reshaped.content }], removeIds: ['m7', 'm8'] } }]],
  ])('a resume by %s changes nothing, and keeps the notices in view', async (_, resume) => {
    const before = [message(7, 'warning', 'Low on quota'), ...firstTurns, message(8, 'error', 'Failed')]
    const turns = ['one', 'two', 'list', 'call c1 + pears', 'done']
    const { journal, ...view } = await read([...before, ...resume])
    expect(view).toMatchObject({ shown: ['Low on quota', ...turns, 'Failed'], context: turns, usage: usageOf(3) })
    const { items } = await journal.session(CHAT).transcript()
    expect(items.filter(({ error }) => error)).toMatchObject([{ text: 'Failed' }])
  })

  test.each([
    ['$set', [{ $set: { messages: [sessionContext(), ...compacted] } }]],
    ['lines and $set', [...compacted, { $set: { messages: [sessionContext(), ...compacted] } }]],
    ['$patch', [...compacted, { $patch: { removeIds: OLD_IDS } }]],
  ])('a compaction by %s shows each turn once, and has the copies in the context', async (_, compaction) => {
    const { journal, ...view } = await read([...firstTurns, ...compaction, asks(20, 'next'), answers(21, 'yes')])
    const context = [SUMMARY, ACKNOWLEDGEMENT, 'list', 'call c1', 'shortened', 'done', 'next', 'yes']
    const earlier = ['one', 'two', 'list', 'call c1 + pears', 'done'].map((text) => `compacted: ${text}`)
    expect(view).toMatchObject({ shown: [...earlier, SUMMARY, 'next', 'yes'], context, usage: usageOf(4) })
    expect((await (await journal.session(CHAT).fork()).context()).map(said)).toEqual(context)

    const rewound = await read([...firstTurns, ...compaction, { $rewindTo: 'm12' }])
    expect(rewound.context).toEqual([SUMMARY, ACKNOWLEDGEMENT])
  })

  test('a start that empties the list before it resumes takes nothing back, and a list brings back what it names', async () => {
    const turn = [asks(1, 'one'), answers(2, 'two')]
    const start = [header(), { $set: { messages: [sessionContext()] } }]
    const resumed = { $set: { messages: [sessionContext(), asks(1, 'one'), copyOfAnswer(2, { text: 'two' })] } }
    for (const between of [start, [...start, resumed], [{ $rewindTo: 'm1' }, resumed]])
      expect(await read([...turn, ...between])).toMatchObject({ shown: ['one', 'two'], usage: usageOf(1) })
  })

  test('a history that is only shortened is not shown twice', async () => {
    const copies = [sessionContext(CWD, 'other'), ...keptTurn, { $patch: { removeIds: [CONTEXT_ID, ...OLD_IDS] } }]
    const { shown, context } = await read([...firstTurns, ...copies, asks(20, 'next')])
    expect(shown).toHaveLength(6)
    expect(context).toEqual(['list', 'call c1', 'shortened', 'done', 'next'])
  })

  test('a patch can put a summary ahead of what stays, and can take the last turn back', async () => {
    const orderIds = ['m10', 'm3', 'm4', 'm5', 'm6']
    const ordered = await read([...firstTurns, asks(10, SUMMARY), { $patch: { removeIds: ['m1', 'm2'], orderIds } }])
    expect(ordered.context).toEqual([SUMMARY, 'list', 'call c1 + pears', 'done'])
    const { shown } = await read([
      asks(1, 'one'),
      answers(2, 'two'),
      asks(3, 'oops'),
      { $patch: { removeIds: ['m3'] } },
    ])
    expect(shown).toEqual(['one', 'two', 'rewound: oops'])
  })

  test('an event has the records as they were written', async () => {
    const list = { $set: { messages: [asks(1, 'one')] } }
    const { journal } = await read([list])
    const events = await everything((page) => journal.events(page))
    expect(events.flatMap(({ data }) => data.records ?? [])).toEqual([header(), sessionContext(), list])

    await journal.session('sent').append([{ ...header(), messages: [asks(1, 'one'), answers(2, 'two')] }], {
      format: 'gemini-cli',
    })
    expect((await journal.session('sent').context()).map(said)).toEqual(['one', 'two'])
  })

  const older = [asks(1, 'one'), message(7, 'info', 'Noted'), answers(2, 'two'), asks(3, 'three')]
  const forms = {
    hashed: [join('tmp', hashOf(CWD), 'chats', `${chatName()}.json`), savedWhole(older.slice(0, 3))],
    named: [inProject('', 'chats', `${chatName()}.json`), savedWhole(older)],
    lines: [chatPath(''), jsonl([header(), ...older, { $rewindTo: 'm3' }, asks(4, 'four'), answers(5, 'five')])],
  }

  test.each(['hashed named lines', 'lines named hashed', 'named lines hashed', 'hashed lines named'])(
    'the older file, its copy and its continuation are one session, synced as %s',
    async (order) => {
      const [home, journal] = [scratch(), await open(target())]
      write(inProject(home, '.project_root'), CWD)
      for (const [path, text] of order.split(' ').map((name) => forms[name])) {
        write(join(home, path), text)
        expect((await journal.sync(home)).warnings).toEqual([])
        expect(await allSessions(journal)).toMatchObject([{ id: CHAT, format: 'gemini-cli', cwd: CWD }])
      }
      const view = { shown: ['one', 'Noted', 'two', 'rewound: three', 'four', 'five'], usage: usageOf(2) }
      expect(await viewOf(journal)).toMatchObject(view)
      const before = await allAnswers(journal)
      await journal.rebuild()
      expect(await allAnswers(journal)).toEqual(before)
    },
  )

  test('an older file that is saved again adds only what changed', async () => {
    const [home, journal] = [scratch(), await open(target())]
    const path = join(home, forms.hashed[0])
    write(path, savedWhole([asks(1, 'a long prompt'), answers(2, 'two', { tokens: null })]))
    await journal.sync(home)
    const after = (await journal.events({ order: 'desc', limit: 1 })).items[0].position
    write(path, savedWhole([asks(1, 'a long prompt'), answers(2, 'two'), asks(3, 'three')], { summary: 'Counting' }))
    expect((await journal.sync(home)).warnings).toEqual([])
    expect(JSON.stringify(await journal.events({ after }))).not.toContain('a long prompt')
    const shown = ['a long prompt', 'two', 'three']
    expect(await viewOf(journal)).toMatchObject({ shown, usage: usageOf(1), title: 'Counting' })
  })

  const clean = jsonl([header(), asks(1, 'één'), answers(2, 'two')])
  const whole = savedWhole([asks(1, 'één'), answers(2, 'two')])

  test.each([
    ['another name', 'kept.jsonl', clean],
    ['a mark and CRLF', `${chatName()}.jsonl`, `\uFEFF${clean.replaceAll('\n', '\r\n')}`],
    ['UTF-16', `${chatName()}.jsonl`, Buffer.from(`\uFEFF${clean}`, 'utf16le')],
    ['gzip', `${chatName()}.jsonl.gz`, gzipSync(clean)],
    ['the older layout in gzip', `${chatName()}.json.gz`, gzipSync(whole)],
    ['the older layout in UTF-16', `${chatName()}.json`, Buffer.from(`\uFEFF${whole}`, 'utf16le')],
  ])('a copy with %s is read as the original', async (_, name, content) => {
    const [folder, journal] = [scratch(), await open(target())]
    write(join(folder, name), content)
    expect((await journal.sync(folder)).warnings).toEqual([])
    expect(await viewOf(journal)).toMatchObject({ shown: ['één', 'two'], usage: usageOf(1) })
  })

  test.each([
    ['a version', 'jsonl', jsonl([header({ version: 2 }), asks(1, 'one')])],
    ['an operation', 'jsonl', jsonl([header(), asks(1, 'one'), { $move: 'm1' }, { $move: 'm1' }])],
    ['a header', 'jsonl', jsonl([{ chat: CHAT }, { turn: 'one' }])],
    ['a version', 'json', savedWhole([asks(1, 'one')], { version: 2 })],
  ])('%s that is unknown gets one warning in a .%s file, which is kept', async (_, ending, text) => {
    const [home, to, journal] = [scratch(), scratch(), await open(target())]
    const name = inProject('', 'chats', `${chatName()}.${ending}`)
    const path = write(join(home, name), text)
    expect((await journal.sync(home)).warnings).toMatchObject([{ kind: 'unknown_version', path }])
    await journal.restore({ all: true, to })
    expect(readFileSync(join(to, name), 'utf8')).toBe(text)
  })
})

test('the reader takes any value in any field', () => {
  const odd = [null, 7, '', 'text', [], [null, 7, []], { toString: 1 }, [{ id: 1, text: 1, functionResponse: 1 }]]
  const [, , withResult, result] = usesTool(1, 'c1', 'pears')
  const records = [header(), withResult, result, { $set: { messages: [] } }, { $patch: {} }, { $rewindTo: 'm1' }]
  const fields = [...new Set([...records.flatMap(Object.keys), 'thoughts', 'displayContent', 'messages', 'version'])]
  for (const record of records)
    for (const field of fields)
      for (const value of odd) expect(geminiCliReader.read({ ...record, [field]: value }, {})).toBeTypeOf('object')
})
