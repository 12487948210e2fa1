import { text as readText } from 'node:stream/consumers'
import { sign } from 'hono/jwt'
import { describe, expect, onTestFinished, test } from 'vitest'
import { openEngine } from '../../src/engines/open-engine.js'
import { JournalError } from '../../src/index.js'
import { createApp } from '../../src/server/index.js'
import { OPERATIONS } from '../../src/server/operations/operations.js'
import { engines, open } from '../support/engines.js'
import { keptTexts } from '../support/kept-texts.js'
import { say } from '../support/messages.js'
import { seeded } from '../support/seeded.js'

// One tenant makes every call and asks every route, in a seeded order: on its own things, and on the others'.
// All that the others have is marked, and they use the same words, message ids, route keys and idempotency keys.
const THEIRS = /theirs|Tokens\W+\d{6}/
const JWT_SECRET = 'a made-up secret'

async function all(items) {
  const taken = []
  for await (const item of items) taken.push(item)
  return taken
}

const briefly = () => ({ signal: AbortSignal.timeout(100) })
const paid = { model: 'a-model', usage: { inputTokens: 1, outputTokens: 1 } }
const everything = { includeSubagents: true, status: 'all', limit: 1000 }

/** Each gets the tenant's journal, and the names of a session, a run, a tenant and a key. `fresh` is an unused name. */
const CALLS = {
  'journal.session': ({ journal }) => journal.session().append(say('m1')),
  'journal.sessions': ({ journal, id, tenant }) =>
    Promise.all(
      [{}, { tenant }, { parent: id }, { tags: ['common'] }, { missing: false }].map((filter) =>
        journal.sessions({ ...everything, ...filter }),
      ),
    ),
  'journal.projects': ({ journal, tenant }) =>
    Promise.all([{}, { tenant }, { missing: false }].map((filter) => journal.projects(filter))),
  'journal.resolve': async ({ journal, id }) => (await journal.resolve(id.slice(0, -1).toUpperCase())).info(),
  'journal.search': ({ journal, id, tenant }) =>
    Promise.all([{}, { tenant }, { sessionId: id }].map((filter) => journal.search('walrus', filter))),
  'journal.usage': ({ journal, tenant }) =>
    Promise.all(
      [{ by: 'session' }, { by: 'model' }, { by: 'project' }, { tenant }].map((options) => journal.usage(options)),
    ),
  'journal.sessionCost': ({ journal, id }) => Promise.all([journal.sessionCost(id), journal.sessions({ costs: true })]),
  'journal.ledger': ({ journal, tenant }) => Promise.all([{}, { tenant }].map((options) => journal.ledger(options))),
  'journal.events': ({ journal, id }) =>
    Promise.all(
      [{}, { order: 'desc' }, { sessionId: id }, { sessionId: id, type: 'messages.appended' }].map((query) =>
        journal.events(query),
      ),
    ),
  'journal.eventTypes': ({ journal, id }) =>
    Promise.all([{}, { sessionId: id }].map((query) => journal.eventTypes(query))),
  'journal.subscribe': ({ journal, id }) =>
    Promise.all([undefined, id].map((sessionId) => all(journal.subscribe({ sessionId, ...briefly() })))),
  'journal.read': ({ journal }) => journal.read(keptTexts).selectAll().execute(),
  'journal.route': ({ journal, key }) => journal.route(key).key,
  'journal.routes': ({ journal }) => journal.routes({ limit: 1000 }),
  'journal.run': ({ journal, runId }) => journal.run(runId).info(),
  'journal.runs': ({ journal, id }) =>
    Promise.all([{}, { status: 'running' }, { sessionId: id }].map((query) => journal.runs(query))),
  'journal.purge': ({ journal }) => journal.purge(),

  'session.info': ({ session }) => session.info(),
  'session.transcript': ({ session }) => session.transcript({ includeRewound: true }),
  'session.transcript, of a branch': ({ session }) => session.transcript({ branch: 'm2-old' }),
  'session.messages': ({ session }) => all(session.messages()),
  'session.records': ({ session }) => session.records(),
  'session.context': ({ session }) => Promise.all([session.context(), session.context({ as: 'openai' })]),
  'session.alternatives': ({ session }) => session.alternatives('m2'),
  'session.branchPoints': ({ session }) => session.branchPoints(),
  'session.resume': ({ session }) => session.resume(),
  'session.export': ({ session }) => readText(session.export({ format: 'json' })),

  'route.current': async ({ journal, key }) => (await journal.route(key).current())?.info(),
  'route.wasUsed': async ({ journal, key }) => (await journal.route(key).wasUsed()) && key,
  'route.clear': ({ journal, key, options }) => journal.route(key).clear(options),

  'handle.info': ({ journal, runId }) => journal.run(runId).info(),
  'handle.stream': ({ journal, runId }) => all(journal.run(runId).stream(briefly())),
  'handle.cancel': ({ journal, runId }) => journal.run(runId).cancel(),
  'handle.stop': async ({ journal, runId, run }) => Promise.all([journal.run(runId).stop(), run?.finish()]),
}

