import type { ComponentChildren, VNode } from 'preact'
import type { AuditItem, AuditReport, Health } from '../../index.js'
import { useConnection } from '../api/connection.js'
import { journal } from '../api/journal.js'
import { useLoaded, usePolling } from '../api/use-loaded.js'
import { Command } from '../controls/command.js'
import { Ago, type Definition, Definitions } from '../controls/display.js'
import { Empty, Progress } from '../controls/notices.js'
import { linkToSession, useTitle } from '../navigation/address.js'
import { counted, exact, size } from '../wording.js'
import { GoneSessions, isGoneFile } from './gone-sessions.js'
import { Recommendation } from './recommendation.js'
import { type Audit, useAudit } from './use-audit.js'

export function HealthPage(): VNode {
  const [revision] = usePolling()
  const health = useLoaded('health', journal.health, revision)
  const audit = useAudit(health, revision)
  const isKnown = useConnection() === 'live' && !health.error
  useTitle('Health')
  return (
    <main class="page">
      <h1>Health</h1>
      <Progress of={health} />
      {health.value && <HealthReport health={health.value} isKnown={isKnown} audit={audit} />}
      <AuditSection audit={audit} />
    </main>
  )
}

/** Only an audit tells a lost file from one that was offloaded, has moved, or is of a deleted session. */
function verdictOf({ status, watermarks }: Health, { value, isBusy }: Audit): VNode {
  if (status !== 'ok') return <span class="bad">Degraded</span>
  if (value?.report.items.some((item) => item.category === 'unsafe_to_repair' && !isGoneFile(item)))
    return <span class="bad">Needs a person</span>
  const isUnexplained = watermarks.sources.missing > 0 && (isBusy || !value)
  if (value?.gone.length || (isUnexplained && !isBusy)) return <span class="warn">Files are gone</span>
  return isUnexplained ? <span>Checking…</span> : <span class="good">Healthy</span>
}

function HealthReport({ health, isKnown, audit }: { health: Health; isKnown: boolean; audit: Audit }): VNode {
  const { position, activeRuns, storage } = health
  return (
    <>
      <div class="toolbar">
        <p>
          {storage.engine} · {storage.location}
        </p>
      </div>
      <Definitions
        class="figures"
        items={[
          ['Status', isKnown ? verdictOf(health, audit) : 'Unknown'],
          ['Events', exact(position)],
          ['Size', size(storage.bytes + (storage.walBytes ?? 0))],
          ['Active runs', exact(activeRuns)],
        ]}
      />
      <Definitions class="checks" items={checksOf(health, audit)} />
      <GoneSessions sessions={audit.value?.gone ?? []} />
    </>
  )
}

function check(name: string, state: ComponentChildren, tone: 'good' | 'warn' | 'bad'): Definition {
  return [[<span key="dot" class={`dot ${tone}`} />, name], state]
}

function checksOf(
  { watermarks: { projections, sources, pendingPurges, vacuumPendingSince }, backups, outbox, runs }: Health,
  audit: Audit,
): Definition[] {
  const lagging = projections.filter(({ lag, error }) => lag > 0 || error)
  const isMeant = sources.missing > 0 && !audit.isBusy && audit.value?.gone.length === 0
  const gone = `${exact(sources.missing)} ${isMeant ? 'offloaded, moved or no longer needed' : 'gone'}`
  const files = `${exact(sources.known)} known, ${exact(sources.behind)} behind, ${gone}`
  const upToDate = `${projections.length - lagging.length} of ${projections.length} up to date`
  const checks = [
    check('Source files', files, sources.behind > 0 || (sources.missing > 0 && !isMeant) ? 'warn' : 'good'),
    check('Projections', upToDate, lagging.length > 0 ? 'warn' : 'good'),
  ]
  for (const { name, lag, error } of lagging)
    checks.push(check(`Projection ${name}`, error ?? behind(lag), error ? 'bad' : 'warn'))
  if (pendingPurges > 0)
    checks.push(check('Purges', `${pendingPurges} unfinished`, vacuumPendingSince ? 'warn' : 'bad'))
  if (vacuumPendingSince)
    checks.push(
      check(
        'Vacuum',
        <>
          Pending. Run: <Command words="vacuum" />
        </>,
        'warn',
      ),
    )
  if (backups.length === 0)
    checks.push(
      check(
        'Backups',
        <>
          None yet. Run: <Command words="backup <folder>" />
        </>,
        'warn',
      ),
    )
  for (const { path, lag } of backups) checks.push(check(`Backup ${path}`, behind(lag), lag > 0 ? 'warn' : 'good'))
  for (const { name, status, error, waiting, refused } of outbox) {
    const state =
      error ?? `${counted(waiting.sessions, 'session')} waiting, ${counted(refused.length, 'slice')} refused`
    checks.push(check(`Sink ${name}`, state, status === 'ok' && refused.length === 0 ? 'good' : 'warn'))
  }
  for (const { id, sessionId, phase, startedAt } of runs) {
    const state = (
      <>
        {phase ?? 'Running'} in <a href={linkToSession(sessionId)}>{sessionId}</a>, started <Ago time={startedAt} />
      </>
    )
    checks.push(check(`Run ${id}`, state, 'good'))
  }
  return checks
}

const behind = (lag: number): string => (lag > 0 ? `${counted(lag, 'event')} behind` : 'Up to date')

const MOST_FINDINGS = 200

/** The gravest first. */
const CATEGORIES = {
  unsafe_to_repair: { label: 'needs a person', tone: 'bad' },
  repairable: { label: 'repairable', tone: 'warn' },
  note: { label: 'note', tone: '' },
}

function AuditSection({ audit }: { audit: Audit }): VNode {
  const { value, deep, isBusy, repeat } = audit
  return (
    <section>
      <h2>{deep ? 'Deep audit' : 'Audit'}</h2>
      <div class="toolbar">
        <p>{value && (isBusy ? 'Auditing…' : summaryOf(value.report))}</p>
        <button type="button" disabled={isBusy} onClick={() => repeat(false)}>
          Audit again
        </button>
        <button type="button" disabled={isBusy} onClick={() => repeat(true)}>
          Audit deeply
        </button>
      </div>
      <Progress of={audit} />
      {value && <Findings all={value.report.items} />}
    </section>
  )
}

function summaryOf({ summary: { ok, repairable, unsafeToRepair } }: AuditReport): string {
  return `${counted(ok, 'session')} in order, ${exact(repairable)} repairable, ${exact(unsafeToRepair)} unsafe to repair`
}

function Findings({ all }: { all: AuditItem[] }): VNode {
  const items = all.filter((item) => !isGoneFile(item))
  if (items.length === 0) return <Empty title={all.length > 0 ? 'No other findings' : 'No findings'} />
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
        <li>
          For the other {exact(items.length - MOST_FINDINGS)}, run: <Command words="audit" />
        </li>
      )}
    </ul>
  )
}
