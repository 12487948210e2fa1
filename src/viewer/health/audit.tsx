import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { AuditItem, AuditReport } from '../../index.js'
import { journal } from '../api/journal.js'
import { useLoaded } from '../api/use-loaded.js'
import { Empty, Progress } from '../controls/notices.js'
import { linkToSession } from '../navigation/address.js'
import { counted, exact } from '../wording.js'

const MOST_FINDINGS = 200

/** The gravest first. */
const CATEGORIES = {
  unsafe_to_repair: { label: 'needs a person', tone: 'bad' },
  repairable: { label: 'repairable', tone: 'warn' },
  note: { label: 'note', tone: '' },
}

export function Audit(): VNode {
  const [{ deep, attempt }, setAudit] = useState({ deep: false, attempt: 0 })
  const audit = useLoaded(String(attempt), () => journal.audit(deep))
  const busy = !audit.value && !audit.error
  return (
    <section>
      <h2>{deep ? 'Deep audit' : 'Audit'}</h2>
      <div class="toolbar">
        <p>{audit.value && summaryOf(audit.value)}</p>
        <button type="button" disabled={busy} onClick={() => setAudit({ deep: false, attempt: attempt + 1 })}>
          Audit again
        </button>
        <button type="button" disabled={busy} onClick={() => setAudit({ deep: true, attempt: attempt + 1 })}>
          Audit deeply
        </button>
      </div>
      <Progress of={audit} />
      {audit.value && <Findings items={audit.value.items} />}
    </section>
  )
}

function summaryOf({ summary: { ok, repairable, unsafeToRepair } }: AuditReport): string {
  return `${counted(ok, 'session')} in order, ${exact(repairable)} repairable, ${exact(unsafeToRepair)} unsafe to repair`
}

function Findings({ items }: { items: AuditItem[] }): VNode {
  if (items.length === 0) return <Empty title="No findings" />
  const sorted = Object.keys(CATEGORIES).flatMap((name) => items.filter(({ category }) => category === name))
  return (
    <ul class="findings">
      {sorted.slice(0, MOST_FINDINGS).map(({ kind, category, sessionId, path, recommendation }, index) => (
        <li key={index}>
          <div>
            <span class={`badge ${CATEGORIES[category].tone}`}>{CATEGORIES[category].label}</span>
            <b>{kind}</b>
            {sessionId && <a href={linkToSession(sessionId)}>{sessionId}</a>}
          </div>
          <Recommendation text={recommendation} />
          {path && <p class="remark">{path}</p>}
        </li>
      ))}
      {items.length > MOST_FINDINGS && (
        <li>For the other {exact(items.length - MOST_FINDINGS)}, run: session-journal audit</li>
      )}
    </ul>
  )
}

function Recommendation({ text }: { text: string }): VNode {
  const [, advice = text, command] = /^(.*)Run: (session-journal .*)$/s.exec(text) ?? []
  return (
    <p>
      {advice}
      {command && <code>{command}</code>}
    </p>
  )
}
