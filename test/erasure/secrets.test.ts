import { createHash, generateKeyPairSync } from 'node:crypto'
import { join } from 'node:path'
import { gzipSync } from 'node:zlib'
import { rules } from '@secretlint/secretlint-rule-preset-recommend'
import { describe, expect, test } from 'vitest'
import { redact } from '../../src/formats/redact.js'
import { SESSION, turn } from '../support/claude-code.js'
import { synced } from '../support/cli.js'
import { engines, open } from '../support/engines.js'
import { code, say, texts } from '../support/messages.js'
import { jsonl, write } from '../support/scratch.js'
import { syncedFolder } from '../support/synced.js'

const LETTERS = 'abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ'
const HEX = '0123456789abcdef'
const UPPER = 'ABCDEFGHIJKLMNOPQRSTUVWXYZ234567'
let draws = 0

/** Made up, and put together here so that no scanner takes this file for a leak. */
function random(length, alphabet = `${LETTERS}0123456789`) {
  const bytes = createHash('shake256', { outputLength: length }).update(String(draws++)).digest()
  return Array.from(bytes, (byte) => alphabet[byte % alphabet.length]).join('')
}
const token = () => `ghp_${random(36)}`
const base64 = (value) => Buffer.from(JSON.stringify(value)).toString('base64')
const fingerprint = (value) => createHash('sha256').update(value).digest('hex').slice(0, 12)

const PLANTED = [
  ['github', token()],
  ['github', `github_pat_${random(22)}_${random(59)}`],
  ['github', token(), '我的密钥是%请保密'],
  ['github', token(), '\x1b[32m%\x1b[0m'],
  ['github', token(), 'GITHUB_TOKEN=%'],
  ['github', token(), 'https://%:x-oauth-basic@github.com/shop/app'],
  ['github', token().slice(0, 26), 'A title with %…'],
  ['anthropic', `sk-ant-api03-${random(93)}AA`],
  ['anthropic', `sk-ant-oat01-${random(95)}`],
  ['openai', `sk-proj-${random(74)}T3BlbkFJ${random(74)}`],
  ['aws', `AKIA${random(16, UPPER)}`],
  ['aws', `${random(20)}/${random(19)}`, 'aws_secret_access_key = %'],
  ['google', `AIza${random(35)}`],
  ['stripe', `sk_live_${random(24)}`],
  ['age', `AGE-SECRET-KEY-1${random(58, UPPER)}`],
  ['jwt', `eyJ${random(33)}.eyJ${random(300)}.${random(43)}`, 'Authorization: Bearer %'],
  ['slack', `xoxb-${random(12, '0123456789')}-${random(24)}`],
  ['slack', `https://hooks.slack.com/services/T${random(8, UPPER)}/B${random(8, UPPER)}/${random(24)}`],
  ['npm', `npm_${random(36)}`, '//registry.example/:_authToken=% and more'],
  ['groq', `gsk_${random(52)}`],
  ['huggingface', `hf_${random(34, LETTERS)}`],
  ['linear', `lin_api_${random(40)}`],
  ['notion', `ntn_${random(11, '0123456789')}${random(35)}`],
  ['sendgrid', `SG.${random(22)}.${random(43)}`],
  ['shopify', `shpat_${random(32, HEX)}`],
  ['gitlab', `glpat-${random(20)}`],
  ['grafana', `glsa_${random(32)}_${random(8, HEX)}`],
  ['1password', `ops_${base64({ secretKey: random(120) })}`],
  ['hashicorp-vault', `hvs.${random(95)}`],
  ['vercel', `vcp_${random(40)}`],
  ['databricks', `dapi${random(32, HEX)}`],
  ['docker', `dckr_pat_${random(27)}`],
  ['figma', `figd_${random(40)}`],
  ['token', `sk-or-v1-${random(64, HEX)}`],
  ['token', random(32, HEX), 'curl "https://api.shop.test/v1?api_key=%&page=2"'],
  ['token', random(40), '{"client_secret": "%"}'],
  ['token', random(40), 'curl -H "Authorization: Bearer %"'],
  ['token', `${random(86)}==`, 'AccountName=shop;AccountKey=%;EndpointSuffix=shop.test'],
  ['password', 'hunter2', 'DB_PASSWORD=% make'],
  ['password', 'Tr0ub4dor&3', 'My password is %.'],
  ['password', 'correcthorsebattery', 'PGPASSWORD=% psql'],
  ['password', 'grüne-Äpfel/42', "password: '%'"],
  ['password', random(14), 'postgres://shop:%@db.shop.test/orders'],
  ['password', random(14), 'https://deploy:%@git.shop.test/app'],
]

