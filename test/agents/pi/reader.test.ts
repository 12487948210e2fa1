import { expect, test } from 'vitest'
import { piReader } from '../../../src/agents/pi/reader.js'
import { open } from '../../support/engines.js'
import {
  answers,
  asks,
  compacts,
  entry,
  header,
  idOf,
  SESSION,
  says,
  sessionPath,
  timeOf,
  USAGE,
  usageOf,
  withoutIds,
} from '../../support/pi.js'
import { jsonl, scratch, write } from '../../support/scratch.js'

const textsOf = (messages) => messages.map(({ text }) => text)
const call = { type: 'toolCall', id: 'c1', name: 'bash', arguments: { command: 'ls' } }
const result = (n, text, more?) =>
  says(n, { role: 'toolResult', toolCallId: 'c1', toolName: 'bash', content: [{ type: 'text', text }], ...more })

async function synced(...entries) {
  const [root, journal] = [scratch(), await open(':memory:')]
  const save = (records, id = SESSION) => write(sessionPath(root, id), jsonl(records)) && journal.sync(root)
  await save([header(), ...entries])
  const session = journal.session(SESSION)
  return { root, journal, session, save, shown: (await session.transcript()).items }
}

test('reads images, reasoning, calls and results', async () => {
  const { shown } = await synced(
    says(1, { role: 'user', content: [{ type: 'image', data: 'AAAA', mimeType: 'image/png' }] }),
    answers(2, [{ type: 'thinking', thinking: 'look first', thinkingSignature: 's' }, call]),
    result(3, 'denied', { isError: true }),
  )
  expect(shown).toMatchObject([
    { id: idOf(1), role: 'user', parts: [{ type: 'media', mediaType: 'image/png', data: 'AAAA' }] },
    {
      role: 'assistant',
      model: 'mock',
      timestamp: timeOf(2),
      usage: usageOf(1),
      parts: [
        { type: 'reasoning', text: 'look first' },
        { type: 'tool_call', callId: 'c1', name: 'bash', input: { command: 'ls' } },
      ],
    },
    { role: 'tool', parts: [{ type: 'tool_result', callId: 'c1', output: [{ text: 'denied' }], isError: true }] },
  ])
})

test('tells what people see from what the model gets, and takes a title only from a person', async () => {
  const { session, shown } = await synced(
    says(1, { role: 'system', content: '', sections: { preamble: 'instructions' } }),
    entry(2, 'custom_message', { customType: 'x', content: 'hidden note', display: false }),
    says(3, { role: 'hookMessage', customType: 'x', content: 'open note', display: true }),
    says(4, { role: 'bashExecution', command: 'ls', output: 'a\n', exitCode: 0 }),
    says(5, { role: 'bashExecution', command: 'env', output: '', exitCode: 2, excludeFromContext: true }),
    asks(6, 'pears?'),
    answers(7, [], 6, { stopReason: 'error', errorMessage: 'overloaded' }),
    answers(8, 'sev', 7, { stopReason: 'aborted' }),
  )
  expect(textsOf(shown)).toEqual(['open note', '$ ls\na', '$ env\n(exit code 2)', 'pears?', 'overloaded', 'sev'])
  expect(textsOf(shown.filter(({ error }) => error))).toEqual(['overloaded'])
  expect(textsOf(await session.context())).toEqual(['hidden note', 'open note', '$ ls\na', 'pears?'])
  expect((await session.info()).title).toBe('pears?')
})

test('the last name is the title, and every kind of entry can report usage', async () => {
  const { session } = await synced(
    entry(1, 'session_info', { name: 'First' }),
    asks(2, 'pears?'),
    answers(3, [call]),
    result(4, 'seven', { usage: USAGE }),
    { ...compacts(5, 'about pears', 5), usage: USAGE },
    entry(6, 'branch_summary', { summary: 'left', usage: USAGE }, 2),
    entry(7, 'usage', { kind: 'cache_warm', model: 'mock', usage: USAGE }),
    entry(8, 'session_info', { name: 'Second' }),
  )
  expect(await session.info()).toMatchObject({ title: 'Second', usage: usageOf(5) })
})

