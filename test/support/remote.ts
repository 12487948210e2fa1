import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { listMachines, openRemote } from '../../src/remote/machines.js'
import { engines, open } from './engines.js'

/** A new journal on a machine of this name, which has added the remote. */
export async function joined(place, name, engine = engines[0]) {
  const host = process.env.SESSION_JOURNAL_HOST
  process.env.SESSION_JOURNAL_HOST = name
  const journal = await open(engine.target()).finally(() => {
    if (host === undefined) delete process.env.SESSION_JOURNAL_HOST
    else process.env.SESSION_JOURNAL_HOST = host
  })
  await journal.remote.add(place)
  return journal
}

export const say = (journal, id, content) => journal.session(id).append([{ role: 'user', content }])

export const texts = async (journal, id) => (await journal.session(id).context()).map(({ parts }) => parts[0].text)

/** The decrypting place of one machine's backup. */
export async function folderOfMachine(place, name) {
  return (await listMachines(await openRemote(place))).find(({ head }) => head?.name === name).place
}

export const segmentsOf = ({ location }) =>
  readdirSync(location)
    .filter((name) => name.endsWith('.segment.age'))
    .sort()
    .map((name) => join(location, name))
