import { openJournal, receiveJob, report } from './parent.js'

const { target, root, linger } = receiveJob()
// Left to boot, the work would be done where no progress can be reported.
const journal = await openJournal(target, { reconcile: false })
const { events, warnings } = await journal.sync([root], { onProgress: (progress) => report('progress', progress) })
report('synced', { events, warnings })
if (linger) setInterval(() => {}, 1000)
else await journal.close()
