import { reportRefusal, storedToken } from './token.js'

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
  if (response.status === 401) reportRefusal()
  if (response.ok || response.status === tolerate) return response
  throw await failureOf(response)
}

export async function get<T>(path: string, query?: Query): Promise<T> {
  return (await request(path, { query })).json()
}

export async function failureOf(response: Response): Promise<Error> {
  const body: { error?: { message?: string } } | undefined = await response.json().catch(() => undefined)
  return new Error(body?.error?.message ?? `The server answered with status ${response.status}.`)
}

function urlOf(path: string, query: Query): URL {
  const url = new URL(path, BASE)
  for (const [name, values] of Object.entries(query))
    for (const value of [values ?? []].flat()) url.searchParams.append(name, String(value))
  return url
}
