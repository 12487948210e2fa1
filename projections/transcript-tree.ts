import { givenKey } from '../src/model/message-key.js'
import type { Entry, TreeLink } from '../src/model/reading.js'
import { PARENT_NOTE } from './history-tree.js'
import type { SessionFolding, SessionRows } from './part.js'
import { messageCountOf, type TranscriptRow, transcript } from './transcript.js'
import { SHOWN_AGAIN, summaryOrdinal } from './transcript-states.js'
import { callKey, usage } from './usage.js'

// Some files are trees: the conversation is the path from the last record to its root. Nearly every node follows the
// one before it, so only the exceptions are stored, as *notes*. A note is an anchor at the ordinal that it tells of.

/** It lies at the first node that a compaction keeps, or at the compaction if it keeps none. */
const KEEP_NOTE = 'nk:'
/** It lies at a node that has got an id. The key that the node had without follows. */
const FORMER_NOTE = 'nf:'
/** Begins the key of a compaction's message. The compaction's own key follows. */
const SUMMARY = /^c\d+:/

export type TreeNode = Entry & { key: string; link: TreeLink }

export function isNode(entry: Entry): entry is TreeNode {
  return entry.link?.as === 'node' && entry.key !== undefined
}

/** Places a node with `place`, and notes what is special about it. Says whether the tree must then be settled. */
export async function addNode(
  folding: SessionFolding,
  node: TreeNode,
  source: number | null,
  place: () => Promise<void>,
): Promise<boolean> {
  const { rows, session } = folding
  const get = (key: string): Promise<TranscriptRow | undefined> => rows.get(transcript, session.sessionId, key)
  if (node.link.beganWithoutId && (await isRenamedElsewhere(folding, node, source))) {
    // Its summary was placed ahead of it.
    for (const item of node.compaction?.keys() ?? []) rows.delete(transcript, session.sessionId, `c${item}:${node.key}`)
    return false
  }
  const known = (await get(node.key)) ?? (await takeFormerRow(folding, node))
  const before = known && { ...known }
  await place()
  const row = (await get(node.key)) as TranscriptRow
  const formerKey = node.link.beganWithoutId && node.id !== undefined && formerKeyOf(folding, node)
  if (formerKey) putNote(folding, FORMER_NOTE, { ...row, key: formerKey }, row.ordinal)
  // A copy of the file may lag, and must not turn the conversation back.
  if (before && before.state !== 'dropped' && before.source !== source && before.ordinal === row.ordinal) return false

  const { parent: parentId } = node.link
  const parent = parentId ? await get(givenKey(parentId)) : undefined
  // A parent that a damaged line took is taken for the node before, so that people still see the conversation.
  const parentAt = parentId === null ? 0 : parent?.state === 'dropped' ? undefined : parent?.ordinal
  const jumps = parentAt !== undefined && parentAt !== row.ordinal - 1
  if (jumps) putNote(folding, PARENT_NOTE, row, parentAt)
  else if (before) rows.delete(transcript, session.sessionId, PARENT_NOTE + row.key)
  if (node.compaction) await noteCompaction(folding, node, row)
  return jumps || node.compaction !== undefined || (before !== undefined && before.state !== 'dropped')
}

/** Whether another copy of its file has the node, under an id that this copy lacks. It is then passed over. */
async function isRenamedElsewhere(folding: SessionFolding, node: TreeNode, source: number | null): Promise<boolean> {
  const { rows, session } = folding
  if (session.sourceCount < 2 || (await rows.get(transcript, session.sessionId, node.key))) return false
  const row = await renamedRow(folding, formerKeyOf(folding, node))
  return row !== undefined && row.state !== 'dropped' && row.source !== source
}

function formerKeyOf({ formats }: SessionFolding, { format, record, key }: TreeNode): string {
  return formats.stored(format).formerKey?.(record) ?? key
}

async function renamedRow({ rows, session }: SessionRows, formerKey: string): Promise<TranscriptRow | undefined> {
  const { sessionId } = session
  const note = await rows.get(transcript, sessionId, FORMER_NOTE + formerKey)
  const there = note && (await rows.find(transcript, (eb) => eb.and({ sessionId, ordinal: note.ordinal })))
  return there?.find(({ key }) => key.startsWith(givenKey('')))
}

/** Where an agent has rewritten a file to give its records ids, each message stays the one that it was. */
async function takeFormerRow(folding: SessionFolding, node: TreeNode): Promise<TranscriptRow | undefined> {
  const { rows, session, sourceBefore } = folding
  if (!node.message || !sourceBefore || (sourceBefore.generation === 1 && session.sourceCount === 1)) return undefined
  const key = formerKeyOf(folding, node)
  const former =
    (await rows.get(transcript, session.sessionId, key)) ??
    (node.link.beganWithoutId ? await renamedRow(folding, key) : undefined)
  if (!former) return undefined
  const paid = await rows.get(usage, session.sessionId, callKey({ key: former.key }, former.predecessors))
  if (paid) {
    rows.delete(usage, session.sessionId, paid.key)
    rows.put(usage, { ...paid, key: callKey({ key: node.key }, former.predecessors) })
  }
  const row = { ...former, key: node.key }
  rows.delete(transcript, session.sessionId, former.key)
  rows.put(transcript, row)
  return row
}

/** The summary moves in front of what is kept, where the model sees it. */
async function noteCompaction(folding: SessionRows, node: TreeNode, row: TranscriptRow): Promise<void> {
  const { rows, session } = folding
  const kept = await firstKept(folding, node.link, row)
  putNote(folding, KEEP_NOTE, row, (kept ?? row).ordinal)
  if (!kept || kept.ordinal >= row.ordinal) return
  for (const item of node.compaction?.keys() ?? []) {
    const summary = (await rows.get(transcript, session.sessionId, `c${item}:${node.key}`)) as TranscriptRow
    rows.put(transcript, { ...summary, ordinal: await summaryOrdinal(folding, kept) })
  }
}

