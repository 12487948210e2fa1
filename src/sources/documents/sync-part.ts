import { existsSync } from 'node:fs'
import { posix } from 'node:path'
import { type DocumentState, type DocumentWatermark, itemsOf } from '../../../projections/documents.js'
import { isPurged } from '../../../projections/session-queries.js'
import { listWatermarks } from '../../../projections/watermarks.js'
import { storedFormat } from '../../formats/formats.js'
import type { Log } from '../../log/log.js'
import type { DocumentChange } from '../../model/document.js'
import { throwIfAborted } from '../../model/journal-error.js'
import { defined } from '../../model/json.js'
import type { Database } from '../../model/projection.js'
import { fullPath, type Location } from '../../model/source.js'
import type { DocumentKind, Item, Part } from './document-kind.js'
import { digestOfItems, type Plan, planChange } from './plan-change.js'
import { groupsOf, prepareStep, streamOf } from './write-change.js'

export interface PartSync {
  log: Log
  kind: DocumentKind
  location: Location
  signal: AbortSignal
  onEvents(count: number): void
}

/** A file continues the document of its path, or one of its name whose file is gone. Otherwise it is a copy, beside the others. */
async function findDocument(
  { log, kind, location }: PartSync,
  sessionId: string,
): Promise<{ document: string; known?: DocumentWatermark }> {
  const name = `${kind.name}/${posix.basename(location.path)}`
  const all = await listWatermarks<DocumentState>(log.db, 'document', { sessionIds: [sessionId] })
  const namesakes = all.filter(({ detail }) => detail.document === name || detail.document.startsWith(`${name}/`))
  const local = namesakes.filter(({ host }) => (log.hostScope ?? host) === host)
  const known =
    local.find(({ path }) => path === fullPath(location)) ?? local.find(({ path }) => !existsSync(path as string))
  return {
    known,
    document: known?.detail.document ?? (namesakes.length === 0 ? name : `${name}/${namesakes.length + 1}`),
  }
}

/** A copy may be older, so its title and counters are only kept. */
function itemsAs(document: string, items: readonly Item[]): readonly Item[] {
  return document.split('/').length > 2
    ? items.map((item) => (item.as === 'session' ? { ...item, as: undefined } : item))
    : items
}

/** Journals what a document has changed about one session. With `absent`, only that the file no longer has it. */
export async function syncPart(sync: PartSync, part: Part, absent?: true): Promise<void> {
  const digest = digestOfItems(part.items)
  // The plan rests on the session's other documents too, so any event that another process adds makes it start again.
  while (!(await attempt(sync, part, absent ? { absent } : { digest }))) throwIfAborted(sync.signal)
}

async function attempt(sync: PartSync, part: Part, outcome: DocumentChange): Promise<boolean> {
  const { log, kind, location, signal, onEvents } = sync
  const { db } = log
  const { sessionId, items } = part
  const { document, known } = await findDocument(sync, sessionId)
  const isSame = outcome.absent ? known?.detail.absent : known?.detail.digest === outcome.digest
  if (isSame && known?.path === fullPath(location)) return true

  const stream = streamOf(sessionId)
  let sequence = await sequenceOf(db, stream)
  if (await isPurged(db, part)) return true
  const plan: Plan = outcome.absent
    ? { planned: [], ending: {}, losesMessage: false }
    : planChange(
        document,
        storedFormat(kind.format),
        itemsAs(document, items),
        await itemsOf(db, sessionId),
        await transcriptOrder(db, sessionId),
      )

  const generation = (known?.detail.generation ?? 1) + (plan.losesMessage ? 1 : 0)
  const header = defined({ document, path: location.path, format: kind.format, generation, parent: part.parent })
  const meta = { host: location.host, root: location.root }
  const groups = groupsOf(plan.planned)
  for (const planned of groups) {
    throwIfAborted(signal)
    const ending = planned === groups.at(-1) ? { ...plan.ending, ...outcome } : undefined
    const write = await prepareStep({ sessionId, header, meta, planned, ending, routes: part.routes })
    const written = await log.submit({
      bytes: planned.reduce((sum, { json = '' }) => sum + json.length, 0),
      want: (commit) => commit.wantStream(stream),
      async decide(commit): Promise<{ events: number; sequence: number } | undefined> {
        if ((await commit.sequenceOf(stream)) !== sequence) return undefined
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
