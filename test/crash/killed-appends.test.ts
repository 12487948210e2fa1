import { describe, expect, test } from 'vitest'
import { answers } from '../support/answers.js'
import { engines, open } from '../support/engines.js'
import { seeded } from '../support/seeded.js'
import { sized } from '../support/soak.js'
import { succession } from './child.js'
import { batch } from './programs/batch.js'

const KILLS = sized({ quick: 5, soak: 50 })

const firstBatches = (sessionId, count) => Array.from({ length: count }, (_, n) => batch(sessionId, n))

describe.each(engines)('$name', ({ target }) => {
  test(`${KILLS} kills during appends lose, repeat and reorder nothing`, async () => {
    const draw = seeded('append kills')
    const start = succession('append-forever')
    const job = { target: target(), acknowledged: { ada: 0, bob: 0, cyd: 0 } }

    // Only the next child opens the journal after a kill, so each recovers from the last and is killed in turn.
    for (let kills = 0; kills < KILLS; kills++) {
      const child = start(job)
      await child.until('acknowledged')
      await child.killAfter(draw(0, 30))

      const acknowledgements = child.reported('acknowledged')
      expect(child.reported('asked').length, 'an append was under way').toBeGreaterThan(acknowledgements.length)
      for (const { sessionId, n, appended, duplicates } of acknowledgements) {
        expect([0, batch(sessionId, n).length], 'an append is whole or absent').toContain(appended)
        expect(appended + duplicates).toBe(batch(sessionId, n).length)
        job.acknowledged[sessionId] = n + 1
      }
    }

    const survivor = await open(job.target)
    const undisturbed = await open(target())
    for (const [sessionId, count] of Object.entries(job.acknowledged)) {
      const batches = firstBatches(sessionId, count + 1)
      const stored = (await survivor.session(sessionId).transcript()).items.map(({ raw }) => raw)
      const acknowledged = batches.slice(0, count).flat()
      // The last kill may have come between a commit and its acknowledgement.
      expect(stored).toEqual(stored.length > acknowledged.length ? batches.flat() : acknowledged)

      await survivor.session(sessionId).append(batches.at(-1))
      await Promise.all(batches.map((messages) => undisturbed.session(sessionId).append(messages)))
    }
    expect(await answers(survivor)).toEqual(await answers(undisturbed))
  })
})
