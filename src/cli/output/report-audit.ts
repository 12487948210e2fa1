import type { AuditItem, AuditReport } from '../../index.js'
import { EXIT, type ExitCode } from '../exit-code.js'
import { count, place, plural } from './wording.js'

const NOTES_SHOWN = 10

export function describeItem(label: string, { kind, sessionId, path, line }: AuditItem): string {
  return [label, kind, path ? place({ path, line }) : sessionId].filter(Boolean).join('  ')
}

export function* describeAudit({ status, summary, items }: AuditReport): Generator<string> {
  const notes = items.filter(({ category }) => category === 'note')
  for (const item of [...items.filter(({ category }) => category !== 'note'), ...notes.slice(0, NOTES_SHOWN)]) {
    yield describeItem(item.category, item)
    yield `  ${item.recommendation}`
  }
  if (notes.length > NOTES_SHOWN) yield `Add --json for ${plural(notes.length - NOTES_SHOWN, 'more note')}.`
  yield `${status}: ${plural(summary.ok, 'sound session')}, ${count(summary.repairable)} repairable, ${count(summary.unsafeToRepair)} unsafe to repair.`
}

export function exitCodeOfAudit({ status }: AuditReport): ExitCode {
  return status === 'ok' ? EXIT.done : EXIT.needsPerson
}
