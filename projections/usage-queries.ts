import { type RawBuilder, sql } from 'kysely'
import { digestOf } from '../src/model/ids.js'
import { TOKEN_KINDS, type Usage } from '../src/model/message.js'
import type { Database } from '../src/model/projection.js'
import type { SessionFilters } from '../src/model/session-info.js'
import { matching } from './session-queries.js'

export interface UsageQuery extends SessionFilters {
  /** Only these sessions. */
  sessionIds?: string[]
  model?: string
}

/** The sum of calls that have the same rates and the same date: one model, one quarter of an hour, one tier of size. */
export interface LikeCalls {
  /** Their session, project or agent, if one was asked for. */
  owner: string
  model: string
  /** The time of one of them. */
  at: number
  /** The size of one of their prompts, cached tokens included. 0 for sums of calls, whose sizes are not known. */
  promptTokens: number
  count: number
  usage: Usage
  /** A part of `usage.cacheWriteTokens`. */
  hourCacheWriteTokens: number
}

const DIGEST_LENGTH = sql.lit(digestOf('').length)

/** Every time zone's days, and every provider's cheap hours, begin at a multiple of this. */
const QUARTER_HOUR_MS = sql.lit(15 * 60_000)

/** Of the sessions that hold a call, one that has no parent comes first. */
const ranked = (name: RawBuilder<unknown>): RawBuilder<unknown> =>
  sql`case when "parentId" is null then '0' else '1' end || ${name}`

const OWNERS = {
  session: ranked(sql.ref('usage.sessionId')),
  project: ranked(sql`coalesce(nullif("cwd", ''), 'unknown')`),
  agent: ranked(sql.ref('format')),
}

/**
 * A call that several sessions hold counts once, except by session, where each has its own. `since` and `until` bound
 * the calls. No sum has prompts on both sides of one of the `tiers`.
 */
export async function sumCalls(
  db: Database,
  query: UsageQuery,
  tiers: readonly number[],
  by?: keyof typeof OWNERS,
): Promise<LikeCalls[]> {
  const { since, until, sessionIds, model, ...filters } = query
  if (sessionIds?.length === 0) return []
  const ownKey = sql`"usage"."sessionId" || ' ' || "usage"."key"`
  const named = (name: RawBuilder<unknown>): RawBuilder<unknown> =>
    by === 'session' ? ownKey : sql`coalesce(${name}, ${ownKey})`
  const callName = named(sql`substr("sharedKey", 1, ${DIGEST_LENGTH})`)
  const columns = ['at', 'summed', 'hourCacheWriteTokens', ...TOKEN_KINDS] as const
  // Not every copy of a call names its model.
  const anyModel = sql`coalesce(max(nullif("model", 'unknown')), 'unknown')`.as('model')
  // The copies of a record become one first. A subagent's may have renamed the call, and one key alone may not name it.
  const keepsName = sql`coalesce("relation", '') <> 'subagent' and length("sharedKey") > ${DIGEST_LENGTH}`
  let records = db
    .selectFrom('usage')
    .innerJoin('sessions', 'sessions.sessionId', 'usage.sessionId')
    .select((eb) => [anyModel, ...columns.map((column) => eb.fn.max(`usage.${column}`).as(column))])
    .select(sql`min(${by ? OWNERS[by] : sql.lit('')})`.as('owner'))
    .select(sql`coalesce(max(case when ${keepsName} then ${callName} end), max(${callName}))`.as('name'))
    .where(matching(filters))
    .groupBy(named(sql`substr("sharedKey", length("sharedKey") - ${DIGEST_LENGTH} + 1)`))
  if (since !== undefined) records = records.where('at', '>=', new Date(since).getTime())
  if (until !== undefined) records = records.where('at', '<=', new Date(until).getTime())
  if (model !== undefined) records = records.where('model', '=', model)
  if (sessionIds) records = records.where('usage.sessionId', 'in', sql<string>`(${sql.join(sessionIds)})`)

  const calls = db
    .selectFrom(records.as('records'))
    .select([anyModel, ...columns.map((column) => sql`max(${sql.ref(column)})`.as(column))])
    .select(sql`min("owner")`.as('owner'))
    .groupBy('name')
  const prompt = sql`case when "summed" = 1 then 0 else "inputTokens" + "cacheReadTokens" + "cacheWriteTokens" end`
  const steps = tiers.map((size, tier) => sql`when ${prompt} <= ${sql.lit(size)} then ${sql.lit(tier)}`)
  const sums = await db
    .selectFrom(calls.as('calls'))
    .select(['owner', 'model', sql`min("at")`.as('at'), sql`max(${prompt})`.as('prompt'), sql`count(*)`.as('count')])
    .select([...TOKEN_KINDS, 'hourCacheWriteTokens'].map((column) => sql`sum(${sql.ref(column)})`.as(column)))
    .groupBy([sql`"calls"."at" / ${QUARTER_HOUR_MS}`, 'owner', 'model', sql`case ${sql.join(steps, sql` `)} end`])
    .execute()
  return (sums as Record<string, unknown>[]).map((sum) => ({
    owner: String(sum.owner).slice(1),
    model: String(sum.model),
    at: Number(sum.at),
    promptTokens: Number(sum.prompt),
    count: Number(sum.count),
    usage: {
      inputTokens: Number(sum.inputTokens),
      outputTokens: Number(sum.outputTokens),
      cacheReadTokens: Number(sum.cacheReadTokens),
      cacheWriteTokens: Number(sum.cacheWriteTokens),
    },
    hourCacheWriteTokens: Number(sum.hourCacheWriteTokens),
  }))
}
