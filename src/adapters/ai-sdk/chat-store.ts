import type { UIMessage, UIMessageChunk } from 'ai'
import { JournalError, type JournalScope, type Session, type SessionInfo } from '../../index.js'
import { checkJournal, invalidInput, requiredText } from '../checks.js'
import { changeSession, KeyedSession, routeKey } from '../keyed-session.js'
import { alternativesOf } from './alternatives.js'
import { beginContinuation, recordAnswer, stopAnswer } from './answers.js'
import { checkMessages, FORMAT } from './messages.js'
import { type ChatMessage, withOutcomes } from './parts.js'
import { replayRun } from './replay.js'
import { nameLastAnswer, saveMessages } from './save.js'
import { readTurn } from './turn.js'
import { asContinued, toUIMessages, unfinishedRun } from './unfinished.js'

/** Starts the model on a chat's context. `abortSignal` fires when any process cancels the answer. */
export type Generate<M extends UIMessage = UIMessage> = (turn: {
  messages: M[]
  abortSignal: AbortSignal
  /** The chat's session, as for a context with a token budget. */
  session: Session
}) => ReadableStream<UIMessageChunk> | Promise<ReadableStream<UIMessageChunk>>

export interface ChatStoreOptions {
  /**
   * With `false`, only `answer` adds to the ledger. By default `save` and `append` charge each new answer that has
   * usage, for an app that saves in `onFinish`, until `answer` has run in the chat or in one that it was forked from.
   */
  chargeSaved?: boolean
}

/** Keeps the AI SDK's chats, and the streams of their answers. */
export function chatStore<M extends UIMessage = UIMessage>(
  journal: JournalScope,
  options: ChatStoreOptions = {},
): ChatStore<M> {
  checkJournal(journal, 'chatStore')
  const { chargeSaved = true, ...unknown } = options ?? {}
  if (typeof chargeSaved !== 'boolean' || Object.keys(unknown).length > 0)
    throw invalidInput("chatStore's only option is chargeSaved, which is true or false.")
  return new ChatStore(journal, chargeSaved)
}

/**
 * A chat's route is `ai-sdk/<id>`, with the id's `/` as `%002f` and its `%` as `%0025`. You can write to its session,
 * and a fork of that is a chat too. A message that is no `UIMessage` loads as its text, and stays stored as it is
 * unless you save it changed. After a crash, going on through the session and not through this store keeps only the
 * answer's text.
 *
 * `usage()` counts a message's `metadata.usage` or `metadata.totalUsage`, with `metadata.model`. Each new value under
 * an id counts as another call, so send a continuation's usage without that of the answer that it extends.
 */
export class ChatStore<M extends UIMessage = UIMessage> {
  readonly #journal: JournalScope
  readonly #chargesSaved: boolean

  /** @internal */
  constructor(journal: JournalScope, chargesSaved: boolean) {
    this.#chargesSaved = chargesSaved
    this.#journal = journal
  }

