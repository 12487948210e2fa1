import type { VNode } from 'preact'
import { useEffect, useState } from 'preact/hooks'
import { onRefusal } from './api/token.js'
import { Empty } from './controls/notices.js'
import { TokenPrompt } from './controls/token-prompt.js'
import { EventsPage } from './events/events-page.js'
import { HealthPage } from './health/health-page.js'
import { type Address, useAddress } from './navigation/address.js'
import { TopBar } from './navigation/top-bar.js'
import { SessionsPage } from './sessions/sessions-page.js'
import { UsagePage } from './usage/usage-page.js'

export function App(): VNode {
  const address = useAddress()
  const [locked, setLocked] = useState(false)
  useEffect(() => onRefusal(() => setLocked(true)), [])

  if (locked) return <TokenPrompt onDone={() => setLocked(false)} />
  return (
    <>
      <TopBar address={address} />
      {pageAt(address)}
    </>
  )
}

function pageAt(address: Address): VNode {
  switch (address.page) {
    case 'sessions':
      return <SessionsPage address={address} />
    case 'events':
      return <EventsPage address={address} />
    case 'usage':
      return <UsagePage address={address} />
    case 'health':
      return <HealthPage />
    default:
      return (
        <Empty title="There is no such page">
          <a href="#/sessions">Go to the sessions</a>
        </Empty>
      )
  }
}