/** On another's session, these must fail with `session_not_found`. */
const WRITES = {
  'session.create': async ({ journal, id, fresh, options, isOwn }) => {
    await journal.session(isOwn ? fresh : id).create(options)
  },
  'session.create, with a parent': ({ journal, id, fresh }) =>
    journal.session(fresh).create({ parent: { id, relation: 'subagent' } }),
  'session.append': ({ session, options }) => session.append(say('m3'), { ...paid, ...options }),
  'session.update': ({ session, options }) => session.update({ title: 'New', ...options }),
  'session.rewind': ({ session, options }) => session.rewind({ from: 'm2', ...options }),
  'session.switchTo': ({ session, options }) => session.switchTo('m2-old', options),
  'session.clear': ({ session, options }) => session.clear(options),
  'session.compact': ({ session, options }) => session.compact({ summary: 'So far', ...options }),
  'session.fork': async ({ session, options }) => (await session.fork(options)).transcript(),
  'session.fork, to an id': async ({ journal, id, fresh, isOwn }) => {
    await journal.session(fresh).append(say('m1'))
    await journal.session(fresh).fork({ id: isOwn ? `${fresh}-fork` : id })
  },
  'session.end': ({ session, options }) => session.end(options),
  'session.archive': ({ session, options }) => session.archive(options),
  'session.unarchive': ({ session, options }) => session.unarchive(options),
  'session.delete': ({ session, options }) => session.delete(options),
  'session.undelete': ({ session, options }) => session.undelete(options),
  'session.purge': ({ session, options }) => session.purge(options),
  'session.erase': ({ session }) => session.erase({ messageIds: ['m2', 'm2-old'] }),
  'session.record': ({ session, options }) => session.record('order.placed', {}, options),
  'session.startRun': async ({ session, options }) => (await session.startRun(options)).finish(),
  'session.startRun, under an id': async ({ journal, id, runId, fresh, isOwn }) =>
    // Of the others' sessions, only these have a run.
    (await journal.session(isOwn || id.includes('running') ? fresh : id).startRun({ id: runId })).finish(),
  'session.acquireLease': async ({ session, options }) => (await session.acquireLease(options)).release(),
  'session.underLostLease': ({ session, isOwn }) =>
    session
      .underLostLease()
      .end()
      .catch((error) => (isOwn ? error.code : Promise.reject(error))),
  'session.endedRun': ({ session, runId }) => session.endedRun(runId).finish(),

  'route.reset': async ({ journal, key, id, fresh, options, isOwn }) =>
    (await journal.route(key).reset({ id: isOwn ? fresh : id, ...options })).info(),
  'route.switchTo': async ({ journal, key, id, options }) => (await journal.route(key).switchTo(id, options)).info(),

  'run.write': ({ writer }) => writer.write('more'),
  'run.setPhase': ({ writer }) => writer.setPhase('thinking'),
  'run.append': ({ writer }) => writer.append(say('m3')),
  'run.finish': ({ writer }) => writer.finish(say('m3'), paid),
  'run.charge': ({ writer }) => writer.charge(paid),
  'run.fail': ({ writer }) => writer.fail('It broke.', paid),
  'run.abandon': ({ writer }) => writer.abandon(),
}

