import { Readable } from 'node:stream'
import { findSession } from '../../../projections/session-queries.js'
import type { Log } from '../../log/log.js'
import { unmarked } from '../../model/boilerplate.js'
import { check, checkOptions, is } from '../../model/check.js'
import { JournalError } from '../../model/journal-error.js'
import type { Message } from '../../model/message.js'
import type { SessionInfo } from '../../model/session-info.js'
import { describeSessions } from '../list-sessions.js'
import { readForCopy, snapshotsOf } from '../read-messages.js'
import { markdown } from './markdown.js'
import { type Exporter, visibleJson } from './outline.js'

/** One document, `{ session, messages }`, with a message on each line. */
const json: Exporter<Message> = {
  kinds: ['message'],
  // A mask would move the text under the offsets of its boilerplate.
  itemsOf: ({ message }) => [unmarked(message)],
  head: (session) => `{"session":${visibleJson(session)},"messages":[`,
  item: (message, previous) => `${previous ? ',' : ''}\n${visibleJson(message)}`,
  foot: () => '\n]}\n',
}

/** All that another journal needs for an equal transcript and context. `role` and `text` are for other readers. */
const jsonl: Exporter<object> = {
  kinds: ['message', 'context'],
  itemsOf(resolved): object[] {
    const { role, text } = resolved.message
    return snapshotsOf(resolved).map((snapshot) => ({ ...snapshot, role, text }))
  },
  head: ({ id, title, cwd }) => `${visibleJson({ type: 'session-journal.session', id, title, cwd })}\n`,
  item: (record) => `${visibleJson(record)}\n`,
  foot: () => '',
}

/** Only an HTML export loads the parser of Markdown. */
const EXPORTERS = {
  jsonl: () => jsonl,
  json: () => json,
  markdown: () => markdown,
  html: async () => (await import('./html.js')).html,
}

export interface ExportOptions {
  /** Only `jsonl` can be synced into another journal. */
  format: 'jsonl' | 'json' | 'markdown' | 'html'
  /** Masks secrets in every string of the export. */
  redact?: boolean
}

const EXPORT_RULES = { format: is.oneOf(...Object.keys(EXPORTERS)), redact: is.boolean }

/** A stream of strings, which reads the session only as fast as it is consumed. */
export function exportSession(log: Log, sessionId: string, options: ExportOptions): Readable {
  checkOptions(options, EXPORT_RULES)
  check('format', options.format, EXPORT_RULES.format)
  return Readable.from(write<unknown>(log, sessionId, EXPORTERS[options.format], options.redact), { highWaterMark: 1 })
}

async function* write<Item>(
  log: Log,
  sessionId: string,
  load: () => Exporter<Item> | Promise<Exporter<Item>>,
  redact?: boolean,
): AsyncGenerator<string> {
  const session = await describe(log, sessionId)
  const exporter = await load()
  const mask = redact ? (await import('../../formats/redact.js')).redact : async <T>(value: T): Promise<T> => value
  yield exporter.head(await mask(session))

  const groups = readForCopy(log, sessionId, { kinds: exporter.kinds, states: ['active', 'compacted', 'dropped'] })
  let previous: Item | undefined
  for (;;) {
    // Each group is a read of its own, so that a stream which nobody drains cannot keep the journal from closing.
    const group = await log.read(() => groups.next())
    if (group.done) break
    let text = ''
    for (const item of await mask(group.value.flatMap(exporter.itemsOf))) {
      text += exporter.item(item, previous)
      previous = item
    }
    if (text) yield text
  }
  // A purge just before the first group must not pass for an empty transcript.
  await describe(log, sessionId)
  const foot = exporter.foot(previous)
  if (foot) yield foot
}

function describe(log: Log, sessionId: string): Promise<SessionInfo> {
  return log.read(async (db) => {
    const row = await findSession(db, sessionId)
    if (!row) throw new JournalError('session_not_found', `There is no session "${sessionId}". Check its id.`)
    if (row.status === 'purged') {
      throw new JournalError('session_deleted', `The session "${sessionId}" was purged, so there is nothing to export.`)
    }
    return (await describeSessions(log, [row]))[0] as SessionInfo
  })
}
