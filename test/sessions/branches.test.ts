import { cpSync } from 'node:fs'
import { join } from 'node:path'
import Database from 'better-sqlite3'
import { describe, expect, test } from 'vitest'
import { replay } from '../../src/index.js'
import { hindsightStandIn } from '../outbox/stand-in.js'
import * as claude from '../support/claude-code.js'
import { engines, open } from '../support/engines.js'
import { code, say, states, texts } from '../support/messages.js'
import * as pi from '../support/pi.js'
import * as qwen from '../support/qwen-code.js'
import { jsonl, scratch, write } from '../support/scratch.js'

const answer = (id, content = id) => ({ id, role: 'assistant', content })
const context = async (session) => (await session.context()).map(({ text }) => text)
const siblings = async (session, id) => (await session.alternatives(id)).map(({ text }) => text)

/** The first question has two answers, and the first of those went on. The second is the history. */
async function branched(journal) {
  const chat = journal.session('chat')
  await chat.append([say('q1'), answer('pears'), say('q2'), answer('a2')])
  await chat.rewind({ from: 'pears', append: answer('plums') })
  return chat
}

describe.each(engines)('branches on $name', ({ target }) => {
  test('a switch is one event, and the context, search, forks and a replay follow it', async () => {
    const journal = await open(target())
    const chat = await branched(journal)
    const found = async (word) => (await journal.search(word)).items.map(({ messageId }) => messageId)
    expect(await context(chat)).toEqual(['q1', 'plums'])
    expect(await chat.alternatives('plums')).toMatchObject([
      { id: 'pears', state: 'rewound' },
      { id: 'plums', state: 'active' },
    ])
    expect(await siblings(chat, 'q2')).toEqual(['q2'])
    const newest = await chat.transcript({ branch: 'pears', order: 'desc', limit: 3 })
    expect(newest.items.map(({ id }) => id)).toEqual(['a2', 'q2', 'pears'])
    expect(await texts(chat, { branch: 'pears', order: 'desc', cursor: newest.nextCursor })).toEqual(['q1'])

    const { sequence } = await chat.info()
    expect(await chat.switchTo('pears')).toMatchObject({ sequence: sequence + 1 })
    expect((await journal.events({ order: 'desc', limit: 1 })).items).toMatchObject([
      { type: 'session.switched', data: { to: 'pears' } },
    ])
    expect(await chat.switchTo('q1')).toEqual({ sequence: sequence + 1 })
    expect(await context(chat)).toEqual(['q1', 'pears', 'q2', 'a2'])
    expect([await found('pears'), await found('plums')]).toEqual([['pears'], []])
    expect(await texts(await chat.fork())).toEqual(['q1', 'pears', 'q2', 'a2'])

    await chat.append(say('q3'))
    await chat.switchTo('plums')
    const [backup, copy] = [scratch(), target()]
    await journal.backup(backup)
    await replay([backup], { to: copy })
    const replayed = (await open(copy)).session('chat')
    expect(await states(replayed)).toEqual(await states(chat))
    await replayed.switchTo('q2')
    expect(await context(replayed)).toEqual(['q1', 'pears', 'q2', 'a2', 'q3'])
    expect((await journal.audit({ deep: true })).items).toEqual([])
  })

  test('messages that share an id are told apart, and the one in the history has it', async () => {
    const chat = (await open(target())).session('chat')
    await chat.append([say('q', 'Rome'), answer('a', 'In Rome')], { usage: { outputTokens: 1 } })
    await chat.rewind({ from: 'q', append: [say('q', 'Paris'), answer('a', 'In Paris')], usage: { outputTokens: 2 } })
    const [rome, paris] = await chat.alternatives('q')
    expect([rome.id, rome.text, paris.id]).toEqual(['q~1', 'Rome', 'q'])
    expect(await texts(chat, { branch: rome.id, ids: ['a~2'] })).toEqual(['In Rome'])
    await chat.switchTo(rome.id)
    expect(await chat.context()).toMatchObject([
      { id: 'q', text: 'Rome' },
      { id: 'a', text: 'In Rome' },
    ])
    expect(await chat.branchPoints()).toEqual([{ messageIds: ['q', 'q~3'] }])
    expect(await chat.switchTo(rome.id)).not.toHaveProperty('eventId')
    await chat.append(say('q', 'Rome, please'))
    expect(await siblings(chat, 'q')).toEqual(['Rome, please', 'Paris'])
    expect((await chat.info()).usage.outputTokens).toBe(3)
  })

  test('a summary leaves and returns with its branch, and parts no siblings', async () => {
    const chat = await branched(await open(target()))
    await chat.compact({ summary: 'So far', keepFrom: 'plums' })
    expect(await siblings(chat, 'plums')).toEqual(['pears', 'plums'])
    await chat.switchTo('pears')
    expect(await context(chat)).toEqual(['q1', 'pears', 'q2', 'a2'])
    await chat.compact({ summary: 'All of it' })
    await chat.switchTo('plums')
    expect(await context(chat)).toEqual(['So far', 'plums'])
    await chat.rewind({ from: 'plums' })
    await chat.switchTo('pears')
    expect(await chat.resume()).toMatchObject({ status: 'clean', messages: [{ text: 'All of it' }] })
  })

  test('it is refused as other writes are, and cancels a run whose answer would land on the wrong branch', async () => {
    const journal = await open(target())
    const chat = await branched(journal)
    expect(await journal.session('none').alternatives('q1')).toEqual([])
    const refused = [
      journal.session('none').switchTo('q1'),
      chat.switchTo('none'),
      chat.alternatives('pears~9'),
      chat.switchTo(7),
      chat.alternatives(''),
      chat.switchTo('pears', { expectedSequence: 1 }),
    ]
    expect(await Promise.all(refused.map(code))).toEqual([
      'session_not_found',
      'message_not_found',
      'message_not_found',
      'invalid_input',
      'invalid_input',
      'sequence_conflict',
    ])
    const lease = await chat.acquireLease()
    expect(await code(chat.switchTo('pears'))).toBe('lease_held')
    await lease.release()

    await chat.rewind({ from: 'plums' })
    const run = await chat.startRun()
    await run.write('half')
    const first = await chat.switchTo('pears', { idempotencyKey: 'k' })
    expect(await code(run.finish(answer('late')))).toBe('run_ended')
    await run.fail('switched')
    expect(await context(chat)).toEqual(['q1', 'pears', 'q2', 'a2'])
    await chat.switchTo('plums')
    expect(await chat.switchTo('pears', { idempotencyKey: 'k' })).toEqual(first)
    expect(await context(chat)).toEqual(['q1', 'plums'])
  })

  test('a sink gets the branch that stands at the cut, once, and nothing private', async () => {
    const [journal, service] = [await open(target()), await hindsightStandIn()]
    await journal.outbox.add('memory', { hindsight: service.url, bank: 'bank', rate: 60_000 })
    const chat = await branched(journal)
    await chat.switchTo('pears')
    await chat.update({ private: true })
    await chat.append(say('secret'))
    await chat.update({ private: false })
    for (let round = 0; round < 2; round++) {
      await chat.switchTo('plums')
      await chat.switchTo('pears')
      await journal.outbox.drain()
    }
    expect([
      service
        .contents()
        .join()
        .match(/pears|plums|secret/g),
      service.submits,
    ]).toEqual([['pears'], 1])
  })
})