  /**
   * An unknown chat is empty. A compacted one is whole, with the summary in its place. To tell that from a prompt, give
   * `compact` a `UIMessage` with `metadata`.
   *
   * An answer that was cancelled, failed or died has `partial: true`, and an error result for each tool call that was
   * cut off. Saving a client's copy keeps the mark. It goes when an answer extends the message to its end, or you
   * replace its text. After a crash on another host the answer is missing until a write takes over, or for
   * `limits.heartbeatMs`.
   */
  async load(chatId: string): Promise<ChatMessage<M>[]> {
    const session = await this.#chat(chatId).find()
    if (!session) return []
    // First, since asking for runs is what notices a dead one.
    const run = await unfinishedRun(this.#journal, session.id)
    const messages = await toUIMessages(this.#journal, (await session.transcript()).items, run)
    return (run?.status === 'running' ? await asContinued(this.#journal, messages, run) : messages) as ChatMessage<M>[]
  }

  /**
   * Stops any answer, and makes the chat equal to `messages`. Those that are left out are rewound, and stay in the
   * journal. A prompt with new `parts` is an edit when nothing that followed it is kept. A list that takes an earlier
   * branch switches to it, and stores no copy.
   *
   * A compaction stays when the list lacks the summary, or starts at it. It is undone when the list removes a message
   * that the summary stands for, or goes on from an edit of such a prompt.
   *
   * Where a client's copy lacks the stored reply to an approval, or its result, those are kept, also by `append`. If a
   * prompt follows a reply with no answer in between, the tool does not run, and the model is given an error or the
   * denial.
   */
  async save(chatId: string, messages: readonly M[]): Promise<void> {
    checkMessages(messages)
    await this.#change(await this.#chat(chatId).open(), () => messages)
  }

  /** Stops any answer, and adds messages. One with a known id replaces that message. */
  async append(chatId: string, added: M | readonly M[]): Promise<void> {
    const messages = [added].flat() as M[]
    checkMessages(messages)
    const byId = new Map(messages.filter(({ id }) => id).map((message) => [message.id, message]))
    await this.#change(await this.#chat(chatId).open(), (known) => [
      ...known.map((message) => byId.get(message.id) ?? message),
      ...messages.filter(({ id }) => !id || !known.some((message) => message.id === id)),
    ])
  }

  /**
   * Stops any other answer, and answers the chat's context in a run. The stream gives each chunk once it is on disk,
   * and the answer is saved at its end, also when the client has gone. It has the id that its stream gives it, or a new
   * one if that is none or taken. If the chat ends with the assistant's message, the answer extends that, under its id.
   *
   * The chunks stay in the log until a purge. To keep that small, deltas are stored and sent eight at a time, or after
   * 250 ms. A part's first delta, and every other kind of chunk, goes at once.
   *
   * Before `generate` starts, each approved call is stored with an error result, which its real result replaces. So
   * after a crash the tool does not run again.
   *
   * The ledger gets a row for each rise of `totalUsage` or `usage` in the stream's message metadata, as it comes, with
   * the last `model` that the stream named. Each `start` chunk begins a new total: streams that are merged with
   * `sendStart: false`, or that run at once, must report one total between them.
   */
  async answer(chatId: string, generate: Generate<M>): Promise<ReadableStream<UIMessageChunk>> {
    const session = await this.#chat(chatId).open()
    await this.#change(session, (known) => known)
    await nameLastAnswer(this.#journal, session)
    const run = await session.startRun()
    try {
      // Another answer may have started at the same moment.
      await stopAnswer(this.#journal, session.id, run.id)
      const { messages, ...target } = await changeSession(session, async (guard) => {
        const { messages, extended, takenIds } = await readTurn(session)
        const continued = extended && (await beginContinuation(run, extended, guard))
        return { messages: messages as M[], continued, takenIds }
      })
      const source = await generate({ messages, abortSignal: run.signal, session })
      if (typeof source?.pipeTo !== 'function')
        throw invalidInput('generate must return a stream. Use toUIMessageStream().')
      // It fails only when the run's end cannot be stored, and the run is then interrupted.
      recordAnswer(run, source, target).catch(() => undefined)
    } catch (error) {
      await run.fail(error)
      throw error
    }
    return replayRun(this.#journal.run(run.id), { resumes: false })
  }

  /**
   * The answer that is under way, from its start, in any process. With none, reply 204. After a crash it gives the
   * partial answer and an `abort` chunk, until the chat goes on. A crash on another host shows within 4 seconds: the
   * stream then ends, and `save`, `append`, `answer` and `cancel` take over.
   *
   * For an answer that extends a message, it gives the earlier parts too. `useChat` before `ai` 6.0.304 or 7.0.138 can
   * show those twice. Version 6 has no chunk for the reply to an approval, so a reloaded page lacks that until it loads
   * the chat again.
   */
  async resume(chatId: string): Promise<ReadableStream<UIMessageChunk> | undefined> {
    const session = await this.#chat(chatId).find()
    const run = session && (await unfinishedRun(this.#journal, session.id))
    return run && replayRun(this.#journal.run(run.id), { resumes: true })
  }

  /**
   * Every message that has stood at this one's place, oldest first: regenerated answers, or a prompt and its edits. An
   * edit keeps its id, so the other versions have a suffix, such as `q1~3`. Until an answer has ended, its id gives
   * `message_not_found`.
   */
  async alternatives(chatId: string, messageId: string): Promise<ChatMessage<M>[]> {
    requiredText("A message's id", messageId)
    const session = await this.#chat(chatId).find()
    return (session ? await alternativesOf(this.#journal, session, messageId) : []) as ChatMessage<M>[]
  }

  /**
   * Stops any answer, and makes one of the alternatives, with what last followed it, the chat. It gives what `load`
   * then would.
   */
  async switchTo(chatId: string, messageId: string): Promise<ChatMessage<M>[]> {
    requiredText("A message's id", messageId)
    const session = await this.#chat(chatId).find()
    if (!session) throw new JournalError('session_not_found', `There is no chat "${chatId}". Save it first.`)
    // A wrong id must not stop an answer, and nor must one that is in the chat already.
    await alternativesOf(this.#journal, session, messageId)
    const messages = await this.load(chatId)
    if (messages.some(({ id }) => id === messageId)) return messages
    // What an answer has said so far stays on the branch that is left.
    await this.#change(session, (known) => known)
    await session.switchTo(messageId)
    return this.load(chatId)
  }

  /** Stops the answer that is under way, in whichever process. What it has said so far is kept. */
  async cancel(chatId: string): Promise<void> {
    const session = await this.#chat(chatId).find()
    if (session) await stopAnswer(this.#journal, session.id)
  }

  /** The id can be used again. The session stays in the journal, for `undelete` or `purge`. */
  async delete(chatId: string): Promise<void> {
    await this.cancel(chatId)
    await this.#chat(chatId).delete()
  }

  /** An answer that is under way would be saved after the change, and out of order, so it is stopped first. */
  async #change(session: Session, change: (known: M[]) => readonly M[]): Promise<void> {
    await stopAnswer(this.#journal, session.id)
    await changeSession(session, async (guard) => {
      const run = await unfinishedRun(this.#journal, session.id)
      const { items: stored } = await session.transcript()
      const known = await toUIMessages(this.#journal, stored, run)
      const byId = new Map(known.map((message) => [message.id, message]))
      const messages = change(known as M[]).map((message) => {
        const before = message.id ? byId.get(message.id) : undefined
        return before && before !== message ? withOutcomes(message, before) : message
      })
      await saveMessages(this.#journal, session, stored, messages, { mayCharge: this.#chargesSaved, ...guard })
    })
  }

  #chat(id: string): KeyedSession {
    requiredText("A chat's id", id)
    const adopts = ({ messageCount, format, parent }: SessionInfo): boolean =>
      messageCount === 0 || (format === FORMAT && parent?.relation === 'fork')
    return new KeyedSession(this.#journal, { route: routeKey(FORMAT, id), id, adopts })
  }
}
