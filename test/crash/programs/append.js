import { openJournal, receiveJob } from './parent.js'

const { target, appends } = receiveJob()
const journal = await openJournal(target)
for (const { sessionId, message } of appends) await journal.session(sessionId).append(message)
await journal.close()
