import { type DocumentState, type DocumentWatermark, itemsOf } from '../../projections/documents.js'
import { listWatermarks } from '../../projections/watermarks.js'
import type { Log } from '../log/log.js'
import { bodyOf } from '../log/payload.js'
import type { DocumentChange, DocumentHeader } from '../model/document.js'
import { JournalError } from '../model/journal-error.js'
import { defined } from '../model/json.js'
import { kindOf } from '../sources/documents/kinds.js'
import { digestOfItems } from '../sources/documents/plan-change.js'
import { storedItems } from '../sources/documents/stored-items.js'
import { streamOf } from '../sources/documents/write-change.js'

/** Makes the next sync store afresh each document that the log no longer adds up to. Gives a warning for each. */
export async function resetBrokenDocuments(log: Log): Promise<string[]> {
  const warnings: string[] = []
  for (const part of await listWatermarks<DocumentState>(log.db, 'document')) {
    if (part.detail.broken || (await isWhole(log, part))) continue
    await reset(log, part)
    const whose = part.sessionId && ` of "${part.sessionId}"`
    warnings.push(
      `Records${whose} in ${part.path} are lost. If the file still has them, the next sync journals them again.`,
    )
  }
  return warnings
}

async function isWhole({ db }: Log, part: DocumentWatermark): Promise<boolean> {
  try {
    const digest = digestOfItems(await storedItems(db, part))
    return digest === (part.detail.digest ?? digest)
  } catch (error) {
    if (error instanceof JournalError && error.code === 'journal_corrupt') return false
    throw error
  }
}

async function reset(log: Log, { sessionId, detail }: DocumentWatermark): Promise<void> {
  const { document, path, generation, host, root } = detail
  const header: DocumentHeader = { document, path, format: kindOf(document).format, generation }
  // No value has an empty hash, so each counts as changed.
  const items = (await itemsOf(log.db, sessionId))
    .filter((row) => row.document === document && !row.removed)
    .map(({ item, at, message }) =>
      defined({ key: item, hash: '', at: at ?? undefined, message: message ?? undefined }),
    )
  const content = bodyOf({ items, broken: true } satisfies DocumentChange)
  const draft = {
    stream: streamOf(sessionId),
    sessionId: sessionId || undefined,
    header,
    meta: { host, root },
    ...content,
  }
  await log.submit({
    bytes: 0,
    want: (commit) => commit.wantStream(draft.stream),
    decide: (commit) => commit.emit({ ...draft, type: 'document.changed' }),
  })
}
