import type { Log } from '../log/log.js'
import { addFlag } from '../model/advice.js'
import { check, checkOptions, is, WORK_RULES } from '../model/check.js'
import type { WorkOptions } from '../model/progress.js'
import type { RemoteStatus } from './membership.js'
import { findRemote } from './setting.js'
import type { RemoteSyncReport } from './sync.js'

type Abortable = Pick<WorkOptions, 'signal'>

/** The journal's one remote: an encrypted place through which machines share their history. Its code loads on first use. */
export class Remote {
  readonly #log: Log

  /** @internal */
  constructor(log: Log) {
    this.#log = log
  }

  /** Joins the machines at a folder or `s3://bucket/prefix`, after proving that the key is theirs. It syncs nothing. */
  async add(place: string, options: Abortable = {}): Promise<RemoteStatus> {
    check('The place of a remote', place, is.name)
    checkOptions(options, { signal: is.signal })
    this.#log.checkWritable()
    return this.#run(options, async (signal) => (await import('./membership.js')).addRemote(this.#log, place, signal))
  }

  /** Stops syncing. What is on the remote stays there, and what was taken in stays here. */
  async remove(): Promise<RemoteStatus> {
    this.#log.checkWritable()
    return this.#run({}, async () => (await import('./membership.js')).removeRemote(this.#log))
  }

  /** Where the remote is, without asking it. */
  place(): Promise<string | null> {
    return this.#log.read(async (db) => (await findRemote(db))?.path ?? null)
  }

  /** Asks the remote, and changes nothing. */
  async status(options: Abortable = {}): Promise<RemoteStatus> {
    checkOptions(options, { signal: is.signal })
    return this.#run(options, async (signal) => (await import('./membership.js')).remoteStatus(this.#log, signal))
  }

  /** Takes in the other machines' new events, and sends this one's. */
  async sync(options: WorkOptions = {}): Promise<RemoteSyncReport> {
    checkOptions(options, WORK_RULES)
    this.#log.checkWritable()
    return this.#run(options, async (signal) =>
      (await import('./sync.js')).syncRemote(this.#log, { ...options, signal }),
    )
  }

  async #run<Report>({ signal }: Abortable, work: (signal: AbortSignal) => Promise<Report>): Promise<Report> {
    return addFlag(await this.#log.task(signal, work), this.#log.flag)
  }
}
