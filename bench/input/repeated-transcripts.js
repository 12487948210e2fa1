import { mkdirSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'

const SESSIONS_PER_PROJECT = 100
const ORDINARY_SESSION_MESSAGES = 25

const uuidOf = (prefix, number) => `${prefix}-0000-4000-8000-${String(number).padStart(12, '0')}`

/** Writes a Claude Code folder of any size, by repeating records under new ids. Gives each session's id and path. */
export function writeSessions(root, records, { sessions, messagesEach, first = 0 }) {
  return Array.from({ length: sessions }, (_, index) => {
    const sessionId = uuidOf('5e551000', first + index)
    const path = join('projects', `-srv-${Math.floor(index / SESSIONS_PER_PROJECT)}`, `${sessionId}.jsonl`)
    const lines = Array.from({ length: messagesEach }, (_, at) => {
      const n = index * messagesEach + at
      const record = records[n % records.length]
      const ids = { uuid: uuidOf('00000000', n), parentUuid: at > 0 ? uuidOf('00000000', n - 1) : null, sessionId }
      const message = { ...record.message, id: record.message.id && `msg_${first}_${n}` }
      const requestId = record.requestId && `req_${first}_${n}`
      return `${JSON.stringify({ ...record, ...ids, isSidechain: false, message, requestId })}\n`
    })
    mkdirSync(dirname(join(root, path)), { recursive: true })
    writeFileSync(join(root, path), lines.join(''))
    return { sessionId, path }
  })
}

/** Half of the messages in ordinary sessions and half in a long one, since work may grow with either. */
export function writeMixedSessions(root, records, messages) {
  const sessions = messages / 2 / ORDINARY_SESSION_MESSAGES
  const ordinary = writeSessions(root, records, { sessions, messagesEach: ORDINARY_SESSION_MESSAGES })
  const [long] = writeSessions(root, records, { sessions: 1, messagesEach: messages / 2, first: sessions })
  return { long, all: [...ordinary, long] }
}
