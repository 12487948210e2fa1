import { join } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'
import { buildSync } from 'esbuild'
import { describe, expect, inject, test } from 'vitest'
import { transcriptPath, turn, uuid } from '../support/claude-code.js'
import { outcomeOf, startNode } from '../support/cli.js'
import { engines, open } from '../support/engines.js'
import { echo, echoed, MASK, SECRET, traces } from '../support/masks.js'
import { say, texts } from '../support/messages.js'
import { joined } from '../support/remote.js'
import { useKey } from '../support/s3.js'
import { jsonl, scratch, write } from '../support/scratch.js'

const PROGRAM = fileURLToPath(new URL('programs/erase.js', import.meta.url))
/** More than one commit replaces. */
const MESSAGES = 210
/** The first three transactions are the plan and the replacements. */
const STRIDE = 2

// The package does not export the log, through which the child reaches the engine.
const library = join(inject('dist'), `with-log-${process.pid}.js`)
buildSync({
  stdin: { contents: `export * from './src/index.ts'; export { Log } from './src/log/log.ts'`, resolveDir: '.' },
  outfile: library,
  bundle: true,
  format: 'esm',
  platform: 'node',
  external: ['better-sqlite3', 'pg', 'chokidar', '@secretlint/*'],
})

/** Says whether it was killed. */
async function erase(target, nth, job = { text: SECRET }) {
  const child = startNode([PROGRAM, pathToFileURL(library).href], { stdio: 'pipe' })
  child.stdin.end(JSON.stringify({ target, nth, ...job }))
  const { status, stderr } = await outcomeOf(child)
  expect([stderr, child.signalCode ?? status]).toEqual(['', expect.toBeOneOf(['SIGKILL', 0])])
  return status !== 0
}

const faults = async (journal) =>
  (await journal.audit({ deep: true })).items.filter(({ category }) => category === 'unsafe_to_repair')

describe.each(engines)('on $name', ({ target }) => {
  test('a kill at any step of an erasure leaves a journal that verifies, and the next boot finishes it', async () => {
    let kills = 0
    for (let nth = 1; ; nth += STRIDE) {
      const place = target()
      const first = await open(place, { projections: [echo] })
      await first.session('s0').update({ addTags: [SECRET], metadata: { note: SECRET } })
      await Promise.all(
        Array.from({ length: MESSAGES }, (_, n) => first.session(`s${n % 2}`).append(say(`m${n}`, `pear ${SECRET}`))),
      )
      const rows = JSON.stringify(await echoed(first))
      await first.close()
      if (!(await erase(place, nth))) break
      kills++

      const reader = await open(place, { readOnly: true })
      expect([nth, await faults(reader)]).toEqual([nth, []])
      await reader.close()
      // This boot does not define the projection either.
      await (await open(place, { reconcile: false })).close()
      // Before its plan is committed, nothing has happened.
      const shown = nth === 1 ? SECRET : MASK
      if (nth > 1) expect([nth, await traces(place)]).toEqual([nth, []])
      const journal = await open(place, { projections: [echo] })
      expect(await texts(journal.session('s1'))).toEqual(Array(MESSAGES / 2).fill(`pear ${shown}`))
      expect(JSON.stringify(await echoed(journal))).toBe(rows.replaceAll(SECRET, shown))
      expect((await journal.search(SECRET)).items.length > 0).toBe(nth === 1)
      expect([nth, (await journal.audit({ deep: true })).items]).toEqual([nth, []])
      await journal.close()
    }
    expect(kills).toBeGreaterThan(10 / STRIDE)
  }, 180_000)

  test("after a kill in a sync that pulls an erasure, the next one masks this machine's copy too", async () => {
    await useKey()
    const [remote, place, root] = [scratch(), target(), scratch()]
    const laptop = await joined(remote, 'laptop', { target })
    const desk = await joined(remote, 'desk', { target: () => place })
    let kills = 0
    for (let nth = 2, wasKilled = true; wasKilled; nth += 4 * STRIDE) {
      const [sessionId, text] = [uuid(nth), `${SECRET}${nth}x`]
      write(transcriptPath(root, sessionId), jsonl([turn(1, text, { sessionId })]))
      for (const journal of [desk, laptop]) await journal.sync(root)
      await laptop.erase({ text, yes: true })
      await laptop.remote.sync()

      wasKilled = await erase(place, nth, {})
      if (wasKilled) kills++

      expect([nth, (await desk.remote.sync()).warnings]).toEqual([nth, []])
      expect([nth, await traces(place, text)]).toEqual([nth, []])
      expect(await texts(desk.session(sessionId))).toEqual(['*'.repeat(text.length)])
    }
    expect((await desk.audit({ deep: true, backup: remote })).items).toEqual([])
    expect(kills).toBeGreaterThan(1)
  }, 180_000)
})
