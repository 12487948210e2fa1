import type { UIMessage } from 'ai'
import type { JournalScope, Message, Session } from '../../index.js'
import { changeSession, eachItem } from '../keyed-session.js'
import { addsUsage } from './charges.js'
import { FORMAT, hasOwnId, toUIMessage, withDistinctIds } from './messages.js'

/**
 * Makes the transcript equal to `messages` in one commit: it revises what changed, and rewinds from where they part.
 * A list that takes a branch which the chat has had first switches to it, so that the branch is not stored twice.
 */
export async function saveMessages(
  journal: JournalScope,
  session: Session,
  transcript: readonly Message[],
  messages: readonly UIMessage[],
  { mayCharge, ...guard }: { expectedSequence: number; mayCharge: boolean },
): Promise<void> {
  const stored = await comparedWith(messages, withDistinctIds(transcript), () => summaryPredicate(journal, session))
  const isUnchanged = (index: number): boolean => isSame(toUIMessage(stored[index] as Message), messages[index])
  const parted = stored.findIndex((message, index) =>
    hasOwnId(message) ? message.id !== messages[index]?.id : !isUnchanged(index),
  )
  const shared = parted < 0 ? stored.length : parted
  const isSummary = async (message: Message | undefined): Promise<boolean> =>
    message !== undefined && (await summaryPredicate(journal, session))(message)
  const last = stored[shared - 1]
  const kept = isEdit(last, messages[shared - 1]) && !(await isSummary(last)) ? shared - 1 : shared
  const known = await earlierAlternative(session, stored[kept], messages[kept])
  // The other branch may be from before the summary that the list has.
  if (known && !(await isSummary(stored[kept - 1]))) {
    const { sequence: expectedSequence } = await session.switchTo(known.id, guard)
    return saveMessages(journal, session, (await session.transcript()).items, messages, { expectedSequence, mayCharge })
  }
  const changed = messages.filter((_, index) => index >= kept || !isUnchanged(index))
  const from = (kept === 0 ? transcript : stored)[kept]?.id
  const charge = mayCharge && addsUsage(stored, messages) && !(await wasAnswered(journal, session))
  const options = { format: FORMAT, charge, ...guard }
  if (from !== undefined) await session.rewind({ from, append: changed, ...options })
  else if (changed.length > 0) await session.append(changed, options)
}

/** `useChat` keeps the id of a prompt that is edited, and leaves out all that followed it. */
function isEdit(stored: Message | undefined, given: UIMessage | undefined): boolean {
  return stored?.role === 'user' && given?.role === 'user' && !isSame(toUIMessage(stored).parts, given.parts)
}

async function earlierAlternative(
  session: Session,
  stored: Message | undefined,
  given: UIMessage | undefined,
): Promise<Message | undefined> {
  if (!stored || !given?.id) return undefined
  return (await session.alternatives(stored.id)).findLast(({ state, raw }) => state === 'rewound' && isSame(raw, given))
}

/** An answer extends the assistant's last message under its id, so one without an id of its own is stored again with one. */
export async function nameLastAnswer(journal: JournalScope, session: Session): Promise<void> {
  await changeSession(session, async (guard) => {
    const [last] = (await session.transcript({ order: 'desc', limit: 1 })).items
    if (last?.role !== 'assistant' || hasOwnId(last) || (await summaryPredicate(journal, session))(last)) return
    await session.rewind({
      from: last.id,
      append: { ...toUIMessage(last), id: last.id },
      format: FORMAT,
      charge: false,
      ...guard,
    })
  })
}

/**
 * The stored messages that a list speaks of. A list from before a compaction lacks the summary, and one that was made
 * from the model's context lacks what the summary replaced. Neither asks to undo the compaction.
 */
async function comparedWith(
  messages: readonly UIMessage[],
  stored: Message[],
  findSummaries: () => Promise<(message: Message) => boolean>,
): Promise<Message[]> {
  const ids = new Set(messages.map(({ id }) => id))
  const isListed = (message: Message): boolean =>
    ids.has(message.id) || (!hasOwnId(message) && messages.some((listed) => isSame(message.raw, listed)))
  if (stored[0]?.state !== 'compacted' || stored.every(isListed)) return stored
  const context = stored.filter(({ state }) => state !== 'compacted')
  const [summary] = context
  const isSummary = await findSummaries()
  const isContext = summary && isListed(summary) && !stored.some((one) => one.state === 'compacted' && isListed(one))
  return (isContext ? context : stored).filter((one) => isListed(one) || !(one === summary || isSummary(one)))
}

/** Tells the summaries of a chat's compactions, those from before it was forked too. */
async function summaryPredicate(journal: JournalScope, session: Session): Promise<(message: Message) => boolean> {
  const records: { id?: unknown }[] = []
  for (const sessionId of await forkLineage(journal, session)) {
    const compactions = eachItem((page) => journal.events({ sessionId, type: 'session.compacted', ...page }))
    for await (const { position: after } of compactions) {
      const [written] = (await journal.events({ sessionId, type: 'messages.appended', after, limit: 1 })).items
      records.push(...((written?.data as { records?: object[] } | null)?.records ?? []))
    }
  }
  return ({ id, raw }) => records.some((record) => record.id === id || isSame(record, raw))
}

/** Whether `answer` has run in a chat or in one that it was forked from. What is saved there has come from a client. */
async function wasAnswered(journal: JournalScope, session: Session): Promise<boolean> {
  for (const sessionId of await forkLineage(journal, session))
    if ((await journal.runs({ sessionId, limit: 1 })).items.length > 0) return true
  return false
}

/** The ids of a session, of the one that it was forked from, and so on. */
async function forkLineage(journal: JournalScope, session: Session): Promise<Set<string>> {
  const ids = new Set([session.id])
  for (const id of ids) {
    const parent = (await journal.session(id).info())?.parent
    if (parent?.relation === 'fork') ids.add(parent.id)
  }
  return ids
}

/** Whether they are equal as JSON, where `undefined` is left out. Serialising them would copy every attachment. */
function isSame(stored: unknown, given: unknown): boolean {
  if (stored === given) return true
  const value = given instanceof Date || given instanceof URL ? given.toJSON() : given
  if (!isContainer(stored) || !isContainer(value)) return stored === value
  if (Array.isArray(stored) !== Array.isArray(value)) return false
  return Object.keys({ ...stored, ...value }).every((key) => isSame(stored[key], value[key]))
}

function isContainer(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null
}
