import { setTimeout as sleep } from 'node:timers/promises'
import { openJournal, receiveJob, report } from './parent.js'

const { target, writer, writers, count } = receiveJob()
const journal = await openJournal(target)
// With no id and no key, only the journal itself can keep a retry from doubling a message.
for (let n = 0; n < count; n++) {
  await journal.session(`chat-${writer % 2}`).append({ role: 'user', content: `${writer}.${n}` })
  report('acknowledged', { n })
  // None goes on until all have opened the journal, however late one of them started.
  while (n === 0 && (await journal.health()).position < writers) await sleep(20)
}
await journal.close()
