import { findSession } from '../../projections/session-queries.js'
import { arrange } from '../formats/writers/turns.js'
import { type Api, type ApiMessages, WRITERS } from '../formats/writers/writers.js'
import { checkOptions, is } from '../model/check.js'
import type { Message } from '../model/message.js'
import type { Database } from '../model/projection.js'
import { findGaps } from './history-gaps.js'
import { allMessages, type Resolved } from './read-messages.js'
import { type Repair, repaired, repairsOf } from './repairs.js'
import { asidesIn, type ResumeStatus, statusOf } from './resume-status.js'
import { abandonedAnswers } from './runs/abandoned-runs.js'
import type { SessionTarget } from './session-command.js'

export interface ContextOptions<A extends Api | undefined = Api | undefined> {
  /** Gives messages that this API accepts as they are, whichever format they came in. */
  as?: A
}

export type MessagesFor<A extends Api | undefined> = A extends Api ? ApiMessages[A][] : Message[]

export interface Resumption<A extends Api | undefined = undefined> {
  status: ResumeStatus
  /** The context, in which every tool call has one result. */
  messages: MessagesFor<A>
  repairs: Repair[]
}

const CONTEXT_RULES = { as: is.oneOf(...Object.keys(WRITERS)) }

export async function readContext<A extends Api | undefined = undefined>(
  db: Database,
  sessionId: string,
  options: ContextOptions<A>,
): Promise<MessagesFor<A>> {
  checkOptions(options, CONTEXT_RULES)
  const messages = (await activeMessages(db, sessionId)).map(({ message }) => message)
  return (options.as ? WRITERS[options.as](arrange(messages).turns) : messages) as MessagesFor<A>
}

export async function resume<A extends Api | undefined = undefined>(
  { log, sessionId, ownsRun }: SessionTarget,
  options: ContextOptions<A>,
): Promise<Resumption<A>> {
  checkOptions(options, CONTEXT_RULES)
  const { db } = log
  // Read first, so that an answer which is stored in between is seen twice rather than never.
  const abandoned = await abandonedAnswers(log, sessionId, ownsRun)
  const active = await activeMessages(db, sessionId)
  const stored = active.map(({ message }) => message)
  const context = [...stored, ...abandoned.filter(({ id }) => !stored.some((message) => message.id === id))]
  const conversation = arrange(context)
  const repairs = [...(await findGaps(db, sessionId, context)), ...repairsOf(conversation)]
  const messages = options.as ? WRITERS[options.as](conversation.turns) : repaired(context, conversation)
  const asides = asidesIn(active, (await findSession(db, sessionId))?.lastCompaction)
  return { status: statusOf(conversation.turns, asides, repairs), messages: messages as MessagesFor<A>, repairs }
}

function activeMessages(db: Database, sessionId: string): Promise<Resolved[]> {
  return allMessages(db, sessionId, { kinds: ['message', 'context'], states: ['active'] })
}
