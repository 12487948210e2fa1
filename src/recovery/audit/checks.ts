import { archivedTwins } from './checks/archived-twins.js'
import { backups } from './checks/backups.js'
import { caseTwins } from './checks/case-twins.js'
import { changedSources } from './checks/changed-sources.js'
import { conversations } from './checks/conversations.js'
import { damagedEvents } from './checks/damaged-events.js'
import { gatewayFiles } from './checks/gateway-files.js'
import { heldUpSinks } from './checks/held-up-sinks.js'
import { interruptedRuns } from './checks/interrupted-runs.js'
import { missingSources } from './checks/missing-sources.js'
import { recoveredGaps } from './checks/recovered-gaps.js'
import { replayedProjections } from './checks/replayed-projections.js'
import { shrunkenDocuments } from './checks/shrunken-documents.js'
import { stalledProjections } from './checks/stalled-projections.js'
import { storedSources } from './checks/stored-sources.js'
import { unfinishedPurges } from './checks/unfinished-purges.js'
import type { Check } from './finding.js'
import { webuiBackups } from './webui/backups.js'
import { webuiIndexes } from './webui/indexes.js'
import { webuiPendingTurns } from './webui/pending-turns.js'

/** Those that can find something repairable. A repair takes them in this order, and each sees what those before it mended. */
export const REPAIRING_CHECKS: readonly Check[] = [
  stalledProjections,
  unfinishedPurges,
  replayedProjections,
  interruptedRuns,
  changedSources,
  webuiBackups,
  webuiPendingTurns,
  webuiIndexes,
]

export const CHECKS: readonly Check[] = [
  damagedEvents,
  recoveredGaps,
  backups,
  ...REPAIRING_CHECKS,
  missingSources,
  shrunkenDocuments,
  storedSources,
  conversations,
  archivedTwins,
  caseTwins,
  gatewayFiles,
  heldUpSinks,
]
