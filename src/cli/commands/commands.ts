import type { Command } from '../command.js'
import { audit, health, rebuild, repair } from './audit.js'
import { erase } from './erase.js'
import { handover } from './handover.js'
import { hook } from './hook.js'
import { key } from './key.js'
import { events, list, search } from './list.js'
import { mcp } from './mcp.js'
import { archive, deletion, fork, pin, rename, tag, unarchive, undelete, unpin } from './organise.js'
import { outbox } from './outbox.js'
import { prune, purge, vacuum } from './purge.js'
import { backup, replay, salvage } from './recover.js'
import { remote } from './remote.js'
import { offload, restore } from './restore.js'
import { secrets } from './secrets.js'
import { serve } from './serve.js'
import { service, setup, status } from './setup.js'
import { exporting, show } from './show.js'
import { sync, watch } from './sync.js'
import { usage } from './usage.js'

/** By task, in the order of the help. */
export const COMMAND_GROUPS: Record<string, readonly Command[]> = {
  'Start here': [setup, status, list, search, restore],
  'Read and reuse sessions': [show, usage, serve, mcp, exporting, handover, fork],
  'Keep the journal up to date': [sync, watch, hook, service],
  Organise: [rename, tag, pin, unpin, archive, unarchive, deletion, undelete],
  'Remove data and free space': [secrets, erase, purge, prune, offload, vacuum],
  'Keep copies elsewhere': [backup, remote, key, outbox],
  'Check and recover': [health, audit, events, repair, rebuild, replay, salvage],
}

export const COMMANDS: readonly Command[] = Object.values(COMMAND_GROUPS).flat()