const messages = [say('m3')]
const inSession = (bodies) =>
  Object.entries(bodies).map(([action, body]) => [`POST /v1/sessions/{id}/${action}`, () => ({ body })])
const inRun = (bodies) =>
  Object.entries(bodies).map(([action, body]) => [`POST /v1/runs/{id}/${action}`, () => ({ body })])
const plain = (...routes) => routes.map((route) => [route, () => ({})])
const leased = ({ leaseId }) => ({ headers: { 'Lease-Id': leaseId } })

/** What to send. `names` marks a request that names the session elsewhere than in its path. */
const ROUTES = Object.fromEntries([
  ...plain('GET /v1/sessions/{id}', 'DELETE /v1/sessions/{id}', 'GET /v1/runs/{id}', 'GET /v1/runs/{id}/stream'),
  ...plain(
    ...['messages', 'records', 'context', 'resume', 'branch-points'].map((part) => `GET /v1/sessions/{id}/${part}`),
  ),
  ...plain('GET /v1/projects', 'GET /v1/permissions'),
  ...plain('GET /v1/runs', 'GET /v1/routes', 'GET /v1/routes/{id}', 'DELETE /v1/routes/{id}'),
  ...inSession({
    archive: {},
    unarchive: {},
    undelete: {},
    end: {},
    fork: {},
    purge: {},
    clear: {},
    runs: {},
    lease: {},
  }),
  ...inSession({
    messages: { messages },
    rewind: { from: 'm2' },
    erase: { messageIds: ['m2'] },
    switch: { messageId: 'm2-old' },
    compact: { summary: 'So far' },
    record: { type: 'a.b' },
  }),
  ...inRun({ chunks: { chunk: 'more' }, heartbeat: { phase: 'thinking' }, messages: { messages }, cancel: {} }),
  ...inRun({ finish: { messages }, charge: paid, fail: { error: 'It broke.', ...paid } }),
  ['GET /v1/sessions', ({ tenant, either }) => ({ query: { ...everything, ...either({ tenant }) } })],
  ['POST /v1/sessions', ({ id, fresh, isOwn }) => ({ body: { id: isOwn ? fresh : id }, names: true })],
  ['GET /v1/resolve', ({ id }) => ({ query: { text: id }, names: true })],
  ['PATCH /v1/sessions/{id}', () => ({ body: { title: 'New' } })],
  ['GET /v1/sessions/{id}/alternatives', () => ({ query: { messageId: 'm2' } })],
  ['GET /v1/sessions/{id}/export', () => ({ query: { format: 'json' } })],
  ['PUT /v1/sessions/{id}/lease', leased],
  ['DELETE /v1/sessions/{id}/lease', leased],
  ['POST /v1/routes/{id}/reset', ({ id, fresh, isOwn }) => ({ body: { id: isOwn ? fresh : id }, names: true })],
  ['PUT /v1/routes/{id}', ({ id }) => ({ body: { sessionId: id }, names: true })],
  ['GET /v1/events', ({ id, either }) => ({ query: either({ sessionId: id }) })],
  ['GET /v1/log/types', ({ id, either }) => ({ query: either({ sessionId: id }) })],
  ['GET /v1/log', ({ id, either }) => ({ query: either({ sessionId: id }) })],
  ['GET /v1/search', ({ tenant, either }) => ({ query: { q: 'walrus', ...either({ tenant }) } })],
  ['GET /v1/ledger', ({ tenant, either }) => ({ query: either({ tenant }) })],
  ['GET /v1/usage', ({ tenant, either }) => ({ query: { by: 'session', ...either({ tenant }) } })],
])

