import type { SessionInfo } from '../../index.js'
import { journal } from '../api/journal.js'

export async function subagentsOf(parent: string): Promise<SessionInfo[]> {
  const children: SessionInfo[] = []
  let cursor: string | undefined
  do {
    const page = await journal.sessions({ parent, status: 'all', limit: 1000, cursor })
    children.push(...page.items)
    cursor = page.nextCursor
  } while (cursor)
  return children.filter((child) => child.parent?.relation === 'subagent').reverse()
}
