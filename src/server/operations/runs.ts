import { z } from '@hono/zod-openapi'
import { RUN_STATUSES } from '../../../projections/runs.js'
import type { JournalScope, Run, RunInfo } from '../../index.js'
import { invalidInput, JournalError } from '../../model/journal-error.js'
import { runNotFound } from '../../sessions/runs/run-handle.js'
import { type Call, leaseKey, type Operation, operation, optionsOf, sessionOperation } from '../operation.js'
import { eventStream, noContent } from '../responses.js'
import {
  appended,
  count,
  DEFAULT_TTL_MS,
  GUARD,
  jsonObject,
  jsonValue,
  options,
  PAGE,
  page,
  RECORD_OPTIONS,
  records,
  runInfo,
  text,
  ttlMs,
} from '../schemas.js'

const progress = z.object({ aborted: z.boolean().describe('The run was cancelled. End it.') })

/** The id of a stream's last event. An `EventSource` comes back with it, and stops only at a 204. */
const END = 'end'

async function infoOf(journal: JournalScope, id: string): Promise<RunInfo> {
  const info = await journal.run(id).info()
  if (!info) throw runNotFound(id)
  return info
}

/**
 * Only the server that started a run can write to it. The run cannot outlive its lease, so this renews both. Any server
 * takes what an ended run has cost.
 */
async function runOf(
  { runs, leases, journal, id, idempotencyKey }: Call<unknown, unknown>,
  { hasCost = false } = {},
): Promise<Run> {
  const held = runs.use(id)
  if (held?.lease) leases.use(held.lease)
  if (held) return held.run
  const { endedAt, status, sessionId } = await infoOf(journal, id)
  if (endedAt && (hasCost || idempotencyKey !== undefined)) return journal.session(sessionId).endedRun(id)
  const state = endedAt ? `is ${status}. Start a new one` : 'belongs to another process. Write to it there'
  throw new JournalError('run_ended', `The run "${id}" ${state}.`)
}

export const RUNS: Operation[] = [
  sessionOperation('runs', {
    summary: 'Make the input durable, and begin a run',
    call: 'Session.startRun',
    body: options({ ...RECORD_OPTIONS, id: text, input: records, ttlMs }),
    result: runInfo,
    async handle(session, { ttlMs = DEFAULT_TTL_MS, ...given }, call) {
      const run = await session.startRun(given)
      call.runs.add(run.id, { run, lease: call.leaseId && leaseKey(call.id, call.leaseId) }, ttlMs)
      return infoOf(call.journal, run.id)
    },
  }),
  operation({
    method: 'get',
    path: '/v1/runs',
    summary: 'List runs, newest first',
    call: 'Journal.runs',
    query: options({ ...PAGE, sessionId: text, status: z.enum(RUN_STATUSES) }),
    result: page(runInfo),
    handle: ({ journal, query }) => journal.runs(query),
  }),
  operation({
    method: 'get',
    path: '/v1/runs/{id}',
    summary: 'Describe a run',
    call: 'RunHandle.info',
    result: runInfo,
    handle: ({ journal, id }) => infoOf(journal, id),
  }),
  operation({
    method: 'get',
    path: '/v1/runs/{id}/stream',
    summary: "Follow a run's chunks. An event named end closes the stream, with the run's info",
    description:
      'A chunk has its index as its id, and the last event has the id `end`. The 204 stops an `EventSource`.',
    call: 'RunHandle.stream',
    query: options({ after: count }),
    headers: ['Last-Event-ID'],
    types: ['text/event-stream'],
    result: z.object({ index: count, chunk: z.unknown() }),
    also: { 204: 'Last-Event-ID is that of the event named end, so the client has it all' },
    async handle({ journal, id, query, lastEventId, ...access }) {
      if (lastEventId === END) return infoOf(journal, id).then(noContent)
      if (lastEventId && !/^\d{1,15}$/.test(lastEventId)) throw invalidInput("Last-Event-ID must be a chunk's index.")
      const after = lastEventId ? Number(lastEventId) : query.after
      await infoOf(journal, id)
      return eventStream(access, async function* (signal) {
        for await (const data of journal.run(id).stream({ after, signal })) yield { id: String(data.index), data }
        if (!signal.aborted) yield { id: END, event: 'end', data: await infoOf(journal, id) }
      })
    },
  }),
  operation({
    method: 'post',
    path: '/v1/runs/{id}/chunks',
    summary: 'Store a piece of output',
    call: 'Run.write',
    body: options({ ...GUARD, text: z.string() }).extend({ chunk: jsonValue }),
    headers: ['Idempotency-Key'],
    result: progress,
    async handle(call) {
      const { chunk, ...given } = optionsOf(call)
      const run = await runOf(call)
      await run.write(chunk, given)
      return { aborted: run.signal.aborted }
    },
  }),
  operation({
    method: 'post',
    path: '/v1/runs/{id}/heartbeat',
    summary: 'Keep a run alive, as each write to it does, and name its phase',
    body: options({ phase: text }),
    result: progress,
    async handle(call) {
      const run = await runOf(call)
      if (call.body.phase) await run.setPhase(call.body.phase)
      return { aborted: run.signal.aborted }
    },
  }),
  operation({
    method: 'post',
    path: '/v1/runs/{id}/messages',
    summary: 'Append whole messages, which supersede the text written so far',
    call: 'Run.append',
    body: options(RECORD_OPTIONS).extend({ messages: records }),
    headers: ['Idempotency-Key'],
    result: appended,
    async handle(call) {
      const { messages, ...given } = optionsOf(call)
      return (await runOf(call)).append(messages, given)
    },
  }),
  operation({
    method: 'post',
    path: '/v1/runs/{id}/charge',
    summary: 'Add a call that no message carries to the ledger',
    call: 'Run.charge',
    body: options({ ...GUARD, model: text }).extend({ usage: jsonObject }),
    headers: ['Idempotency-Key'],
    result: progress,
    async handle(call) {
      const run = await runOf(call, { hasCost: true })
      await run.charge(optionsOf(call))
      return { aborted: run.signal.aborted }
    },
  }),
  operation({
    method: 'post',
    path: '/v1/runs/{id}/finish',
    summary: 'End a run with its last messages',
    call: 'Run.finish',
    body: options({ ...RECORD_OPTIONS, messages: records }),
    headers: ['Idempotency-Key'],
    result: runInfo,
    async handle(call) {
      const { messages, ...given } = optionsOf(call)
      await (await runOf(call)).finish(messages, given)
      return infoOf(call.journal, call.id)
    },
  }),
  operation({
    method: 'post',
    path: '/v1/runs/{id}/fail',
    summary: 'End a run, and keep its text as a partial answer',
    call: 'Run.fail',
    body: options({ ...GUARD, usage: jsonObject, model: text }).extend({ error: z.string() }),
    headers: ['Idempotency-Key'],
    result: runInfo,
    async handle(call) {
      const { error, ...given } = optionsOf(call)
      await (await runOf(call, { hasCost: given.usage !== undefined })).fail(error, given)
      return infoOf(call.journal, call.id)
    },
  }),
  operation({
    method: 'post',
    path: '/v1/runs/{id}/cancel',
    summary: 'Ask a run to stop, in whichever process has it',
    call: 'RunHandle.cancel',
    body: options(GUARD),
    headers: ['Idempotency-Key'],
    result: runInfo,
    async handle(call) {
      await call.journal.run(call.id).cancel(optionsOf(call))
      return infoOf(call.journal, call.id)
    },
  }),
]
