import { appendFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect, it } from 'vitest'
import { SESSION, turn, turns, uuid } from '../support/claude-code.js'
import { jsonl, scratch, write } from '../support/scratch.js'
import { eventually, inBrowsers, isInView, openViewer, syncedJournal } from './browser.js'

const blocks = (n, content, more?) => turn(n, '', { message: { ...turn(n).message, content }, ...more })
const call = (id, name, input) => ({ type: 'tool_use', id, name, input })
const result = (id, content) => ({ type: 'tool_result', tool_use_id: id, content })
const message = (page, n) => page.locator(`[data-id="${uuid(n)}"]`)
const focused = (page) => page.locator(':focus')

inBrowsers('a transcript', () => {
  it('keeps a prompt’s characters, and shows queued prompts, errors and rewound turns as such', async () => {
    const typed = '--- a/x\n+++ b/x\n- old\n+ new\n\n    src/**/*.ts and __init__.py, \\* &amp; `tick`\n# no heading'
    const attachment = { type: 'queued_command', prompt: 'And the docs', commandMode: 'prompt' }
    const { path } = await syncedJournal({
      [SESSION]: [
        turn(1, typed),
        turn(2, '**Done**'),
        turn(3, 'Taken back'),
        turn(4),
        turn(5, 'Instead', { parentUuid: uuid(2) }),
        turn(6),
        turn(7, '', { type: 'attachment', message: undefined, attachment }),
        turn(8, 'API Error: 529 *Overloaded*', { isApiErrorMessage: true }),
      ],
    })
    const { page } = await openViewer(path, `sessions/${SESSION}`)
    expect(await message(page, 1).locator('.prose').innerText()).toBe(typed)
    expect(await message(page, 2).locator('strong').innerText()).toBe('Done')
    const badges = (n) => message(page, n).locator('.badge').allInnerTexts()
    expect(await Promise.all([3, 4, 5, 7, 8].map(badges))).toEqual([
      ['rewound'],
      ['rewound'],
      [],
      ['queued'],
      ['error', 'not sent to the model'],
    ])
  })

  it('opens a hit at its marked word, wherever that is', async () => {
    const filler = 'filler line\n\n'.repeat(900)
    const { path } = await syncedJournal({
      [SESSION]: [
        turn(1, `${filler}Meet in Zürich, not in Zurichberg`),
        turn(2, 'A **retry** timeout\n\n```js\nconst parseHeader = 1\n```\n\n[here](https://example.com/hidden)'),
        turn(3, `<system-reminder>\n${filler}Mind the walrus\n</system-reminder>\nGo on`),
        blocks(4, [
          { type: 'thinking', thinking: 'Perhaps a narwhal' },
          call('t1', 'Grep', { edits: [{ text: 'one\nnarwhal' }] }),
        ]),
        blocks(5, [result('t1', `${'line\n'.repeat(400)}\u001b[31m otter\u001b[0m`)]),
        ...turns(6, 40),
      ],
    })
    const { page } = await openViewer(path, `sessions/${SESSION}`)
    const hits = [
      [1, 'zurich', ['Zürich']],
      [2, '"retry timeout"', ['retry', ' timeout']],
      [2, 'hidden', ['hidden']],
      [3, 'walrus', ['walrus']],
      [4, 'narwhal', ['narwhal', 'narwhal']],
      [4, 'grep', ['Grep']],
      [5, 'otter', ['otter']],
      [2, 'header', ['parseHeader']],
    ]
    const marks = page.locator('.linked mark')
    for (const [n, q, words] of hits) {
      await page.evaluate(
        (hash) => location.assign(hash),
        `#/sessions/${SESSION}?${new URLSearchParams({ q, message: uuid(n) })}`,
      )
      await eventually(() => marks.allTextContents()).toEqual(words)
      await eventually(() => isInView(marks.first())).toBe(true)
    }
    await page.locator('.linked .hljs-keyword').waitFor()
    expect(await marks.allTextContents()).toEqual(['parseHeader'])
  })

  it('says that it stopped following when a fold is opened, and follows again', async () => {
    const thinking = blocks(40, [{ type: 'thinking', thinking: 'Hm\n\n'.repeat(60) }])
    const { journal, path, files } = await syncedJournal({ [SESSION]: [...turns(1, 39), thinking] })
    const { page } = await openViewer(path, `sessions/${SESSION}`)
    const notice = page.getByRole('button', { name: /Stopped following/ })
    async function grow(from, to) {
      appendFileSync(files[0], jsonl(turns(from, to)))
      await journal.sync()
      await message(page, to).waitFor()
    }
    await page.locator('summary').click()
    await page.locator('.fold-content').waitFor()
    expect(await notice.count()).toBe(0)
    await grow(41, 42)
    await notice.waitFor()
    expect(await isInView(page.locator('summary'))).toBe(true)
    await notice.click()
    await notice.waitFor({ state: 'detached' })
    await grow(43, 60)
    await eventually(() => isInView(message(page, 60))).toBe(true)
    expect(await notice.count()).toBe(0)
  })

  it('tabs on from what is in view, also after paging and when a control goes away', async () => {
    const { path } = await syncedJournal({
      [SESSION]: [...turns(1, 149), turn(150, 'long '.repeat(1700)), ...turns(151, 170)],
    })
    const { page } = await openViewer(path, `sessions/${SESSION}`)
    const scroller = page.locator('.scroller')
    const top = () => scroller.evaluate((element) => element.scrollTop)
    async function expectTabToStay() {
      const before = await top()
      await page.keyboard.press('Tab')
      expect(await scroller.locator(':focus').count()).toBe(1)
      expect(await isInView(focused(page))).toBe(true)
      expect(Math.abs((await top()) - before)).toBeLessThan(400)
    }
    await eventually(() => isInView(message(page, 170))).toBe(true)
    await expectTabToStay()
    await expectTabToStay()

    await page.getByText('Show more').press('Enter')
    await eventually(() => focused(page).getAttribute('class')).toBe('scroller')
    await expectTabToStay()

    await page.getByText('Earlier messages').focus()
    await message(page, 1).waitFor()
    await expectTabToStay()
  })

  it('folds Codex’s instructions, and links each subagent at its call', async () => {
    const id = (n) => `019e286b-d32b-7240-b709-00000000000${n}`
    const line = (type, payload) => ({ timestamp: '2026-01-01T00:00:00.000Z', type, payload })
    const item = (payload) => line('response_item', payload)
    const said = (role, text) => item({ type: 'message', role, content: [{ type: 'input_text', text }] })
    const spawn = (n, text) => [
      item({
        type: 'function_call',
        name: 'spawn_agent',
        call_id: `c${n}`,
        arguments: JSON.stringify({ message: text }),
      }),
      item({ type: 'function_call_output', call_id: `c${n}`, output: JSON.stringify({ agent_id: id(n) }) }),
    ]
    const root = scratch()
    const rollout = (n, header, lines) =>
      write(
        join(root, `rollout-2026-01-01T00-00-00-${id(n)}.jsonl`),
        jsonl([line('session_meta', { id: id(n), ...header }), ...lines]),
      )
    rollout(1, {}, [
      said('developer', 'Pages of rules'),
      said('user', '# AGENTS.md instructions for /srv\n\n<INSTRUCTIONS>\nMore rules\n</INSTRUCTIONS>'),
      said('user', 'Split the work'),
      ...spawn(2, 'Read the cart'),
      ...spawn(3, 'Read the till'),
    ])
    for (const n of [2, 3]) rollout(n, { parent_thread_id: id(1) }, [said('assistant', `Report ${n}`)])
    const prompt = 'Look through all of the tests'
    const { journal, path, files } = await syncedJournal({
      [SESSION]: [
        turn(1),
        blocks(2, [
          call('t1', 'Bash', { command: 'ls' }),
          call('t2', 'Agent', { description: 'Survey tests', prompt }),
        ]),
      ],
    })
    write(
      join(dirname(files[0]), SESSION, 'subagents/agent-7acd123.jsonl'),
      jsonl([turn(1, prompt, { isSidechain: true })]),
    )
    await journal.sync([root, dirname(files[0])])

    const { page } = await openViewer(path, `sessions/${id(1)}`)
    const links = () => page.locator('.fold + .subagent').allTextContents()
    await eventually(links).toEqual(['Subagent: Read the cart', 'Subagent: Read the till'])
    expect(await page.locator('.prose').allInnerTexts()).toEqual(['Split the work'])
    expect(await page.locator('summary .boilerplate').count()).toBe(2)
    await page.locator('.subagent').last().click()
    await page.getByText('Report 3').last().waitFor()

    await page.evaluate((hash) => location.assign(hash), `#/sessions/${SESSION}`)
    await eventually(links).toEqual(['Subagent: Survey tests'])
    expect(await page.locator('.fold:has(+ .subagent) b').innerText()).toBe('Agent')
  })
})
