import type { ComponentChildren, VNode } from 'preact'
import type { Health } from '../../index.js'
import { Ago } from '../controls/ago.js'
import { Figures } from '../controls/figures.js'
import { linkToSession } from '../navigation/address.js'
import { counted, exact, size } from '../wording.js'

interface Line {
  name: string
  state: ComponentChildren
  tone: 'good' | 'warn' | 'bad'
}

export function HealthReport({ health }: { health: Health }): VNode {
  const { status, position, activeRuns, storage } = health
  const verdict = status === 'ok' ? <span class="good">Healthy</span> : <span class="bad">Degraded</span>
  return (
    <>
      <div class="toolbar">
        <p>
          {storage.engine} · {storage.location}
        </p>
      </div>
      <Figures
        figures={[
          ['Status', verdict],
          ['Events', exact(position)],
          ['Size', size(storage.bytes + (storage.walBytes ?? 0))],
          ['Active runs', exact(activeRuns)],
        ]}
      />
      <dl class="checks">
        {linesOf(health).map(({ name, state, tone }) => (
          <div key={name}>
            <dt>
              <span class={`dot ${tone}`} />
              {name}
            </dt>
            <dd>{state}</dd>
          </div>
        ))}
      </dl>
    </>
  )
}

function linesOf({ watermarks: { projections, sources, pendingPurges }, backups, outbox, runs }: Health): Line[] {
  const lagging = projections.filter(({ lag, error }) => lag > 0 || error)
  const lines: Line[] = [
    {
      name: 'Source files',
      state: `${exact(sources.known)} known, ${exact(sources.behind)} behind, ${exact(sources.missing)} gone`,
      tone: sources.behind + sources.missing > 0 ? 'warn' : 'good',
    },
    {
      name: 'Projections',
      state: `${projections.length - lagging.length} of ${projections.length} up to date`,
      tone: lagging.length > 0 ? 'warn' : 'good',
    },
  ]
  for (const { name, lag, error } of lagging)
    lines.push({ name: `Projection ${name}`, state: error ?? behind(lag), tone: error ? 'bad' : 'warn' })
  if (pendingPurges > 0) lines.push({ name: 'Purges', state: `${pendingPurges} unfinished`, tone: 'bad' })
  if (backups.length === 0)
    lines.push({ name: 'Backups', state: 'None yet. Run: session-journal backup <folder>', tone: 'warn' })
  for (const { path, lag } of backups)
    lines.push({ name: `Backup ${path}`, state: behind(lag), tone: lag > 0 ? 'warn' : 'good' })
  for (const { name, status, error, waiting, refused } of outbox) {
    const state =
      error ?? `${counted(waiting.sessions, 'session')} waiting, ${counted(refused.length, 'slice')} refused`
    lines.push({ name: `Sink ${name}`, state, tone: status === 'ok' && refused.length === 0 ? 'good' : 'warn' })
  }
  for (const { id, sessionId, phase, startedAt } of runs) {
    const state = (
      <>
        {phase ?? 'Running'} in <a href={linkToSession(sessionId)}>{sessionId}</a>, started <Ago time={startedAt} />
      </>
    )
    lines.push({ name: `Run ${id}`, state, tone: 'good' })
  }
  return lines
}

const behind = (lag: number): string => (lag > 0 ? `${counted(lag, 'event')} behind` : 'Up to date')
