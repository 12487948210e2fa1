import type { Log } from '../log/log.js'
import type { FileHistories } from './file-histories.js'
import type { MoveFinder } from './find-moved.js'
import type { Intake } from './intake.js'
import type { Warning } from './report.js'

/** What it takes to make a file a source. */
export interface Binding {
  log: Log
  intake: Intake
  histories: FileHistories
  moves: MoveFinder
  warn(warning: Omit<Warning, 'path'>): void
  onEvent(): void
  onMove(): void
}