describe('branches that an agent left', () => {
  async function synced(path, records, format?) {
    const journal = await open(':memory:')
    const root = scratch()
    const save = (lines) => write(path(root), jsonl(lines)) && journal.sync(root, { format })
    await save(records)
    return { save, session: journal.session((await journal.sessions()).items[0].id) }
  }
  const after = (n) => ({ parentUuid: claude.uuid(n) })

  test.each([
    [
      'Claude Code',
      claude.transcriptPath,
      ['q', 'a', 'one', 'a1', 'two', 'a2', 'three'].map((text, n) =>
        claude.turn(n + 1, text, n === 4 || n === 6 ? after(2) : {}),
      ),
    ],
    [
      'Qwen Code',
      qwen.chatPath,
      [
        ...[qwen.asks(1, 'q'), qwen.answers(2, 'a'), qwen.asks(3, 'one'), qwen.answers(4, 'a1')],
        ...[qwen.system(5, 'rewind', {}, after(2)), qwen.asks(6, 'two'), qwen.answers(7, 'a2')],
        ...[qwen.system(8, 'rewind', {}, after(2)), qwen.asks(9, 'three')],
      ],
    ],
    [
      'Pi',
      pi.sessionPath,
      [
        ...[pi.header(), pi.asks(1, 'q'), pi.answers(2, 'a'), pi.asks(3, 'one'), pi.answers(4, 'a1')],
        ...[pi.asks(5, 'two', 2), pi.answers(6, 'a2'), pi.asks(7, 'three', 2)],
      ],
    ],
  ])('in a file of %s', async (_, path, records) => {
    const { session } = await synced(path, records)
    const [one, two, three] = await session.alternatives((await session.context()).at(-1).id)
    expect([one.text, two.text, three.text]).toEqual(['one', 'two', 'three'])
    await session.switchTo(one.id)
    expect(await context(session)).toEqual(['q', 'a', 'one', 'a1'])
    await session.switchTo(two.id)
    expect(await context(session)).toEqual(['q', 'a', 'two', 'a2'])
    expect(await siblings(session, three.id)).toEqual(['one', 'two', 'three'])
  })

  test('a compaction that is read again is not undone by a later rewind', async () => {
    const compressedHistory = [{ role: 'user', parts: [{ text: 'summary' }] }]
    const rest = [qwen.system(3, 'chat_compression', { compressedHistory }), qwen.asks(4, 'kept'), qwen.asks(5, 'gone')]
    const { session, save } = await synced(qwen.chatPath, [qwen.asks(1, 'q'), qwen.answers(2, 'a'), ...rest])
    await save([qwen.asks(1, 'Q'), qwen.answers(2, 'a'), ...rest, qwen.system(6, 'rewind', {}, after(4))])
    expect(await context(session)).toEqual(['summary', 'kept'])
  })
})

