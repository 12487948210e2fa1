import type { Readable } from 'node:stream'
import { findSession } from '../../projections/session-queries.js'
import type { EraseMessagesOptions, EraseMessagesResult } from '../erasure/erase-messages.js'
import type { Api } from '../formats/writers/writers.js'
import type { Log } from '../log/log.js'
import { checkName, checkOptions, is } from '../model/check.js'
import type { Message } from '../model/message.js'
import type { Page, PageOptions } from '../model/page.js'
import type { SessionInfo } from '../model/session-info.js'
import { APPEND_RULES, type AppendOptions, append, recordEvent } from './append.js'
import { type AppendResult, Batch, type Records } from './batch.js'
import { type BranchPoint, readAlternatives, readBranchPoints } from './branches.js'
import { type ContextOptions, type MessagesFor, type Resumption, readContext, resume } from './context.js'
import { type ExportOptions, exportSession } from './export/export-session.js'
import { acquireLease, type LeaseOptions } from './lease.js'
import {
  type CreateOptions,
  changeStatus,
  create,
  type StatusChange,
  type UpdateOptions,
  update,
} from './lifecycle/describe-session.js'
import { type CompactOptions, clear, compact, type RewindOptions, rewind, switchTo } from './lifecycle/edit-history.js'
import { type ForkOptions, fork } from './lifecycle/fork.js'
import { type PurgeResult, purge } from './lifecycle/purge.js'
import { describeSessions } from './list-sessions.js'
import { eachMessage } from './read-messages.js'
import {
  MESSAGE_RULES,
  type MessageOptions,
  readRecords,
  readTranscript,
  selectionOf,
  type TranscriptOptions,
} from './read-transcript.js'
import { Run } from './runs/run.js'
import type { RunKeeper, StartRunOptions } from './runs/run-keeper.js'
import { type SessionTarget, submit } from './session-command.js'
import type { WriteResult } from './session-write.js'
import { WRITE_RULES, type WriteOptions } from './session-write.js'

/** The right to be a session's only writer. It renews itself until it is released or the journal is closed. */
export interface Lease {
  /** The one handle that may write. */
  session: Session
  release(): Promise<void>
}

/** A handle on one session. It holds no state, and the first write creates the session. Each write resolves once it is on disk. */
export class Session {
  readonly id: string
  readonly #log: Log
  readonly #runs: RunKeeper
  readonly #target: SessionTarget

  /** @internal */
  constructor(log: Log, runs: RunKeeper, id: string, leaseId?: string) {
    checkName('A session id', id, log.limits)
    this.id = id
    this.#log = log
    this.#runs = runs
    this.#target = { log, sessionId: id, leaseId, ownsRun: (runId) => runs.owns(runId) }
  }

