import type { Meta } from '../model/event.js'
import { sessionOfStream } from '../model/ids.js'
import { type Envelope, openEnvelope } from './event-row.js'

// The events of a session's stream are a graph, as commits are in git: each follows those that its writer had last.
// The order is a function of that graph alone, so machines that have the same events agree on it.

const HISTORY_EDITS = ['session.rewound', 'session.cleared', 'session.compacted', 'session.switched']

export interface Placed {
  position: number
  size: number
}

interface Node extends Placed {
  /** In the journal that wrote it. */
  hash: string
  recordedAt: number
  named: string[]
  /** The last event before it from the same journal, which stands in for a parent that is lost. */
  previous: Node | undefined
  parents: Node[]
  children: Node[]
  waitsFor: number
  /** It edits the history, or its writer went on to, before hearing of another machine again. */
  leadsToEdit: boolean
  /** The events of runs and other streams of the session that its journal wrote since the one before. */
  ledBy: Placed[]
}

/** The parents of an event of a session's stream, by the hashes that their writers gave them. */
export function parentsOf({ previousHash }: Pick<Envelope, 'previousHash'>, meta: Meta | undefined): string[] {
  return meta?.after ?? (previousHash === null ? [] : [previousHash])
}

/**
 * Orders all of a session's events, which come in the order of the log. Parents go first, and what one machine wrote in
 * a row stays in a row. Of two stretches, one that rewinds, clears or compacts goes first, so that it cannot hide
 * messages that its writer never saw. Only then do clocks decide.
 */
export async function mergeOrder(envelopes: AsyncIterable<Envelope>): Promise<Placed[]> {
  const nodes = new Map<string, Node>()
  const edits: Node[] = []
  const writers = new Map<string, { last?: Node; since: Placed[] }>()
  for await (const row of envelopes) {
    const { position, size, recordedAt, meta } = openEnvelope(row)
    const { journalId, hash } = meta?.origin ?? row
    const writer = writers.get(journalId) ?? { since: [] }
    if (sessionOfStream(row.stream) === undefined) {
      writer.since.push({ position, size })
      writers.set(journalId, writer)
      continue
    }
    const links = { named: parentsOf(row, meta), previous: writer.last, parents: [], children: [], waitsFor: 0 }
    const node: Node = { position, size, hash, recordedAt, leadsToEdit: false, ledBy: writer.since, ...links }
    nodes.set(hash, node)
    writers.set(journalId, { last: node, since: [] })
    if (HISTORY_EDITS.includes(row.type)) edits.push(node)
  }
  link(nodes)
  for (const edit of edits)
    for (let at: Node | undefined = edit; at && !at.leadsToEdit; at = at.parents[1] ? undefined : at.parents[0])
      at.leadsToEdit = true
  const ordered = depthFirst([...nodes.values()]).flatMap((node) => [...node.ledBy, node])
  return ordered.concat([...writers.values()].flatMap(({ since }) => since))
}

function link(nodes: ReadonlyMap<string, Node>): void {
  for (const node of nodes.values()) {
    node.parents = [...new Set(node.named.flatMap((hash) => nodes.get(hash) ?? node.previous ?? []))]
    node.waitsFor = node.parents.length
    for (const parent of node.parents) parent.children.push(node)
  }
}

function depthFirst(nodes: readonly Node[]): Node[] {
  const ordered = new Set<Node>()
  const ready = nodes.filter(({ waitsFor }) => waitsFor === 0).sort(lastFirst)
  for (let node = ready.pop(); node; node = ready.pop()) {
    ordered.add(node)
    ready.push(...node.children.filter((child) => --child.waitsFor === 0).sort(lastFirst))
  }
  // Forged parents can make a cycle.
  return [...new Set([...ordered, ...nodes])]
}

function lastFirst(a: Node, b: Node): number {
  return Number(a.leadsToEdit) - Number(b.leadsToEdit) || b.recordedAt - a.recordedAt || (a.hash < b.hash ? 1 : -1)
}
