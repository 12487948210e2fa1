import type {
  AuditReport,
  BranchPoint,
  ExportOptions,
  Health,
  JournalEvent,
  Message,
  Page,
  RestoreReport,
  RunInfo,
  SearchHit,
  SessionInfo,
  UsageReport,
} from '../../index.js'
import { noteChange, readThroughOutages } from './connection.js'
import { failureOf, type Query, type RequestOptions, send } from './http.js'

export type { Query }

const pathOf = (sessionId: string): string => `v1/sessions/${encodeURIComponent(sessionId)}`

export type Restored = Pick<RestoreReport, 'restored' | 'conflicts' | 'warnings'>

export const journal = {
  sessions: (query: Query): Promise<Page<SessionInfo>> => get('v1/sessions', query),
  projects: (query: Query): Promise<string[]> => get('v1/projects', query),
  permissions: (): Promise<{ restore: boolean }> => get('v1/permissions'),
  search: (query: Query): Promise<Page<SearchHit>> => get('v1/search', query),
  usage: (query: Query): Promise<UsageReport> => get('v1/usage', query),
  events: (query: Query): Promise<Page<JournalEvent>> => get('v1/log', query),
  eventTypes: (query: Query): Promise<string[]> => get('v1/log/types', query),
  runs: (query: Query): Promise<Page<RunInfo>> => get('v1/runs', query),
  audit: (deep: boolean): Promise<AuditReport> => get('v1/audit', { deep }),
  session: (id: string): Promise<SessionInfo> => get(pathOf(id)),

  messages: (id: string, query: Query): Promise<Page<Message>> =>
    get(`${pathOf(id)}/messages`, { ...query, includeRewound: true, raw: false }),

  branchPoints: (id: string): Promise<BranchPoint[]> => get(`${pathOf(id)}/branch-points`),

  switchTo: (id: string, messageId: string): Promise<Response> =>
    request(`${pathOf(id)}/switch`, { method: 'POST', body: { messageId } }),

  rename: (id: string, title: string): Promise<Response> => request(pathOf(id), { method: 'PATCH', body: { title } }),

  move: (id: string, action: 'archive' | 'unarchive'): Promise<Response> =>
    request(`${pathOf(id)}/${action}`, { method: 'POST', body: {} }),

  export: (id: string, options: ExportOptions, signal: AbortSignal): Promise<Response> =>
    request(`${pathOf(id)}/export`, { query: { ...options }, signal }),

  async restore(id: string): Promise<Restored> {
    return (await request(`${pathOf(id)}/restore`, { method: 'POST', body: {} })).json()
  },

  health: (): Promise<Health> =>
    readThroughOutages(async () => {
      const response = await send('health', { tolerate: 503 })
      const body: object = await response.clone().json()
      if ('error' in body) throw await failureOf(response)
      return body as Health
    }),
}

/** Sent once: unlike `get`, it does not wait out a server that is away. */
export async function request(path: string, options: RequestOptions = {}): Promise<Response> {
  const response = await send(path, options)
  if (options.method) noteChange()
  return response
}

function get<T>(path: string, query?: Query): Promise<T> {
  return readThroughOutages(async () => (await send(path, { query })).json())
}
