import { utimesSync } from 'node:fs'
import { describe, expect, it } from 'vitest'
import { AGENTS } from '../../src/agents/agents.js'
import { isBoilerplate, splitBoilerplate, spokenText, withParts } from '../../src/model/boilerplate.js'
import { SESSION, transcriptPath, turn, turns, uuid } from '../support/claude-code.js'
import { engines, open } from '../support/engines.js'
import { machine, pull } from '../support/machines.js'
import { say } from '../support/messages.js'
import { jsonl, scratch, write } from '../support/scratch.js'

const read = (agent, record) => AGENTS.find(({ name }) => name === agent).read(record, {}).message
const outline = (message) => splitBoilerplate(message).map(({ label, text }) => (label ? `[${label}]` : text))
const reminder = (text) => `<system-reminder>\n${text}\n</system-reminder>`
const command = (name, words = '') =>
  `<command-name>${name}</command-name>\n<command-message>it</command-message>\n<command-args>${words}</command-args>`

const prompts = {
  'claude-code': (text, more) => turn(1, text, more),
  codex: (text) => ({ type: 'message', role: 'user', content: [{ type: 'input_text', text }] }),
  'qwen-code': (text) => ({ type: 'user', message: { role: 'user', parts: [{ text }] } }),
  'gemini-cli': (content) => ({ id: 'a', type: 'user', content }),
  pi: (content) => ({ type: 'message', id: 'a', message: { role: 'user', content } }),
  openclaw: (content) => ({ type: 'message', id: 'a', message: { role: 'user', content } }),
  opencode: (parts) => ({ info: { role: 'user' }, parts }),
  'copilot-cli': (content, more) => ({ type: 'user.message', data: { content, ...more } }),
  cline: (content) => ({ role: 'user', content }),
  hermes: (content) => ({ role: 'user', content }),
}

describe('the readers', () => {
  it.each([
    [
      'claude-code',
      `${reminder('a')}\nFix it\n\n${reminder('b')}`,
      ['[system reminder]', 'Fix it', '[system reminder]'],
    ],
    ['claude-code', command('/goal', 'pass <all> tests'), ['/goal pass <all> tests']],
    ['claude-code', '<bash-input>ls</bash-input>', ['! ls']],
    ['claude-code', '<local-command-stdout>Bye</local-command-stdout>', ['[command output]']],
    ['claude-code', 'Base directory for this skill', ['[injected text]'], { isMeta: true }],
    ['codex', '# AGENTS.md instructions for /srv\n\nBe brief', ['[AGENTS.md instructions]']],
    ['codex', '<environment_context>\n</environment_context>', ['[environment context]']],
    ['codex', '# Context from my IDE setup:\na.ts\n## My request for Codex:\nFix it', ['[editor context]', 'Fix it']],
    ['codex', '<skill>Steps</skill>\nFix it', ['[skill]', 'Fix it']],
    ['qwen-code', `${reminder('a')}Fix it`, ['[system reminder]', 'Fix it']],
    ['gemini-cli', ['Read @a', '\n--- Content from referenced files ---'], ['Read @a', '[attached files]']],
    ['pi', '<skill name="tidy" location="/a">\nSteps\n</skill>\n\nFix it', ['[skill]', 'Fix it']],
    ['openclaw', '[Mon 2026-01-05 10:00 UTC] Fix it', ['[time and sender]', 'Fix it']],
    [
      'opencode',
      [
        { type: 'text', text: 'Fix it' },
        { type: 'text', text: 'Plan', synthetic: true },
      ],
      ['Fix it', '[injected text]'],
    ],
    ['copilot-cli', 'Go on', ['[injected text]'], { isAutopilotContinuation: true }],
    ['cline', 'Fix it\n<environment_details>a</environment_details>', ['Fix it', '[environment details]']],
    ['hermes', '[System note: You were interrupted.]\n\nFix it', ['[system note]', 'Fix it']],
  ])('of %s tell a person from their agent in %j', (agent, given, expected, more?) => {
    const message = read(agent, prompts[agent](given, more))
    expect(outline(message)).toEqual(expected)
    expect(isBoilerplate(message)).toBe(expected.every((piece) => piece.startsWith('[')))
  })

  it.each([`Why is\n${reminder('this')}\nhere?`, '<system-reminder> is <b>a</b> tag', '<div>Fix it</div>'])(
    'leave %j to the person',
    (text) => expect(read('claude-code', turn(1, text))).not.toHaveProperty('boilerplate'),
  )

  it.each([
    ['claude-code', `${command('/goal')}\nWhy is this in my log?`],
    ['claude-code', '<bash-input>ls</bash-input> is in my log. Why?'],
    ['claude-code', '<local-command-stdout>Bye</local-command-stdout>\nWho said that?'],
    ['codex', '<skill> is a tag that I want to parse'],
    ['codex', '<user_shell_command>ls</user_shell_command> is in my log. Why?'],
    ['codex', '# AGENTS.md instructions are too long\nShorten them'],
    ['copilot-cli', 'Parse this:\n<reminder>Buy pears</reminder>'],
  ])('of %s hide none of the prompt %j', (agent, text) => {
    expect(outline(read(agent, prompts[agent](text)))).toEqual([text])
  })

  it('take a system prompt for boilerplate, and an error for none', () => {
    const parts = [{ type: 'text', text: 'Words' }]
    expect(outline({ role: 'system', parts })).toEqual(['[system prompt]'])
    expect(outline({ role: 'system', parts, transcriptOnly: true })).toEqual(['Words'])
  })

  it('mark parts that stay marked when others are taken out', () => {
    const message = read(
      'claude-code',
      turn(
        1,
        ['First', reminder('a'), 'Last'].map((text) => ({ type: 'text', text })),
      ),
    )
    expect(outline(withParts(message, message.parts.slice(1)))).toEqual(['[system reminder]', 'Last'])
  })
})

