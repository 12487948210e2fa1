import type { Operation } from '../operation.js'
import { BRANCHES } from './branches.js'
import { EVENTS } from './events.js'
import { JOURNAL } from './journal.js'
import { MESSAGES } from './messages.js'
import { RESTORE } from './restore.js'
import { RUNS } from './runs.js'
import { LEASES, ROUTES, SESSIONS } from './sessions.js'

interface Group {
  name: string
  description?: string
  operations: Operation[]
}

export const GROUPS: readonly Group[] = [
  { name: 'Sessions', operations: SESSIONS },
  { name: 'Messages', operations: [...MESSAGES, ...BRANCHES] },
  { name: 'Events', operations: EVENTS },
  {
    name: 'Runs',
    description:
      'The server holds a run for its client, until the client has been silent for `ttlMs`. A write to the run, or its ' +
      '`heartbeat`, renews it and the lease that it was started under. A silent run is interrupted, and its text ' +
      'becomes a partial answer. `chunks` and `heartbeat` answer `{ "aborted": true }` after a cancel.\n\n' +
      'A restart ends the hold, and with several servers a client must stay with one. A retry under its ' +
      '`Idempotency-Key` gets the first answer even then, so `run_ended` says that the write is not stored.',
    operations: RUNS,
  },
  {
    name: 'Leases',
    description:
      'The server holds a lease as it does a run, and `lease_lost` says that a write is not stored. ' +
      'A write with the header `Lease-Id` renews that lease.',
    operations: LEASES,
  },
  {
    name: 'Routes',
    description:
      "A route is a key of your own, such as a chat's, that leads to one session at a time. `{id}` is the key.",
    operations: ROUTES,
  },
  { name: 'Journal', operations: [...JOURNAL, ...RESTORE] },
]

export const OPERATIONS: readonly Operation[] = GROUPS.flatMap(({ operations }) => operations)
