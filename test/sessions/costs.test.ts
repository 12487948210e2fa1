import { calcPrice, waitForUpdate } from '@pydantic/genai-prices'
import { describe, expect, test } from 'vitest'
import { formatCost } from '../../src/model/cost.js'
import { timeIn } from '../../src/model/time-zone.js'
import { findListed } from '../../src/sessions/usage/listed-models.js'
import { priceList } from '../../src/sessions/usage/price-list.js'
import { engines, open } from '../support/engines.js'
import { machine, syncAll } from '../support/machines.js'
import { code, say } from '../support/messages.js'

const SONNET = 'claude-sonnet-4-5-20250929'
const NOON = '2026-01-01T12:00:00Z'
let calls = 0

const answer = (model, usage, timestamp = NOON) => ({
  role: 'assistant',
  content: `${calls++}`,
  model,
  usage,
  timestamp,
})
/** $1.50 */
const plain = (timestamp) => answer(SONNET, { input_tokens: 0, output_tokens: 100_000 }, timestamp)
const line = (id, usage = { output_tokens: 100_000 }) => ({
  type: 'assistant',
  uuid: id,
  requestId: `request-${id}`,
  timestamp: NOON,
  message: { id, role: 'assistant', model: SONNET, content: [{ type: 'text', text: id }], usage },
})
const AS_LINES = { format: 'claude-code' }
const costs = ({ groups }) => Object.fromEntries(groups.map(({ key, costUsd }) => [key, costUsd]))

