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

  async health(): Promise<Health> {
    const response = await request('health', { tolerate: 503 })
    const body: object = await response.clone().json()
    if ('error' in body) throw await failureOf(response)
    return body as Health
  },
}

const TOKEN_KEY = 'session-journal.token'

/** Emits `refused` when the server asks for a token. */
export const authorization = new EventTarget()

export const storedToken = (): string | null => sessionStorage.getItem(TOKEN_KEY)

export const storeToken = (token: string): void => sessionStorage.setItem(TOKEN_KEY, token)

export type Query = Record<string, string | number | boolean | string[] | undefined>

interface RequestOptions {
  method?: string
  query?: Query
  body?: object
  headers?: Record<string, string>
  signal?: AbortSignal
  /** A status of failure whose body is a result all the same. */
  tolerate?: number
}

/** The server may be mounted under any prefix, but this script is always at its root. */
const BASE = new URL('.', import.meta.url)

export async function request(path: string, options: RequestOptions = {}): Promise<Response> {
  const { method, query = {}, body, signal, tolerate } = options
  const headers = new Headers(options.headers)
  const token = storedToken()
  if (token) headers.set('Authorization', `Bearer ${token}`)
  if (body) headers.set('Content-Type', 'application/json')

  const init: RequestInit = { method, headers, body: JSON.stringify(body), signal, cache: 'no-store' }
  const response = await fetch(urlOf(path, query), init).catch((cause: unknown) => {
    throw new Error('The server does not answer. Check that session-journal serve is running.', { cause })
  })
  if (response.status === 401) authorization.dispatchEvent(new Event('refused'))
  if (response.ok || response.status === tolerate) return response
  throw await failureOf(response)
}

async function get<T>(path: string, query?: Query): Promise<T> {
  return (await request(path, { query })).json()
}

async function failureOf(response: Response): Promise<Error> {
  const body: { error?: { message?: string } } | undefined = await response.json().catch(() => undefined)
  return new Error(body?.error?.message ?? `The server answered with status ${response.status}.`)
}

function urlOf(path: string, query: Query): URL {
  const url = new URL(path, BASE)
  for (const [name, values] of Object.entries(query))
    for (const value of [values ?? []].flat()) url.searchParams.append(name, String(value))
  return url
}
