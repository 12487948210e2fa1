import { setImmediate as yieldToEventLoop } from 'node:timers/promises'
import { core } from '../../projections/core.js'
import { getSession } from '../../projections/sessions.js'
import { listWatermarks, watermarks } from '../../projections/watermarks.js'
import { Commit } from '../log/commit.js'
import { eventAt, eventsAt, lostRanges, scanEvents, undeclared } from '../log/event-queries.js'
import { bodyOf, type LoadedRow, unpack } from '../log/event-row.js'
import type { Log } from '../log/log.js'
import { decodeMedia } from '../log/media-payload.js'
import { localPositionOf } from '../log/origins.js'
import { versionsOf } from '../log/projection-mark.js'
import {
  LAST_REPLACEMENT,
  pinsBeyond,
  planStream,
  replacementOf,
  replacementPosition,
  replacementStream,
  targetOf,
} from '../log/replacements.js'
import { yieldWhenDue } from '../log/yield-when-due.js'
import { ensure } from '../model/ensure.js'
import type { Draft } from '../model/event.js'
import { codeOf, throwIfAborted } from '../model/journal-error.js'
import { MIB } from '../model/limits.js'
import type { Mask, PlannedMask, Span } from '../model/mask.js'
import { finishPurges } from '../sessions/lifecycle/purge.js'
import { requestVacuum, vacuumIfDue } from '../sessions/lifecycle/vacuum.js'
import { shifted } from './find-text.js'
import { forgetMasked, type Masked } from './forget-masked.js'

const BATCH_EVENTS = 200
const BATCH_BYTES = 8 * MIB

export interface Applied {
  /** Whether the bytes are gone from the disk too. */
  done: boolean
  /** The position of the last replacement of these events, or 0. */
  last: number
}

/** Masks these bytes for good. Call it inside `log.task`. */
export async function applyMasks(log: Log, masks: readonly Mask[], signal: AbortSignal): Promise<Applied> {
  await planErasure(log, masks, signal)
  const done = await finishErasures(log.whole, signal)
  let last = 0
  for (const { position } of masks) last = Math.max(last, (await replacementPosition(log.db, position)) ?? 0)
  return { done, last }
}

/** Commits what is to be masked, once it is sure that all can be. From then on the erasure happens, whatever is killed. */
export async function planErasure(log: Log, masks: readonly Mask[], signal: AbortSignal): Promise<void> {
  log.checkWritable()
  const spansAt = new Map<number, Span[]>()
  for (const { position, spans } of masks) for (const span of spans) ensure(spansAt, position, () => []).push(span)
  const everywhere = masks.every((mask) => mask.everywhere) || undefined
  const planned = new Map<number, PlannedMask>()
  for (const [position, spans] of spansAt) {
    throwIfAborted(signal)
    const row = await eventAt(log.db, position)
    await yieldWhenDue()
    if (!replacementOf(row, spans, log.formats)) continue
    planned.set(position, { ...targetOf(row), spans, everywhere, parts: partsOf(row) })
    for await (const sharer of sharersOfMasked(log, row, spans))
      if (!planned.has(sharer.position)) planned.set(sharer.position, { ...targetOf(sharer), spans: [] })
  }
  if (planned.size === 0) return
  const plan: Draft = {
    stream: planStream(log.tenant),
    type: 'journal.erasure_planned',
    ...bodyOf({ masks: newestFirst([...planned.values()]) }),
  }
  await log.submit({ bytes: plan.payload.size, decide: (commit) => commit.emit(plan) })
}

/** Later events first, so that a record is pinned before the media that it refers to is masked. */
function newestFirst(masks: PlannedMask[]): PlannedMask[] {
  return masks.sort((a, b) => b.position - a.position)
}

function partsOf(row: LoadedRow): PlannedMask['parts'] {
  if (!row.media) return undefined
  const bytes = unpack(row)
  return [bytes.indexOf('\n') + 1, bytes.length - decodeMedia(bytes).json.length]
}

