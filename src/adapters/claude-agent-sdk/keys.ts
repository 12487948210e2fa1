import { basename, sep } from 'node:path'
import type { SessionKey } from '@anthropic-ai/claude-agent-sdk'
import type { JournalScope, SessionInfo } from '../../index.js'
import { invalidInput } from '../checks.js'
import { eachItem, KeyedSession, lastPartsUnder, routeKey } from '../keyed-session.js'

export const FORMAT = 'claude-code'
const MAIN = 'claude-agent-sdk'
/** Apart, so that listing a project's sessions does not walk their subagents. */
const SUBPATH = 'claude-agent-sdk.subpath'

export function checkKey(key: SessionKey): void {
  const { projectKey, sessionId, subpath } = key ?? {}
  const parts = [projectKey, sessionId, ...(subpath === undefined ? [] : [subpath])]
  if (parts.every((part) => typeof part === 'string' && part !== '')) return
  throw invalidInput('A key is { projectKey, sessionId, subpath? }, each text that is not empty.')
}

/** The session gets the id that `sync` gives the local file, so that the file's lines join what the SDK mirrored. */
export function sessionAt(journal: JournalScope, key: SessionKey): KeyedSession {
  const { projectKey, sessionId, subpath } = key
  const adopts = (info: SessionInfo): boolean => isSyncedFrom(info, key)
  return subpath === undefined
    ? new KeyedSession(journal, { route: routeKey(MAIN, projectKey, sessionId), id: sessionId, adopts })
    : new KeyedSession(journal, {
        route: routeKey(SUBPATH, projectKey, sessionId, subpath),
        id: `${sessionId}:${basename(subpath)}`,
        adopts,
      })
}

/** The SDK's ids of the sessions that a project has, whether they were mirrored or only synced. */
export async function sessionIdsIn(journal: JournalScope, projectKey: string): Promise<string[]> {
  const ids = new Set<string>()
  for await (const id of lastPartsUnder(journal, MAIN, projectKey)) ids.add(id)
  for await (const info of keptSessions(journal, { format: FORMAT }))
    if (isSyncedFrom(info, { projectKey, sessionId: info.id })) ids.add(info.id)
  return [...ids]
}

export async function subpathsOf(journal: JournalScope, { projectKey, sessionId }: SessionKey): Promise<string[]> {
  const subpaths = new Set<string>()
  for await (const subpath of lastPartsUnder(journal, SUBPATH, projectKey, sessionId)) subpaths.add(subpath)
  const main = await sessionAt(journal, { projectKey, sessionId }).find()
  if (!main) return [...subpaths]
  const folder = `/${projectKey}/${sessionId}/`
  for await (const child of keptSessions(journal, { parent: main.id }))
    for (const path of pathsOf(child))
      if (path.includes(folder)) subpaths.add(path.slice(path.indexOf(folder) + folder.length).replace(/\.jsonl$/, ''))
  return [...subpaths]
}

function keptSessions(
  journal: JournalScope,
  filters: { format?: string; parent?: string },
): AsyncGenerator<SessionInfo> {
  return eachItem((page) => journal.sessions({ ...filters, status: 'kept', ...page }))
}

function isSyncedFrom(info: SessionInfo, { projectKey, sessionId, subpath }: SessionKey): boolean {
  const file = `/${projectKey}/${sessionId}${subpath === undefined ? '' : `/${subpath}`}.jsonl`
  return pathsOf(info).some((path) => path.endsWith(file))
}

function pathsOf({ sources }: SessionInfo): string[] {
  return sources.map(({ path }) => path.replaceAll(sep, '/'))
}
