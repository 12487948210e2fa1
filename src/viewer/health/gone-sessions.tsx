import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { AuditItem, SessionInfo } from '../../index.js'
import { journal } from '../api/journal.js'
import { linkToSession } from '../navigation/address.js'
import { GONE } from '../sessions/filters.js'
import { RestoreButton, RestoreOutcome, useRestorer } from '../sessions/restore.js'
import { counted, exact, folderName, titleOf } from '../wording.js'
import { Recommendation } from './recommendation.js'

const SHOWN_AT_ONCE = 20

export interface GoneSession {
  id: string
  /** Files that several sessions share, such as a project's memory, have none. */
  info?: SessionInfo
  findings: AuditItem[]
}

export const isGoneFile = ({ kind, sessionId }: AuditItem): boolean => kind === 'source_missing' && !!sessionId

/** One for each session, newest first. A subagent counts with the session above it, if that has lost a file too. */
export async function goneSessions(items: AuditItem[]): Promise<GoneSession[]> {
  const findings = items.filter(isGoneFile)
  const affected = new Set(findings.map(({ sessionId }) => sessionId))
  const infos = new Map<string, SessionInfo>()
  for (let cursor: string | undefined, hasMore = findings.length > 0; hasMore; hasMore = cursor !== undefined) {
    const page = await journal.sessions({ ...GONE, limit: 500, cursor })
    for (const info of page.items) infos.set(info.id, info)
    cursor = page.nextCursor
  }

  function topOf(id: string): string {
    const lineage = new Set([id])
    for (const member of lineage) {
      const parent = infos.get(member)?.parent
      if (parent?.relation === 'subagent' && affected.has(parent.id)) lineage.add(parent.id)
    }
    return [...lineage].at(-1) as string
  }
  const sessions = new Map<string, GoneSession>()
  for (const finding of findings) {
    const id = topOf(finding.sessionId as string)
    const session = sessions.get(id) ?? { id, info: infos.get(id), findings: [] }
    session.findings.push(finding)
    sessions.set(id, session)
  }
  return [...sessions.values()].sort((a, b) => (b.info?.updatedAt ?? '').localeCompare(a.info?.updatedAt ?? ''))
}

export function GoneSessions({ sessions }: { sessions: GoneSession[] }): VNode {
  const restorer = useRestorer()
  const [shown, setShown] = useState(SHOWN_AT_ONCE)
  return (
    <section hidden={sessions.length === 0 && !restorer.outcome}>
      <h2>Files that are gone</h2>
      <RestoreOutcome restorer={restorer} />
      <ul class="gone-sessions">
        {sessions.slice(0, shown).map((session) => (
          <li key={session.id}>
            <div class="gone">
              <Name {...session} />
              <RestoreButton restorer={restorer} sessionId={session.id} />
            </div>
            <Files {...session} />
          </li>
        ))}
      </ul>
      {sessions.length > shown && (
        <button type="button" onClick={() => setShown(shown + 5 * SHOWN_AT_ONCE)}>
          Show more of the other {exact(sessions.length - shown)}
        </button>
      )}
    </section>
  )
}

function Name({ id, info }: GoneSession): VNode {
  if (!info) return <span class="clipped">Files that sessions share</span>
  return (
    <a class="clipped" href={linkToSession(id)}>
      {titleOf(info)}
    </a>
  )
}

function Files({ id, info, findings }: GoneSession): VNode {
  const facts = [info?.format, info?.cwd && folderName(info.cwd), info?.parent?.relation === 'subagent' && 'subagent']
  const own = findings.find(({ sessionId }) => sessionId === id) ?? (findings[0] as AuditItem)
  return (
    <details class="remark">
      <summary>{[...facts, counted(findings.length, 'file')].filter(Boolean).join(' · ')}</summary>
      <Recommendation text={own.recommendation} />
      {findings.map(({ path }) => (
        <p key={path}>{path}</p>
      ))}
    </details>
  )
}
