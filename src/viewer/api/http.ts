const TOKEN_KEY = 'session-journal.token'

export const storedToken = (): string | null => sessionStorage.getItem(TOKEN_KEY)

export const storeToken = (token: string): void => sessionStorage.setItem(TOKEN_KEY, token)

export type Query = Record<string, string | number | boolean | string[] | undefined>

export interface RequestOptions {
  method?: string
  query?: Query
  body?: object
  headers?: Record<string, string>
  signal?: AbortSignal
  /** A status of failure whose body is a result all the same. */
  tolerate?: number
}

export class RequestError extends Error {
  /** None if there was no answer. */
  readonly status: number | undefined

  constructor(message: string, status?: number) {
    super(message)
    this.status = status
  }
}

/** The server may be mounted under any prefix, but this script is always at its root. */
const BASE = new URL('.', import.meta.url)

export async function send(path: string, options: RequestOptions = {}): Promise<Response> {
  const { method, query = {}, body, signal, tolerate } = options
  const headers = new Headers(options.headers)
  const token = storedToken()
  if (token) headers.set('Authorization', `Bearer ${token}`)
  if (body) headers.set('Content-Type', 'application/json')

  const init: RequestInit = { method, headers, body: JSON.stringify(body), signal, cache: 'no-store' }
  const response = await fetch(urlOf(path, query), init).catch(() => {
    throw new RequestError(`The server did not answer${method ? ', so this may not have been saved' : ''}.`)
  })
  if (response.ok || response.status === tolerate) return response
  throw await failureOf(response)
}

export async function failureOf(response: Response): Promise<RequestError> {
  const body: { error?: { message?: string } } | undefined = await response.json().catch(() => undefined)
  const { status } = response
  return new RequestError(body?.error?.message ?? `The server answered with status ${status}.`, status)
}

function urlOf(path: string, query: Query): URL {
  const url = new URL(path, BASE)
  for (const [name, values] of Object.entries(query))
    for (const value of [values ?? []].flat()) url.searchParams.append(name, String(value))
  return url
}