const HARMLESS = [
  'const apiKey = await getApiKey(provider2)',
  'token = process.env.GITHUB_TOKEN',
  'function derive(password: Uint8Array, credential: X509Credential)',
  'if(r.password=null,t.at(-1)!=r.password2)',
  'export OPENAI_API_KEY=sk-...',
  `export GITHUB_TOKEN=ghp_${'x'.repeat(36)}`,
  'API_KEY=your-api-key-here-123',
  'PASSWORD="$DB_PASSWORD" TOKEN=$(cat token2.txt) SECRET={{ secrets.DEPLOY_2 }}',
  'postgres://user:password@localhost/db and postgres://postgres:postgres@db/shop',
  `${'AKIA'}IOSFODNN7EXAMPLE`,
  `{"nextPageToken": "${random(40)}", "max_tokens": 4096}`,
  '{"password": "Enter your password", "private_key": "/etc/ssl/private/shop2.pem"}',
  `DB_PASSWORD=${'*'.repeat(12)} TOKEN=[REDACTED] ghp_${'*'.repeat(36)}`,
  'The password is required. A task-management-system-overview-2024 and sk-learn-compatible-estimators.',
  `commit ${random(40, HEX)}`,
]

async function secretsIn(...contents) {
  const journal = await open(':memory:')
  await journal.session('chat').append(contents.map((content, nth) => say(`m${nth}`, content)))
  return { journal, ...(await journal.secrets()) }
}

const summary = (items) => items.map((item) => `${item.kind} ${item.fingerprint} ${item.count}`).sort()

test('finds each kind alone in a long text, exactly, and redaction masks it too', async () => {
  const filler = 'Some words. '.repeat(60)
  const contents = PLANTED.map(([, value, around = '%']) => `${filler}\n${around.replace('%', value)}\n${filler}`)
  const { items } = await secretsIn(...contents)
  expect(summary(items)).toEqual(PLANTED.map(([kind, value]) => `${kind} ${fingerprint(value)} 1`).sort())
  const redacted = (await redact(contents.filter((content) => !content.includes('\x1b')))).join()
  for (const [, value] of PLANTED) {
    expect(redacted).not.toContain(value)
    const { preview } = items.find((item) => item.fingerprint === fingerprint(value))
    expect(preview.length - 1).toBeLessThanOrEqual(value.length / 4)
  }
})

test('has a sample for each of the rules, so that a new one cannot go without a hint', () => {
  const coveredOtherwise = ['gcp', 'basicauth', 'privatekey', 'database-connection-string', 'filter-comments']
  const known = [...PLANTED.map(([kind]) => kind), ...coveredOtherwise]
  const names = rules.map(({ meta }) => meta.id.replace('@secretlint/secretlint-rule-', ''))
  expect(names.filter((name) => !known.includes(name))).toEqual([])
})

test('takes no code, placeholder or mask for a secret', async () => {
  expect((await secretsIn(...HARMLESS)).items).toEqual([])
})

test('groups a value however it is escaped, and counts it where nothing names it', async () => {
  const value = 'p/ä<ss>-W0rd'
  const asOthersEscape = JSON.stringify(value).replace('/', '\\/').replace('ä', '\\u00e4').replace('<', '\\u003c')
  const { journal } = await secretsIn(JSON.stringify(JSON.stringify({ password: value })), asOthersEscape)
  await journal.session('other').append(say('a', `Try\n${value}`))
  expect((await journal.secrets()).items).toEqual([
    { fingerprint: fingerprint(value), kind: 'password', preview: 'p/…', count: 3, sessions: ['chat', 'other'] },
  ])
})

test('takes a private key for one secret, and erases each of its lines', async () => {
  const pem = generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({ type: 'pkcs8', format: 'pem' })
  const lines = pem.trim().split('\n')
  const numbered = lines.map((line, nth) => `   ${nth + 1}\t${line}`).join('\n')
  const { journal, items } = await secretsIn(pem, numbered, JSON.stringify({ private_key: pem }))
  expect(items).toMatchObject([{ kind: 'private-key', count: 3 }])
  await journal.erase({ fingerprints: [items[0].fingerprint], yes: true })
  const left = (await texts(journal.session('chat'))).join()
  for (const line of lines.slice(1, -1)) expect(left).not.toContain(line.slice(-12))
  expect((await journal.secrets()).items).toEqual([])
})

test('counts a key once where a long file is cut through it', async () => {
  const { root, journal, save } = await syncedFolder(':memory:')
  const value = token()
  write(
    join(root, 'projects', '-srv-shop', SESSION, 'tool-results', 'a.txt'),
    `${value} and a few more words `.repeat(20_000),
  )
  await save(jsonl([turn(1)]))
  expect(summary((await journal.secrets()).items)).toEqual([`github ${fingerprint(value)} 20000`])
})

