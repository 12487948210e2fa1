import { lstatSync, type Stats } from 'node:fs'
import type { DocumentState, DocumentWatermark } from '../../../projections/documents.js'
import type { SessionRow } from '../../../projections/sessions.js'
import type { SourceState, SourceWatermark } from '../../../projections/sources.js'
import { listWatermarks } from '../../../projections/watermarks.js'
import type { Log } from '../../log/log.js'
import { ensure } from '../../model/ensure.js'
import { fullPath, type Location } from '../../model/source.js'
import { scanSessions } from '../../sessions/list-sessions.js'
import { hermesDatabase } from '../documents/hermes-database.js'
import { kindOf } from '../documents/kinds.js'
import { sessionOfPath } from '../layouts/layouts.js'
import { emptyReport } from '../report.js'
import { knownRoots } from '../roots.js'
import { scan } from '../scan.js'
import { putBack } from './aside.js'

/** With neither a source nor a document, the file was never synced. */
export interface Member {
  path: string
  location: Location
  /** From before anything was proved. */
  stats: Stats
  source?: SourceWatermark
  document?: DocumentWatermark
  removed?: true
}

/** A session with its subagents. Their files go together or not at all. */
export interface Family {
  sessions: SessionRow[]
  files: Member[]
  /** Why they stay, and the file that is the cause, if one is. */
  obstacle?: { reason: string; path?: string }
}

type Claimed = Pick<Member, 'location' | 'source' | 'document'> & { sessionId: string }

/**
 * This host's files that are on the disk. `shared` has those that are no one session's, each with the reason.
 * `recover` first puts back what a killed offload had set aside.
 */
export async function listFamilies(
  log: Log,
  recover: boolean,
): Promise<{ families: Family[]; shared: Map<string, string> }> {
  const familyOf = await groupSessions(log)
  const shared = new Map<string, string>()
  for (const [path, claims] of await claimsByPath(log)) {
    const { sessionId, ...file } = Object.assign({}, ...claims) as Claimed
    const reason = whyShared(claims)
    if (reason) shared.set(path, reason)
    else {
      if (recover) putBack(file.location)
      const stats = lstatSync(path, { throwIfNoEntry: false })
      if (stats) familyOf.get(sessionId)?.files.push({ ...file, path, stats })
    }
  }
  return { families: [...new Set(familyOf.values())].filter(({ files }) => files.length > 0), shared }
}

async function groupSessions(log: Log): Promise<Map<string, Family>> {
  const rows = new Map<string, SessionRow>()
  for await (const row of scanSessions(log, { status: 'all', includeSubagents: true })) rows.set(row.sessionId, row)
  const families = new Map<string, Family>()
  for (const row of rows.values()) {
    const family = ensure(families, eldestOf(row, rows), () => ({ sessions: [], files: [] }))
    family.sessions.push(row)
    families.set(row.sessionId, family)
  }
  return families
}

function eldestOf({ sessionId }: SessionRow, rows: Map<string, SessionRow>): string {
  // A set visits what is added to it, but nothing twice: files can name each other as parent.
  const line = new Set([sessionId])
  for (const id of line) {
    const { relation, parentId } = rows.get(id) ?? {}
    if (relation === 'subagent' && parentId) line.add(parentId)
  }
  return [...line].at(-1) as string
}

async function claimsByPath(log: Log): Promise<Map<string, Claimed[]>> {
  const claims = new Map<string, Claimed[]>()
  const add = (claim: Claimed): number => ensure(claims, fullPath(claim.location), () => []).push(claim)
  const here = { host: log.hostScope }
  for (const document of await listWatermarks<DocumentState>(log.db, 'document', here))
    add({ sessionId: document.sessionId, location: document.detail, document })
  for (const source of await listWatermarks<SourceState>(log.db, 'source', here))
    add({ sessionId: source.sessionId, location: source.detail, source })
  for (const { location } of await scan(log, await knownRoots(log), false, emptyReport())) {
    const sessionId = claims.has(fullPath(location)) ? undefined : sessionOfPath(fullPath(location))
    if (sessionId !== undefined) add({ sessionId, location })
  }
  return claims
}

function whyShared(claims: readonly Claimed[]): string | undefined {
  const kinds = claims.flatMap(({ document }) => (document ? kindOf(document.detail.document) : []))
  if (kinds.includes(hermesDatabase)) return 'It is a database.'
  if (kinds.some(({ isIndex }) => isIndex)) return 'It is an index.'
  return new Set(claims.map(({ sessionId }) => sessionId)).size > 1 ? 'Several sessions have it.' : undefined
}
