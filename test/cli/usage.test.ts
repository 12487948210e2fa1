import { cpSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { served } from '../server/client.js'
import { SESSION, turns } from '../support/claude-code.js'
import { cliFor, synced } from '../support/cli.js'
import { engines } from '../support/engines.js'
import { scratch, write } from '../support/scratch.js'

const pricesFile = (content) => {
  const path = join(scratch(), 'prices.json')
  write(path, content)
  return path
}

test('usage takes a prices file as Windows and editors save it, a zone, an agent and a project', async () => {
  const { cli } = await synced({ [SESSION]: turns(1, 4) })
  const text = '\ufeff// Agreed in May\r\n{ "Model-A": { "input": 50000, "output": 100000, }, }\r\n'
  const flags = ['--prices', pricesFile(Buffer.from(text, 'utf16le')), '--timezone', 'America/St_Johns']
  expect((await cli('usage', ...flags, '--agent', 'claude-code', '--project', 'SHO')).stdout.split('\n')).toEqual([
    'DAY (America/St_Johns)  INPUT  OUTPUT  CACHE READ  CACHE WRITE   COST',
    '2025-12-31                 20      10           0            0  $2.00',
    'Total                      20      10           0            0  $2.00',
    '',
    'US dollars at your prices, or else at API list prices. Your bill may differ.',
    '',
  ])
  expect((await cli.json('usage', '--agent', 'codex')).body).toMatchObject({ costUsd: 0, unpriced: [], groups: [] })
})

test('usage says what is wrong with a prices file or a zone', async () => {
  const { cli } = await synced({ [SESSION]: turns(1, 2) })
  for (const [flag, value, message] of [
    ['--prices', pricesFile('model,input'), /prices\.json\. It is not JSON/],
    ['--prices', pricesFile('{"m": {"input": "$3", "output": 1}}'), /"input" of "m" must be a number.* is "\$3"/],
    ['--prices', pricesFile('{"m": {"input": 3}}'), /"output" of "m" .* is missing/],
    ['--prices', pricesFile('{"m": {"input": 3, "output": 1}, "M": {"input": 4, "output": 1}}'), /"M" twice/],
    ['--prices', join(scratch(), 'absent.json'), /absent\.json.*no such file/],
    ['--timezone', 'Berlin', /such as Europe\/Berlin/],
  ])
    expect(await cli('usage', flag, value)).toMatchObject({ status: 2, stderr: expect.stringMatching(message) })
})

test('usage and list say that the costs of a format 1 journal are rough, until a sync', async () => {
  const path = join(scratch(), 'journal.db')
  cpSync('test/fixtures/format-1/journal.db', path)
  const cli = cliFor(path)
  for (const command of ['usage', 'list']) expect((await cli(command)).stderr).toMatch(/Costs are rough.* sync/)
  await cli('sync', scratch())
  for (const command of ['usage', 'list']) expect((await cli(command)).stderr).toBe('')
})

test('usage, list and search name the agents when given a name that none has', async () => {
  const { cli } = await synced({ [SESSION]: turns(1, 2) })
  for (const command of [['usage'], ['list'], ['search', 'turn']])
    expect(await cli(...command, '--agent', 'claude')).toMatchObject({
      status: 0,
      stderr: expect.stringMatching(/The agents are: .*claude-code/),
    })
  expect((await cli('list', '--agent', 'codex')).stderr).toBe('No sessions match.\n')
})

test.each(engines)('the HTTP API gives the same costs on $name', async ({ target }) => {
  const { journal, api } = await served(target())
  await journal.session('a').create({ cwd: '/srv/shop' })
  const answer = { role: 'assistant', content: 'Done', timestamp: '2026-01-31T20:00:00Z' }
  await journal.session('a').append(answer, { model: 'claude-sonnet-4-5', usage: { outputTokens: 100_000 } })
  const cost = { costUsd: 1.5, unpriced: [] }
  const report = await api.ok('GET', '/v1/usage?by=month&timezone=Asia/Kolkata&project=shop')
  expect(report).toMatchObject({ ...cost, groups: [{ key: '2026-02', ...cost }] })
  expect((await api.ok('GET', '/v1/sessions?costs=true')).items).toMatchObject([cost])
  expect(await api.ok('GET', '/v1/sessions/a?costs=true')).toMatchObject(cost)
  await expect(api.ok('GET', '/v1/usage?timezone=Mars')).rejects.toThrow(/time zone|400/)
})
