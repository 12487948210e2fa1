import { test } from 'vitest'
import { describeS3, useKey, useProxyTo } from '../support/s3.js'
import { SEED } from '../support/seeded.js'
import { sized } from '../support/soak.js'
import { stepsOf } from './simulation/steps.js'
import { World } from './simulation/world.js'

const runs = (count) => Array.from({ length: count }, (_, index) => index + 1)

async function simulate(run, bucket?) {
  const world = new World({ key: await useKey(), bucket })
  try {
    await world.run(stepsOf(run, sized({ quick: 30, soak: 80 })))
  } catch (cause) {
    throw new Error(`Run ${run} of TEST_SEED=${SEED} failed after:\n${world.story.join('\n')}`, { cause })
  }
}

test.each(runs(sized({ quick: 2, soak: 3 })))('machines that share a synced drive end alike, run %i', (run) =>
  simulate(run),
)

describeS3(
  (server) =>
    test('machines that share a bucket end alike', async () => {
      const proxy = await useProxyTo(server)
      await simulate(0, { place: server.place(), endpoint: process.env.AWS_ENDPOINT_URL, proxy })
    }),
  ['rclone'],
)