/** The masks of another machine's plan, as they fall on this log. An event that was purged or passed over gets none. */
async function masksHere(log: Log, masks: readonly PlannedMask[], { damage }: Outcome): Promise<PlannedMask[]> {
  const found: PlannedMask[] = []
  async function find(mask: PlannedMask): Promise<void> {
    const position = await localPositionOf(log.db, mask.origin ?? mask)
    const row = position === undefined ? undefined : await eventAt(log.db, position)
    if (!row || row.codec === 'erased' || row.media === 'erased' || row.type.startsWith('journal.')) return
    const [here = [0, 0], there = here] = [partsOf(row), mask.parts]
    const spans = mask.spans.flatMap((span) => {
      const part = span[0] < there[1] ? 0 : 1
      return shifted([span], here[part] - there[part])
    })
    found.push({ ...mask, ...targetOf(row), spans })
    for await (const sharer of sharersOfMasked(log, row, spans)) found.push({ ...targetOf(sharer), spans: [] })
  }
  for (const mask of masks) {
    await find(mask).catch((error) => noteLasting(error, damage))
    await yieldWhenDue()
  }
  return newestFirst(found)
}

/** The later slices that refer to a media value which these spans mask in its carrier. */
async function* sharersOfMasked(log: Log, carrier: LoadedRow, spans: readonly Span[]): AsyncGenerator<LoadedRow> {
  const [, valuesEnd = 0] = partsOf(carrier) ?? []
  if (spans.every(([start]) => start >= valuesEnd)) return
  const later = { stream: carrier.owner ?? carrier.stream, type: 'messages.appended', after: carrier.position }
  for await (const row of scanEvents(log.db, later)) {
    const references = row.media ? decodeMedia(unpack(row)).references : []
    if (references.some(({ position }) => position === carrier.position)) yield row
  }
}

/** Carries out the plans, and says whether all bytes are gone. Damage is thrown last, when all else has lost the text. */
export async function finishErasures(log: Log, signal: AbortSignal, { isAwaited = true } = {}): Promise<boolean> {
  const damage = await carryOutPlans(log, signal)
  // A session that has a tombstone gets no replacement, so its text goes with its purge.
  const hasPurges = (await listWatermarks(log.db, 'purge')).length > 0
  const done = hasPurges && isAwaited ? await finishPurges(log, signal) : await vacuumIfDue(log, { isAwaited })
  if (damage.length > 0) throw damage[0]
  return done
}

/**
 * Takes every plan that has a watermark as far as its vacuum. Each step is safe to repeat, and to take in two processes
 * at once. Gives the damage that was in the way.
 */
export async function carryOutPlans(log: Log, signal: AbortSignal): Promise<unknown[]> {
  const pending = await listWatermarks(log.db, 'erasure')
  if (pending.length === 0) return []
  const outcome: Outcome = { masked: [], damage: [] }
  for (const { position } of pending) {
    const [plan] = (await eventsAt(log, [position]).catch((error) => noteLasting(error, outcome.damage))) ?? []
    if (plan?.type !== 'journal.erasure_planned') continue
    const { masks } = plan.body
    await carryOut(log, plan.meta?.origin ? await masksHere(log, masks, outcome) : masks, outcome, signal)
  }
  const damage = [...outcome.damage, ...(await forgetMasked(log, outcome.masked, signal))]
  await requestVacuum(log, pending)
  return damage
}

/** A fault that every boot would meet again must not keep the rest of the text in the journal. */
export function noteLasting(error: unknown, damage: unknown[]): undefined {
  if (codeOf(error) !== 'journal_corrupt' && codeOf(error) !== 'invalid_input') throw error
  damage.push(error)
}

interface Outcome {
  /** Also those that an earlier attempt has replaced. */
  masked: Masked[]
  damage: unknown[]
}

