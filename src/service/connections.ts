import type { Database } from '../model/projection.js'
import { tokenVariables } from '../outbox/configured-sinks.js'
import type { Connections } from './environment.js'

export async function connectionsOf(db: Database): Promise<Connections> {
  return { tokens: await tokenVariables(db) }
}
