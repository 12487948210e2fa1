import type { VNode } from 'preact'
import type { SessionInfo } from '../../index.js'
import { parseQuery } from '../../model/text/query.js'
import { journal } from '../api/journal.js'
import { useLoaded, usePages, usePolling } from '../api/use-loaded.js'
import { Sought } from '../controls/marks.js'
import { Empty, Pager, Progress } from '../controls/notices.js'
import { EventList } from '../events/events-page.js'
import { type Address, linkToSession, linkWith, useTitle } from '../navigation/address.js'
import { Transcript } from '../transcript/transcript.js'
import { titleOf } from '../wording.js'
import { GoneNotice } from './restore.js'
import { SessionHeader } from './session-header.js'
import { useLiveSession } from './use-live-session.js'

const CONNECTIONS = { connecting: 'Connecting…', live: 'Live', reconnecting: 'Reconnecting…' }

interface SessionViewProps {
  sessionId: string
  address: Address
  /** That of the list, so that both learn at once of a file that has gone or come back. */
  revision: number
  onEdit: () => void
}

export function SessionView({ sessionId, address, revision, onEdit }: SessionViewProps): VNode {
  const live = useLiveSession(sessionId)
  const info = useLoaded(sessionId, () => journal.session(sessionId), live.revision + revision)
  const session = info.value
  const showsEvents = address.options.tab === 'events'
  // A hit without a message is in the title.
  const words = !address.options.message && address.options.q?.trim()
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
            <Sought.Provider value={words ? parseQuery(words) : undefined}>
              <SessionHeader session={session} onEdit={afterEdit} />
            </Sought.Provider>
            <GoneNotice session={session} />
            <Relatives session={session} address={address} revision={live.revision} />
            <nav class="tabs" aria-label="Views of the session">
              <a href={linkWith(address, { tab: undefined })} aria-current={!showsEvents && 'page'}>
                Transcript
              </a>
              <a href={linkWith(address, { tab: 'events' })} aria-current={showsEvents && 'page'}>
                Events
              </a>
              <output class={`connection remark ${live.connection}`}>{CONNECTIONS[live.connection]}</output>
            </nav>
          </header>
          {showsEvents ? (
            <div class="page">
              <EventList address={address} sessionId={sessionId} revision={live.revision} />
            </div>
          ) : session.status === 'purged' ? (
            <Empty title="This session was purged">Its content is erased for good.</Empty>
          ) : (
            <Transcript key={address.options.branch} sessionId={sessionId} address={address} live={live} />
          )}
        </>
      )}
    </>
  )
}

const TO_PARENT = { fork: 'Fork of', subagent: 'Subagent of', continuation: 'Continues', reset: 'Follows' }
const TO_CHILD = { fork: 'Fork', subagent: 'Subagent', continuation: 'Continued in', reset: 'Reset to' }

interface RelativesProps {
  session: SessionInfo
  address: Address
  revision: number
}

function Relatives({ session: { id, parent }, address, revision }: RelativesProps): VNode {
  // A new fork or subagent is no event of this session's.
  const [polls] = usePolling()
  const children = usePages(journal.sessions, { parent: id, status: 'all' }, revision + polls)
  // A parent need not be in the journal, and then its id must do.
  const known = useLoaded(parent?.id ?? '', async () => parent && journal.session(parent.id))

  const link = (relation: string, relative: Pick<SessionInfo, 'id' | 'title'>): VNode => (
    <a key={relative.id} class="clipped" href={linkToSession(relative.id, address)} title={titleOf(relative)}>
      <span>{relation}</span> {titleOf(relative)}
    </a>
  )
  return (
    <div class="relatives">
      {parent && link(TO_PARENT[parent.relation], known.value ?? parent)}
      {children.value?.items.map((child) => child.parent && link(TO_CHILD[child.parent.relation], child))}
      <Pager of={children} />
    </div>
  )
}
