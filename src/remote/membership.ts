import { mkdirSync } from 'node:fs'
import { resolve } from 'node:path'
import type { Log } from '../log/log.js'
import { invalidInput, JournalError } from '../model/journal-error.js'
import { defined } from '../model/json.js'
import { MANIFEST } from '../recovery/backup/segment.js'
import { folderPlace } from '../recovery/places/folder.js'
import { openPlace } from '../recovery/places/open-place.js'
import { isBucket } from '../recovery/places/place.js'
import { isPast } from './copies.js'
import { isKnown, openRemote, type RemoteWarning, writeHead } from './machines.js'
import { hasNews } from './pull.js'
import { emptyManifest, headOf, newsAfter } from './push.js'
import { deleteRemote, findRemote, newRemote, putRemote, writerOf } from './setting.js'
import { inTurn, survey, warningsOf } from './sync.js'
import { takenUpTo } from './take-in.js'

export interface RemoteMachine {
  name: string
  /** When it last sent something, by its own clock. */
  updatedAt: string
  /** Its backup's, in the remote. */
  folder: string
  isThis: boolean
  /** Whether it has sent events that are not here yet. */
  hasNews: boolean
}

export interface RemoteStatus {
  /** `null` if the journal has no remote. */
  place: string | null
  machines: RemoteMachine[]
  /** How many of this machine's events the remote lacks. */
  behind: number
  /** When a sync last had something to do. */
  syncedAt?: string
  /** When this journal found that it had been copied, and began a backup of its own. */
  copiedAt?: string
  /** Why the last sync failed, in whichever process. */
  error?: string
  warnings: RemoteWarning[]
}

const noRemote = (): RemoteStatus => ({ place: null, machines: [], behind: 0, warnings: [] })

/** It leaves this machine's head there at once, so that the next machine's key has something to be proved on. */
export async function addRemote(log: Log, given: string, signal: AbortSignal): Promise<RemoteStatus> {
  const { location } = await openPlace(given, { encrypt: true })
  const path = isBucket(given) ? location : resolve(given)
  return inTurn(log, signal, async (holder) => {
    const setting = await findRemote(log.db)
    if (setting && setting.path !== path)
      throw invalidInput(`The journal has a remote already, at ${setting.path}. Run: session-journal remote remove`)
    if (!isBucket(path)) mkdirSync(path, { recursive: true, mode: 0o700 })
    const remote = await openRemote(path, signal)
    const listings = [await remote.list(), ...(isBucket(path) ? [] : [await folderPlace(path).list()])]
    if (listings.some(({ files }) => files.has(MANIFEST)))
      throw invalidInput(`${path} is a backup. A remote needs a folder or a prefix of its own.`)

    const { writer, own, others } = await survey(remote, writerOf(log, setting))
    const [unread] = [own, ...others].some(isKnown) ? [] : warningsOf(others)
    if (unread)
      throw new JournalError(
        'journal_unavailable',
        `No machine there can be read, to prove the key on. ${unread.message}`,
      )
    if (!own.head && !own.problem) await writeHead(own.place, await headOf(log, emptyManifest(log, writer)))
    if (!setting) await holder.commit((commit) => putRemote(commit, newRemote(path)))
    return remoteStatus(log, signal)
  })
}

export async function removeRemote(log: Log): Promise<RemoteStatus> {
  await log.submit({ bytes: 0, decide: async (commit) => deleteRemote(commit) })
  return noRemote()
}

export async function remoteStatus(log: Log, signal: AbortSignal): Promise<RemoteStatus> {
  const { db } = log
  const setting = await findRemote(db)
  if (!setting) return noRemote()
  const { own, others } = await survey(await openRemote(setting.path, signal), writerOf(log, setting))
  const taken = await takenUpTo(db)
  const machines = [own, ...others].filter(isKnown).map((machine) => {
    const { name, updatedAt } = machine.head
    return {
      name,
      updatedAt,
      folder: machine.folder,
      isThis: machine === own,
      hasNews: machine !== own && hasNews(machine, taken),
    }
  })
  const { pushed, syncedAt, copiedAt, error } = setting.detail
  const sent = own.head && (await isPast(db, own.head)) ? own.head.position : 0
  return defined({
    place: setting.path,
    machines: machines.sort((a, b) => b.updatedAt.localeCompare(a.updatedAt)),
    behind: (await newsAfter(db, sent === pushed.position ? setting.position : sent, others)).own,
    syncedAt: syncedAt === undefined ? undefined : new Date(syncedAt).toISOString(),
    copiedAt: copiedAt === undefined ? undefined : new Date(copiedAt).toISOString(),
    error,
    warnings: warningsOf(others),
  })
}
