import { openJournal, receiveJob, report } from './parent.js'

const { target, role, rounds } = receiveJob()
const journal = await openJournal(target)
const session = journal.session('chat')

const steps = {
  archive: () => session.archive(),
  unarchive: () => session.unarchive(),
  append: (n) =>
    session.append({ id: `m${n}`, role: 'user', content: 'x' }).then(
      () => report('appended', { id: `m${n}` }),
      (error) => (error.code === 'session_archived' ? undefined : Promise.reject(error)),
    ),
  async read() {
    const { items } = await journal.sessions({ status: 'all' })
    report('saw', { listed: items.map(({ id }) => id), status: (await session.info())?.status })
    await new Promise((resolve) => setTimeout(resolve, 2))
  },
}
for (let n = 0; n < rounds; n++) await steps[role](n)
await journal.close()
