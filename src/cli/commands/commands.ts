import type { Command } from '../command.js'
import { events } from './events.js'
import { list } from './list.js'
import { rebuild } from './rebuild.js'
import { restore } from './restore.js'
import { show } from './show.js'
import { sync } from './sync.js'
import { usage } from './usage.js'

/** In the order of the help. */
export const COMMANDS: readonly Command[] = [sync, list, show, events, usage, restore, rebuild]
