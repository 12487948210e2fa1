import { batch } from './batch.js'
import { openJournal, receiveJob, report } from './parent.js'

const { target, acknowledged } = receiveJob()
const journal = await openJournal(target)

// Like any careful caller, it goes on from its last acknowledgement, and so repeats the call that a kill cut off.
async function appendFrom([sessionId, first]) {
  for (let n = first; ; n++) {
    report('asked', { sessionId, n })
    const { appended, duplicates } = await journal.session(sessionId).append(batch(sessionId, n))
    report('acknowledged', { sessionId, n, appended, duplicates })
  }
}

await Promise.all(Object.entries(acknowledged).map(appendFrom))
