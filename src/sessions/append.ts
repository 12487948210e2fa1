import { type AppendResult, type Batch, RECORD_RULES, type RecordOptions } from './batch.js'
import { asWritten, type SessionDecision } from './session-command.js'
import { WRITE_RULES, type WriteOptions } from './write-guard.js'

export interface AppendOptions extends RecordOptions, WriteOptions {}

export const APPEND_RULES = { ...RECORD_RULES, ...WRITE_RULES }

export function append(sessionId: string, batch: Batch): SessionDecision<AppendResult> {
  return {
    when: ['new', 'active'],
    mayGuess: true,
    bytes: batch.bytes,
    describe: () => `append\n${batch.describe()}`,
    want: (commit) => batch.want(commit, sessionId),
    decide: (write) => batch.append(write),
    repeated: (receipt) => batch.repeated(asWritten(receipt)),
  }
}
