import { openJournal, receiveJob, report } from './parent.js'

const journal = await openJournal(receiveJob().target)
await journal.rebuild({
  onProgress({ done }) {
    if (done === 0) return
    report('midway')
    process.kill(process.pid, 'SIGSTOP')
  },
})
