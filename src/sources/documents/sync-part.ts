import { posix } from 'node:path'
import { type DocumentState, documentKey, itemsOf } from '../../../projections/documents.js'
import { findSession } from '../../../projections/session-queries.js'
import { findWatermark } from '../../../projections/watermarks.js'
import { storedFormat } from '../../formats/formats.js'
import type { Log } from '../../log/log.js'
import type { DocumentChange } from '../../model/document.js'
import { throwIfAborted } from '../../model/journal-error.js'
import { defined } from '../../model/json.js'
import type { Database } from '../../model/projection.js'
import { fullPath, type Location } from '../../model/source.js'
import type { DocumentKind, Part } from './document-kind.js'
import { digestOfItems, type Plan, planChange } from './plan-change.js'
import { groupsOf, prepareStep, streamOf } from './write-change.js'

export interface PartSync {
  log: Log
  kind: DocumentKind
  location: Location
  signal: AbortSignal
  onEvents(count: number): void
}

export function documentName(kind: DocumentKind, { path }: Location): string {
  return `${kind.name}/${posix.basename(path)}`
}

/** Journals what a document has changed about one session. With `absent`, only that the file no longer has it. */
export async function syncPart(sync: PartSync, part: Part, absent?: true): Promise<void> {
  const digest = digestOfItems(part.items)
  // The plan rests on the session's other documents too, so any event that another process adds makes it start again.
  while (!(await attempt(sync, part, absent ? { absent } : { digest }))) throwIfAborted(sync.signal)
}

async function attempt(
  { log, kind, location, signal, onEvents }: PartSync,
  part: Part,
  outcome: DocumentChange,
): Promise<boolean> {
  const { db } = log
  const { sessionId, items } = part
  const document = documentName(kind, location)
  const known = await findWatermark<DocumentState>(db, sessionId, documentKey(document))
  const isSame = outcome.absent ? known?.detail.absent : known?.detail.digest === outcome.digest
  if (isSame && known?.path === fullPath(location)) return true

  const stream = streamOf(sessionId)
  let sequence = await sequenceOf(db, stream)
  const family = [sessionId, ...(part.parent?.relation === 'subagent' ? [part.parent.id] : [])]
  for (const id of family) if ((await findSession(db, id))?.status === 'purged') return true
  const plan: Plan = outcome.absent
    ? { planned: [], ending: {}, losesMessage: false }
    : planChange(
        document,
        storedFormat(kind.format),
        items,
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