  /** Optional: gives a session its labels and parent from its first event. Fails with `session_exists`, unless it repeats that event. */
  async create(options: CreateOptions = {}): Promise<WriteResult> {
    return submit(this.#target, options, create(options, this.#log.limits))
  }

  /**
   * Stores records, whole or not at all. A repeat of a message is left out: see
   * docs/guarantees.md#the-identity-of-a-message.
   */
  async append(records: Records, options: AppendOptions = {}): Promise<AppendResult> {
    checkOptions(options, APPEND_RULES)
    return submit(this.#target, options, append(this.id, new Batch(records, options, this.#log)))
  }

  /** `undefined` if there is no such session. */
  info(): Promise<SessionInfo | undefined> {
    return this.#log.read(async (db) => {
      const row = await findSession(db, this.id)
      return row && (await describeSessions(this.#log, [row]))[0]
    })
  }

  /** What a person sees, compacted and dropped messages included. With no `limit`, all of it. */
  transcript(options: TranscriptOptions = {}): Promise<Page<Message>> {
    return this.#log.read(() => readTranscript(this.#log, this.id, options))
  }

  /** The transcript one message at a time, in bounded memory. */
  async *messages(options: MessageOptions = {}): AsyncGenerator<Message> {
    checkOptions(options, MESSAGE_RULES)
    await this.#log.read(async () => undefined)
    yield* eachMessage(this.#log, this.id, selectionOf(options))
  }

  /** Every record as it was given, messages or not. With no `limit`, all of them. */
  records(options: PageOptions = {}): Promise<Page<unknown>> {
    return this.#log.read(() => readRecords(this.#log, this.id, options))
  }

  /** What the model sees next. With `as`, in a form that this API accepts, whichever format the messages came in. */
  context<A extends Api | undefined = undefined>(options: ContextOptions<A> = {}): Promise<MessagesFor<A>> {
    return this.#log.read(() => readContext(this.#log, this.id, options))
  }

  /** The context after a crash, with a result for each tool call, and how the session was left. It writes nothing. */
  resume<A extends Api | undefined = undefined>(options: ContextOptions<A> = {}): Promise<Resumption<A>> {
    return this.#log.read(() => resume(this.#target, options))
  }

  /** Changes its title, tags, flags, folder or metadata. */
  async update(options: UpdateOptions): Promise<WriteResult> {
    return submit(this.#target, options, update(options, this.#log.limits))
  }

  /** Takes a message and all after it out of the transcript. They stay in the log. */
  async rewind(options: RewindOptions): Promise<WriteResult> {
    return submit(this.#target, options, rewind(options, this.#log))
  }

  /** Every message that has stood at this one's place, oldest first. One whose id another has taken gets a suffix. */
  alternatives(messageId: string): Promise<Message[]> {
    return this.#log.read(() => readAlternatives(this.#log, this.id, messageId))
  }

  /** The places that have more than one alternative, on every branch. */
  branchPoints(): Promise<BranchPoint[]> {
    return this.#log.read(() => readBranchPoints(this.#log, this.id))
  }

  /** Makes a message, and what followed it when it was last in the history, the history. It cancels open runs. */
  async switchTo(messageId: string, options: WriteOptions = {}): Promise<WriteResult> {
    checkOptions(options, WRITE_RULES)
    return submit(this.#target, options, switchTo(messageId))
  }

  /** Rewinds every message. */
  async clear(options: WriteOptions = {}): Promise<WriteResult> {
    checkOptions(options, WRITE_RULES)
    return submit(this.#target, options, clear())
  }

  /** Puts a summary in the place of earlier messages in the context. They stay in the transcript. */
  async compact(options: CompactOptions): Promise<WriteResult> {
    return submit(this.#target, options, compact(options, this.#log))
  }

  /** Copies the session, with its tags and metadata, and gives the copy's handle. */
  async fork(options: ForkOptions = {}): Promise<Session> {
    return new Session(this.#log, this.#runs, await fork(this.#target, options))
  }

  /** Notes that the conversation is over. Appending takes it up again. */
  async end(options: WriteOptions & { reason?: string } = {}): Promise<WriteResult> {
    checkOptions(options, { ...WRITE_RULES, reason: is.string })
    return submit(this.#target, options, changeStatus('end', options.reason))
  }

  /** An archived session can be read, searched and resumed, but not appended to. */
  archive(options: WriteOptions = {}): Promise<WriteResult> {
    return this.#changeStatus('archive', options)
  }

  /** Makes an archived session active again. */
  unarchive(options: WriteOptions = {}): Promise<WriteResult> {
    return this.#changeStatus('unarchive', options)
  }

  /** Hides the session. Its content stays, for `undelete`. */
  delete(options: WriteOptions = {}): Promise<WriteResult> {
    return this.#changeStatus('delete', options)
  }

  /** Brings a deleted session back. */
  undelete(options: WriteOptions = {}): Promise<WriteResult> {
    return this.#changeStatus('undelete', options)
  }

  /** Erases the content for good, with that of its subagents, runs and routes, and says where copies still are. */
  purge(options: WriteOptions = {}): Promise<PurgeResult> {
    return purge(this.#target, options)
  }

  /** Masks the content of these messages for good. They keep their places, roles, ids, usage and tool pairing. */
  async erase(options: EraseMessagesOptions): Promise<EraseMessagesResult> {
    const { eraseMessages } = await import('../erasure/erase-messages.js')
    return eraseMessages(this.#target, options)
  }

  /** Appends an event of the caller's own type, for their own projections. */
  async record(type: string, data: unknown = {}, options: WriteOptions = {}): Promise<WriteResult> {
    checkOptions(options, WRITE_RULES)
    return submit(this.#target, options, recordEvent(type, data, this.#log.limits))
  }

  /** Makes the input durable, and begins a run. If this process dies, the run's text becomes a partial answer. */
  startRun(options: StartRunOptions = {}): Promise<Run> {
    return this.#runs.start(this.#target, options)
  }

  /** Makes one handle the session's only writer. Fails with `lease_held` while another has the lease. */
  async acquireLease(options: LeaseOptions = {}): Promise<Lease> {
    const { leaseId, release } = await acquireLease(this.#target, options)
    return { session: new Session(this.#log, this.#runs, this.id, leaseId), release }
  }

  /** The session as a stream of text. */
  export(options: ExportOptions): Readable {
    return exportSession(this.#log, this.id, options)
  }

  /** @internal A handle under a lease that is gone. It answers the repeat of a stored call, and refuses any other write. */
  underLostLease(): Session {
    return new Session(this.#log, this.#runs, this.id, 'lost')
  }

  /** @internal The same, for a run that has ended. */
  endedRun(id: string): Run {
    return new Run(this.#target, id, AbortSignal.abort(), () => undefined)
  }

  async #changeStatus(name: StatusChange, options: WriteOptions): Promise<WriteResult> {
    checkOptions(options, WRITE_RULES)
    return submit(this.#target, options, changeStatus(name))
  }
}