/** A replacement that is ready, and the position of the row that it takes the payload from. */
interface Ready {
  mask: PlannedMask
  draft: Draft
  holder: number
}

async function carryOut(log: Log, masks: PlannedMask[], outcome: Outcome, signal: AbortSignal): Promise<void> {
  const batch: Ready[] = []
  const overtaken: PlannedMask[] = []
  let bytes = 0
  const flush = async (): Promise<void> => {
    bytes = 0
    if (batch.length > 0) overtaken.push(...(await replace(log, batch.splice(0))))
    await yieldToEventLoop()
  }
  for (const mask of masks) {
    throwIfAborted(signal)
    const ready = await prepare(log, mask, outcome).catch((error) => {
      noteLasting(error, outcome.damage)
    })
    bytes += ready?.draft.payload.size ?? 0
    if (ready && (batch.push(ready) >= BATCH_EVENTS || bytes >= BATCH_BYTES)) await flush()
    await yieldWhenDue()
  }
  await flush()
  if (overtaken.length > 0) await carryOut(log, overtaken, outcome, signal)
}

/** Masking and compressing need no lock. */
async function prepare(log: Log, mask: PlannedMask, { masked }: Outcome): Promise<Ready | undefined> {
  const { position, hash, spans } = mask
  const row: LoadedRow | undefined = await eventAt(log.db, position).catch(async (error) => {
    if (undeclared({ from: position, to: position }, await lostRanges(log.db)).length > 0) throw error
    return undefined
  })
  // A recovery may have lost the event, or given its position to another.
  if (row?.hash !== hash || row.codec === 'erased') return undefined
  const pins = mask.pins && (await pinsBeyond(log.db, position, mask.pins))
  const draft = replacementOf(row, spans, log.formats, { everywhere: mask.everywhere, pins })
  const { stream, owner, type, size } = row
  masked.push({ position, stream, owner, type, size })
  return draft && { mask, draft, holder: (row.replacement as LoadedRow | undefined)?.position ?? position }
}

/** One commit appends the replacements and blanks what they replace. Gives the masks that another erasure got ahead of. */
async function replace(log: Log, batch: readonly Ready[]): Promise<PlannedMask[]> {
  const { engine, journalId, formats } = log
  const { events, overtaken } = await engine.write(async (transaction) => {
    const { db } = transaction
    const commit = new Commit(transaction, { journalId, formats, versions: versionsOf(core, formats) })
    for (const { mask } of batch) commit.wantStream(replacementStream(mask.position))
    await commit.load()
    const overtaken: PlannedMask[] = []
    const blanked: number[] = []
    const holders = batch.map(({ holder }) => holder)
    const codecs = await db
      .selectFrom('events')
      .select(['position', 'codec'])
      .where('position', 'in', holders)
      .execute()
    const whole = new Set(
      codecs.flatMap(({ position, codec }) => (['plain', 'brotli'].includes(codec) ? position : [])),
    )
    for (const { mask, draft, holder } of batch) {
      const session = draft.sessionId === undefined ? undefined : await getSession(commit.rows, draft.sessionId)
      if (session?.status === 'purged') continue
      if (whole.has(holder)) {
        await commit.emit(draft)
        blanked.push(holder)
      } else overtaken.push(mask)
    }
    const last = commit.events.at(-1)
    if (last) {
      const place = { position: last.position, host: null, path: null }
      commit.rows.put(watermarks(), { sessionId: '', key: LAST_REPLACEMENT, kind: 'replaced', ...place, detail: null })
      commit.save()
      const blank = db.updateTable('events').set({ codec: 'replaced', payload: Buffer.alloc(0) })
      await blank.where('position', 'in', blanked).execute()
    }
    return { events: commit.events, overtaken }
  })
  log.slices.forget()
  log.projector.recent.forgetUpTo(events.at(-1)?.position ?? 0)
  log.watcher.onCommit(events)
  return overtaken
}
