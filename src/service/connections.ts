import type { Database } from '../model/projection.js'
import { tokenVariables } from '../outbox/configured-sinks.js'
import { findRemote } from '../remote/setting.js'
import type { Connections } from './environment.js'

export async function connectionsOf(db: Database): Promise<Connections> {
  return { remote: (await findRemote(db))?.path, tokens: await tokenVariables(db) }
}
