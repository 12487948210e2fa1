import type { Discovery } from './discover.js'

export interface Warning {
  kind:
    | 'damaged_line'
    | 'torn_line'
    | 'oversized_line'
    | 'rewritten'
    | 'unreadable'
    | 'unrecognised'
    | 'link'
    | 'skipped'
    | 'collision'
    | 'displaced'
    | 'failed'
  path: string
  line?: number
  message: string
}

export interface SyncReport {
  /** How many source files were found, and how many of them gave the journal something new. */
  sources: number
  changed: number
  events: number
  /** How many known files are gone. Their sessions stay whole. */
  missing: number
  warnings: Warning[]
  /** With `discover`, each place that was looked at. */
  places?: Discovery[]
}

const MOST_WARNINGS_PER_FILE = 100

export function emptyReport(): SyncReport {
  return { sources: 0, changed: 0, events: 0, missing: 0, warnings: [] }
}

/** Warns about one file. A file of garbage would otherwise fill the memory with warnings. */
export function warner(report: SyncReport, path: string): (warning: Omit<Warning, 'path'>) => void {
  let count = 0
  return ({ kind, line, message }) => {
    if (++count > MOST_WARNINGS_PER_FILE) return
    const more = count === MOST_WARNINGS_PER_FILE ? ' Further warnings about this file are left out.' : ''
    report.warnings.push({ kind, path, ...(line === undefined ? {} : { line }), message: message + more })
  }
}