describe.each(engines)('costs on $name', (engine) => {
  const { target } = engine

  test('each call has the rates of its own size and date, and cached tokens count towards its size', async () => {
    const journal = await open(target())
    const small = { input_tokens: 100_000, cache_read_input_tokens: 100_000, output_tokens: 1000 }
    const large = { ...small, input_tokens: 100_001 }
    await journal.session('small').append([answer(SONNET, small), answer(SONNET, small)])
    await journal.session('mixed').append([answer(SONNET, small), answer(SONNET, large)])
    const long = { input_tokens: 300_000, output_tokens: 0 }
    await journal.session('before').append(answer('claude-opus-4-6', long, '2026-03-12T23:59:59Z'))
    await journal.session('after').append(answer('claude-opus-4-6', long, '2026-03-13T00:00:00Z'))
    const report = await journal.usage({ by: 'session' })
    expect(costs(report)).toEqual({ small: 0.69, mixed: 1.027506, before: 3, after: 1.5 })
    expect(report).toMatchObject({ costUsd: 6.217506, unpriced: [] })
  })

  test('one-hour cache writes have their own rate', async () => {
    const journal = await open(target())
    const usage = {
      input_tokens: 0,
      cache_creation_input_tokens: 100_000,
      cache_creation: { ephemeral_5m_input_tokens: 40_000, ephemeral_1h_input_tokens: 60_000 },
    }
    await journal.session('lines').append(line('a', usage), AS_LINES)
    await journal.session('native').append(answer(SONNET, usage))
    const message = { role: 'assistant', content: [], model: SONNET, usage: { cacheWrite: 1e5, cacheWrite1h: 60_000 } }
    await journal.session('pi').append({ type: 'message', id: 'a', parentId: null, message }, { format: 'pi' })
    expect(costs(await journal.usage({ by: 'session' }))).toEqual({ lines: 0.51, native: 0.51, pi: 0.51 })
  })

  test("a session's total is not taken for one long prompt", async () => {
    const journal = await open(target())
    await journal.session('s').append({ id: 's', model: SONNET, input_tokens: 1_000_000 }, { format: 'hermes' })
    expect((await journal.usage()).costUsd).toBe(3)
  })

  test("a model without a price is named, and one's own prices come first", async () => {
    const journal = await open(target())
    const usage = { inputTokens: 1e6, outputTokens: 1e6, cacheReadTokens: 1e6, cacheWriteTokens: 1e6 }
    const idle = answer('idle', { input_tokens: 0 })
    await journal
      .session('s')
      .append([plain(), answer('Local', usage), answer('constructor', usage), answer(undefined, usage), idle])
    const left = { costUsd: 1.5, unpriced: ['Local', 'constructor', 'unknown'] }
    expect(await journal.usage()).toMatchObject({ ...left, groups: [left] })
    const prices = { local: { input: 1, output: 2, cacheRead: 0 }, [SONNET]: { input: 0, output: 1 } }
    expect(await journal.usage({ prices })).toMatchObject({ costUsd: 4.1, unpriced: ['constructor', 'unknown'] })
    for (const bad of [
      [],
      { a: 1 },
      { a: { input: 1 } },
      { a: { input: -1, output: 1 } },
      { a: { input: 1, output: 1, cached: 1 } },
    ])
      expect(await code(journal.usage({ prices: bad }))).toBe('invalid_input')
  })

  test('a call counts once across copies, forks, subagents and machines', async () => {
    const [desk, laptop] = [await machine(engine, 'desk'), await machine(engine, 'laptop')]
    const subagent = (id, cwd) => ({ cwd, parent: { id, relation: 'subagent' } })
    await desk.session('main').create({ cwd: '/srv/shop' })
    await desk.session('main').append(line('a'), AS_LINES)
    await desk.session('main').fork({ id: 'fork' })
    await laptop.session('aside').create(subagent('main', '/srv/aside'))
    await laptop.session('aside').append([line('a'), line('b')], AS_LINES)
    await laptop.session('deep').create(subagent('aside'))
    await laptop.session('deep').append(plain())
    await syncAll(desk, laptop)

    for (const journal of [desk, laptop]) {
      const [bySession, byProject] = [await journal.usage({ by: 'session' }), await journal.usage({ by: 'project' })]
      expect([bySession.costUsd, costs(bySession)]).toEqual([4.5, { main: 1.5, aside: 3, deep: 1.5 }])
      expect(costs(byProject)).toEqual({ '/srv/shop': 1.5, '/srv/aside': 1.5, unknown: 1.5 })
      const { items } = await journal.sessions({ costs: true, includeSubagents: true })
      expect(Object.fromEntries(items.map(({ id, costUsd }) => [id, costUsd]))).toEqual({
        main: 4.5,
        fork: 0,
        aside: 4.5,
        deep: 1.5,
      })
    }
    await desk.session('deep').delete()
    expect(await desk.sessionCost('main')).toEqual({ costUsd: 3, unpriced: [] })
    expect((await desk.sessions()).items[0]).not.toHaveProperty('costUsd')
  })

  test('groups by agent', async () => {
    const journal = await open(target())
    await journal.session('a').append([line('a'), line('b')], AS_LINES)
    await journal.session('b').append(plain())
    expect(costs(await journal.usage({ by: 'agent' }))).toEqual({ 'claude-code': 3, native: 1.5 })
  })

  test.each([
    ['Europe/Berlin', '2026-03-28T23:00:00Z', '2026-03-29T22:00:00Z', ['2026-03-28', '2026-03-29', '2026-03-30']],
    ['America/New_York', '2026-11-01T04:00:00Z', '2026-11-02T05:00:00Z', ['2026-10-31', '2026-11-01', '2026-11-02']],
    ['America/St_Johns', '2026-01-01T03:30:00Z', '2026-01-02T03:30:00Z', ['2025-12-31', '2026-01-01', '2026-01-02']],
    ['Asia/Kathmandu', '2026-01-31T18:15:00Z', '2026-02-01T18:15:00Z', ['2026-01-31', '2026-02-01', '2026-02-02']],
  ])('a day in %s runs from %s to %s', async (timezone, start, end, [before, day, after]) => {
    const journal = await open(target())
    const times = [start, end].flatMap((time) => [new Date(Date.parse(time) - 1).toISOString(), time])
    await journal.session('s').append(times.map(plain))
    expect(costs(await journal.usage({ timezone }))).toEqual({ [before]: 1.5, [day]: 3, [after]: 1.5 })
    expect(costs(await journal.usage({ timezone, since: day, by: 'month' }))).toEqual({ [day.slice(0, 7)]: 4.5 })
    expect(await code(journal.usage({ timezone: `${timezone}x` }))).toBe('invalid_input')
  })

  test('a project is a part of the path, in any case, and never a pattern', async () => {
    const journal = await open(target())
    const folders = ['/srv/my_shop', '/srv/my-shop', '/srv/100%', 'C:\\Users\\Éva\\Straße', '/İş']
    for (const cwd of [...folders, undefined]) {
      await journal.session(cwd ?? 'none').create({ cwd })
      await journal.session(cwd ?? 'none').append([say('m', 'walrus'), plain()])
    }
    const matches = { Y_S: [0], shop: [1, 0], '%': [2], 'users/éva\\straße': [3], İş: [4], '.*': [], "'": [], '\0': [] }
    for (const [project, indexes] of Object.entries(matches)) {
      const found = [
        (await journal.sessions({ project })).items.map(({ id }) => id).sort(),
        (await journal.search('walrus', { project })).items.map(({ sessionId }) => sessionId).sort(),
        (await journal.usage({ project, by: 'project' })).groups.map(({ key }) => key),
      ]
      expect(found, project).toEqual(Array(3).fill(indexes.map((index) => folders[index])))
    }
  })
})

