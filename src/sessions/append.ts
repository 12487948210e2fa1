import type { AppendResult, Batch } from './batch.js'
import type { SessionDecision } from './session-command.js'

export function append(sessionId: string, batch: Batch): SessionDecision<AppendResult> {
  return {
    bytes: batch.bytes,
    describe: () => `append\n${batch.describe()}`,
    want: (commit) => batch.want(commit, sessionId),
    decide: (write) => batch.append(write),
    repeated: ({ sequence, eventId }) => ({ appended: 0, duplicates: batch.length, sequence, eventId }),
  }
}
