import { SNAPSHOT_FORMAT } from '../formats/snapshot.js'
import { unpairedServerTools } from '../formats/writers/server-tools.js'
import { arrange, type Context, type Conversation, type Turn, withoutThinking } from '../formats/writers/turns.js'
import { type Api, type ApiMessages, WRITERS } from '../formats/writers/writers.js'
import { type LogReader, scanDecoded } from '../log/event-queries.js'
import type { Log } from '../log/log.js'
import { APIS } from '../model/apis.js'
import { withParts } from '../model/boilerplate.js'
import { checkOptions, is } from '../model/check.js'
import { copyOf } from '../model/copy-of.js'
import { ensure } from '../model/ensure.js'
import { sessionStream } from '../model/ids.js'
import { asObject, asText } from '../model/json.js'
import type { Message, Part } from '../model/message.js'
import { activeMessages, cachedContext, contextOf } from './active-messages.js'
import { abandonedAnswers } from './runs/close-run.js'
import type { SessionTarget } from './session-command.js'
import { type Budget, budgetOf, cutToFit, type TokenBudget } from './token-budget.js'

export interface ContextOptions<A extends Api | undefined = Api | undefined> extends TokenBudget {
  /** Gives repaired messages that this API accepts as they are, whichever format they came in. */
  as?: A
}

export type MessagesFor<A extends Api | undefined> = A extends Api ? ApiMessages[A][] : Message[]

/** The status and the repairs are those of the whole context, whatever a budget cuts. */
export interface Resumption<A extends Api | undefined = undefined> {
  status: ResumeStatus
  /** The context, in which every tool call has one result. */
  messages: MessagesFor<A>
  repairs: Repair[]
}

const CONTEXT_RULES = { as: is.oneOf(...APIS), maxTokens: is.integer(1), countTokens: is.function }

export async function readContext<A extends Api | undefined = undefined>(
  log: Pick<Log, 'slices'>,
  sessionId: string,
  options: ContextOptions<A>,
): Promise<MessagesFor<A>> {
  checkOptions(options, CONTEXT_RULES)
  const budget = await budgetOf(options)
  const context = await cachedContext(log.slices, sessionId)
  if (!options.as && !budget) return copyOf(context.messages) as MessagesFor<A>
  const sent = toSend(context, context.arranger.arrange(context.messages), budget)
  return (options.as ? WRITERS[options.as](sent.conversation.turns) : copyOf(sent.messages)) as MessagesFor<A>
}

/** What fits the budget, and its turns without the thinking that is bound to another start. */
function toSend(
  context: Context,
  whole: Conversation,
  budget: Budget | undefined,
): { messages: readonly Message[]; conversation: Conversation } {
  const cut = budget && cutToFit(context, whole, budget)
  if (!cut && context.unboundLength === 0) return { messages: context.messages, conversation: whole }
  const { turns, strays } = cut ? arrange(cut.messages) : whole
  const unbound = new Set(context.messages.slice(0, context.unboundLength))
  // Nothing says which budget an earlier turn was written under, so only an answer that is under way keeps its thinking.
  const bound = cut && new Set(answerUnderWay(turns).filter((message) => cut.writtenSince.has(message)))
  const isUnbound = (message: Message): boolean => unbound.has(message) || bound?.has(message) === false
  const conversation = { turns: withoutThinking(turns, isUnbound), strays }
  return { messages: cut?.messages ?? context.messages, conversation }
}

export async function resume<A extends Api | undefined = undefined>(
  { log, sessionId, ownsRun }: SessionTarget,
  options: ContextOptions<A>,
): Promise<Resumption<A>> {
  checkOptions(options, CONTEXT_RULES)
  const budget = await budgetOf(options)
  // Read first, so that an answer which is stored in between is seen twice rather than never.
  const abandoned = await abandonedAnswers(log, sessionId, ownsRun)
  const active = await activeMessages(await log.slices.reader(), sessionId)
  const stored = await contextOf(log, sessionId, active)
  const unstored = abandoned.filter(({ id }) => !stored.messages.some((message) => message.id === id))
  const context = { ...stored, messages: [...stored.messages, ...unstored] }
  const whole = arrange(context.messages)
  const repairs = [...(await findGaps(log, sessionId, context.messages)), ...repairsOf(whole)]
  const { messages: fitting, conversation } = toSend(context, whole, budget)
  const messages = options.as ? WRITERS[options.as](conversation.turns) : copyOf(repaired(fitting, conversation))
  return {
    status: statusOf(whole.turns, new Set(context.asides), repairs),
    messages: messages as MessagesFor<A>,
    repairs,
  }
}

/** Something that was wrong with the stored context. The journal itself is left as it is. */
export interface Repair {
  /**
   * `missing_tool_result`: a call of this message had no result. It gets an error with `synthetic: true`, which says
   * that the tool may have taken effect, or why the call was denied. A call of a tool that Anthropic runs can get none,
   * so `as: 'anthropic'` leaves it out once a prompt has followed it.
   *
   * `orphan_tool_result`, `duplicate_tool_result`: a result of this message answers no open call, and is left out.
   *
   * `history_gap`: the record before this message is not in the agent's file. It is only reported.
   */
  kind: 'missing_tool_result' | 'orphan_tool_result' | 'duplicate_tool_result' | 'history_gap'
  messageId: string
}

