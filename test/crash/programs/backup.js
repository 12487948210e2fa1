import { openJournal, receiveJob, report } from './parent.js'

const { target, folder } = receiveJob()
const journal = await openJournal(target)
for (;;) {
  await journal.session('chat').append({ role: 'user', content: 'x'.repeat(30_000) })
  report('backed up', await journal.backup(folder))
}
