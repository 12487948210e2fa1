import type { VNode } from 'preact'
import { journal } from '../api/journal.js'
import { useLoaded } from '../api/use-loaded.js'
import { usePolling } from '../api/use-polling.js'
import { Progress } from '../controls/notices.js'
import { useTitle } from '../navigation/use-title.js'
import { Audit } from './audit.js'
import { HealthReport } from './health-report.js'

export function HealthPage(): VNode {
  const [revision] = usePolling()
  const health = useLoaded('health', journal.health, revision)
  useTitle('Health')
  return (
    <main class="page">
      <h1>Health</h1>
      <Progress of={health} />
      {health.value && <HealthReport health={health.value} />}
      <Audit />
    </main>
  )
}
