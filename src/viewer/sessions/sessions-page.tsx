import type { VNode } from 'preact'
import { useRef } from 'preact/hooks'
import { usePolling } from '../api/use-polling.js'
import { Empty } from '../controls/notices.js'
import type { Address } from '../navigation/address.js'
import { Shortcuts } from '../navigation/shortcuts.js'
import { useKeys } from '../navigation/use-keys.js'
import { Filters } from './filters.js'
import { HitList } from './hit-list.js'
import { SessionList } from './session-list.js'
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
          <SessionView key={sessionId} sessionId={sessionId} address={address} onEdit={poll} />
        ) : (
          <Empty title="Choose a session">
            <Shortcuts />
          </Empty>
        )}
      </main>
    </div>
  )
}
