import { Cluster, findProgram } from '../../scripts/postgres-cluster.js'
import { againstBare } from '../against-bare.js'
import { barePostgres } from '../stores/bare-postgres.js'
import { journalOnPostgres } from '../stores/journal.js'
import { appending } from '../workloads.js'

const ROUNDS = 5
const ROWS = [
  { name: 'PostgreSQL: awaited single appends, speed against bare', sessions: 1, messages: 1000, atLeast: 0.3 },
  {
    name: 'PostgreSQL: 64 sessions at once, speed against bare commits of 64',
    sessions: 64,
    messages: 3200,
    atLeast: 0.4,
  },
]

export async function* measure(transcripts) {
  if (!findProgram('initdb')) return console.error('PostgreSQL is not installed, so its rows are skipped.')
  const cluster = await Cluster.start()
  try {
    const stores = { journal: journalOnPostgres(cluster.url), bare: barePostgres(cluster.url) }
    for (const { sessions, messages, ...row } of ROWS) {
      yield {
        ...row,
        ...(await againstBare(
          appending(transcripts.messages(messages), sessions),
          messages,
          'messages',
          stores,
          ROUNDS,
        )),
      }
    }
  } finally {
    await cluster.remove()
  }
}
