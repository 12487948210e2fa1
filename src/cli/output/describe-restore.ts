import type { RestoreOptions, RestoreReport } from '../../index.js'
import { count, plural, shellWord } from './wording.js'

const MOST_RESUME_COMMANDS = 5

/** What a restore did, and what a person can do next. */
export function* describeRestore(report: RestoreReport, { dryRun, to }: RestoreOptions): Generator<string> {
  const { restored, unchanged, conflicts } = report
  for (const path of restored) yield `${dryRun ? 'would restore' : 'restored'}  ${path}`
  for (const path of conflicts) yield `conflict  ${path}`
  const others = `${count(unchanged.length)} unchanged, ${plural(conflicts.length, 'conflict')}`
  yield `${dryRun ? 'Would restore' : 'Restored'} ${plural(restored.length, 'file')}: ${others}.`

  if (conflicts.length > 0) {
    yield 'A file in conflict was left as it is. Add --force to journal and replace it, or restore --to another folder.'
  }
  if (!dryRun && restored.length > 0) yield* describeResuming(report.sessions, to !== undefined)
}

function* describeResuming(sessions: RestoreReport['sessions'], elsewhere: boolean): Generator<string> {
  const resumable = sessions.filter(({ format }) => format === 'claude-code')
  if (resumable.length === 0) return
  yield ''
  yield elsewhere ? "To resume, once the files are in Claude Code's projects folder:" : 'To resume:'
  for (const { id, cwd } of resumable.slice(0, MOST_RESUME_COMMANDS)) {
    yield `  ${cwd ? `cd ${shellWord(cwd)} && ` : ''}claude --resume ${shellWord(id)}`
  }
  if (resumable.length > MOST_RESUME_COMMANDS) {
    yield `  and likewise for ${count(resumable.length - MOST_RESUME_COMMANDS)} more`
  }
}
