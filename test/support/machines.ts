import { onTestFinished } from 'vitest'
import { search } from '../../projections/search.js'
import { FORMATS } from '../../src/agents/agents.js'
import { openEngine } from '../../src/engines/open-engine.js'
import { scanStored } from '../../src/log/event-queries.js'
import { Log } from '../../src/log/log.js'
import { finishMerges } from '../../src/log/merges.js'
import { originOf } from '../../src/log/origins.js'
import { loadReplacements } from '../../src/log/replacements.js'
import { resolveLimits } from '../../src/model/limits.js'
import { finishRemovals } from '../../src/remote/removals.js'
import { takeIn, takenUpTo } from '../../src/remote/take-in.js'
import { open } from './engines.js'

const machines = new WeakMap()

/** Opens a journal that `pull` can take. `options.target` is one that exists. */
export async function machine(engine, name, { target = engine.target(), ...options } = {}) {
  const journal = await open(target, options)
  const limits = resolveLimits()
  const settings = { readOnly: options.readOnly ?? false, create: false, limits, lockWaitMs: limits.lockWaitMs }
  const log = await Log.open(await openEngine(target, settings), { ...settings, formats: FORMATS })
  log.followers.add(search)
  onTestFinished(() => log.close())
  machines.set(journal, { name, log, target })
  return journal
}

/** A second connection to the machine's log. */
export const logOf = (journal) => machines.get(journal).log
export const targetOf = (journal) => machines.get(journal).target

/** The machine as `takeIn` wants it. */
export function senderOf(journal) {
  const { name, log } = machines.get(journal)
  async function originAt(position) {
    const row = await log.db.selectFrom('events').selectAll().where('position', '=', position).executeTakeFirst()
    return row && originOf(row)
  }
  return { name, machine: name, originAt }
}

export async function storedRows(journal, after = 0) {
  const { db } = logOf(journal)
  const rows = []
  for await (const row of scanStored(db, { after })) rows.push(row)
  await loadReplacements(db, rows)
  return rows
}

/** Takes all that one journal has into another, with no remote between them. That includes what it has pulled itself. */
export async function pull(into, from) {
  const [log, sender] = [logOf(into), senderOf(from)]
  const rows = await storedRows(from, (await takenUpTo(log.db)).get(sender.name)?.position)
  const intake = await takeIn(log, rows, sender)
  await finishMerges(log)
  intake.refused.push(...(await finishRemovals(log, log.signal())))
  return intake
}

/** Afterwards each has all the others' events. */
export async function syncAll(first, ...others) {
  for (const other of others) await pull(first, other)
  for (const other of others) await pull(other, first)
}