const OWNERS_ROUTES = [
  'GET /health',
  'GET /metrics',
  'GET /v1/audit',
  'POST /v1/sync',
  'POST /v1/rebuild',
  'POST /v1/vacuum',
  'POST /v1/prune',
  'POST /v1/sessions/{id}/restore',
]

function methodsOf(name, object) {
  const names = []
  for (let at = Object.getPrototypeOf(object); at !== Object.prototype; at = Object.getPrototypeOf(at))
    names.push(...Object.getOwnPropertyNames(at).filter((method) => method !== 'constructor'))
  return names.map((method) => `${name}.${method}`)
}

test('the property covers every call that a tenant has, and every route', async () => {
  const journal = (await open(':memory:')).forTenant('mine')
  const session = journal.session()
  const run = await session.startRun()
  const objects = { journal, session, run, route: journal.route('key'), handle: journal.run(run.id) }
  const covered = new Set(Object.keys({ ...CALLS, ...WRITES }).map((name) => name.split(',')[0]))
  expect([...covered].sort()).toEqual(
    Object.entries(objects)
      .flatMap((entry) => methodsOf(...entry))
      .sort(),
  )
  expect([...Object.keys(ROUTES), ...OWNERS_ROUTES].sort()).toEqual(
    OPERATIONS.map(({ method, path }) => `${method.toUpperCase()} ${path}`).sort(),
  )
})

/** A stream is read until it falls silent. */
async function bodyOf(response) {
  if (!response.headers.get('content-type')?.startsWith('text/event-stream')) return response.text()
  const pieces = []
  const sink = new WritableStream({ write: (bytes) => void pieces.push(bytes) })
  await response.body.pipeTo(sink, briefly()).catch(() => undefined)
  return Buffer.concat(pieces).toString()
}

