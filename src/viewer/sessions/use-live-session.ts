import { useEffect, useState } from 'preact/hooks'
import type { JournalEvent } from '../../index.js'
import { useConnection } from '../api/connection.js'
import { type Following, followSession } from '../api/follow-session.js'
import { useListener } from '../use-listener.js'

const GATHER_MS = 80
const HISTORY_EDITS =
  /^(session\.(rewound|cleared|switched|compacted|purged)|source\.opened|document\.changed|journal\.(replaced|merged))$/
const RUN_ENDINGS = /^run\.(finished|failed|cancelled|interrupted)$/

/** What a run has written since its last whole message. */
export interface Draft {
  text: string
  phase?: string
}

export interface LiveSession {
  connection: Following
  /** Grows when there may be something new to read. */
  revision: number
  /** Grows when earlier messages may have changed too. */
  edits: number
  /** By the run's stream. */
  drafts: Record<string, Draft>
}

const START: LiveSession = { connection: 'connecting', revision: 0, edits: 0, drafts: {} }

export function useLiveSession(sessionId: string): LiveSession {
  const [live, setLive] = useState(START)
  const [visible, setVisible] = useState(!document.hidden)
  useListener(document, 'visibilitychange', () => setVisible(!document.hidden))

  useEffect(() => {
    // A browser allows a host six connections, so hidden tabs must give theirs up.
    if (!visible) return undefined
    const controller = new AbortController()
    let state = { ...live, drafts: {}, edits: live.edits + (live === START ? 0 : 1) }
    const timer = setInterval(() => setLive(state), GATHER_MS)
    void followSession(sessionId, {
      signal: controller.signal,
      onConnection(connection) {
        state = { ...state, connection, revision: state.revision + (connection === 'live' ? 1 : 0) }
      },
      onReset() {
        state = { ...state, drafts: {}, edits: state.edits + 1 }
      },
      onEvent(event) {
        state = evolve(state, event)
      },
    })
    return () => {
      controller.abort()
      clearInterval(timer)
    }
  }, [sessionId, visible])

  const server = useConnection()
  return server === 'lost' || server === 'locked' ? { ...live, connection: 'reconnecting' } : live
}

function evolve(live: LiveSession, event: JournalEvent): LiveSession {
  const { type, stream } = event
  const { [stream]: draft, ...others } = live.drafts
  const next = RUN_ENDINGS.test(type) ? undefined : evolveDraft(draft, event)
  return {
    ...live,
    revision: live.revision + (type === 'run.written' ? 0 : 1),
    edits: live.edits + (HISTORY_EDITS.test(type) ? 1 : 0),
    drafts: next ? { ...live.drafts, [stream]: next } : others,
  }
}

interface Chunk {
  chunk?: unknown
  text?: string
}

function textOf({ chunk, text }: Chunk): string {
  return text ?? (typeof chunk === 'string' ? chunk : '')
}

function evolveDraft(draft: Draft | undefined, { type, data }: JournalEvent): Draft | undefined {
  if (type === 'run.started') return { text: '' }
  if (!draft) return undefined
  const { chunks, phase, ...only } = (data ?? {}) as Chunk & { chunks?: Chunk[]; phase?: string }
  if (type === 'run.written') return { ...draft, text: draft.text + (chunks ?? [only]).map(textOf).join('') }
  if (type === 'run.phase_set') return { ...draft, phase }
  return type === 'run.superseded' ? { ...draft, text: '' } : draft
}
