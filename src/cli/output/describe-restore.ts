import type { RestoreOptions, RestoreReport } from '../../index.js'
import { shellWord } from '../../model/shell-word.js'
import { count, place, plural } from './wording.js'

const MOST_RESUME_COMMANDS = 5
const RESUME_COMMANDS = new Map([
  ['claude-code', 'claude --resume'],
  ['qwen-code', 'qwen --resume'],
  ['codex', 'codex resume'],
])

/** What a restore did, and what a person can do next. */
export function* describeRestore(report: RestoreReport, { dryRun, to }: RestoreOptions): Generator<string> {
  const { restored, unchanged, conflicts } = report
  for (const path of restored) yield `${dryRun ? 'would restore' : 'restored'}  ${path}`
  for (const change of report.changes)
    yield `${dryRun ? 'would change' : 'changed'}  ${place(change)}: ${change.message}`
  for (const path of conflicts) yield `conflict  ${path}`
  const others = `${count(unchanged.length)} unchanged, ${plural(conflicts.length, 'conflict')}`
  yield `${dryRun ? 'Would restore' : 'Restored'} ${plural(restored.length, 'file')}: ${others}.`

  if (conflicts.length > report.warnings.filter(({ kind }) => kind === 'collision').length) {
    yield 'A file in conflict was left as it is. Add --force to journal and replace it, or restore --to another folder.'
  }
  if (!dryRun && restored.length > 0) yield* describeResuming(report.sessions, to !== undefined)
}

function* describeResuming(sessions: RestoreReport['sessions'], elsewhere: boolean): Generator<string> {
  const resumable = sessions.filter(({ format }) => RESUME_COMMANDS.has(format))
  if (resumable.length === 0) return
  yield ''
  yield elsewhere ? "To resume, once the files are in the agent's own folder:" : 'To resume:'
  for (const { id, format, cwd } of resumable.slice(0, MOST_RESUME_COMMANDS)) {
    yield `  ${cwd ? `cd ${shellWord(cwd)} && ` : ''}${RESUME_COMMANDS.get(format)} ${shellWord(id)}`
  }
  if (resumable.length > MOST_RESUME_COMMANDS) {
    yield `  and likewise for ${count(resumable.length - MOST_RESUME_COMMANDS)} more`
  }
}
