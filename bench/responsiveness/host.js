import { equal, ok } from 'node:assert/strict'
import { monitorEventLoopDelay } from 'node:perf_hooks'
import { setTimeout as sleep } from 'node:timers/promises'
import { openJournal } from '../../dist/index.js'

// A process of its own, so that the garbage of other rows is not collected in its time.
const [file, work, root, sources] = process.argv.slice(2)
const journal = await openJournal(file)

const audit = async (options) => equal((await journal.audit(options)).summary.unsafeToRepair, 0)
const WORK = {
  sync: async () => equal((await journal.sync([root])).changed, Number(sources)),
  rebuild: async () => ok((await journal.rebuild()).events > 0),
  audit: () => audit({}),
  'deep audit': () => audit({ deep: true }),
}

const delays = monitorEventLoopDelay({ resolution: 1 })
delays.enable()
// The monitor sees a hold only between two of its ticks.
await sleep(5)
await WORK[work]()
await journal.close()
await sleep(5)
console.log(delays.max / 1e6)
