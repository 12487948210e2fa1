import type { SessionRow } from '../../../projections/sessions.js'
import { bodyOf } from '../../log/payload.js'
import { defined } from '../../model/json.js'
import { asWritten, type SessionDecision, type Standing } from '../session-command.js'
import type { WriteResult } from '../session-write.js'

interface Transition {
  type: string
  when: Standing[]
  /** A repeat does nothing. */
  isDone(session: SessionRow): boolean
}

const KEPT: Standing[] = ['active', 'archived']

const TRANSITIONS = {
  end: { type: 'session.ended', when: KEPT, isDone: ({ ended }) => ended },
  archive: { type: 'session.archived', when: KEPT, isDone: ({ archived }) => archived },
  unarchive: { type: 'session.unarchived', when: KEPT, isDone: ({ archived }) => !archived },
  delete: {
    type: 'session.deleted',
    when: [...KEPT, 'deleted', 'purged'],
    isDone: ({ status }) => !KEPT.includes(status),
  },
  undelete: { type: 'session.undeleted', when: [...KEPT, 'deleted'], isDone: ({ status }) => status !== 'deleted' },
} satisfies Record<string, Transition>

export type StatusChange = keyof typeof TRANSITIONS

export function changeStatus(name: StatusChange, reason?: string): SessionDecision<WriteResult> {
  const { type, when, isDone } = TRANSITIONS[name]
  const content = bodyOf(defined({ reason }))
  return {
    when,
    bytes: content.payload.size,
    describe: () => `${type} ${content.payload.canonicalHash}`,
    repeated: asWritten,
    async decide({ session, emit, result }): Promise<WriteResult> {
      if (!isDone(session as SessionRow)) await emit({ type, ...content })
      return result()
    },
  }
}
