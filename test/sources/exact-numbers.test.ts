import { appendFileSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, onTestFinished, test } from 'vitest'
import { serve } from '../../src/server/index.js'
import { ask } from '../server/client.js'
import { engines, open } from '../support/engines.js'
import { webuiMessage, webuiSession } from '../support/hermes.js'
import { states, texts } from '../support/messages.js'
import { scratch, write } from '../support/scratch.js'

const [BIG, NEXT] = ['1234567890123456789', '1234567890123456790']
const line = (field, id) => `{"${field}": ${id}, "role": "user", "content": "yes"}`
const idsOf = async (session) => (await session.transcript()).items.map(({ id }) => id)
const NUMBERS = [BIG, '-9007199254740993', `1${'0'.repeat(22)}`, '0.12345678901234567890123', '1e400', '2.5E-400']
const withNumber = (value, number) => JSON.stringify(value).replaceAll('"NUMBER"', number)
const compact = (path) => readFileSync(path, 'utf8').replace(/\s*\n\s*|(?<=":) /g, '')

describe.each(engines)('$name', ({ target }) => {
  test.each(NUMBERS)('a file that is saved whole comes back with %s', async (number) => {
    const [root, to, journal] = [scratch(), scratch(), await open(target())]
    const quoted = `it said "a":${number}, \\`
    const more = { chat: 'NUMBER', list: ['NUMBER', 1], origin: { ['__proto__']: 'NUMBER', quoted } }
    const files = {
      'webui/sessions/web.json': webuiSession([webuiMessage(1, { id: 'NUMBER', content: quoted })], more),
      'webui/sessions/_index.json': [{ session_id: 'web', chat: 'NUMBER' }],
      'sessions/sessions.json': { 'agent:dm:1': { session_id: 'web', chat: 'NUMBER' } },
    }
    for (const name in files) write(join(root, name), withNumber(files[name], number))
    await journal.sync(root)
    await journal.restore({ all: true, to })
    for (const name in files) expect(compact(join(to, name))).toBe(withNumber(files[name], number))
    expect(await texts(journal.session('web'))).toEqual([quoted])
    expect((await journal.restore({ all: true })).unchanged).toHaveLength(3)
  })

  test.each(['id', 'uuid', 'message_id'])('lines whose %s differs beyond a double are two messages', async (field) => {
    const journal = await open(target())
    const path = join(scratch(), 'chat.jsonl')
    const ids = [BIG, NEXT, `-${BIG}`, `-${NEXT}`, '7']
    const lines = ids.map((id) => line(field, id))
    write(path, `${lines[0]}\n`)
    await journal.sync({ path, sessionId: 's' })
    appendFileSync(path, `${lines[1]}\n${lines[2]}${lines[3]}\n${lines[4]}\n${lines[0]}\n`)
    await journal.sync()
    expect(await idsOf(journal.session('s'))).toEqual(ids)
    await journal.rebuild()
    expect(await idsOf(journal.session('s'))).toEqual(ids)
  })

  test('so are two that are posted', async () => {
    const journal = await open(target())
    const server = await serve(journal, { port: 0 })
    onTestFinished(() => server.close())
    const post = { method: 'POST', headers: { 'content-type': 'application/json' } }
    for (const messages of [line('id', BIG), `[${line('id', NEXT)}, ${line('id', BIG)}]`])
      await ask(`${server.url}/v1/sessions/s/messages`, { ...post, body: `{"messages": ${messages}}` })
    expect(await idsOf(journal.session('s'))).toEqual([BIG, NEXT])
  })

  test('a journal that holds the rounded number takes the exact one, and no second message', async () => {
    const [root, to, journal] = [scratch(), scratch(), await open(target())]
    const saved = webuiSession([webuiMessage(1, { id: 'NUMBER', timestamp: 'NUMBER' }), webuiMessage(2)])
    for (const number of [String(Number(BIG)), BIG]) {
      write(join(root, 'sessions/web.json'), withNumber(saved, number))
      await journal.sync(root)
    }
    await journal.restore({ all: true, to })
    expect(compact(join(to, 'sessions/web.json'))).toBe(withNumber(saved, BIG))
    expect(await states(journal.session('web'))).toEqual(['1:active', '2:active'])
  })
})