test.each([
  ['<skill name="count" location="/s/SKILL.md">\nCount well.\n</skill>\n\nthe pears', 'the pears'],
  ['<skill name="count" location="/s/SKILL.md">\nCount well.\n</skill>', '/skill:count'],
  ['<file name="/a">\n1\n</file>\n<file name="/b">\n2\n</file>\nadd them', 'add them'],
])('the prompt %j gives the title %j', async (prompt, title) => {
  const { session } = await synced(asks(1, prompt))
  expect((await session.info()).title).toBe(title)
})

test('an edit changes only the context, and only while it is on the path', async () => {
  const edit = (n, target, replacement) => entry(n, 'context_edit', { targetId: idOf(target), replacement })
  const turn = [asks(1, 'pears?'), answers(2, [call]), result(3, 'a long list'), answers(4, 'sev')]
  const edits = [edit(5, 4, null), edit(6, 1, null), edit(7, 1, { content: 'fruit?' }), edit(8, 3, { content: 'cut' })]
  const { session, save } = await synced(...turn)
  const before = await session.context()
  await save([header(), ...turn, ...edits])

  const edited = [{ text: 'fruit?' }, { role: 'assistant' }, { parts: [{ callId: 'c1', output: 'cut' }] }]
  expect(await session.context()).toMatchObject(edited)
  expect((await session.resume()).messages).toMatchObject(edited)
  expect(await (await session.fork()).context()).toMatchObject(edited)
  expect((await session.transcript()).items).toEqual(before)

  await save([header(), ...turn, ...edits, entry(9, 'label', {}, 4)])
  expect(await session.context()).toEqual(before)
})

const TURN = [asks(1, 'pears?'), answers(2, 'seven')]
const OWN = [asks(11, 'plums?', 2), answers(12, 'none')]
const parentSession = sessionPath('C:\\pi').replaceAll('/', '\\')

test.each([
  ['with their ids and times', { parentSession }, [...TURN, ...OWN]],
  ['nothing', { parentSession }, [asks(11, 'plums?', 0), OWN[1]]],
  [
    'under new times, in version 1',
    { version: undefined, branchedFrom: parentSession },
    [...TURN.map((copy) => ({ ...copy, timestamp: timeOf(10) })), ...OWN].map(withoutIds),
  ],
])('a fork that copies %s names its parent, and adds only its own usage', async (_, fields, entries) => {
  const { journal, save } = await synced(...TURN)
  await save([header({ id: 'fork', timestamp: timeOf(10), ...fields }), ...entries], 'fork')

  const fork = await journal.session('fork').info()
  expect(fork).toMatchObject({ parent: { id: SESSION, relation: 'fork' }, usage: usageOf(1) })
  expect((await journal.usage()).total).toEqual(usageOf(2))
})

test('a total counts a copied call once where no header tells of the copy', async () => {
  const { journal, save } = await synced(...TURN)
  await save([header({ id: 'copy' }), ...TURN, ...OWN], 'copy')
  expect((await journal.usage()).total).toEqual(usageOf(2))
})

test('no value in any field makes the reader throw', () => {
  const odd = [null, 0, -1, '', 'x', true, [], [null], {}, { toString: 1 }]
  const records = [
    header({ parentSession, branchedFrom: parentSession }),
    answers(1, [call], 0, { stopReason: 'error', errorMessage: 'x' }),
    result(2, 'x'),
    says(3, { role: 'bashExecution', command: 'x', output: 'x', exitCode: 1 }),
    { ...compacts(4, 'x', 1), firstKeptEntryIndex: 1, usage: USAGE },
    entry(5, 'context_edit', { targetId: 'x', replacement: { content: 'x' } }),
    entry(6, 'session_info', { name: 'x' }),
  ]
  const changed = (object) => Object.keys(object).flatMap((key) => odd.map((value) => ({ ...object, [key]: value })))
  for (const record of records) {
    const inner = changed(record.message ?? {}).map((message) => ({ ...record, message }))
    for (const one of [...changed(record), ...inner])
      expect(piReader.read(one, { branchedAt: timeOf(1) })).toBeTypeOf('object')
  }
})