function repairsOf({ turns, strays }: Conversation): Repair[] {
  const unanswered = turns.flatMap(({ answers }) => answers).filter(({ missing }) => missing)
  return [
    ...strays.map(({ kind, result }): Repair => ({ kind, messageId: result.message.id })),
    ...unanswered.map(({ call }): Repair => ({ kind: 'missing_tool_result', messageId: call.message.id })),
    ...unpairedServerTools(turns).refused.map(
      ({ given, message }): Repair => ({
        kind: 'tool_use_id' in given ? 'orphan_tool_result' : 'missing_tool_result',
        messageId: message.id,
      }),
    ),
  ]
}

/** The context in its own order, without stray results, and with the made-up ones after those that their turn has. */
function repaired(context: readonly Message[], { turns, strays }: Conversation): Message[] {
  const stray = new Set<Part>(strays.map(({ result }) => result.part))
  const madeUp = new Map<Message, Message[]>()
  for (const { message, answers } of turns) {
    for (const { missing, result } of answers) if (missing) ensure(madeUp, message, () => []).push(result.message)
  }

  const messages: Message[] = []
  const due: Message[] = []
  for (const message of context) {
    if (message.role !== 'tool') messages.push(...due.splice(0))
    const parts = message.parts.filter((part) => !stray.has(part))
    if (parts.length === message.parts.length) messages.push(message)
    else if (parts.length > 0) messages.push(withParts(message, parts))
    due.push(...(madeUp.get(message) ?? []))
  }
  return [...messages, ...due]
}

/**
 * How a session was left. It is the first of these that applies:
 *
 * - `degraded_history`: there is a `history_gap`.
 * - `interrupted_prompt`: the last prompt has no answer. A summary or a system message is no prompt.
 * - `interrupted_turn`: the context ends in a partial answer, bare reasoning, a tool call or a tool result, or a server
 *   tool waits to go on.
 * - `degraded_history`: there is any other repair.
 * - `clean`: nothing waits for the model, or the session does not exist.
 */
export type ResumeStatus = 'clean' | 'interrupted_prompt' | 'interrupted_turn' | 'degraded_history'

function statusOf(turns: readonly Turn[], asides: ReadonlySet<Message>, repairs: Repair[]): ResumeStatus {
  // An app that goes on by itself after an interruption should not do so across a hole.
  if (repairs.some(({ kind }) => kind === 'history_gap')) return 'degraded_history'
  const last = turns.findLast(({ message }) => !asides.has(message))
  if (last?.role === 'user') return 'interrupted_prompt'
  if ((last && isUnfinished(last)) || unpairedServerTools(turns).waiting.length > 0) return 'interrupted_turn'
  return repairs.length > 0 ? 'degraded_history' : 'clean'
}

/** The steps of the last answer, if the model has yet to finish it. */
function answerUnderWay(turns: readonly Turn[]): Message[] {
  const { waiting } = unpairedServerTools(turns)
  const goesOn = (turn: Turn): boolean =>
    turn.role === 'system' || isUnfinished(turn) || waiting.some((call) => turn.blocks.includes(call))
  const steps = turns.slice(turns.findLastIndex((turn) => turn.role === 'user' || !goesOn(turn)) + 1)
  return steps.flatMap(({ blocks }) => blocks.map(({ message }) => message))
}

function isUnfinished({ message, blocks, answers }: Turn): boolean {
  return message.partial === true || answers.length > 0 || blocks.every(({ part }) => part.type === 'reasoning')
}

/** Finds the messages whose `parentUuid` names no record of the session, as after a damaged line. */
export async function findGaps(log: LogReader, sessionId: string, context: readonly Message[]): Promise<Repair[]> {
  const ids = new Set(context.map(({ id }) => id))
  // The first message may well go on from another session.
  const suspects = context.slice(1).flatMap(({ id, raw }) => {
    const parent = asText(asObject([raw].flat()[0]).parentUuid)
    return parent && !ids.has(parent) ? [{ id, parent }] : []
  })
  if (suspects.length === 0) return []

  // Most such parents are records that are not messages, which only the log has.
  const recorded = await recordedUuids(log, sessionId)
  return suspects
    .filter(({ id, parent }) => recorded.has(id) && !recorded.has(parent))
    .map(({ id }) => ({ kind: 'history_gap', messageId: id }))
}

/** Leaves out a fork's and an export's copies, which come without the records between the messages. */
async function recordedUuids(log: LogReader, sessionId: string): Promise<Set<unknown>> {
  const uuids = new Set<unknown>()
  const slices = scanDecoded(log, { stream: sessionStream(sessionId), type: 'messages.appended' })
  for await (const { type, header, decoded } of slices) {
    if (type !== 'messages.appended' || header.format === SNAPSHOT_FORMAT) continue
    for (const { record } of decoded.entries) uuids.add(record.uuid)
  }
  return uuids
}
