import { type LikeCalls, sumCalls } from '../../../projections/usage-queries.js'
import type { Log } from '../../log/log.js'
import { checkName } from '../../model/check.js'
import type { Cost } from '../../model/cost.js'
import { ensure } from '../../model/ensure.js'
import { isSameUsage, NO_USAGE } from '../../model/message.js'
import type { Prices } from '../../model/prices.js'
import type { Database } from '../../model/projection.js'
import type { PriceList } from './price-list.js'

/** The lists are a megabyte of code, which a program that never asks for money does not load. */
export async function loadPrices(own?: Prices): Promise<PriceList> {
  return (await import('./price-list.js')).priceList(own)
}

export function totalCost(prices: PriceList, all: readonly LikeCalls[]): Cost {
  const unpriced = new Set<string>()
  let sum = 0
  for (const calls of all) {
    if (isSameUsage(calls.usage, NO_USAGE)) continue
    const cost = prices.costOf(calls)
    if (cost === undefined) unpriced.add(calls.model)
    else sum += cost
  }
  // Rounding takes off the noise of binary fractions.
  return { costUsd: Number(sum.toFixed(10)), unpriced: [...unpriced].sort() }
}

/** What each session cost together with its subagents, with each call once. */
export async function sessionCosts(db: Database, sessionIds: readonly string[]): Promise<Map<string, Cost>> {
  const prices = await loadPrices()
  const families = await withSubagents(db, sessionIds)
  const query = { status: 'all', includeSubagents: true } as const
  const alone = sessionIds.filter((id) => families.get(id)?.length === 1)
  const callsOf = new Map<string, LikeCalls[]>()
  for (const calls of await sumCalls(db, { ...query, sessionIds: alone }, prices.tiers, 'session'))
    ensure(callsOf, calls.owner, () => []).push(calls)
  for (const [id, family] of families)
    if (family.length > 1) callsOf.set(id, await sumCalls(db, { ...query, sessionIds: family }, prices.tiers))
  return new Map(sessionIds.map((id) => [id, totalCost(prices, callsOf.get(id) ?? [])]))
}

export async function sessionCost(log: Log, sessionId: string): Promise<Cost> {
  checkName('The session id', sessionId, log.limits)
  return (await sessionCosts(log.db, [sessionId])).get(sessionId) as Cost
}

async function withSubagents(db: Database, sessionIds: readonly string[]): Promise<Map<string, string[]>> {
  const children = new Map<string, string[]>()
  for (let parents = sessionIds; parents.length > 0; ) {
    for (const id of parents) children.set(id, [])
    const rows = await db
      .selectFrom('sessions')
      .select(['sessionId', 'parentId'])
      .where('parentId', 'in', parents)
      .where('relation', '=', 'subagent')
      .where('status', '<>', 'deleted')
      .execute()
    for (const { sessionId, parentId } of rows) children.get(parentId as string)?.push(sessionId)
    parents = rows.map(({ sessionId }) => sessionId).filter((id) => !children.has(id))
  }
  return new Map(
    sessionIds.map((id) => {
      const family = new Set([id])
      for (const member of family) for (const child of children.get(member) ?? []) family.add(child)
      return [id, [...family]]
    }),
  )
}
