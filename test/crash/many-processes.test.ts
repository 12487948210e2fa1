import { describe, expect, test } from 'vitest'
import { answers, everything } from '../support/answers.js'
import { engines, open } from '../support/engines.js'
import { agentFolder } from './agent-folder.js'
import { race } from './child.js'

const times = (length, make) => Array.from({ length }, (_, index) => make(index))

describe.each(engines)('$name', ({ target }) => {
  test('8 processes open one fresh journal, and all write', async () => {
    const path = target()
    const writers = times(8, (index) => `writer-${index}`)
    const messagesOf = (writer) => times(10, (n) => ({ id: `${writer}.${n}`, role: 'user', content: writer }))
    const appendsOf = (writer) =>
      messagesOf(writer).flatMap((message) => [writer, 'shared'].map((sessionId) => ({ sessionId, message })))

    await race(
      'append',
      writers.map((writer) => ({ target: path, appends: appendsOf(writer) })),
    )

    const journal = await open(path)
    const stored = async (sessionId) => (await journal.session(sessionId).transcript()).items.map(({ raw }) => raw)
    const shared = await stored('shared')
    for (const writer of writers) {
      expect(await stored(writer)).toEqual(messagesOf(writer))
      expect(shared.filter(({ content }) => content === writer)).toEqual(messagesOf(writer))
    }
    const positions = (await everything((page) => journal.events(page))).map(({ position }) => position)
    expect(positions).toEqual(times(positions.length, (index) => index + 1))
  })

  test('4 processes that sync one folder at once store it once', async () => {
    const root = agentFolder()
    const path = target()

    const children = await race(
      'sync',
      times(4, () => ({ target: path, root })),
    )

    const alone = await open(target())
    const { events } = await alone.sync([root])
    // Without reconciling, so that boot cannot make up for what the children left out.
    const together = await open(path, { reconcile: false })
    expect(await answers(together)).toEqual(await answers(alone))
    const reports = children.flatMap((child) => child.reported('synced'))
    expect(reports.reduce((sum, report) => sum + report.events, 0)).toBe(events)
  })
})
