import { join } from 'node:path'
import type { Agent } from '../agent.js'
import { hermesNeeds } from '../hermes/database.js'
import { defaultHomes } from '../hermes/homes.js'
import { homeOf } from '../home.js'
import { webuiBackup, webuiIndex, webuiReader, webuiSession, webuiTombstones, webuiTurns } from './stores.js'

export const hermesWebui: Agent = {
  ...webuiReader,
  title: 'hermes-webui',
  folders: () =>
    process.env.HERMES_WEBUI_STATE_DIR
      ? [join(homeOf(['HERMES_WEBUI_STATE_DIR'], '.hermes'), 'sessions')]
      : defaultHomes().map((home) => join(home, 'webui', 'sessions')),
  stores: [webuiSession, webuiBackup, webuiTurns, webuiIndex, webuiTombstones],
  needs: hermesNeeds,
  checks: async () => (await import('./checks/checks.js')).webuiChecks,
}
