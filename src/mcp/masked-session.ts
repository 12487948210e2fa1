import type { SessionRow } from '../../projections/sessions.js'
import { redact } from '../formats/redact.js'
import { shorten } from './reply.js'

export interface MaskedSession {
  id: string
  agent: string
  project?: string
  title?: string
}

/** Scripts without case may have no spaces either, and a whole title would go. */
const CUT_WORD = /(?<![!-~\p{Cased}])[!-~\p{Cased}]*…$/u

export async function maskSession({ sessionId, format, cwd, title }: SessionRow): Promise<MaskedSession> {
  const masked = await redact({ id: sessionId, agent: format, project: cwd ?? undefined, title: title ?? undefined })
  // The journal cuts a long title before it is masked, and half of a secret may match no rule.
  if (title?.endsWith('…')) masked.title = masked.title?.replace(CUT_WORD, '…')
  return masked
}

/** Short enough for any reply to have room for it. An id that is cut still works, as a prefix. */
export function briefly({ id, agent, project, title }: MaskedSession): MaskedSession {
  return {
    id: shorten(id, 1000).replace(/…$/, (end) => (id.endsWith(end) ? end : '')),
    agent: shorten(agent, 100),
    project: project && shorten(project, 300),
    title: title && shorten(title, 200),
  }
}

export const timesOf = ({ createdAt, updatedAt }: SessionRow): { started: string; updated: string } => ({
  started: timeOf(createdAt),
  updated: timeOf(updatedAt),
})

export const timeOf = (time: number | string): string => new Date(time).toISOString().replace(/\.\d+Z$/, 'Z')
