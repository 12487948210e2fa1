import type { VNode } from 'preact'
import { journal } from '../api/journal.js'
import { usePages } from '../api/use-pages.js'
import { Ago } from '../controls/ago.js'
import { Empty, Progress } from '../controls/notices.js'
import { Pager } from '../controls/pager.js'
import { type Address, linkToSession } from '../navigation/address.js'
import { counted, folderName, titleOf } from '../wording.js'
import { Badges } from './badges.js'
import { countFilters, filtersOf } from './filters.js'

export function SessionList({ address, revision }: { address: Address; revision: number }): VNode {
  const pages = usePages(journal.sessions, filtersOf(address), revision)
  return (
    <>
      <Progress of={pages} />
      {pages.value?.items.length === 0 && <NoSessions address={address} />}
      {pages.value?.items.map((session) => (
        <a
          key={session.id}
          class="row"
          href={linkToSession(session.id, address)}
          aria-current={session.id === address.sessionId}
        >
          <span class="row-title">{titleOf(session)}</span>
          <span class="row-facts">
            <span class="clipped">
              {session.cwd ? folderName(session.cwd) : session.format} · {counted(session.messageCount, 'message')}
            </span>
            <Ago time={session.updatedAt} />
          </span>
          <Badges session={session} />
        </a>
      ))}
      <Pager of={pages} />
    </>
  )
}

function NoSessions({ address }: { address: Address }): VNode {
  return countFilters(address) > 0 ? (
    <Empty title="No session matches">
      <a href={linkToSession(address.sessionId)}>Clear the filters</a>
    </Empty>
  ) : (
    <Empty title="No active sessions">
      <p>Bring in your agents’ transcripts:</p>
      <code>session-journal sync --discover</code>
    </Empty>
  )
}
