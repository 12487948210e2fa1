import { existsSync } from 'node:fs'
import { posix } from 'node:path'
import { type DocumentState, type DocumentWatermark, type ItemRow, itemsOf } from '../../../../projections/documents.js'
import { routeStream, routes } from '../../../../projections/routes.js'
import { wantMessages } from '../../../../projections/transcript-fold.js'
import { listWatermarks } from '../../../../projections/watermarks.js'
import { decodeSlice } from '../../../formats/slice-reader.js'
import type { Commit } from '../../../log/commit.js'
import type { LogReader } from '../../../log/event-queries.js'
import { bodyOf, filePayload, NO_PAYLOAD } from '../../../log/event-row.js'
import { isUsableName } from '../../../model/check.js'
import { type DocumentChange, type DocumentHeader, FINGERPRINT, type ItemChange } from '../../../model/document.js'
import type { Draft, Meta, SliceHeader } from '../../../model/event.js'
import { stringifyExact } from '../../../model/exact-json.js'
import { ownStream, sliceId } from '../../../model/ids.js'
import { throwIfAborted } from '../../../model/journal-error.js'
import { defined } from '../../../model/json.js'
import { DEFAULT_LIMITS, SLICE_BYTES, SLICE_RECORDS } from '../../../model/limits.js'
import type { Payload } from '../../../model/payload.js'
import type { Database } from '../../../model/projection.js'
import type { Format } from '../../../model/reading.js'
import { fullPath, isOnThisMachine, type Location } from '../../../model/source.js'
import { refuseIfPurged } from '../../../sessions/lifecycle/tombstones.js'
import type { DocumentPart, DocumentStore, Item } from '../store.js'
import type { Ingestion } from '../store-kind.js'
import { fingerprintOf, hashOf } from './identify.js'
import { maskedItems, masksOfPart } from './masked-items.js'
import { digestOfItems, type Plan, type Planned, planChange } from './plan-change.js'
import { storedItems, streamOf } from './stored-items.js'

export interface PartSync {
  log: Ingestion['log']
  /** Needed where one of a session's stores yields to another. */
  stores?: Ingestion['stores']
  store: DocumentStore
  location: Location
  signal: AbortSignal
  onEvents(count: number): void
}

/** A file continues the document of its path, or one of its name whose file is gone. Otherwise it is a copy, beside the others. */
async function findDocument(
  { log, store, location }: PartSync,
  sessionId: string,
): Promise<{ document: string; known?: DocumentWatermark; isOutdated: boolean }> {
  const name = `${store.name}/${posix.basename(location.path)}`
  const all = await listWatermarks<DocumentState>(log.db, 'document', { sessionIds: [sessionId] })
  const namesakes = all.filter(({ detail }) => detail.document === name || detail.document.startsWith(`${name}/`))
  const local = namesakes.filter(({ host }) => isOnThisMachine(log, host))
  const known =
    local.find(({ path }) => path === fullPath(location)) ?? local.find(({ path }) => !existsSync(path as string))
  return {
    known,
    isOutdated:
      store.yieldsTo !== undefined && all.some(({ detail }) => detail.document.startsWith(`${store.yieldsTo}/`)),
    document: known?.detail.document ?? (namesakes.length === 0 ? name : `${name}/${namesakes.length + 1}`),
  }
}

const isCopy = (document: string): boolean => document.split('/').length > 2

/** A copy may be older, so its title and counters are only kept. So is all of a store that another has taken over from. */
function itemsAs(document: string, items: readonly Item[], isOutdated: boolean): readonly Item[] {
  if (isOutdated) return items.map((item) => ({ ...item, as: undefined }))
  return isCopy(document) ? items.map((item) => (item.as === 'session' ? { ...item, as: undefined } : item)) : items
}

/** Journals what a document has changed about one session, and gives its digest. With `absent`, only that the file no longer has it. */
export async function syncPart(sync: PartSync, part: DocumentPart, absent?: true): Promise<string> {
  const digest = digestOfItems(part.items)
  // The plan rests on the session's other documents too, so any event that another process adds makes it start again.
  while (!(await attempt(sync, part, absent ? { absent } : { digest }))) throwIfAborted(sync.signal)
  return digest
}