async function firstKept(
  { rows }: SessionRows,
  { keepsFrom }: TreeLink,
  { sessionId, source }: TranscriptRow,
): Promise<TranscriptRow | undefined> {
  if (typeof keepsFrom === 'string') return rows.get(transcript, sessionId, givenKey(keepsFrom))
  if (!keepsFrom || source === null) return undefined
  const later = await rows.find(transcript, (eb) =>
    eb.and({ sessionId, source }).and('line', '>=', keepsFrom.line).and('state', '<>', 'dropped'),
  )
  return inOrder(later).find(({ key }) => !SUMMARY.test(key))
}

/** It is no source's, and counts only while its node is there. */
function putNote({ rows }: SessionRows, prefix: string, node: TranscriptRow, ordinal: number): void {
  const unheld = { source: null, line: null, lastLine: null, otherRevisions: null, firstSeenAt: null }
  rows.put(transcript, { ...node, ...unheld, ...SHOWN_AGAIN, key: prefix + node.key, kind: 'anchor', ordinal })
}

/** Gives each row of a source the state that follows from its tree. With no source, the tree is the whole session. */
export async function settleTree({ rows, session }: SessionRows, source: number | null): Promise<void> {
  const { sessionId } = session
  const noted = await rows.find(transcript, (eb) => eb('sessionId', '=', sessionId).and('key', 'like', 'n_:%'))
  if (noted.length === 0) return
  const notes = new Map(noted.map(({ key, ordinal }) => [key, ordinal]))
  const all = await rows.find(transcript, (eb) => eb('sessionId', '=', sessionId).and('state', '<>', 'dropped'))
  const held = inOrder(all.filter((row) => !notes.has(row.key) && isHeldBy(row, source)))
  if (!held.some(({ key }) => notes.has(PARENT_NOTE + key) || notes.has(KEEP_NOTE + key))) return

  const path = pathOf(held, notes)
  const onPath = new Set(path.map(({ key }) => key))
  const compactions = compactionsOn(path, held, notes)
  const leaf = path.at(-1) as TranscriptRow
  const hiddenAtLine = leaf.line ?? -Math.ceil(leaf.ordinal)
  for (const row of held) {
    const nodeKey = row.key.replace(SUMMARY, '')
    const hiddenBy = hiderOf(row, nodeKey, compactions)?.summaryAt ?? null
    const state = !onPath.has(nodeKey) ? 'rewound' : hiddenBy === null ? 'active' : 'compacted'
    // What a caller has hidden names no line, and stays hidden.
    const isCallers = row.state !== 'active' && row.hiddenAtLine === null && state !== 'rewound'
    if (isCallers || (row.state === state && (state !== 'compacted' || row.hiddenBy === hiddenBy))) continue
    const changed: TranscriptRow = { ...row, ...SHOWN_AGAIN }
    if (state === 'compacted') Object.assign(changed, { state, hiddenAtLine, hiddenBy })
    if (state === 'rewound') Object.assign(changed, { state, hiddenAtLine, firstSeenAt: null })
    session.messageCount += messageCountOf(changed) - messageCountOf(row)
    rows.put(transcript, changed)
  }
  for (const { summaryAt } of compactions) session.lastCompaction = Math.max(session.lastCompaction, summaryAt)
}

function isHeldBy(row: TranscriptRow, source: number | null): boolean {
  return source === null || row.source === source || (row.otherRevisions ?? []).some((other) => other.source === source)
}

function inOrder(rows: TranscriptRow[]): TranscriptRow[] {
  return rows.sort((a, b) => a.ordinal - b.ordinal)
}

/** From the root to the last node. */
function pathOf(held: readonly TranscriptRow[], notes: ReadonlyMap<string, number>): TranscriptRow[] {
  const path: TranscriptRow[] = []
  let upTo = Number.POSITIVE_INFINITY
  for (const row of held.toReversed()) {
    if (row.ordinal > upTo || SUMMARY.test(row.key)) continue
    path.push(row)
    upTo = notes.get(PARENT_NOTE + row.key) ?? row.ordinal
  }
  return path.reverse()
}

interface Compaction {
  key: string
  /** The ordinals of the first node that it keeps, and of its summary. */
  keepsFrom: number
  summaryAt: number
}

function compactionsOn(
  path: readonly TranscriptRow[],
  held: readonly TranscriptRow[],
  notes: ReadonlyMap<string, number>,
): Compaction[] {
  const ordinals = new Set(path.map(({ ordinal }) => ordinal))
  const summaries = new Map(held.filter(({ item }) => item === 0).map(({ key, ordinal }) => [key, ordinal]))
  return path.flatMap(({ key, ordinal }) => {
    const kept = notes.get(KEEP_NOTE + key)
    if (kept === undefined) return []
    const keepsFrom = ordinals.has(kept) ? Math.min(kept, ordinal) : ordinal
    return { key, keepsFrom, summaryAt: summaries.get(`c0:${key}`) ?? ordinal }
  })
}

/** The last compaction alone decides what is in the context. What it leaves out belongs to the first that did so. */
function hiderOf(row: TranscriptRow, nodeKey: string, compactions: readonly Compaction[]): Compaction | undefined {
  if (nodeKey !== row.key) return compactions[compactions.findIndex(({ key }) => key === nodeKey) + 1]
  const leavesOut = (compaction?: Compaction): boolean => compaction !== undefined && row.ordinal < compaction.keepsFrom
  return leavesOut(compactions.at(-1)) ? compactions.find(leavesOut) : undefined
}