describe.each(engines)('on $name', ({ target }) => {
  test('finds a secret in every place, and none once they are erased by their fingerprints', async () => {
    const { root, journal, save } = await syncedFolder(target())
    const values = Array.from({ length: 10 }, token)
    const [earlier, side, packed, wide, title, metadata, own, chunked, deleted, rewound] = values
    const sideFile = (name, content) =>
      write(join(root, 'projects', '-srv-shop', SESSION, 'tool-results', name), content)
    sideFile('a.txt', side)
    sideFile('b.txt', gzipSync(`a ${packed}`))
    sideFile('c.txt', Buffer.from(`\ufeffa ${wide}`, 'utf16le'))
    await save(jsonl([turn(1, earlier)]))
    await save(jsonl([turn(1, 'Rewritten')]))
    const chat = journal.session('chat')
    await chat.update({ title, metadata: { note: metadata } })
    await chat.update({ title: 'Renamed' })
    await chat.record('noted', { own })
    await chat.append(say('taken-back', rewound))
    await chat.rewind({ from: 'taken-back' })
    const run = await chat.startRun()
    for (const delta of [chunked.slice(0, 25), chunked.slice(25)]) await run.write({ type: 'delta', delta })
    await run.finish()
    await journal.session('gone').append(say('a', deleted))
    await journal.session('gone').delete()

    const progress = []
    const { items } = await journal.secrets({ onProgress: ({ done, total }) => progress.push(done / total) })
    const sessionOf = (value, nth) => (nth < 4 ? SESSION : value === deleted ? 'gone' : 'chat')
    expect(Object.fromEntries(items.map((item) => [item.fingerprint, [item.count, item.sessions]]))).toEqual(
      Object.fromEntries(values.map((value, nth) => [fingerprint(value), [1, [sessionOf(value, nth)]]])),
    )
    expect(progress).toEqual(progress.toSorted((a, b) => a - b))
    expect(progress.at(-1)).toBe(1)
    expect(summary((await journal.secrets({ status: 'deleted' })).items)).toEqual([`github ${fingerprint(deleted)} 1`])
    expect((await journal.secrets({ format: 'claude-code' })).items).toHaveLength(4)
    expect((await journal.secrets({ tenant: 'nobody' })).items).toEqual([])

    const [kept, ...fingerprints] = items.map((item) => item.fingerprint)
    expect(await journal.erase({ fingerprints, yes: true })).toMatchObject({ count: 9 })
    expect((await journal.secrets()).items.map((item) => item.fingerprint)).toEqual([kept])
    await journal.erase({ fingerprints: [kept], yes: true })
    expect((await journal.secrets()).items).toEqual([])
  })
})

test('erases nothing if one fingerprint is unknown, and refuses bad options', async () => {
  const { journal, items } = await secretsIn(token())
  const fingerprints = [items[0].fingerprint, '0'.repeat(12)]
  expect(await code(journal.erase({ fingerprints, yes: true }))).toBe('invalid_input')
  expect(await code(journal.erase({ fingerprints: [], yes: true }))).toBe('invalid_input')
  expect(await code(journal.secrets({ status: 'lost' }))).toBe('invalid_input')
  expect((await journal.secrets()).items).toEqual(items)
})

test('hides a secret that is part of a session’s id', async () => {
  const journal = await open(':memory:')
  const value = token()
  await journal.session(`chat ${value}`).append(say('a'))
  expect((await journal.secrets()).items).toMatchObject([{ sessions: ['chat ***'] }])
})

test('the command lists secrets, advises rotating them, and never prints one', async () => {
  const value = token()
  const { cli } = await synced({ [SESSION]: [turn(1, `Use ${value}`)] })
  const [listed, json, mistaken] = await Promise.all([
    cli('secrets'),
    cli.json('secrets'),
    cli('erase', value, '--yes'),
  ])
  const preview = `${value.slice(0, 6)}…${value.slice(-4)}`
  expect([listed.status, json.status, mistaken.status]).toEqual([3, 3, 2])
  expect(listed.stdout).toBe(`${fingerprint(value)}  github  ${preview}  1 time in 1 session\n  ${SESSION}\n`)
  expect(listed.stderr).toContain('Rotate')
  expect(json.body).toEqual({
    items: [{ fingerprint: fingerprint(value), kind: 'github', preview, count: 1, sessions: [SESSION] }],
  })
  const erased = await cli.json('erase', fingerprint(value), '--yes')
  expect(erased.body).toMatchObject({ count: 1, sessions: [SESSION] })
  expect(JSON.stringify([listed, json, mistaken, erased])).not.toContain(value.slice(6, -4))
  expect(await cli.json('secrets')).toMatchObject({ status: 0, body: { items: [] } })
})