async function attempt(sync: PartSync, part: DocumentPart, outcome: DocumentChange): Promise<boolean> {
  const { log, store, location, signal, onEvents } = sync
  const { db } = log
  const { sessionId } = part
  const { document, known, isOutdated } = await findDocument(sync, sessionId)
  const isSame = outcome.absent ? known?.detail.absent : known?.detail.digest === outcome.digest
  if (isSame && known?.path === fullPath(location)) return true

  const stream = streamOf(sessionId)
  let sequence = await sequenceOf(db, stream)
  if (await refuseIfPurged(log, part)) return true
  const masks = await masksOfPart(db, sessionId)
  const items = await maskedItems(db, part, masks)
  const format = log.formats.stored(store.format)
  const supersedes = (other: string): boolean => sync.stores?.ofDocument(other)?.yieldsTo === store.name
  const plan: Plan = outcome.absent
    ? { planned: [], ending: {}, losesMessage: false }
    : planChange(
        { name: document, isCopy: isCopy(document), rewindsByRemoval: store.rewindsByRemoval, supersedes },
        format,
        itemsAs(document, items, isOutdated),
        await knownItems(log, sessionId, format, masks.replacements > 0),
        await transcriptOrder(db, sessionId),
      )

  const generation = (known?.detail.generation ?? 1) + (plan.losesMessage ? 1 : 0)
  const header = defined({
    document,
    path: location.path,
    format: store.format,
    generation,
    parent: part.parent,
    cwd: part.cwd,
  })
  const meta = { host: location.host, root: location.root }
  const chats = await routeChanges(sync, document, part, plan)
  const groups = groupsOf(plan.planned)
  for (const planned of groups) {
    throwIfAborted(signal)
    const ending = planned === groups.at(-1) ? { ...plan.ending, ...outcome } : undefined
    const write = await prepareStep({ sessionId, header, meta, planned, ending, routes: chats })
    const written = await log.submit({
      bytes: planned.reduce((sum, { json = '' }) => sum + json.length, 0),
      want: (commit) => commit.wantStream(stream),
      async decide(commit): Promise<{ events: number; sequence: number } | undefined> {
        if ((await commit.sequenceOf(stream)) !== sequence || (await masks.isOutdated(commit.db))) return undefined
        const before = commit.eventCount
        await write(commit)
        return { events: commit.eventCount - before, sequence: await commit.sequenceOf(stream) }
      },
    })
    if (!written) return false
    sequence = written.sequence
    onEvents(written.events)
  }
  return true
}

/** The chats of a part that it may switch or clear, by their digest. A cleared one has no name. */
async function routeChanges(
  { log, store }: PartSync,
  document: string,
  part: DocumentPart,
  { ending: { removed = [] } }: Plan,
): Promise<Step['routes']> {
  const changes = new Map<string, string | undefined>()
  // A copy of a database says where the chats were when it was made.
  if (!part.routes || (isCopy(document) && !store.isIndex)) return changes
  for (const key of removed) if (!key.includes(' ')) changes.set(key, undefined)
  for (const [key, chat] of part.routes) changes.set(key, chat)
  if (!store.isIndex) return changes
  // An index only repeats the routes of the store that holds the sessions, and may no longer be kept up.
  for (const key of changes.keys()) {
    const holders = await log.db
      .selectFrom('routes')
      .innerJoin('items', 'items.sessionId', 'routes.target')
      .select('items.document')
      .where('routes.sessionId', '=', '')
      .where('routes.key', '=', ownStream('route', key))
      .where('items.item', '=', key)
      .execute()
    if (holders.some((row) => !row.document.startsWith(`${store.name}/`) && !isCopy(row.document))) changes.delete(key)
  }
  return changes
}

/** Once the reader has been raised, or a value masked, the stored fingerprints and hashes may no longer match anything. */
async function knownItems(log: LogReader, sessionId: string, format: Format, hasMasks: boolean): Promise<ItemRow[]> {
  const rows = await itemsOf(log.db, sessionId)
  if ((format.version ?? 1) === 1 && !hasMasks) return rows
  for (const part of await listWatermarks<DocumentState>(log.db, 'document', { sessionIds: [sessionId] })) {
    const values = new Map(
      part.detail.broken ? [] : (await storedItems(log, part)).map(({ key, value }) => [key, value]),
    )
    for (const row of rows) {
      if (row.document !== part.detail.document || !values.has(row.item)) continue
      if (row.message) row.message[FINGERPRINT] = fingerprintOf(format, values.get(row.item))
      if (hasMasks) row.hash = hashOf(stringifyExact(values.get(row.item)))
    }
  }
  return rows
}

async function sequenceOf(db: Database, stream: string): Promise<number> {
  const last = db.selectFrom('events').select('sequence').where('stream', '=', stream).orderBy('position', 'desc')
  return (await last.limit(1).executeTakeFirst())?.sequence ?? 0
}

