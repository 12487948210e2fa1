import type { ComponentChildren, VNode } from 'preact'
import { journal } from '../api/journal.js'
import { usePages } from '../api/use-pages.js'
import { Ago } from '../controls/ago.js'
import { Empty, Progress } from '../controls/notices.js'
import { Pager } from '../controls/pager.js'
import { type Address, linkToSession } from '../navigation/address.js'
import { filtersOf } from './filters.js'

export function HitList({ address }: { address: Address }): VNode {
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
      {pages.value?.items.map(({ sessionId, messageId, title, snippet, role, timestamp }) => (
        <a
          key={`${sessionId} ${messageId}`}
          class="row"
          href={linkToSession(sessionId, address, messageId)}
          aria-current={sessionId === address.sessionId && messageId === message}
        >
          <span class="row-title">{title || sessionId}</span>
          <span class="snippet">{highlighted(snippet, q)}</span>
          <span class="row-facts">
            <span>{role ?? 'title'}</span>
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
