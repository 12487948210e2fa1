import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { namesIn } from '../../sources/paths.js'
import type { Agent } from '../agent.js'
import { homeOf } from '../home.js'
import { hermesDatabase, hermesNeeds } from './database.js'
import { currentSessions, gatewayIndex, gatewaySession, gatewayTranscript } from './gateway.js'
import { defaultHomes } from './homes.js'
import { hermesReader } from './reader.js'

export const hermes: Agent = {
  ...hermesReader,
  title: 'Hermes Agent',
  folders(): string[] {
    const homes = process.env.HERMES_HOME ? [homeOf(['HERMES_HOME'], '.hermes')] : defaultHomes()
    return homes.flatMap((home) => [home, ...profilesIn(join(home, 'profiles'))])
  },
  stores: [hermesDatabase, gatewaySession, gatewayTranscript, gatewayIndex],
  needs: hermesNeeds,
  currentSessions,
  checks: async () => (await import('./checks.js')).hermesChecks,
  salvage: async () => (await import('./salvage/salvage.js')).salvageHermes,
}

/** If the folder is there but cannot be read, the sync of Hermes' home says so. */
function profilesIn(folder: string): string[] {
  const profiles = namesIn(folder).map((name) => join(folder, name))
  return profiles.filter((profile) => existsSync(join(profile, 'state.db')) || existsSync(join(profile, 'sessions')))
}
