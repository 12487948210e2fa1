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
import { WRITE_RULES, type WriteOptions, type WriteResult } from './session-write.js'

/**
 * The right to be a session's only writer. It renews itself until it is released or the journal is closed.
 *
 * It is checked in the commit of each write, so a holder that was paused past `ttlMs` gets `lease_lost`. A dead
 * holder's lease is free at once on its own machine, and elsewhere when it runs out.
 *
 * Reads, sync, `fork`, and a run's `write`, `setPhase`, `fail` and `cancel` pass another handle's lease. A run that
 * began under a lost lease is interrupted when another handle acquires one or writes. A run that fails or is
 * interrupted under another's lease ends at once, but its text becomes a partial answer only with the holder's next
 * write, or when the lease ends.
 */
export interface Lease {
  /** The one handle that may write. */
  session: Session
  release(): Promise<void>
}

/**
 * A handle on one session. It holds no state, and the first write creates the session. Each write resolves once it is
 * on disk.
 *
 * Its id is opaque text, and never becomes a path. A call that would change nothing adds no event to it.
 */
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
    // Waits for the writes that are queued, as every read does.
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

  /**
   * In one event, the history becomes what led to the message, the message, and what followed it when it was last in
   * the history. Open runs are cancelled, and their text is dropped. For a message in the history it does nothing.
   */
  async switchTo(messageId: string, options: WriteOptions = {}): Promise<WriteResult> {
    checkOptions(options, WRITE_RULES)
    return submit(this.#target, options, switchTo(messageId))
  }

  /** Rewinds every message. Open runs are cancelled, and their text is dropped. */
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

  /** An archived session can be read, searched, resumed, updated and forked. Appends fail with `session_archived`. */
  archive(options: WriteOptions = {}): Promise<WriteResult> {
    return this.#changeStatus('archive', options)
  }

  /** Makes an archived session active again. */
  unarchive(options: WriteOptions = {}): Promise<WriteResult> {
    return this.#changeStatus('unarchive', options)
  }

  /**
   * Hides the session and its subagents, at any depth, from lists, search and usage. Appends fail with
   * `session_deleted`. Sync never changes a status, so it stays deleted while its file grows.
   */
  delete(options: WriteOptions = {}): Promise<WriteResult> {
    return this.#changeStatus('delete', options)
  }

  /** Brings a deleted session back, active or archived as it was. */
  undelete(options: WriteOptions = {}): Promise<WriteResult> {
    return this.#changeStatus('undelete', options)
  }

  /**
   * Erases the content for good, with that of its subagents, runs and routes, and says where copies still are.
   *
   * The id cannot be used again, and sync stores nothing more for it. A subagent that is first synced later is purged
   * too, once the journal has met the sessions between the two. The next boot finishes a purge that was killed.
   *
   * It fails with `lease_held` while another handle has the lease of the session or of a subagent. A `messages()` loop
   * or an export that it overtakes fails with `session_deleted`, and a subscription gets the remaining events without
   * their data.
   */
  purge(options: WriteOptions = {}): Promise<PurgeResult> {
    return purge(this.#target, options)
  }

  /** Masks the content of these messages for good. They keep their places, roles, ids, usage and tool pairing. */
  async erase(options: EraseMessagesOptions): Promise<EraseMessagesResult> {
    const { eraseMessages } = await import('../erasure/erase-messages.js')
    return eraseMessages(this.#target, options)
  }

  /**
   * Appends an event of the caller's own type, for their own projections. It is in no transcript, and a fork does not
   * copy it. The type must not start with `messages.`, `session.`, `source.`, `document.`, `run.`, `route.`, `sink.` or
   * `journal.`.
   */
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

  /** @internal A run that has ended. It answers the repeat of a stored call, and takes what the run has cost. */
  endedRun(id: string): Run {
    return new Run(this.#target, id, AbortSignal.abort(), () => undefined)
  }

  async #changeStatus(name: StatusChange, options: WriteOptions): Promise<WriteResult> {
    checkOptions(options, WRITE_RULES)
    return submit(this.#target, options, changeStatus(name))
  }
}
