// The program of the child process. It says on stdout which case it begins, so that its parent can name one that never ends.

import { mkdirSync, readFileSync, rmSync, writeSync } from 'node:fs'
import { join } from 'node:path'
import { Worker } from 'node:worker_threads'
import { enterScratchHome } from '../../scripts/scratch-home.js'
import { chanceFor } from './chance.js'
import { backup, remote, segments } from './targets/backups.js'
import { pages, salvaging, wal } from './targets/database-files.js'
import { readers, splitter } from './targets/records.js'
import { settings } from './targets/settings.js'
import { stores } from './targets/stores.js'

const TARGETS = { splitter, readers, stores, settings, pages, wal, salvaging, segments, backup, remote }
/** Of the processor's time, which a busy machine does not stretch. Few inputs are over a megabyte. */
const MOST_SECONDS = 5
/** The heap's limit does not count buffers. */
const MOST_RESIDENT_KIB = 768 * 1024

const { target, seed, folder, home, first, cases, seconds } = JSON.parse(process.argv[2])
enterScratchHome(home)
// A loop that allocates buffers would fill the machine before its case ends. The suites' cases are known not to.
if (seconds > 0) {
  const watch = `setInterval(() => {
    if (process.memoryUsage.rss() / 1024 < ${MOST_RESIDENT_KIB}) return
    require('node:fs').writeSync(2, 'It took over ${MOST_RESIDENT_KIB} KiB. ')
    process.kill(process.pid, 'SIGKILL')
  }, 100)`
  new Worker(watch, { eval: true }).unref()
}
const run = await TARGETS[target]({ folder, words: JSON.parse(readFileSync(join(folder, 'words.json'), 'utf8')) })
const end = performance.now() + seconds * 1000

for (let index = first; index < first + cases || performance.now() < end; index++) {
  writeSync(1, `${index}\n`)
  rmSync(home, { recursive: true, force: true })
  mkdirSync(home)
  const before = process.cpuUsage()
  try {
    await run(chanceFor(`${seed} ${target} ${index}`), home, index)
    const spent = process.cpuUsage(before).user / 1e6
    if (spent > MOST_SECONDS) throw new Error(`It took ${spent} s.`)
  } catch (error) {
    writeSync(
      2,
      `Case ${index}: ${String(error?.stack ?? error)
        .replace(/(.{300}).+/g, '$1…')
        .slice(0, 2500)}\n`,
    )
  }
  const { maxRSS } = process.resourceUsage()
  if (maxRSS > MOST_RESIDENT_KIB) throw new Error(`It took ${maxRSS} KiB.`)
}
