import { isDeleted } from '../../../../projections/session-queries.js'
import type { SourceWatermark } from '../../../../projections/sources.js'
import type { Agent } from '../../../agents/agent.js'
import { repairedFile } from '../../../sources/restore/repaired/repaired-copy.js'
import type { Change } from '../../../sources/restore/restoration.js'
import { contentOf, FileHistories } from '../../../sources/stores/files/file-histories.js'
import { type Check, type Finding, guarded, type Inspection, note, resumeRepaired } from '../finding.js'

/** For a kind of change, the kinds of finding that report it, where the names differ. A new finding takes the first. */
const FINDINGS: Partial<Record<Change['kind'], string[]>> = {
  missing_parent: ['broken_parent_chain'],
  torn_line: ['torn_line', 'damaged_line'],
}

/** Runs some checks, and then tells of whatever else `restore --repaired` would mend. It runs that repair, and writes nothing. */
export function withMendableFiles(checks: readonly Check[], agents: readonly Agent[]): Check {
  return async function* (inspection) {
    const told = new Set<string>()
    for (const check of checks) {
      for await (const finding of check(inspection)) {
        told.add(`${finding.kind} ${finding.path ?? finding.sessionId}`)
        yield finding
      }
    }
    const histories = new FileHistories(inspection.log.db)
    for (const source of await inspection.ingestion.known.files()) {
      const subject = { sessionId: source.sessionId, path: source.path as string }
      const wasTold = (kind: string): boolean => Object.values(subject).some((name) => told.has(`${kind} ${name}`))
      // Until its halves are joined, the later one lacks its first parent.
      if (wasTold('source_split')) continue
      for await (const finding of guarded(subject, examine(inspection, agents, histories, source, wasTold)))
        if (!wasTold(finding.kind)) yield finding
    }
  }
}

async function* examine(
  { log, signal, pause }: Inspection,
  agents: readonly Agent[],
  histories: FileHistories,
  source: SourceWatermark,
  wasTold: (kind: string) => boolean,
): AsyncGenerator<Finding> {
  const { sessionId, detail } = source
  if (detail.mode !== 'lines' || (await isDeleted(log.db, sessionId))) return
  const extents = await histories.extentsOf(source)
  async function* content(): AsyncGenerator<Buffer> {
    for await (const bytes of contentOf(log.db, extents, signal)) {
      yield bytes
      await pause()
    }
  }
  const { changes = [] } = (await repairedFile(log, agents, detail.format, content)) ?? {}
  const remedy = resumeRepaired(sessionId)
  const seen = new Set<string>()
  for (const { kind, line, message } of changes) {
    const kinds = FINDINGS[kind] ?? [kind]
    if (seen.has(kind) || kinds.some(wasTold)) continue
    seen.add(kind)
    const problem = `A repair would change line ${line}, and say: "${message}"`
    yield note(kinds[0] as string, { sessionId, path: source.path as string, line }, `${problem} ${remedy}`)
  }
}
