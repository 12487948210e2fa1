import { useRef, useState } from 'preact/hooks'
import type { AuditReport, Health } from '../../index.js'
import { journal } from '../api/journal.js'
import { type Loaded, useLoaded } from '../api/use-loaded.js'
import { GONE } from '../sessions/filters.js'
import { type GoneSession, goneSessions } from './gone-sessions.js'

interface Audited {
  report: AuditReport
  gone: GoneSession[]
}

export interface Audit extends Loaded<Audited | undefined> {
  deep: boolean
  /** A new audit is on its way, so `value` may be out of date. */
  isBusy: boolean
  repeat(deep: boolean): void
}

/** An audit is too slow to repeat at each `revision`, so it is repeated when a file has gone or come back. */
export function useAudit(health: Loaded<Health>, revision: number): Audit {
  const listed = useLoaded('gone', () => journal.sessions(GONE), revision)
  const isReady = [health, listed].every(({ value, error }) => value ?? error)
  const files = JSON.stringify([health.value?.watermarks.sources.missing, listed.value?.items.map(({ id }) => id)])
  const [asked, setAsked] = useState({ deep: false, attempt: 0, files })
  const deep = asked.deep && asked.files === files

  const audit = useLoaded(`${isReady} ${asked.attempt} ${files}`, async () => {
    if (!isReady) return undefined
    const report = await journal.audit(deep)
    return { report, gone: await goneSessions(report.items) }
  })
  const last = useRef<Audited | undefined>(undefined)
  if (audit.value || audit.error) last.current = audit.value
  return {
    ...audit,
    value: last.current,
    deep,
    isBusy: !audit.value && !audit.error,
    repeat: (deep) => setAsked({ deep, attempt: asked.attempt + 1, files }),
  }
}
