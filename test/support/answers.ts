import { createHash } from 'node:crypto'
import { scratch, tree } from './scratch.js'

/** Every item of a paged list. */
export async function everything(list) {
  const items = []
  let cursor: string | undefined
  do {
    const page = await list({ limit: 1000, cursor })
    items.push(...page.items)
    cursor = page.nextCursor
  } while (cursor)
  return items
}

export const allSessions = (journal) =>
  everything((page) => journal.sessions({ ...page, status: 'all', includeSubagents: true }))

export async function eventIdsBySession(journal) {
  const ids = {}
  for (const { sessionId, id } of await everything((page) => journal.events(page))) {
    if (!sessionId) continue
    ids[sessionId] ??= []
    ids[sessionId].push(id)
  }
  return ids
}

/** A failed comparison of digests names the file or message, where one of contents would print megabytes. */
const digest = (text) => createHash('sha256').update(text).digest('hex')

export function digests(folder) {
  return Object.fromEntries(Object.entries(tree(folder)).map(([path, content]) => [path, digest(content)]))
}

/** A session with no message has only the clock to take its times from. */
function withoutClock({ lastRecordedAt: _, createdAt, updatedAt, ...session }) {
  return session.messageCount > 0 ? { ...session, createdAt, updatedAt } : session
}

/** What a journal says about its sessions, but for when it recorded them: equal work must give equal answers. */
export async function answers(journal) {
  const sessions = (await allSessions(journal)).map(withoutClock)
  const transcripts = {}
  for (const { id } of sessions) {
    const { items } = await journal.session(id).transcript()
    transcripts[id] = items.map((message) => `${message.id} ${digest(JSON.stringify(message))}`)
  }
  const usage = {}
  for (const by of ['day', 'model', 'session']) usage[by] = await journal.usage({ by })
  const to = scratch()
  await journal.restore({ all: true, to })
  return { sessions, transcripts, usage, eventIds: await eventIdsBySession(journal), files: digests(to) }
}
