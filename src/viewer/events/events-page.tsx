import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { JournalEvent, Page } from '../../index.js'
import { journal, type Query } from '../api/journal.js'
import { useLoaded, usePages, usePolling } from '../api/use-loaded.js'
import { Code, Fold, KeptAs } from '../controls/display.js'
import { Empty, Pager, Progress } from '../controls/notices.js'
import { Choice } from '../controls/option-controls.js'
import { type Address, linkToSession, useTitle } from '../navigation/address.js'
import { counted, dateAndTime, titleOf } from '../wording.js'

export function EventsPage({ address }: { address: Address }): VNode {
  const [revision] = usePolling()
  useTitle('Events')
  return (
    <main class="page">
      <h1>Events</h1>
      <EventList address={address} revision={revision} />
    </main>
  )
}

const PAGE_SIZE = 25
const PREVIEW_CHARACTERS = 200

interface EventListProps {
  address: Address
  sessionId?: string
  revision: number
}

export function EventList({ address, sessionId, revision }: EventListProps): VNode {
  const query = { sessionId, type: address.options.type, order: 'desc', limit: PAGE_SIZE }
  const [list] = useState(() => (sessionId ? journal.events : eventsWithNames()))
  const pages = usePages<NamedEvent>(list, query, revision)
  // Finding the types may read the whole log, so it is done once, and the events in view add the new ones.
  const stored = useLoaded(sessionId ?? '', () => journal.eventTypes({ sessionId }))
  const inView = pages.value?.items.map(({ type }) => type) ?? []
  const types = [...new Set([stored.value ?? [], inView, query.type || []].flat())].sort()
  return (
    <section class="events">
      <div class="toolbar">
        <p>The immutable log, newest first.</p>
        <Choice
          address={address}
          name="type"
          label="Type"
          choices={[['', 'All types'], ...types.map((type): [string, string] => [type, type])]}
        />
      </div>
      <Progress of={pages} />
      {pages.value?.items.length === 0 && <Empty title={query.type ? 'No events of this type' : 'No events yet'} />}
      {pages.value?.items.map(({ sessionName, ...event }) => (
        <KeptAs.Provider key={event.position} value={`event ${event.position}`}>
          <Fold summary={<Summary event={event} sessionName={sessionName} />}>
            {!sessionId && event.sessionId && <a href={linkToSession(event.sessionId)}>Open its session</a>}
            <Code value={event} />
          </Fold>
        </KeptAs.Provider>
      ))}
      <Pager of={pages} />
    </section>
  )
}

type NamedEvent = JournalEvent & { sessionName?: string }

/** A session's name is asked for again only once the session has a newer event. */
function eventsWithNames(): (query: Query) => Promise<Page<NamedEvent>> {
  const names = new Map<string, { position: number; name: Promise<string> }>()

  function nameOf(id: string, position: number): Promise<string> {
    const known = names.get(id)
    if (known && known.position >= position) return known.name
    const name = journal.session(id).then(titleOf, () => {
      names.delete(id)
      return id
    })
    names.set(id, { position, name })
    return name
  }

  return async (query) => {
    const page = await journal.events(query)
    const named = page.items.map(async (event) => ({
      ...event,
      sessionName: event.sessionId ? await nameOf(event.sessionId, event.position) : '',
    }))
    return { ...page, items: await Promise.all(named) }
  }
}

function Summary({ event, sessionName }: { event: JournalEvent; sessionName?: string }): VNode {
  const { position, type, data, recordedAt } = event
  return (
    <>
      <span class="position">{position}</span>
      <b>{type}</b>
      {sessionName !== undefined && (
        <span class="clipped session-name" title={sessionName}>
          {sessionName}
        </span>
      )}
      <span class={sessionName ? 'clipped wide-only' : 'clipped'}>{previewOf(data)}</span>
      <time class="wide-only">{dateAndTime(recordedAt)}</time>
    </>
  )
}

function previewOf(data: unknown): string {
  if (data === null) return 'erased'
  const { records, path } = data as { records?: unknown; path?: unknown }
  if (!Array.isArray(records)) return JSON.stringify(data).slice(0, PREVIEW_CHARACTERS)
  return counted(records.length, 'record') + (typeof path === 'string' ? ` from ${path}` : '')
}