/** The ids that documents gave, in the transcript's order. */
async function transcriptOrder(db: Database, sessionId: string): Promise<string[]> {
  const rows = await db
    .selectFrom('transcript')
    .select('key')
    .where('sessionId', '=', sessionId)
    .orderBy('ordinal')
    .execute()
  return rows.filter(({ key }) => key[0] === 'g').map(({ key }) => key.slice(1))
}

/** One commit's worth of a change. */
interface Step {
  sessionId: string
  header: DocumentHeader
  meta: Meta
  planned: Planned[]
  ending?: DocumentChange
  routes: ReadonlyMap<string, string | undefined>
}

/** Cuts a change into groups that each fit one slice. There is always one, for the change's ending. */
function groupsOf(planned: readonly Planned[]): Planned[][] {
  const groups: Planned[][] = [[]]
  let bytes = 0
  for (const item of planned) {
    const open = groups.at(-1) as Planned[]
    const length = item.json?.length ?? 0
    if (open.length > 0 && (open.length >= SLICE_RECORDS || bytes + length > SLICE_BYTES)) {
      groups.push([])
      bytes = 0
    }
    groups.at(-1)?.push(item)
    bytes += length
  }
  return groups
}

/** Compresses a step's values, and gives what writes it: the values that are read, those that are kept, and what they are. */
async function prepareStep(step: Step): Promise<(commit: Commit) => Promise<void>> {
  const { sessionId, header, meta, planned, ending } = step
  const owner = { stream: streamOf(sessionId), sessionId: sessionId || undefined }
  const groups = [true, false]
    .map((isRead) => planned.filter((item) => item.json !== undefined && item.isRead === isRead))
    .filter(({ length }) => length)
  const bytes = groups.map((group) => Buffer.from(group.map(({ json }) => json).join('\n')))
  const payloads = await Promise.all(bytes.map(filePayload))
  const places = new Map(
    groups.flatMap((group, index) => group.map((item, line) => [item, [groups.length - index, line]] as const)),
  )
  const items = planned.map((item) => defined({ ...item.change, value: places.get(item) }) as ItemChange)
  const states = [
    ...planned.flatMap(({ change, state }) => (change.message && state ? [[change.message.id, state]] : [])),
    ...(ending?.states ?? []),
  ]
  const content = bodyOf(
    Object.fromEntries(
      Object.entries({ ...ending, items, states }).filter(
        ([, value]) => value !== undefined && !(Array.isArray(value) && value.length === 0),
      ),
    ),
  )

  return async (commit) => {
    for (const [index, group] of groups.entries()) {
      const draft = { ...owner, type: 'document.stored', payload: payloads[index] as Payload } as const
      await commit.emit(group[0]?.isRead ? await asSlice(commit, draft, step, group, bytes[index] as Buffer) : draft)
    }
    await commit.emit({ ...owner, type: 'document.changed', header, meta, ...content })
    for (const key of ending?.removed ?? []) if (step.routes.has(key)) await clearRoute(commit, key, sessionId)
    for (const { item } of planned) await switchRoute(commit, step.routes.get(item.key), sessionId)
  }
}

async function asSlice(
  commit: Commit,
  { stream, payload }: Draft,
  step: Step,
  group: Planned[],
  bytes: Buffer,
): Promise<Draft> {
  const { sessionId } = step
  const contextOnly = group.flatMap(({ item }, index) => (item.as === 'context' ? [index] : []))
  const header: SliceHeader = {
    format: step.header.format,
    ids: group.map(({ change }) => change.message?.id ?? null),
    ...(contextOnly.length > 0 && { contextOnly }),
  }
  const decoded = decodeSlice(
    header,
    bytes,
    { stream, sequence: (await commit.sequenceOf(stream)) + 1 },
    commit.formats,
  )
  wantMessages(commit.rows, sessionId, decoded.entries)
  const slice = sliceId(sessionId, decoded.entries, payload.canonicalHash)
  return { stream, sessionId, type: 'messages.appended', header, decoded, slice, payload }
}

async function switchRoute(commit: Commit, key: string | undefined, sessionId: string): Promise<void> {
  if (key === undefined || !isUsableName(key, DEFAULT_LIMITS)) return
  if ((await commit.rows.get(routes, '', routeStream(key)))?.target === sessionId) return
  await commit.emit({ stream: routeStream(key), sessionId, type: 'route.switched', ...bodyOf({ key, sessionId }) })
}

/** A route's item is under the digest of its chat, as the route is. */
async function clearRoute(commit: Commit, digest: string, sessionId: string): Promise<void> {
  const stream = ownStream('route', digest)
  if ((await commit.rows.get(routes, '', stream))?.target === sessionId)
    await commit.emit({ stream, type: 'route.cleared', payload: NO_PAYLOAD })
}
