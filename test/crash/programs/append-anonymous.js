import { openJournal, receiveJob, report } from './parent.js'

const { target, writer, count } = receiveJob()
const journal = await openJournal(target)
// With no id and no key, only the journal itself can keep a retry from doubling a message.
for (let n = 0; n < count; n++) {
  await journal.session(`chat-${writer % 2}`).append({ role: 'user', content: `${writer}.${n}` })
  report('acknowledged', { n })
}
await journal.close()
