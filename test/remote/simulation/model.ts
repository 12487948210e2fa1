import { expect } from 'vitest'
import { allSessions, everything } from '../../support/answers.js'
import { uuid } from '../../support/claude-code.js'

/** One acknowledged write. The model is the set of these, and what each one's machine was sure to have by then. */
export interface Fact {
  session: string
  saw: Set<Fact>
  /** A message, known by its number. An answer costs that many input tokens. */
  message?: number
  isAnswer?: boolean
  /** Its machine was lost before a sync succeeded, so every machine may have it, or none. */
  isUnsure?: boolean
  /** `title`, `archived`, `deleted`, or a tag. */
  field?: string
  value?: unknown
  rewound?: number[]
  kept?: number[]
  erased?: number
  isWhole?: boolean
  purged?: boolean
}

export const CHATS = ['chat-a', 'chat-b', 'chat-c']
export const CONVERSATIONS = [uuid(9001), uuid(9002), uuid(9003)]
export const TAGS = ['red', 'green']

export const secretOf = (message: number) => `hush${message}hush`

export const textOf = (message: number) => `Note ${secretOf(message)} ends`

export const numberOf = ({ id }) => Number(/\d+$/.exec(id)[0])

/** What an agent's file reports is in the usage, and not in the ledger. */
const isCharged = ({ isAnswer, session }: Fact) => isAnswer && !CONVERSATIONS.includes(session)

const ascending = (numbers) => numbers.toSorted((one, other) => one - other)

/** All that every machine must say alike. Positions, sequences and paths are each machine's own. */
export async function stateOf(journal) {
  const sessions = {}
  for (const info of await allSessions(journal)) {
    const { id, status, title, tags, usage, messageCount, format, cwd } = info
    const read = async (options?) => (await journal.session(id).transcript(options)).items
    const [transcript, messages] = [await read(), await read({ includeRewound: true })]
    sessions[id] = { status, title, tags, usage, messageCount, format, cwd, transcript, messages }
  }
  const ledger = (await everything((page) => journal.ledger(page)))
    .map(({ sessionId, recordedAt, model, usage }) => ({ sessionId, recordedAt, model, usage }))
    .sort((one, other) => one.usage.inputTokens - other.usage.inputTokens)
  return { sessions, ledger, usage: await journal.usage({ by: 'day' }) }
}

/** What holds at any time: a machine has what it was ever sure to have, and each call once. */
export function expectKnown({ sessions, ledger }, known: Set<Fact>): void {
  const calls = ledger.map(({ usage }) => usage.inputTokens)
  expect(calls, 'each call once').toEqual([...new Set(calls)])
  for (const fact of known) {
    const { session, message, erased, purged } = fact
    expect(Object.keys(sessions), 'the sessions').toContain(session)
    const { status, messages } = sessions[session]
    if (isCharged(fact)) expect(calls, 'the ledger').toContain(message)
    if (message && status !== 'purged') expect(messages.map(numberOf), `the messages of ${session}`).toContain(message)
    if (erased) expect(JSON.stringify(sessions), 'an erased text').not.toContain(secretOf(erased))
    if (purged) expect(status, `the purged ${session}`).toBe('purged')
  }
}

/** What holds once every machine has everything. */
export function expectModelled({ sessions, ledger, usage }, all: Fact[]): void {
  const calls = ledger.map((row) => row.usage.inputTokens)
  const facts = all.filter(({ isUnsure, message }) => !isUnsure || calls.includes(message))
  const callsOf = (list) => ascending(list.filter(({ isAnswer }) => isAnswer).map(({ message }) => message))
  const costOf = (list) => callsOf(list).reduce((sum, tokens) => sum + tokens, 0)
  expect(calls, 'the ledger').toEqual(callsOf(facts.filter(isCharged)))
  expect(Object.keys(sessions).sort()).toEqual([...new Set(facts.map(({ session }) => session))].sort())

  for (const [id, session] of Object.entries(sessions)) {
    const own = facts.filter((fact) => fact.session === id)
    if (own.some(({ purged }) => purged)) {
      expect(session, `the purged ${id}`).toMatchObject({ status: 'purged', title: undefined, tags: [], messages: [] })
      continue
    }
    expect(session.usage.inputTokens, `the usage of ${id}`).toBe(costOf(own))
    expectFields(id, session, own)
    expectMessages(id, session, own)
  }
  const counted = facts.filter(({ session }) => ['active', 'archived'].includes(sessions[session].status))
  expect(usage.total.inputTokens, 'the total usage').toBe(costOf(counted))
}

/** Of writes that did not know of each other any may win, but never one that a later write knew of. */
function expectFields(id: string, { title, tags, status }, facts: Fact[]): void {
  function allowed(field) {
    const writes = facts.filter((fact) => fact.field === field)
    const last = writes.filter((write) => !writes.some(({ saw }) => saw.has(write)))
    return writes.length > 0 ? last.map(({ value }) => value) : [false]
  }
  if (allowed('title')[0]) expect(allowed('title'), `the title of ${id}`).toContain(title)
  for (const tag of TAGS) expect(allowed(tag), `the tag ${tag} of ${id}`).toContain(tags.includes(tag))
  const statuses = allowed('deleted').flatMap((deleted) =>
    deleted ? 'deleted' : allowed('archived').map((archived) => (archived ? 'archived' : 'active')),
  )
  expect(statuses, `the status of ${id}`).toContain(status)
}

function expectMessages(id: string, { transcript, messages, format }, facts: Fact[]): void {
  const written = facts.filter(({ message }) => message)
  const rewinds = facts.filter(({ rewound }) => rewound)
  // A rewind moves its machine's stretch forward, also in the history from which another, not knowing of it, has rewound.
  const isOrderFixed = rewinds.every(({ saw }, index) => index === 0 || saw.has(rewinds[index - 1]))
  const shown = transcript.map(numberOf)
  expect(ascending(messages.map(numberOf)), `the messages of ${id}`).toEqual(written.map(({ message }) => message))

  for (const fact of written) {
    const { message, saw } = fact
    const name = `message ${message} of ${id}`
    const erasures = facts.filter(({ erased }) => erased === message)
    const masked = erasures.some(({ isWhole }) => isWhole) ? /^[* ]+$/ : /^Note \*+ ends$/
    const { text } = messages.find((stored) => numberOf(stored) === message)
    if (erasures.length > 0) expect(text, name).toMatch(masked)
    else expect(text, name).toBe(textOf(message))

    const isSpared = (rewind) => saw.has(rewind) || (isOrderFixed && rewind.kept.includes(message))
    if (rewinds.every(isSpared)) expect(shown, `the active ${name}`).toContain(message)
    else if (isOrderFixed && rewinds.some(({ rewound }) => rewound.includes(message)))
      expect(shown, `the rewound ${name}`).not.toContain(message)

    // An agent's file says itself what each message follows.
    if (format !== 'native' || !shown.includes(message)) continue
    const later = shown.slice(shown.indexOf(message))
    const overtaken = written.filter((earlier) => saw.has(earlier) && later.includes(earlier.message))
    expect(
      overtaken.map((earlier) => earlier.message),
      `what came before ${name}, and is shown after it`,
    ).toEqual([])
  }
}
