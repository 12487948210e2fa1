import { findSession } from '../../projections/session-queries.js'
import type { Log } from '../log/log.js'
import { checkName, checkOptions } from '../model/check.js'
import type { Message } from '../model/message.js'
import type { Page, PageOptions } from '../model/page.js'
import type { SessionInfo } from '../model/session-info.js'
import { append } from './append.js'
import { type AppendResult, Batch, RECORD_RULES, type RecordOptions, type Records } from './batch.js'
import { readMessages } from './read-messages.js'
import { readRecords } from './read-records.js'
import {
  MESSAGE_RULES,
  type MessageOptions,
  readTranscript,
  selectionOf,
  type TranscriptOptions,
} from './read-transcript.js'
import { sessionCommand, WRITE_RULES, type WriteOptions } from './session-command.js'
import { describeSessions } from './session-info.js'

export interface AppendOptions extends RecordOptions, WriteOptions {}

const APPEND_RULES = { ...RECORD_RULES, ...WRITE_RULES }

/** A handle on one session. It holds no state, and the first write creates the session. */
export class Session {
  readonly id: string
  readonly #log: Log

  /** @internal */
  constructor(log: Log, id: string) {
    checkName('A session id', id, log.limits)
    this.#log = log
    this.id = id
  }

  /** Stores records, whole or not at all, and resolves once they are on disk. A repeat of a message is left out. */
  async append(records: Records, options: AppendOptions = {}): Promise<AppendResult> {
    checkOptions(options, APPEND_RULES)
    return this.#log.submit(
      sessionCommand(this.id, options, append(this.id, new Batch(records, options, this.#log.limits))),
    )
  }

  info(): Promise<SessionInfo | undefined> {
    return this.#log.read(async (db) => {
      const row = await findSession(db, this.id)
      return row && (await describeSessions(this.#log, [row]))[0]
    })
  }

  /** What a person sees, compacted and dropped messages included. With no `limit`, all of it. */
  transcript(options: TranscriptOptions = {}): Promise<Page<Message>> {
    return this.#log.read((db) => readTranscript(db, this.id, options))
  }

  /** The transcript one message at a time, in bounded memory. */
  async *messages(options: MessageOptions = {}): AsyncGenerator<Message> {
    checkOptions(options, MESSAGE_RULES)
    const db = await this.#log.read(async (db) => db)
    for await (const group of readMessages(db, this.id, selectionOf(options)))
      for (const { message } of group) yield message
  }

  /** Every record as it was given, messages or not. With no `limit`, all of them. */
  records(options: PageOptions = {}): Promise<Page<unknown>> {
    return this.#log.read((db) => readRecords(db, this.id, options))
  }
}
