import type { Warning } from './report.js'

/** What became of one file in a restore. */
export type Outcome = 'restored' | 'unchanged' | { conflict: string; kind?: Warning['kind'] }

export type Outcomes = Record<'restored' | 'unchanged' | 'conflicts', string[]> & { warnings: Warning[] }

export const NOT_A_FILE: Outcome = { conflict: 'Something that is not a file is in its place. Move that away.' }
export const DIFFERS: Outcome = {
  conflict: 'It differs from the journal. Sync it, or force the restore, which journals it first.',
}
export const CHANGED_MEANWHILE: Outcome = { conflict: 'It changed during the restore. Try again.' }

export function leadsOutOf(folder: string): Outcome {
  return { conflict: `It leads out of ${folder}, so it was not written.` }
}

export function noteOutcome(report: Outcomes, path: string, outcome: Outcome): void {
  if (typeof outcome === 'string') report[outcome].push(path)
  else {
    report.conflicts.push(path)
    report.warnings.push({ kind: outcome.kind ?? 'skipped', path, message: outcome.conflict })
  }
}