test.each([
  ['claude-opus-4-1-20250805', 'anthropic claude-opus-4-1'],
  ['claude-opus-4-20250514', 'anthropic claude-opus-4-0'],
  ['claude-sonnet-4-20250514', 'anthropic claude-sonnet-4-0'],
  ['claude-sonnet-4-5@20250929', 'anthropic claude-sonnet-4-5'],
  ['claude-opus-4-6[1m]', 'anthropic claude-opus-4-6'],
  ['claude-3-5-sonnet-latest', 'anthropic claude-3-5-sonnet'],
  ['anthropic/claude-sonnet-4.5', 'anthropic claude-sonnet-4-5'],
  ['us.anthropic.claude-sonnet-4-5-20250929-v1:0', 'aws regional.anthropic.claude-sonnet-4-5-20250929-v1:0'],
  ['gemini-2.0-flash-001', 'google gemini-2.0-flash'],
  ['gpt-5.2-codex', 'openai gpt-5.2'],
  ['codex-mini-latest', 'openai codex-mini'],
  ['models/gemini-2.5-pro-preview-05-06', 'google gemini-2.5-pro'],
])('%s is priced as %s', (name, listed) => {
  const { provider, model } = findListed(name)
  expect(`${provider.id} ${model.id}`).toBe(listed)
})

test.each([
  'claude-opus-4-10',
  'claude-sonnet-4-5-turbo',
  'claude-opus-4-6-fast',
  'anthropic/claude-opus-4-10',
  'us.anthropic.claude-sonnet-4-5-20250929-v1:0-mine',
  'my-claude-v2-clone',
  'gemini-3.6-flash-lite',
  'gemini-2.5-pro-max',
  'gpt-5-nano-tuned',
  'deepseek-r1:8b',
  'ollama/gpt-5',
  'haiku',
])('%s is not priced as a model with a similar name', (name) => {
  expect(findListed(name)?.model.id).toBeUndefined()
})

test("the makers' models cost what their price library says, at any size and time", async () => {
  const list = await priceList()
  const makers = (await waitForUpdate()).filter(({ id }) =>
    ['anthropic', 'openai', 'google', 'deepseek', 'x-ai'].includes(id),
  )
  let compared = 0
  for (const { id: model } of makers.flatMap(({ models }) => models)) {
    for (const [size, time] of [
      [1000, '2025-01-01T03:00Z'],
      [50_000, '2026-06-01T20:00Z'],
      [60_000, '2026-12-01T03:00Z'],
    ]) {
      const usage = { inputTokens: size, outputTokens: 700, cacheReadTokens: 2 * size, cacheWriteTokens: 2 * size }
      const like = { model, at: Date.parse(time), count: 1, promptTokens: 5 * size, hourCacheWriteTokens: size, usage }
      const cost = list.costOf(like)
      if (cost === undefined) continue
      const cached = { cache_read_tokens: 2 * size, cache_write_tokens: 2 * size, cache_write_1h_tokens: size }
      const { name, provider } = findListed(model)
      const options = { providerId: provider.id, timestamp: new Date(time) }
      const expected = calcPrice({ input_tokens: 5 * size, output_tokens: 700, ...cached }, name, options)
      expect(cost, model).toBeCloseTo(expected.total_price, 9)
      compared++
    }
  }
  expect(compared).toBeGreaterThan(300)
})

test("a time without an offset is the zone's", () => {
  const inBerlin = (time) => new Date(timeIn('Europe/Berlin', time)).toISOString().slice(5, 16)
  const times = ['2026-07', '2026-03-29T02:30', '2026-03-29T12:00', '2026-10-25T02:30', '2026-07-01T00:00Z']
  expect(times.map(inBerlin)).toEqual(['06-30T22:00', '03-29T01:30', '03-29T10:00', '10-25T00:30', '07-01T00:00'])
})

test('a cost never looks free or whole when it is not', () => {
  const shown = [[0], [0.001], [1234.567], [0, 'a'], [2, 'a']].map(([costUsd, ...unpriced]) =>
    formatCost({ costUsd, unpriced }),
  )
  expect(shown).toEqual(['$0.00', '<$0.01', '$1,234.57', 'no price', '$2.00+'])
})
