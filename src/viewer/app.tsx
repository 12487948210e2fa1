import type { VNode } from 'preact'
import { ConnectionNotice } from './controls/connection-notice.js'
import { Empty } from './controls/notices.js'
import { EventsPage } from './events/events-page.js'
import { HealthPage } from './health/health-page.js'
import { type Address, useAddress } from './navigation/address.js'
import { useSearchKey } from './navigation/keys.js'
import { useKeptScrolling } from './navigation/place.js'
import { TopBar } from './navigation/top-bar.js'
import { SessionsPage } from './sessions/sessions-page.js'
import { UsagePage } from './usage/usage-page.js'

export function App(): VNode {
  const [address, visit] = useAddress()
  useSearchKey(address)
  return (
    <>
      <TopBar address={address} />
      <ConnectionNotice />
      <Visit key={visit} address={address} />
    </>
  )
}

/** Back and Forward mount it anew, so that they find their places as a reload does. */
function Visit({ address }: { address: Address }): VNode {
  useKeptScrolling()
  return pageAt(address)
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
