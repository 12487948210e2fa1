import type { Operation } from '../operation.js'
import { BRANCHES } from './branches.js'
import { EVENTS } from './events.js'
import { JOURNAL } from './journal.js'
import { MESSAGES } from './messages.js'
import { RESTORE } from './restore.js'
import { RUNS } from './runs.js'
import { LEASES, ROUTES, SESSIONS } from './sessions.js'

export const OPERATIONS: readonly Operation[] = [
  ...SESSIONS,
  ...MESSAGES,
  ...BRANCHES,
  ...EVENTS,
  ...RUNS,
  ...LEASES,
  ...ROUTES,
  ...JOURNAL,
  ...RESTORE,
]
