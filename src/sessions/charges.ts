import { reports } from '../../projections/reports.js'
import { runs } from '../../projections/runs.js'
import { getSession, sessions } from '../../projections/sessions.js'
import { recordPointersOf, transcript } from '../../projections/transcript.js'
import { callKey, MODEL_LENGTH, usage as usageRows } from '../../projections/usage.js'
import { NO_PAYLOAD } from '../log/event-row.js'
import type { Charge } from '../model/event.js'
import { canonicalJson, digestOf, ownStream } from '../model/ids.js'
import { defined } from '../model/json.js'
import { addUsage, isSameUsage, NO_USAGE, type Usage, usageBeyond } from '../model/message.js'
import type { ApiCall, Entry } from '../model/reading.js'
import type { SessionWrite } from './session-write.js'

// What goes into the ledger is decided here, once, as it is written. No reader, rebuild or purge can change it later.

/** A write that may be a run's own. */
export type RunWrite = SessionWrite & { runId?: string }

/** Nothing for a call that cost nothing. */
export function chargeFor({ model, usage }: ApiCall, runId?: string, report?: string): Charge | undefined {
  if (isSameUsage(usage, NO_USAGE)) return undefined
  return defined({ runId, model: model?.slice(0, MODEL_LENGTH), usage, report })
}

/**
 * Gives a charge an event of its own, which a purged session can have too. Of those under one name, only the first is
 * stored.
 */
export async function emitCharge({ commit, sessionId }: SessionWrite, charge: Charge, name?: string): Promise<void> {
  const stream = ownStream('journal', `charges/${digestOf(JSON.stringify([sessionId, name]))}`)
  if (name !== undefined && (await commit.sequenceOf(stream)) > 0) return
  const meta = defined({ tenant: (await getSession(commit.rows, sessionId))?.tenant ?? commit.tenant, charge })
  await commit.emit({ stream, type: 'journal.charged', header: { sessionId }, meta, payload: NO_PAYLOAD })
}

export interface SliceCharges {
  charges: Charge[]
  /** For `meta.reports`. */
  reports: string[]
}

/** The calls of a slice that no earlier write has reported. `given` is the usage that the writer passed beside the records. */
export async function chargesOf(write: RunWrite, entries: readonly Entry[], given?: Usage): Promise<SliceCharges> {
  const paid = new Map<string, ApiCall>()
  const firstReports = new Map<string, string>()
  const latest = new Map<string, Usage>()
  const reported = new Set<string>()
  for (const entry of entries) {
    for (const call of callsOf(entry)) {
      const key = callKey({ call, key: entry.key }, 0)
      let isKnown = false
      const names = await namesOf(write, entry, call)
      for (const name of names) {
        if (reported.has(name) || (await write.commit.rows.get(reports, '', name))) isKnown = true
        else reported.add(name)
      }
      if (!isKnown && names[0] && !firstReports.has(key)) firstReports.set(key, names[0])
      if (call.usage === given) {
        if (!(await holdsUsage(write, entry, call.usage))) paid.set(key, call)
        continue
      }
      // The lines of one answer can each report its call, with counts that grow.
      const before = call.key && (latest.get(key) ?? (await write.commit.rows.get(usageRows, write.sessionId, key)))
      const usage = before ? usageBeyond(call.usage, before) : call.usage
      latest.set(key, before ? addUsage(before, usage) : usage)
      if (isKnown || (!before && (await isSavedAgain(write, entry, call)))) continue
      const sum = call.key ? addUsage(paid.get(key)?.usage ?? NO_USAGE, usage) : usage
      paid.set(key, { model: call.model, usage: sum })
    }
  }
  const charges = [...paid].flatMap(([key, call]) => chargeFor(call, write.runId, firstReports.get(key)) ?? [])
  return { charges, reports: [...reported] }
}

/** Leaves out the reports that only stand in for others. */
function callsOf({ call, otherCalls = [] }: Entry): ApiCall[] {
  return call ? [call, ...otherCalls].filter(({ provisional, sumsSince }) => !provisional && !sumsSince) : []
}

/**
 * The digests by which a report is known again: in its session and that one's forks, and under its route after a delete
 * or a purge. A call that its provider has named is known in all of the tenant's sessions.
 */
async function namesOf(write: SessionWrite, entry: Entry, call: ApiCall): Promise<string[]> {
  const { sessionId, session, commit } = write
  const tenant = session?.tenant ?? commit.tenant ?? null
  const name = (...scope: unknown[]): string => digestOf(canonicalJson([...scope, call.usage]))
  const shared = call.numbered ? [] : [call.sharedKey, call.recordKey].filter(Boolean)
  if (shared.length > 0) return shared.map((key) => name('shared', tenant, key))
  const id = call === entry.call ? (entry.id ?? call.key) : call.key
  if (id === undefined) return []

  const lineage = new Set([sessionId])
  for (let at = session; at?.relation === 'fork' && !lineage.has(at.parentId as string); ) {
    const parentId = at.parentId as string
    lineage.add(parentId)
    // Unlike a get, this passes over a session that another tenant has since made under that id.
    at = (await commit.rows.find(sessions, (eb) => eb('sessionId', '=', parentId)))[0]
  }
  const inForks = name('session', [...lineage].at(-1), id)
  return session?.route ? [inForks, name('route', tenant, session.route, id)] : [inForks]
}

/** Whether a message stands in the transcript with this usage already. One from before a run was not that run's call. */
export async function holdsUsage(write: RunWrite, entry: Entry, usage: Usage): Promise<boolean> {
  const { commit, sessionId, runId } = write
  const row = entry.key === undefined ? undefined : await commit.rows.get(transcript, sessionId, entry.key)
  if (!row || row.state === 'rewound') return false
  const run = runId === undefined ? undefined : await commit.rows.get(runs, sessionId, runId)
  if (run && row.position < run.position) return false
  const counted = await commit.rows.get(usageRows, sessionId, callKey(entry, row.predecessors))
  const held = counted ?? (await storedEntry(write, entry))?.message?.usage
  return held !== undefined && isSameUsage(held, usage)
}

/** Whether a record is an earlier message again, rewound or not: with its usage, or with other figures for the same content. */
async function isSavedAgain(write: SessionWrite, entry: Entry, call: ApiCall): Promise<boolean> {
  const stored = call === entry.call ? (await storedEntry(write, entry))?.message : undefined
  if (!stored?.usage) return false
  return isSameUsage(stored.usage, call.usage) || canonicalJson(stored.parts) === canonicalJson(entry.message?.parts)
}

async function storedEntry({ commit, sessionId }: SessionWrite, { key }: Entry): Promise<Entry | undefined> {
  const row = key === undefined ? undefined : await commit.rows.get(transcript, sessionId, key)
  const [position, index] = (row && recordPointersOf(row).at(-1)) ?? []
  return position === undefined ? undefined : (await commit.entriesAt([position])).get(position)?.[index as number]
}
