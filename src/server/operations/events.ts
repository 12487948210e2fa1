import { z } from '@hono/zod-openapi'
import type { JournalEvent, JournalScope } from '../../index.js'
import { invalidInput } from '../../model/journal-error.js'
import { Cursor } from '../../model/page.js'
import { type Operation, operation, sessionOperation } from '../operation.js'
import { eventStream } from '../responses.js'
import { count, GUARD, journalEvent, options, order, PAGE, page, text, written } from '../schemas.js'

const eventIds = new Cursor<[position: number, hash: string]>('sent events', 'number', 'string')

const idOf = ({ position, hash }: JournalEvent): string => eventIds.write([position, hash.slice(0, 16)])

/** A journal that was recovered from an older backup has other events at the same positions. Going on would skip them. */
async function positionOf(journal: JournalScope, lastEventId: string): Promise<number> {
  const [position = 0] = eventIds.read(lastEventId) ?? []
  const [event] = (await journal.events({ after: position - 1, limit: 1 })).items
  if (event && idOf(event) === lastEventId) return position
  throw invalidInput('Last-Event-ID names an event that this journal does not have. Start again with ?after=.')
}

export const EVENTS: Operation[] = [
  operation({
    method: 'get',
    path: '/v1/events',
    summary: 'Follow the log: each event after a position or Last-Event-ID, once and in order',
    description:
      'Each server-sent event has an opaque id. With `Last-Event-ID` it goes on with no gap or repeat, across ' +
      'restarts and servers. An id that the journal does not have, as after a recovery from an older backup, gets a ' +
      '400. Events are read only as fast as the client takes them.',
    call: 'Journal.subscribe',
    query: options({ after: count, sessionId: text }),
    headers: ['Last-Event-ID'],
    types: ['text/event-stream'],
    result: journalEvent,
    async handle({ journal, query, lastEventId, ...access }) {
      const sessionId = query.sessionId && journal.session(query.sessionId).id
      const after = lastEventId === undefined ? query.after : await positionOf(journal, lastEventId)
      return eventStream(access, async function* (signal) {
        for await (const event of journal.subscribe({ after, sessionId, signal }))
          yield { id: idOf(event), data: event }
      })
    },
  }),
  operation({
    method: 'get',
    path: '/v1/log',
    summary: 'List events',
    call: 'Journal.events',
    query: options({ ...PAGE, after: count, sessionId: text, type: text, order }),
    result: page(journalEvent),
    handle: ({ journal, query }) => journal.events(query),
  }),
  operation({
    method: 'get',
    path: '/v1/log/types',
    summary: 'List the types of event that the log has',
    call: 'Journal.eventTypes',
    query: options({ sessionId: text }),
    result: text.array(),
    handle: ({ journal, query }) => journal.eventTypes(query),
  }),
  sessionOperation('record', {
    summary: 'Append an event of your own type',
    call: 'Session.record',
    body: options({ ...GUARD, data: z.unknown() }).extend({ type: text }),
    result: written,
    handle: (session, { type, data, ...given }) => session.record(type, data, given),
  }),
]