/** A journal with another tenant, and sessions of no tenant, in every state. */
async function crowded(place) {
  const whole = await open(place, { projections: [keptTexts] })
  const stopping = new AbortController()
  onTestFinished(() => stopping.abort())
  const app = createApp(whole, { jwtSecret: JWT_SECRET, token: 'owner', signal: stopping.signal })

  async function ask(claims, method, path, { query = {}, body, headers } = {}) {
    const token = claims.sub ? await sign({ exp: Date.now() / 1000 + 3600, ...claims }, JWT_SECRET) : 'owner'
    const response = await app.request(`${path}?${new URLSearchParams(query)}`, {
      method,
      headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json', ...headers },
      body: JSON.stringify(body),
    })
    return { status: response.status, body: await bodyOf(response) }
  }

  /** A chat with an answer, and if asked for, a run or a lease that the server holds. */
  async function begin(tenant, id, holds?) {
    const journal = tenant ? whole.forTenant(tenant) : whole
    const session = await journal.route('common').reset({ id, title: `walrus ${id}`, tags: ['common', id] })
    await session.update({ cwd: `/srv/${id}` })
    const usage = { inputTokens: tenant === 'mine' ? 1 : 777_000, outputTokens: 1 }
    await session.append(say('m1', `walrus ${id}`), { idempotencyKey: 'common' })
    await session.append({ id: 'm2-old', role: 'assistant', content: `walrus ${id}` })
    await session.rewind({ from: 'm2-old' })
    await session.append({ id: 'm2', role: 'assistant', content: `walrus ${id}` }, { model: `${id}-model`, usage })
    const post = async (path, body) => JSON.parse((await ask({ sub: tenant }, 'POST', path, { body })).body)
    const names = { id, tenant, runId: `${id}-run`, leaseId: 'none' }
    if (holds?.run) {
      await post(`/v1/sessions/${id}/runs`, { id: names.runId, ttlMs: 600_000 })
      await post(`/v1/runs/${names.runId}/chunks`, { chunk: `walrus ${id}` })
    }
    if (holds?.lease) names.leaseId = (await post(`/v1/sessions/${id}/lease`, { ttlMs: 600_000 })).leaseId
    return names
  }

  const others = []
  for (const tenant of ['theirs', undefined]) {
    const journal = tenant ? whole.forTenant(tenant) : whole
    const named = (state) => `theirs-${state}-${tenant ? 1 : 2}x`
    for (const state of ['archive', 'delete', 'purge']) {
      others.push(await begin(tenant, named(state)))
      await journal.session(named(state))[state]()
    }
    others.push(
      await begin(tenant, named('running'), { run: true }),
      await begin(tenant, named('leased'), { lease: true }),
    )
    await journal.session(named('running')).fork({ id: named('fork') })
    await journal.session(named('sub')).create({ parent: { id: named('running'), relation: 'subagent' } })
    await journal.route(named('key')).switchTo(named('running'), { idempotencyKey: 'common' })
  }

  /** Also leaves the others' sessions in the caches, where a tenant must not find them either. */
  async function stateOfOthers() {
    const state = []
    for (const journal of [whole, whole.forTenant('theirs')]) state.push(await journal.routes())
    for (const { id, tenant } of (await whole.sessions(everything)).items) {
      if (tenant === 'mine') continue
      const session = whole.session(id)
      state.push(await session.info(), await session.transcript(), await session.context())
      state.push(await whole.events({ sessionId: id }), await whole.runs({ sessionId: id }))
      state.push(await whole.events({ sessionId: id, type: 'messages.appended' }))
    }
    for (const { tenant, id, leaseId } of others.filter(({ leaseId }) => leaseId !== 'none'))
      state.push(await ask({ sub: tenant }, 'PUT', `/v1/sessions/${id}/lease`, leased({ leaseId })))
    return state
  }

  return { whole, ask, begin, others, stateOfOthers }
}

