import type {
  AuditReport,
  ExportOptions,
  Health,
  JournalEvent,
  Message,
  Page,
  RunInfo,
  SearchHit,
  SessionInfo,
  UsageReport,
} from '../../index.js'
import { failureOf, get, type Query, request } from './request.js'

const pathOf = (sessionId: string): string => `v1/sessions/${encodeURIComponent(sessionId)}`

export const journal = {
  sessions: (query: Query): Promise<Page<SessionInfo>> => get('v1/sessions', query),
  search: (query: Query): Promise<Page<SearchHit>> => get('v1/search', query),
  usage: (query: Query): Promise<UsageReport> => get('v1/usage', query),
  events: (query: Query): Promise<Page<JournalEvent>> => get('v1/log', query),
  runs: (query: Query): Promise<Page<RunInfo>> => get('v1/runs', query),
  audit: (deep: boolean): Promise<AuditReport> => get('v1/audit', { deep }),
  session: (id: string): Promise<SessionInfo> => get(pathOf(id)),

  messages: (id: string, query: Query): Promise<Page<Message>> =>
    get(`${pathOf(id)}/messages`, { ...query, includeRewound: true, raw: false }),

  rename: (id: string, title: string): Promise<Response> => request(pathOf(id), { method: 'PATCH', body: { title } }),

  move: (id: string, action: 'archive' | 'unarchive'): Promise<Response> =>
    request(`${pathOf(id)}/${action}`, { method: 'POST', body: {} }),

  async export(id: string, options: ExportOptions): Promise<Blob> {
    return (await request(`${pathOf(id)}/export`, { query: { ...options } })).blob()
  },

  async health(): Promise<Health> {
    const response = await request('health', { tolerate: 503 })
    const body: object = await response.clone().json()
    if ('error' in body) throw await failureOf(response)
    return body as Health
  },
}
