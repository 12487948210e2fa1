import { createHash } from 'node:crypto'
import { describe, expect, test } from 'vitest'
import { APIS, expectAccepted } from '../support/api-rules.js'
import { answer, ask, reply } from '../support/dialects.js'
import { engines, open } from '../support/engines.js'
import { code, say } from '../support/messages.js'
import { seeded } from '../support/seeded.js'
import { sized } from '../support/soak.js'

const idsOf = (messages) => messages.map(({ id }) => id)
const each = () => 10
const chat = (turns) => Array.from({ length: turns }, (_, n) => [say(`q${n}`), reply(`a${n}`)]).flat()

/** As Anthropic signs thinking: over all that came before, other than earlier thinking, of which the oldest may go. */
const isThinking = ({ type }) => type === 'thinking'
function signatureFor(messages) {
  const blocks = messages.flatMap(({ content }) => (Array.isArray(content) ? content : { type: 'text', text: content }))
  const prefix = JSON.stringify(blocks.filter((block) => !isThinking(block)))
  return createHash('sha256').update(prefix).digest('hex')
}

describe.each(engines)('$name', ({ target }) => {
  async function sessionOf(records) {
    const session = (await open(target())).session('s')
    await session.append(records)
    return session
  }

  test('what fits exactly stays whole, and one token less frees a third of the room', async () => {
    const session = await sessionOf([{ id: 's', role: 'system', content: 'Be brief.' }, ...chat(6)])
    expect(await session.context({ maxTokens: 130, countTokens: each })).toEqual(await session.context())
    expect(idsOf(await session.context({ maxTokens: 129, countTokens: each }))).toEqual([
      's',
      ...idsOf(chat(6).slice(6)),
    ])
  })

  test.each([
    ['text', { summary: 'So far' }, 1],
    ["the assistant's", { summary: reply('so-far') }, 1],
    ['two messages, with turns kept', { summary: [say('so'), reply('far')], keepFrom: 'q1' }, 2],
  ])('a summary that is %s stays', async (_, options, length) => {
    const session = await sessionOf(chat(2))
    await session.compact(options)
    const summary = idsOf(await session.context()).slice(0, length)
    await session.append(chat(9).slice(4))
    const budget = { maxTokens: 45, countTokens: each }
    expect(idsOf(await session.context(budget))).toEqual([...summary, 'q8', 'a8'])
    expect(idsOf((await session.resume(budget)).messages)).toEqual([...summary, 'q8', 'a8'])
  })

  test('a turn that is too large fails only while it is the newest', async () => {
    const session = await sessionOf([...chat(1), say('long', 'word '.repeat(500))])
    for (const read of ['context', 'resume']) {
      await expect(session[read]({ maxTokens: 100 })).rejects.toMatchObject({
        code: 'limit_exceeded',
        message: expect.stringMatching(/newest turn takes 50\d tokens.*\(100\)/),
      })
    }
    await session.append(say('short'))
    expect(idsOf(await session.context({ maxTokens: 100 }))).toEqual(['short'])
  })

  test('a late result goes with its call, and the status is that of the whole context', async () => {
    const session = await sessionOf([say('u'), ask('a', 'c', 'd'), say('v'), answer('late', 'c'), reply('b')])
    const budget = { maxTokens: 40, countTokens: each }
    expect(idsOf(await session.context(budget))).toEqual(['v', 'b'])
    expect(await session.resume(budget)).toMatchObject({
      status: 'degraded_history',
      messages: [{ id: 'v' }, { id: 'b' }],
      repairs: [{ kind: 'missing_tool_result', messageId: 'a' }],
    })
  })

  test('the estimate counts a file the same whatever its size, and long text in full', async () => {
    const data = 'iVBORw0KGgoA'.repeat(50_000)
    const image = { type: 'image', source: { type: 'base64', media_type: 'image/png', data } }
    const session = await sessionOf([say('u', [image]), ask('a', 'c'), answer('r', 'c', [image, image])])
    expect(await session.context({ maxTokens: 5000 })).toHaveLength(3)
    expect(await code(session.context({ maxTokens: 4000 }))).toBe('limit_exceeded')
    await session.append(say('v', 'word '.repeat(100_000)))
    expect(await session.context({ maxTokens: 102_000 })).toHaveLength(1)
    expect(await code(session.context({ maxTokens: 98_000 }))).toBe('limit_exceeded')
  })

  test.each([
    ['input', (file) => [reply('a', [{ type: 'tool_use', id: 'c', name: 'run', input: { file } }]), answer('r', 'c')]],
    ['output', (file) => [ask('a', 'c'), answer('r', 'c', { file })]],
  ])("base64 in a tool's %s counts as the text that it is sent as", async (_, recordsWith) => {
    const file = 'iVBORw0KGgoA'.repeat(50_000)
    const session = await sessionOf([say('u'), ...recordsWith(file)])
    expect(JSON.stringify(await session.context({ as: 'openai' })).includes(`\\"${file}\\"`)).toBe(true)
    expect(await code(session.context({ maxTokens: 50_000 }))).toBe('limit_exceeded')
  })

  test('a bad budget is refused, and a counter cannot change the session', async () => {
    const session = await sessionOf(chat(1))
    const counters = [7, () => -1, () => Number.NaN, async () => 1, () => JSON.parse('')]
    for (const options of [0, 1.5, '9'].map((maxTokens) => ({ maxTokens })))
      expect(await code(session.context(options))).toBe('invalid_input')
    for (const countTokens of counters)
      expect(await code(session.resume({ maxTokens: 9, countTokens }))).toBe('invalid_input')
    await session.context({ maxTokens: 9, countTokens: (message) => message.parts.splice(0).length })
    expect(await session.context({ as: 'openai' })).toMatchObject([{ content: 'q0' }, { content: 'a0' }])
  })

  test('as any chat grows, it fits, keeps its pairs, cuts seldom, and sends only thinking that holds', async () => {
    const draw = seeded('token budget')
    const countTokens = ({ parts }) => JSON.stringify(parts).length
    const sum = (messages) => messages.reduce((total, message) => total + countTokens(message), 0)
    const journal = await open(target())
    const seen = { cuts: 0, thinkingAfterCut: 0 }
    for (let round = 0; round < sized({ quick: 1, soak: 2 }); round++) {
      const session = journal.session()
      const budget = { maxTokens: draw(3500, 5000), countTokens }
      const text = () => 'x'.repeat(draw(1, 150))
      let [count, start, sizeAtCut] = [0, undefined, 0]
      let before = []
      const add = (record) => session.append({ ...record, id: `m${count++}` })

      async function request() {
        const { messages } = await session.resume(budget)
        const all = (await session.resume()).messages
        expect(sum(messages)).toBeLessThanOrEqual(budget.maxTokens)
        expect(idsOf(messages)).toEqual(['m0', ...idsOf(all.slice(1 - messages.length))])
        expect(messages[1].role).toBe('user')
        const calls = messages.flatMap(({ parts }) => parts).filter(({ type }) => type === 'tool_call').length
        const as = APIS[draw(0, APIS.length - 1)]
        expect(expectAccepted(as, await session.context({ as, ...budget }))).toBe(calls)

        const sent = await session.context({ as: 'anthropic', ...budget })
        for (const [index, { content }] of sent.entries()) {
          for (const { signature } of [content].flat().filter(isThinking)) {
            expect(signature).toBe(signatureFor(sent.slice(0, index)))
            if (messages.length < all.length) seen.thinkingAfterCut++
          }
        }
        if (start !== undefined && messages[1].id !== start) {
          // A third of the room, less what had been added between the cut and the request that first showed it.
          expect(sum(all) - sizeAtCut).toBeGreaterThan(budget.maxTokens / 5)
          sizeAtCut = sum(all)
          seen.cuts++
        } else expect(idsOf(messages.slice(0, before.length))).toEqual(before)
        start = messages[1].id
        before = idsOf(messages)
        return { type: 'thinking', thinking: 'Hm', signature: signatureFor(sent) }
      }

      await add({ role: 'system', content: 'Be brief.' })
      for (let turn = 0; turn < 20; turn++) {
        await add({ role: 'user', content: text() })
        for (let steps = draw(0, 2); steps > 0; steps--) {
          const callId = `c${count}`
          await add(reply('', [await request(), ...ask('', callId).content]))
          if (draw(0, 9) > 0) await add(answer('', callId, text()))
        }
        await add(reply('', [await request(), { type: 'text', text: text() }], { partial: draw(0, 9) === 0 }))
      }
    }
    expect(seen.cuts).toBeGreaterThan(2)
    expect(seen.thinkingAfterCut).toBeGreaterThan(2)
  })
})
