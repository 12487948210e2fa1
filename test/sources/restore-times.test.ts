import { rmSync, statSync, utimesSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { turn, uuid } from '../support/claude-code.js'
import { engines, open } from '../support/engines.js'
import { jsonl, scratch, write } from '../support/scratch.js'

const DAY = 86_400_000
const daysOld = (path) => (Date.now() - statSync(path).mtimeMs) / DAY

describe.each(engines)('the times of restored files on $name', ({ target }) => {
  async function synced(ages) {
    const [home, journal] = [join(scratch(), '.claude'), await open(target())]
    const root = join(home, 'projects')
    const paths = ages.map((days, index) => {
      const sessionId = uuid(index + 1)
      const path = write(
        join(root, '-srv-shop', `${sessionId}.jsonl`),
        jsonl([turn(1, 'hi', { sessionId, cwd: '/srv/shop' })]),
      )
      utimesSync(path, new Date(), new Date(Date.now() - days * DAY))
      return path
    })
    await journal.sync(root)
    const wipe = () => journal.sync().then(() => rmSync(root, { recursive: true }))
    const order = (now = paths) =>
      now.toSorted((a, b) => daysOld(a) - daysOld(b)).map((path) => ages[now.indexOf(path)])
    return { home, journal, paths, wipe, order }
  }

  test('are the original ones, and never in the future', async () => {
    const { journal, paths, wipe } = await synced([3, 0.5, 28, -2])
    const times = () => paths.slice(0, 3).map((path) => Math.round(statSync(path).mtimeMs))
    const before = times()
    await wipe()
    await journal.restore({ all: true })
    for (const [index, time] of times().entries()) expect(Math.abs(time - before[index])).toBeLessThanOrEqual(1)
    expect(Math.abs(daysOld(paths[3]))).toBeLessThan(0.01)
  })

  test('spare old files from the clean-up and keep their order, however they come back', async () => {
    const ages = [90, 2, 400, 29.5, 31, 28.9, 60]
    const { journal, paths, wipe, order } = await synced(ages)
    for (const batches of [
      [[1, 2, 3, 4, 5, 6, 7]],
      [[5], [3], [1, 2], [7], [6], [4]],
      [
        [3, 4],
        [1, 2, 5, 6, 7],
      ],
    ]) {
      await wipe()
      for (const batch of batches) await journal.restore({ ids: batch.map((n) => uuid(n)) })
      expect(order()).toEqual(ages.toSorted((a, b) => a - b))
      expect(Math.max(...paths.map(daysOld))).toBeLessThan(29.6)
    }
    await journal.restore({ map: { '/srv/shop': '/srv/new' } })
    await wipe()
    await journal.restore({ all: true })
    expect(order(paths.map((path) => path.replace('-srv-shop', '-srv-new')))).toEqual(order())
  })

  test.each([
    [7, 6, ''],
    [1, 0.5, ''],
    [365, 40, ''],
    ['soon', 29, ''],
    [8, 7, '\uFEFF'],
  ])('follow a cleanupPeriodDays of %s', async (cleanupPeriodDays, expected, byteOrderMark) => {
    const { home, journal, paths, wipe } = await synced([40])
    await wipe()
    write(join(home, 'settings.json'), byteOrderMark + JSON.stringify({ cleanupPeriodDays }))
    await journal.restore({ missing: true })
    expect(daysOld(paths[0])).toBeCloseTo(expected, 2)
  })
})
