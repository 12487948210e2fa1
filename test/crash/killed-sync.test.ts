import { describe, expect, test } from 'vitest'
import { answers, digests } from '../support/answers.js'
import { engines, open } from '../support/engines.js'
import { seeded } from '../support/seeded.js'
import { agentFolder } from './agent-folder.js'
import { succession } from './child.js'

const KILLS = 50
const MOST_KILLS_PER_JOURNAL = 10

describe.each(engines)('$name', ({ target }) => {
  test(`after ${KILLS} kills during sync, each next boot ends equal to an undisturbed run`, async () => {
    const root = agentFolder()
    const undisturbed = await open(target())
    const { events } = await undisturbed.sync([root])
    const expected = await answers(undisturbed)
    expect(expected.files).toEqual(digests(root))

    const draw = seeded('sync kills')
    const start = succession('sync')

    /** Kills one sync after another, and counts those that it caught at work. */
    async function interrupt(path, times) {
      for (let kills = 0; kills < times; kills++) {
        const child = start({ target: path, root, linger: true })
        // Waiting for progress, not only for time, spreads the kills over the work on a machine of any speed.
        const share = draw(0, 70) / 100
        await child.until('progress', ({ done, total }) => done >= share * total)
        await child.killAfter(draw(0, 40))
        if (child.reported('synced').length > 0) return kills
      }
      return times
    }

    const eventsLeftToBoot = []
    for (let kills = 0; kills < KILLS; ) {
      expect(eventsLeftToBoot.length, 'most syncs last long enough to be killed').toBeLessThan(KILLS)
      const path = target()
      kills += await interrupt(path, Math.min(draw(1, MOST_KILLS_PER_JOURNAL), KILLS - kills))

      const survivor = await open(path, { reconcile: { budgetMs: 100_000 } })
      expect(survivor.boot.pending).toBe(0)
      expect(await answers(survivor)).toEqual(expected)
      eventsLeftToBoot.push(survivor.boot.events)
      await survivor.close()
    }
    const halfDone = eventsLeftToBoot.filter((left) => left > 0 && left < events - 1)
    expect(new Set(halfDone).size, 'kills left journals at different stages of the work').toBeGreaterThan(1)
  })
})
