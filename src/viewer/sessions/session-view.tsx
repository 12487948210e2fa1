import type { VNode } from 'preact'
import { journal } from '../api/journal.js'
import { useLoaded } from '../api/use-loaded.js'
import { Empty, Progress } from '../controls/notices.js'
import { EventList } from '../events/event-list.js'
import { type Address, linkToSession, linkWith } from '../navigation/address.js'
import { useTitle } from '../navigation/use-title.js'
import { Transcript } from '../transcript/transcript.js'
import { titleOf } from '../wording.js'
import { Relatives } from './relatives.js'
import { SessionHeader } from './session-header.js'
import { useLiveSession } from './use-live-session.js'

const CONNECTIONS = { connecting: 'Connecting…', live: 'Live', reconnecting: 'Reconnecting…' }

interface SessionViewProps {
  sessionId: string
  address: Address
  onEdit: () => void
}

export function SessionView({ sessionId, address, onEdit }: SessionViewProps): VNode {
  const live = useLiveSession(sessionId)
  const info = useLoaded(sessionId, () => journal.session(sessionId), live.revision)
  const session = info.value
  const showsEvents = address.options.tab === 'events'
  useTitle(session && titleOf(session))

  function afterEdit(): void {
    info.reload()
    onEdit()
  }

  return (
    <>
      <a class="back" href={linkToSession(undefined, address)}>
        ‹ All sessions
      </a>
      <Progress of={info} />
      {session && (
        <>
          <header class="session-header">
            <SessionHeader session={session} onEdit={afterEdit} />
            <Relatives session={session} address={address} revision={live.revision} />
            <nav class="tabs" aria-label="Views of the session">
              <a href={linkWith(address, { tab: undefined })} aria-current={!showsEvents && 'page'}>
                Transcript
              </a>
              <a href={linkWith(address, { tab: 'events' })} aria-current={showsEvents && 'page'}>
                Events
              </a>
              <output class={`connection ${live.connection}`}>{CONNECTIONS[live.connection]}</output>
            </nav>
          </header>
          {showsEvents ? (
            <div class="page">
              <EventList address={address} sessionId={sessionId} revision={live.revision} />
            </div>
          ) : session.status === 'purged' ? (
            <Empty title="This session was purged">Its content is erased for good.</Empty>
          ) : (
            <Transcript sessionId={sessionId} address={address} live={live} />
          )}
        </>
      )}
    </>
  )
}