describe.each(engines)('one tenant among others on $name', ({ name: engine, target }) => {
  /** Takes each step on the tenant's own things and on the others', and checks all that it wrote. */
  async function walk(names, step) {
    const world = await crowded(target())
    const { whole, others, begin, stateOfOthers } = world
    const journal = whole.forTenant('mine')
    const before = await stateOfOthers()
    expect(await stateOfOthers()).toEqual(before)
    const draw = seeded(`${engine} ${names[0]}`)
    const pick = (list) => list[draw(0, list.length - 1)]
    const live = others.filter(({ id }) => id.includes('running'))
    const steps = names
      .flatMap((name) => [undefined, pick(live), pick(others)].map((other) => ({ name, other, order: draw(0, 1e6) })))
      .sort((a, b) => a.order - b.order)

    let [{ position: after }] = (await whole.events({ order: 'desc', limit: 1 })).items
    for (const [index, { name, other }] of steps.entries()) {
      const holds = { run: name.includes('/runs/'), lease: /^(PUT|DELETE).*lease/.test(name) }
      const subject = other ?? (await begin('mine', `mine-${index}-x`, holds))
      const either = (options) => pick([options, {}])
      const key = other ? pick(['common', 'theirs-key-1x', 'theirs-key-2x']) : 'common'
      const idempotencyKey = other ? 'common' : `key-${index}`
      const context = {
        ...world,
        ...subject,
        journal,
        isOwn: !other,
        fresh: `mine-${index}-new`,
        key,
        either,
        idempotencyKey,
      }
      const label = `step ${index}: ${name} on ${subject.id}`
      const seen = await step(name, context, label)
      // An answer may repeat what was asked.
      const unasked = [subject.runId, subject.id, subject.id.slice(0, -1).toUpperCase(), key].reduce(
        (answer, asked) => answer.replaceAll(asked, ''),
        JSON.stringify(seen.echo ?? null),
      )
      expect(THEIRS.exec(unasked + JSON.stringify(seen.data ?? null))?.[0], label).toBeUndefined()

      const written = (await whole.events({ after, limit: 1000 })).items
      expect((await journal.events({ after, limit: 1000 })).items, label).toEqual(written)
      expect(written.map(({ sessionId }) => sessionId).join(), label).not.toMatch(THEIRS)
      after = written.at(-1)?.position ?? after
    }
    expect(await stateOfOthers()).toEqual(before)
  }

  test('no call sees or changes what is not its own', { timeout: 120_000 }, () =>
    walk(Object.keys({ ...CALLS, ...WRITES }), async (name, context, label) => {
      const { journal, id, runId, isOwn, either, idempotencyKey } = context
      const session = journal.session(id)
      const run = isOwn && /^(run|handle)\.|endedRun/.test(name) ? await session.startRun({ id: runId }) : undefined
      // A route's key may have been used before, for another call.
      const options = name.startsWith('route.') && !isOwn ? {} : either({ idempotencyKey })
      const given = { ...context, session, run, writer: run ?? session.endedRun(runId), options }
      try {
        const result = await (CALLS[name] ?? WRITES[name])(given)
        expect(isOwn || !WRITES[name], label).toBe(true)
        return name === 'journal.route' ? { echo: result } : { data: result }
      } catch (error) {
        if (isOwn || !(error instanceof JournalError)) throw new Error(label, { cause: error })
        expect(error.code, label).toMatch(WRITES[name] ? /^session_not_found$/ : /^(session|run|message)_not_found$/)
        return { echo: error.message }
      } finally {
        await run?.abandon()
      }
    }),
  )

  test('no route does either, and a token for reading writes nothing', { timeout: 120_000 }, () =>
    walk([...Object.keys(ROUTES), ...OWNERS_ROUTES], async (name, context, label) => {
      const { ask, id, runId, key, isOwn, either, idempotencyKey } = context
      const [method, template] = name.split(' ')
      const named = { sessions: id, runs: runId, routes: key }[template.split('/')[2]]
      const path = template.replace('{id}', named)
      const request = ROUTES[name]?.(context) ?? {}
      const isRoute = template.startsWith('/v1/routes')
      request.headers ??= isRoute && !isOwn ? {} : either({ 'Idempotency-Key': idempotencyKey })
      if (method !== 'GET')
        expect((await ask({ sub: 'mine', scope: 'read' }, method, path, request)).status, label).toBe(403)

      const { status, body } = await ask({ sub: 'mine' }, method, path, request)
      const namesOthers = request.names || (template.includes('{id}') && !isRoute)
      const expected = !ROUTES[name] ? [403] : isOwn ? [200] : namesOthers ? [404] : isRoute ? [200, 404] : [200]
      expect(expected, `${label}: ${body}`).toContain(status)
      return status === 200 ? { data: body } : { echo: body }
    }),
  )

  test("a tenant's query finds no row of the others in any table", async () => {
    const place = target()
    const { whole } = await crowded(place)
    await whole.search('walrus')
    const engine = await openEngine(place, { readOnly: true, create: false, lockWaitMs: 1000 })
    onTestFinished(() => engine.close())
    // The journal's id, and an index that has only terms and positions.
    const tables = (await engine.tableNames(engine.reader)).filter((name) => name !== 'journal' && name !== 'search')
    const rowsOf = (journal, table) =>
      journal
        .read(keptTexts)
        .clearSelect()
        .rightJoin(`${table} as other`, (join) => join.onTrue())
        .selectAll('other')
        .execute()
    expect(JSON.stringify(await rowsOf(whole.forTenant('theirs'), 'sessions'))).toMatch(THEIRS)
    for (const table of tables) {
      const rows = await rowsOf(whole.forTenant('mine'), table)
      expect(
        rows.filter(({ kind }) => kind !== 'projection'),
        table,
      ).toEqual([])
    }
  })
})
