import { routeStream, routes } from '../../../projections/routes.js'
import { wantMessages } from '../../../projections/transcript-fold.js'
import { decodeSlice } from '../../formats/slice-reader.js'
import type { Commit } from '../../log/commit.js'
import { bodyOf, filePayload, NO_PAYLOAD } from '../../log/payload.js'
import { isUsableName } from '../../model/check.js'
import type { DocumentChange, DocumentHeader, ItemChange } from '../../model/document.js'
import type { Draft, Meta, SliceHeader } from '../../model/event.js'
import { ownStream, sessionStream, sliceId } from '../../model/ids.js'
import { defined } from '../../model/json.js'
import { DEFAULT_LIMITS, SLICE_BYTES, SLICE_RECORDS } from '../../model/limits.js'
import type { Planned } from './plan-change.js'

export const streamOf = (sessionId: string): string =>
  sessionId === '' ? ownStream('sources') : sessionStream(sessionId)

/** One commit's worth of a change. */
export interface Step {
  sessionId: string
  header: DocumentHeader
  meta: Meta
  planned: Planned[]
  ending?: DocumentChange
  routes?: ReadonlyMap<string, string>
}

/** Cuts a change into groups that each fit one slice. There is always one, for the change's ending. */
export function groupsOf(planned: readonly Planned[]): Planned[][] {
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
export async function prepareStep(step: Step): Promise<(commit: Commit) => Promise<void>> {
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
      const draft: Draft = { ...owner, type: 'document.stored', payload: payloads[index] as Draft['payload'] }
      await commit.emit(
        group[0]?.isRead ? await asSlice(commit, draft, header.format, group, bytes[index] as Buffer) : draft,
      )
    }
    await commit.emit({ ...owner, type: 'document.changed', header, meta, ...content })
    if (step.routes) for (const key of ending?.removed ?? []) await leave(commit, key, sessionId)
    for (const { item } of planned) await lead(commit, step.routes?.get(item.key), sessionId)
  }
}

async function asSlice(commit: Commit, draft: Draft, format: string, group: Planned[], bytes: Buffer): Promise<Draft> {
  const { stream, sessionId = '', payload } = draft
  const contextOnly = group.flatMap(({ item }, index) => (item.as === 'context' ? [index] : []))
  const header: SliceHeader = {
    format,
    ids: group.map(({ change }) => change.message?.id ?? null),
    ...(contextOnly.length > 0 && { contextOnly }),
  }
  const decoded = decodeSlice(header, bytes, { stream, sequence: (await commit.sequenceOf(stream)) + 1 })
  wantMessages(commit.rows, sessionId, decoded.entries)
  return {
    ...draft,
    type: 'messages.appended',
    header,
    decoded,
    slice: sliceId(sessionId, decoded.entries, payload.canonicalHash),
  }
}

async function lead(commit: Commit, key: string | undefined, sessionId: string): Promise<void> {
  if (key === undefined || !isUsableName(key, DEFAULT_LIMITS)) return
  if ((await commit.rows.get(routes, '', routeStream(key)))?.target === sessionId) return
  await commit.emit({ stream: routeStream(key), sessionId, type: 'route.switched', ...bodyOf({ key, sessionId }) })
}

/** An index's items are under the digest of their chat, as routes are. */
async function leave(commit: Commit, digest: string, sessionId: string): Promise<void> {
  const stream = ownStream('route', digest)
  if ((await commit.rows.get(routes, '', stream))?.target === sessionId)
    await commit.emit({ stream, type: 'route.cleared', payload: NO_PAYLOAD })
}
