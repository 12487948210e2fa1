import type { ComponentChildren, VNode } from 'preact'
import { useRef } from 'preact/hooks'
import type { SessionInfo } from '../../index.js'
import { formatCost } from '../../model/cost.js'
import { journal } from '../api/journal.js'
import { usePages, usePolling } from '../api/use-loaded.js'
import { Command } from '../controls/command.js'
import { Ago } from '../controls/display.js'
import { Empty, Pager, Progress } from '../controls/notices.js'
import { type Address, linkToSession } from '../navigation/address.js'
import { Shortcuts, useKeys } from '../navigation/keys.js'
import { counted, folderName, titleOf } from '../wording.js'
import { countFilters, Filters, filtersOf } from './filters.js'
import { Badges } from './session-header.js'
import { SessionView } from './session-view.js'

export function SessionsPage({ address }: { address: Address }): VNode {
  const { sessionId, options } = address
  const [revision, poll] = usePolling()
  const list = useRef<HTMLDivElement>(null)

  function step(by: number): void {
    const rows = [...(list.current?.querySelectorAll<HTMLElement>('a.row') ?? [])]
    const row = rows[rows.findIndex((candidate) => candidate.ariaCurrent === 'true') + by]
    row?.focus()
    row?.click()
  }
  useKeys({ j: () => step(1), k: () => step(-1) })

  return (
    <div class={sessionId ? 'sessions has-session' : 'sessions'}>
      <aside aria-label="Sessions">
        <Filters address={address} />
        <div class="rows" ref={list}>
          {options.q?.trim() ? <HitList address={address} /> : <SessionList address={address} revision={revision} />}
        </div>
      </aside>
      <main class="session">
        {sessionId ? (
          <SessionView key={sessionId} sessionId={sessionId} address={address} revision={revision} onEdit={poll} />
        ) : (
          <Empty title="Choose a session">
            <Shortcuts />
          </Empty>
        )}
      </main>
    </div>
  )
}

function SessionList({ address, revision }: { address: Address; revision: number }): VNode {
  const pages = usePages(journal.sessions, { ...filtersOf(address), costs: true }, revision)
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
          <span class="row-title clipped">{titleOf(session)}</span>
          <span class="row-facts remark">
            <span class="clipped">
              {factsOf(
                session.format,
                session.cwd && folderName(session.cwd),
                counted(session.messageCount, 'message'),
              )}
            </span>
            <span>
              <Cost session={session} />
              <Ago time={session.updatedAt} />
            </span>
          </span>
          <Badges session={session} />
        </a>
      ))}
      <Pager of={pages} />
    </>
  )
}

const factsOf = (...facts: (string | undefined)[]): string => facts.filter(Boolean).join(' · ')

function Cost({ session: { costUsd = 0, unpriced = [] } }: { session: SessionInfo }): VNode | null {
  if (costUsd === 0 && unpriced.length === 0) return null
  const title = `At list prices, with subagents${unpriced.length > 0 ? `. No price for ${unpriced.join(', ')}` : ''}`
  return <span title={title}>{formatCost({ costUsd, unpriced })} · </span>
}

function NoSessions({ address }: { address: Address }): VNode {
  return countFilters(address) > 0 ? (
    <Empty title="No session matches">
      <a href={linkToSession(address.sessionId)}>Clear the filters</a>
    </Empty>
  ) : (
    <Empty title="No active sessions">
      <p>Bring in your agents’ sessions, and keep them from now on:</p>
      <Command words="setup" />
    </Empty>
  )
}

function HitList({ address }: { address: Address }): VNode {
  const { q = '', message } = address.options
  const pages = usePages(journal.search, { q, ...filtersOf(address) })
  return (
    <>
      <Progress of={pages} />
      {pages.value?.items.length === 0 && (
        <Empty title="Nothing found">
          <p>Try fewer words, or fewer filters.</p>
        </Empty>
      )}
      {pages.value?.items.map(({ sessionId, messageId, title, format, cwd, snippet, role, timestamp }) => (
        <a
          key={`${sessionId} ${messageId}`}
          class="row"
          href={linkToSession(sessionId, address, messageId)}
          aria-current={sessionId === address.sessionId && messageId === message}
        >
          <span class="row-title clipped">{title || sessionId}</span>
          <span class="snippet">{highlighted(snippet, q)}</span>
          <span class="row-facts remark">
            <span class="clipped">{factsOf(format, cwd && folderName(cwd), role ?? 'title')}</span>
            <Ago time={timestamp} />
          </span>
        </a>
      ))}
      <Pager of={pages} />
    </>
  )
}

function highlighted(snippet: string, query: string): ComponentChildren {
  const words = query.match(/[\p{L}\p{N}]+/gu)
  if (!words) return snippet
  const pieces = snippet.split(new RegExp(`(${words.join('|')})`, 'iu'))
  return pieces.map((piece, index) => (index % 2 ? <mark key={index}>{piece}</mark> : piece))
}
