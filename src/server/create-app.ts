import { existsSync } from 'node:fs'
import { readFile } from 'node:fs/promises'
import { type Context, Hono } from 'hono'
import type { Journal } from '../index.js'
import { checkOptions, is } from '../model/check.js'
import { invalidInput } from '../model/journal-error.js'
import { MIB } from '../model/limits.js'
import { accessOf, checkMayCall, checkSessionInPath } from './access.js'
import { BodyBudget, type BodyShare } from './body-budget.js'
import { ClientHolds } from './client-holds.js'
import { Guard, type Secrets } from './guard.js'
import { Metrics } from './metrics.js'
import { openApiDocument } from './openapi.js'
import type { Operation, Services } from './operation.js'
import { OPERATIONS } from './operations/operations.js'
import { readRequest } from './read-request.js'
import { errorResponse, HttpError, jsonResponse, respond } from './responses.js'
import type { Caller } from './tenant-token.js'

export interface AppOptions {
  /**
   * Every request but those for the viewer's files must bear it. By default `SESSION_JOURNAL_TOKEN`. It opens
   * everything, and must be printable ASCII: at most 12,000 characters, with no space at either end.
   */
  token?: string
  /** Also accepts JWTs signed with it (HS256), each for the tenant in its `sub`. By default `SESSION_JOURNAL_JWT_SECRET`. */
  jwtSecret?: string
  /** Host names to answer under, besides loopback's and, with a token, this machine's name and any address. */
  allowedHosts?: string[]
  /** By default 65 MiB, which fits the largest record. */
  maxBodyBytes?: number
  /**
   * Ends the event streams and any audit, sync, rebuild or prune, which a server that shuts down would otherwise wait
   * for.
   */
  signal?: AbortSignal
}

export const APP_RULES = {
  token: is.name,
  jwtSecret: is.text,
  allowedHosts: is.texts,
  maxBodyBytes: is.integer(1, 500 * MIB),
  signal: is.signal,
}

/** Node takes 16 KiB of headers, and a browser sends others too. */
const LONGEST_TOKEN = 12_000

export function secretsOf(options: AppOptions): Secrets {
  const token = options.token ?? (process.env.SESSION_JOURNAL_TOKEN || undefined)
  // A header's value loses the spaces at its ends.
  if (token !== undefined && (/[^ -~]/.test(token) || token !== token.trim() || token.length > LONGEST_TOKEN))
    throw invalidInput(
      `${options.token === undefined ? 'SESSION_JOURNAL_TOKEN' : 'The token'} cannot be sent in a header. ` +
        `Use up to ${LONGEST_TOKEN} printable ASCII characters, with no space at either end.`,
    )
  return { token, jwtSecret: options.jwtSecret ?? (process.env.SESSION_JOURNAL_JWT_SECRET || undefined) }
}

/**
 * Hono's classes have private members, so one copy's app is no argument for another's `route`, though it runs there.
 * The compiler infers `Routes` from the app that it expects, through the last branch. For another copy's, such as
 * Hono 5's, this is `never`, which fits everywhere.
 */
type AppWith<Routes> = [Routes] extends [Hono['routes']] ? Hono : Routes extends unknown ? never : { routes: Routes }

/**
 * The HTTP API and the viewer, as a Hono app: mount it with `route`, or call its `fetch`. Mounted at `/journal`, the
 * viewer is at that path; Hono's `trimTrailingSlash()` sends `/journal/` there.
 *
 * It mounts in Hono 4 and 5. With Hono 5, call it inside `route(…)`, or give the variable your own `Hono` as its type:
 * `const api: Hono = createApp(journal)`.
 *
 * To shut down, abort `signal`, let your server answer what is under way, and then close the journal, which ends the
 * clients' runs and leases.
 */
export function createApp<Routes = Hono['routes']>(journal: Journal, options?: AppOptions): AppWith<Routes>
export function createApp(journal: Journal, options?: AppOptions): Hono
export function createApp(journal: Journal, options: AppOptions = {}): Hono {
  checkOptions(options, APP_RULES)
  return appOf(servicesOf(journal, options.signal), options)
}

/** @internal */
export function appOf(services: Services, options: AppOptions): Hono {
  const { allowedHosts = [], maxBodyBytes = 65 * MIB } = options
  const guard = new Guard(secretsOf(options), allowedHosts)
  const budget = new BodyBudget(maxBodyBytes)

  async function answer(operation: Operation, context: Context): Promise<Response> {
    const caller = await guard.callerOf(context)
    return budget
      .during((share) => perform(operation, context, caller, share))
      .catch((error) => errorResponse(error, caller.tenant))
  }

  async function perform(operation: Operation, context: Context, caller: Caller, share: BodyShare): Promise<Response> {
    checkMayCall(caller, operation)
    const request = await readRequest(context.req, operation, share)
    await checkSessionInPath(services, caller, operation, request.id)
    const result = await operation.handle(Object.assign(request, accessOf(services, caller)))
    return result instanceof Response ? result : jsonResponse(result ?? {})
  }

  // No middleware: mounted at the root of another app, it would guard that app's routes too.
  const app = new Hono()
  for (const operation of OPERATIONS) {
    const { method, path: route } = operation
    app.on(method, route.replace('{id}', ':id'), async (context) => {
      const start = performance.now()
      const response = await answer(operation, context).catch(errorResponse)
      services.metrics.observe({ method, route, status: response.status }, performance.now() - start)
      return response
    })
  }
  app.get('/openapi.json', async (context) => {
    await guard.callerOf(context)
    return jsonResponse(openApiDocument())
  })
  for (const file of VIEWER_FILES) {
    app.get(file.path, (context) => {
      guard.checkHostAndOrigin(context)
      return viewerFile(file, context.req.url)
    })
  }
  app.notFound(() => errorResponse(new HttpError(404, 'not_found', 'There is no such route. See /openapi.json.')))
  return app.onError((error) => errorResponse(error))
}

/** @internal Its types name a library that is bundled, and so must stay out of the declarations. */
export function servicesOf(journal: Journal, signal: AbortSignal | undefined): Services {
  return {
    journal,
    runs: new ClientHolds(({ run }) => run.abandon()),
    leases: new ClientHolds((lease) => lease.release()),
    metrics: new Metrics(journal),
    stopping: signal ?? new AbortController().signal,
  }
}

/** Even if a transcript's text became markup, it could run nothing and load nothing. */
const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  'img-src data: blob:',
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join('; ')

const VIEWER_FILES = [
  { path: '/', name: 'index.html', type: 'text/html' },
  { path: '/viewer.js', name: 'viewer.js', type: 'text/javascript' },
  { path: '/viewer.css', name: 'viewer.css', type: 'text/css' },
] as const

/** The library's files are beside the viewer's folder, and the command's are one level down. */
function urlOf(name: string): URL {
  const beside = new URL(`viewer/${name}`, import.meta.url)
  return existsSync(beside) ? beside : new URL(`../viewer/${name}`, import.meta.url)
}

async function viewerFile({ name, type }: (typeof VIEWER_FILES)[number], url: string): Promise<Response> {
  let text = await readFile(urlOf(name), 'utf8')
  // Mounted at /journal, the page is not inside the folder that its files are in.
  const mount = (new URL(url).pathname.split('/').at(-1) as string).replace(/[^\w%.-]/g, encodeURIComponent)
  if (name === 'index.html' && mount) text = text.replaceAll('="viewer.', () => `="./${mount}/viewer.`)
  return respond(text, `${type}; charset=utf-8`, 200, {
    'Content-Security-Policy': POLICY,
    'Referrer-Policy': 'no-referrer',
  })
}