describe.each(engines)('on $name', (engine) => {
  const { target } = engine

  async function synced(sessions) {
    const [root, journal] = [scratch(), await open(target())]
    for (const [id, records] of Object.entries(sessions)) write(transcriptPath(root, id), jsonl(records))
    await journal.sync(root)
    return journal
  }

  async function paged(readPage, limit) {
    const items: unknown[] = []
    let cursor: string | undefined
    do {
      const page = await readPage({ limit, cursor })
      items.push(...page.items)
      cursor = page.nextCursor
    } while (cursor)
    return items
  }

  it('finds each message once, and by its boilerplate only after all speech', async () => {
    const long = `${Array.from({ length: 900 }, (_, n) => `word${n}`).join(' ')} sandbox`
    const journal = await synced({
      [SESSION]: [
        turn(1, `${reminder('sandbox')}\nOpen the sandbox`),
        turn(2, long),
        turn(3, `${reminder('sandbox sandbox')}\nFix it`),
      ],
    })
    await journal.session('chat').append({ id: 'rules', role: 'system', content: 'sandbox' })
    for (const limit of [1, 2, 50]) {
      const hits = await paged((page) => journal.search('sandbox', page), limit)
      expect(hits.map(({ messageId }) => messageId)).toEqual([uuid(1), uuid(2), uuid(3), 'rules'])
      expect(hits[0].snippet).toBe('Open the sandbox')
    }
    expect((await journal.search('fix sandbox')).items).toMatchObject([{ messageId: uuid(3) }])
  })

  it('puts old speech above more system prompts than are ranked at once', async () => {
    const journal = await open(target())
    const rules = (from, count) =>
      Array.from({ length: count }, (_, n) => ({ id: `s${from + n}`, role: 'system', content: 'sandbox' }))
    await journal.session('chat').append([...rules(0, 1030), say('crowded', 'a sandbox')])
    await journal.session('chat').append(say('said', 'my sandbox'))
    for (const from of [2000, 3000]) await journal.session('chat').append(rules(from, 600))
    const { items } = await journal.search('sandbox', { limit: 3 })
    expect(items.map(({ messageId }) => messageId)).toEqual(['said', 'crowded', 's3599'])
  })

  it('titles a session by what was typed, or else by its first answer', async () => {
    const journal = await synced({
      [uuid(1)]: [turn(1, `${reminder('Rules')}\nFix the cart`)],
      [uuid(2)]: [turn(1, command('/clear')), turn(3, command('/goal', 'pass the tests')), turn(4, 'Done')],
      [uuid(3)]: [turn(2, 'I found three callers')],
      [uuid(5)]: [turn(1, '/mode'), turn(3, 'Add a theme')],
      [uuid(4)]: [turn(2, 'Ready'), turn(3, 'Rename it')],
    })
    const titles = await Promise.all([1, 2, 3, 4, 5].map(async (n) => (await journal.session(uuid(n)).info()).title))
    expect(titles).toEqual([
      'Fix the cart',
      '/goal pass the tests',
      'I found three callers',
      'Rename it',
      'Add a theme',
    ])
    const fork = await journal.session(uuid(1)).fork()
    expect((await fork.transcript()).items.map(spokenText)).toEqual(['Fix the cart'])
  })

  it("lists empty sessions last, by their files' dates, on any machine and after a rebuild", async () => {
    const [root, journal, other] = [scratch(), await machine(engine, 'desk'), await machine(engine, 'laptop')]
    write(transcriptPath(root), jsonl(turns(1, 2)))
    const dates = ['2026-03-01T00:00:00.000Z', '2026-02-01T00:00:00.000Z', '2025-01-01T00:00:00.000Z']
    for (const [n, date] of dates.entries())
      utimesSync(write(transcriptPath(root, uuid(n)), ''), new Date(date), new Date(date))
    await journal.sync(root)
    await journal.session(uuid(2)).update({ addTags: ['later'] })
    await journal.session('new').create()
    await pull(other, journal)
    await journal.rebuild()

    for (const one of [journal, other]) {
      for (const limit of [1, 2, 3, 50]) {
        const sessions = await paged((page) => one.sessions(page), limit)
        expect(sessions.map(({ id }) => id)).toEqual(['new', SESSION, uuid(0), uuid(1), uuid(2)])
        expect(sessions.slice(2).map(({ updatedAt }) => updatedAt)).toEqual(dates)
      }
    }
  })
})
