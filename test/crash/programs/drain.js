import { openJournal, receiveJob, report } from './parent.js'

const journal = await openJournal(receiveJob().target)
report('draining')
while ((await journal.outbox.drain())[0].waiting.sessions > 0);
await journal.close()
