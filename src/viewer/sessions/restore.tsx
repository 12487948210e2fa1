import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { SessionInfo } from '../../index.js'
import { useConnection } from '../api/connection.js'
import { journal, type Restored } from '../api/journal.js'
import { useLoaded } from '../api/use-loaded.js'
import { Failure } from '../controls/notices.js'
import { counted } from '../wording.js'

export interface Restorer {
  isAllowed: boolean
  /** The session that is being restored. */
  busyWith?: string
  /** Of the last restore. It outlasts the button, which goes once the files are back. */
  outcome?: Restored | Error
  restore(sessionId: string): void
}

export function useRestorer(): Restorer {
  // After a break, it may be another server or another token.
  const permissions = useLoaded(useConnection(), journal.permissions)
  const [state, setState] = useState<Pick<Restorer, 'busyWith' | 'outcome'>>({})
  return {
    ...state,
    isAllowed: permissions.value?.restore === true,
    async restore(sessionId): Promise<void> {
      setState({ busyWith: sessionId })
      setState({ outcome: await journal.restore(sessionId).catch((error: Error) => error) })
    },
  }
}

export function RestoreButton({ restorer, sessionId }: { restorer: Restorer; sessionId: string }): VNode | null {
  const { isAllowed, busyWith, restore } = restorer
  if (!isAllowed) return null
  return (
    <button type="button" disabled={busyWith !== undefined} onClick={() => restore(sessionId)}>
      {busyWith === sessionId ? 'Restoring…' : 'Restore'}
    </button>
  )
}

export function RestoreOutcome({ restorer: { outcome } }: { restorer: Restorer }): VNode | null {
  if (!outcome) return null
  if (outcome instanceof Error) return <Failure error={outcome} />
  const { restored, warnings } = outcome
  return (
    <output class="restored">
      <p>{restored.length > 0 ? `Restored ${counted(restored.length, 'file')}.` : 'Nothing was restored.'}</p>
      {warnings.map(({ path, message }) => (
        <p key={path + message} class="warn">
          {path}: {message}
        </p>
      ))}
    </output>
  )
}

export function GoneNotice({ session }: { session: SessionInfo }): VNode {
  const restorer = useRestorer()
  const gone = session.sources.filter(({ missing }) => missing).map(({ path }) => path)
  const isKept = session.status === 'active' || session.status === 'archived'
  const { outcome } = restorer
  const isUndone = !(outcome instanceof Error) && outcome?.restored.some((path) => gone.includes(path))
  return (
    <>
      {gone.length > 0 && isKept && (
        <div class="gone">
          <span class="warn" title={gone.join('\n')}>
            {gone.length === 1 ? 'A file of this session is' : `${gone.length} files of this session are`} gone. The
            journal has a copy.
          </span>
          <RestoreButton restorer={restorer} sessionId={session.id} />
        </div>
      )}
      {!isUndone && <RestoreOutcome restorer={restorer} />}
    </>
  )
}
