import type { VNode } from 'preact'
import { usePolling } from '../api/use-polling.js'
import type { Address } from '../navigation/address.js'
import { useTitle } from '../navigation/use-title.js'
import { EventList } from './event-list.js'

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