describe('histories that were rewound under format 1', () => {
  test('have their alternatives for a reader, and can be switched once a writer has opened them', async () => {
    const path = join(scratch(), 'journal.db')
    cpSync('test/fixtures/format-1/journal.db', path)
    const reader = await open(path, { readOnly: true })
    expect(await siblings(reader.session('chat'), 'm3')).toEqual(['Any plums?', 'And apples?'])
    await reader.close()
    const chat = (await open(path)).session('chat')
    await chat.switchTo('m3')
    expect((await context(chat)).at(-1)).toBe('Any plums?')
    expect(await siblings(chat, 'm3')).toEqual(['Any plums?', 'And apples?'])
  })

  test('rows that say nothing of their branches give the same ones, from the events', async () => {
    const path = join(scratch(), 'journal.db')
    const journal = await open(path)
    const chat = await branched(journal)
    await chat.rewind({ from: 'plums', append: [answer('figs'), say('q2'), answer('a3')] })
    await chat.rewind({ from: 'q2', append: say('q2', 'edited') })
    await chat.compact({ summary: 'So far', keepFrom: 'q2' })
    await chat.clear()
    await chat.append(say('q1', 'afresh'))
    const expected = [
      ['q1~1', 'q1'],
      ['pears', 'plums', 'figs'],
      ['q2~7', 'q2'],
    ].map((messageIds) => ({ messageIds }))
    expect(await chat.branchPoints()).toEqual(expected)
    const database = new Database(path)
    database.exec('update transcript set departure = null, "isSummary" = null')
    database.close()
    expect(await chat.branchPoints()).toEqual(expected)
    expect(await texts(chat, { branch: 'pears' })).toEqual(['q1', 'pears', 'q2', 'a2'])
  })
})
