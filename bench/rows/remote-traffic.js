import { deepEqual, equal } from 'node:assert/strict'
import { appendFileSync } from 'node:fs'
import { join } from 'node:path'
import { openJournal } from '../../dist/index.js'
import { withBucket } from '../bucket.js'
import { writeSessions } from '../input/repeated-transcripts.js'
import { inScratch } from '../scratch.js'

const MACHINES = 3
const MESSAGES_PER_SESSION = 100
const SIZES = [600, 30_000]
/** Small pushes are joined now and then, so one alone says too little. */
const TURNS = 100

const sum = (list, of) => list.reduce((total, item) => total + of(item), 0)
const kilobytes = (bytes) => `${(bytes / 1000).toFixed(1)} KB`

async function trafficAt(messages, { records }, folder, { place, traffic }) {
  const sessions = messages / MESSAGES_PER_SESSION / MACHINES
  const machines = []
  let history = 0
  for (let index = 0; index < MACHINES; index++) {
    const root = join(folder, `agent-${index}`)
    const [first] = writeSessions(root, records, {
      sessions,
      messagesEach: MESSAGES_PER_SESSION,
      first: index * sessions,
    })
    const journal = await openJournal(join(folder, `journal-${index}.db`))
    await journal.sync([root])
    await journal.remote.add(place)
    history += (await traffic(() => journal.remote.sync())).sent
    machines.push({ journal, sessionId: first.sessionId, path: join(root, first.path) })
  }
  for (const { journal } of [...machines, ...machines]) await journal.remote.sync()

  const [desk, laptop] = machines
  const idle = await traffic(() => desk.journal.remote.sync())
  deepEqual(idle.result, { pushed: 0, pulled: 0, warnings: [] })

  const [pushes, pulls] = [[], []]
  let turnBytes = 0
  for (let turn = 0; turn <= TURNS; turn++) {
    const lines = ['user', 'assistant'].map((role, index) => {
      const content = JSON.stringify(records[(2 * turn + index) % records.length].message.content).slice(0, 1000)
      return `${JSON.stringify({ type: role, uuid: `${role}-${turn}`, sessionId: desk.sessionId, message: { role, content } })}\n`
    })
    appendFileSync(desk.path, lines.join(''))
    turnBytes += Buffer.byteLength(lines.join(''))
    await desk.journal.sync([desk.path])
    pushes.push(await traffic(() => desk.journal.remote.sync()))
    pulls.push(await traffic(() => laptop.journal.remote.sync()))
  }
  equal((await laptop.journal.session(desk.sessionId).info()).messageCount, MESSAGES_PER_SESSION + 2 * (TURNS + 1))
  for (const { journal } of machines) await journal.close()
  return { history, idle, pushes, pulls, turnBytes }
}

export async function* measure(transcripts) {
  const smallest = {}
  for (const messages of SIZES) {
    const { history, idle, pushes, pulls, turnBytes } = await inScratch((folder) =>
      withBucket((bucket) => trafficAt(messages, transcripts, folder, bucket)),
    )
    const at = `at ${messages.toLocaleString('en')} messages`
    yield {
      name: `requests of an idle \`remote sync\` among ${MACHINES} machines, ${at}`,
      value: idle.requests,
      unit: '',
      atMost: 3 * MACHINES,
      detail: `${kilobytes(idle.sent + idle.received)}, of ${(history / 1e6).toFixed(1)} MB in the bucket`,
    }
    // The first push also has an envelope for each event that was pulled since the one before.
    for (const [name, [first, ...syncs]] of Object.entries({ push: pushes, pull: pulls })) {
      const moved = ({ sent, received }) => sent + received
      const value = sum(syncs, moved) / TURNS / 1000
      yield {
        name: `bytes that a ${name} of one turn moves, ${at}`,
        value,
        unit: ' KB',
        atMost: smallest[name] && 1.5 * smallest[name],
        detail: `${kilobytes(sum(syncs, ({ sent }) => sent) / TURNS)} sent, in ${(sum(syncs, ({ requests }) => requests) / TURNS).toFixed(1)} requests; a turn has ${kilobytes(turnBytes / (TURNS + 1))}; the largest moved ${kilobytes(Math.max(...syncs.map(moved)))}, and the one before these ${kilobytes(moved(first))}`,
      }
      smallest[name] ??= value
    }
  }
}
