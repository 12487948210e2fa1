import { randomBytes } from 'node:crypto'
import { rmSync } from 'node:fs'
import { expect, test } from 'vitest'
import { folderOfMachine, joined, say, segmentsOf, texts } from '../support/remote.js'
import { useKey } from '../support/s3.js'
import { scratch } from '../support/scratch.js'

test('a pull does not read a segment again that it has taken whole', async () => {
  await useKey()
  const place = scratch()
  const [desk, laptop] = [await joined(place, 'desk'), await joined(place, 'laptop')]
  await say(desk, 'large', randomBytes(40_000).toString('base64'))
  await desk.remote.sync()
  await laptop.remote.sync()
  await say(desk, 'small', 'One more')
  await desk.remote.sync()

  rmSync(segmentsOf(await folderOfMachine(place, 'desk'))[0])
  expect(await laptop.remote.sync()).toEqual({ pushed: 0, pulled: 1, warnings: [] })
  expect(await texts(laptop, 'small')).toEqual(['One more'])
})
