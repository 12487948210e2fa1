import { SESSION_LINE, SNAPSHOT_FORMAT } from '../../formats/snapshot.js'
import { asText } from '../../model/json.js'
import type { Claim, Layout } from './layout.js'

/** A JSONL export, whose first line names its session. */
export const exportLayout: Layout = {
  considers: (path) => path.endsWith('.jsonl'),

  claim(file): Claim | undefined {
    if (file.format() !== SNAPSHOT_FORMAT) return undefined
    const sessionId = asText(file.records().find(({ type }) => type === SESSION_LINE)?.id)
    return sessionId === undefined ? undefined : { sessionId, format: SNAPSHOT_FORMAT, mode: 'lines' }
  },
}
