import { describe, expect, test } from 'vitest'
import { turn, turns, uuid } from '../support/claude-code.js'
import { engines } from '../support/engines.js'
import { states, texts } from '../support/messages.js'
import { jsonl } from '../support/scratch.js'
import { syncedFolder } from '../support/synced.js'

const [one, two, three] = turns(1, 3).map((record) => JSON.stringify(record))
const all = ['turn 1', 'turn 2', 'turn 3']

describe.each(engines)('damaged files on $name', ({ target }) => {
  test.each([
    ['a cut last line', `${one}\n${two}\n${three}\n${one.slice(0, 90)}`, [4]],
    ['a cut line in the middle', `${one}\n${two.slice(0, 90)}\n${two}\n${three}\n`, [2]],
    ['a line of NULs', `${one}\n\0\0\0\n${two}\n${three}\n`, [2]],
    ['NULs around records', `${one}\0\0\n\0${two}\n${three}\n\0`, [1, 2, 4]],
    ['glued records', `${one}${two}${three}\n`, [1]],
    ['a stub, a record and a stub', `${one}\n${one.slice(0, 40)}${two}${one.slice(0, 9)}\n${three}\n`, [2]],
    ['JSON that is no record', `${one}\n42\n${two}\n${'{"a":'.repeat(9000)}1${'}'.repeat(9000)}\n${three}\n`, [2, 4]],
    ['a BOM, CRLF, blank lines and no last break', `\uFEFF${one}\r\n\r\n${two}\r\n  \n${three}`, []],
    [
      'a snapshot and a lost parent',
      jsonl([
        { type: 'file-history-snapshot', messageId: uuid(1) },
        ...turns(1, 2),
        turn(3, 'turn 3', { parentUuid: uuid(9) }),
      ]),
      [],
    ],
  ])('%s costs no record, and is kept', async (_, content, lines) => {
    const { save, session, restored, path } = await syncedFolder(target())
    expect((await save(content)).warnings).toMatchObject(lines.map((line) => ({ path, line })))
    expect(await texts(session)).toEqual(all)
    expect(await restored()).toBe(content)
  })

  test('odd characters are text', async () => {
    const { save, session } = await syncedFolder(target())
    const odd = ['half \ud83d', 'a\u2028b', 'a\0b']
    await save(jsonl(odd.map((text, n) => turn(n + 1, text, { cwd: text }))))
    expect(await texts(session)).toEqual(odd)
    expect((await session.info()).title).toBe(odd[0])
  })

  test('a file that is synced in the middle of each line gives each record once', async () => {
    const { save, session, restored } = await syncedFolder(target())
    const records = [
      turn(1),
      { type: 'mode', mode: 'é' },
      { type: 'mode', mode: 'é' },
      { role: 'user', content: 'flat' },
    ]
    const bytes = Buffer.from(jsonl(records))
    for (let end = bytes.indexOf('\n'); end >= 0; end = bytes.indexOf('\n', end + 1)) {
      for (const length of [end - 3, end, end + 1]) await save(bytes.subarray(0, length))
    }
    expect((await session.records()).items).toEqual(records)
    expect(await texts(session)).toEqual(['turn 1', 'flat'])
    expect(await restored()).toBe(bytes.toString())
  })

  test('history that is written again revises in place, and is paid for once', async () => {
    const { save, session } = await syncedFolder(target())
    await save(jsonl([...turns(1, 3), turn(1), turn(2, 'revised'), turn(4)]))
    expect(await texts(session)).toEqual(['turn 1', 'revised', 'turn 3', 'turn 4'])
    expect((await session.info()).usage.outputTokens).toBe(10)
  })

  test('a stub in place of the file loses nothing', async () => {
    const { save, session, restored } = await syncedFolder(target())
    const stub = jsonl([{ type: 'ai-title', aiTitle: 'Left over' }])
    await save(jsonl(turns(1, 2)))
    expect((await save(stub)).warnings).toMatchObject([{ kind: 'rewritten', line: 1 }])
    expect(await states(session)).toEqual(['turn 1:dropped', 'turn 2:dropped'])
    expect([await restored(), await restored({ generation: 1 })]).toEqual([stub, jsonl(turns(1, 2))])
  })

  test.each([
    ['its end replaced by more', [1, 2, 4, 5], ['1:active', '2:active', '3:dropped', '4:active', '5:active']],
    ['a line taken out', [1, 3], ['1:active', '2:dropped', '3:active']],
    ['a line put in', [1, 9, 2, 3], ['1:active', '9:active', '2:active', '3:active']],
  ])('a file with %s shows in its new order', async (_, after, expected) => {
    const { save, session } = await syncedFolder(target())
    for (const version of [[1, 2, 3], after]) await save(jsonl(version.map((n) => turn(n, `${n}`))))
    expect(await states(session)).toEqual(expected)
    expect((await session.info()).messageCount).toBe(expected.length)
  })

  test('a compaction counts only while the file has it', async () => {
    const { save, session } = await syncedFolder(target())
    const boundary = { type: 'system', subtype: 'compact_boundary', uuid: uuid(50) }
    await save(jsonl([turn(1), boundary, turn(3, 'summary', { isCompactSummary: true })]))
    expect(await states(session)).toEqual(['turn 1:compacted', 'summary:active'])
    await save(jsonl([turn(1)]))
    expect(await states(session)).toEqual(['turn 1:active', 'summary:dropped'])
  })

  test('a line over the record limit is kept but not read, however it arrives', async () => {
    const { save, session, restored } = await syncedFolder(target(), { limits: { recordBytes: 1000 } })
    const content = jsonl([turn(1), turn(2, 'x'.repeat(700_000)), turn(3)])
    await save(content.slice(0, 600))
    expect((await save(content.slice(0, 400_000))).warnings).toMatchObject([{ kind: 'oversized_line', line: 2 }])
    for (const version of [content, content.replace('x"}]', 'y"}]')]) {
      await save(version)
      expect(await states(session)).toEqual(['turn 1:active', 'turn 3:active'])
      expect((await restored()) === version).toBe(true)
    }
  })
})
