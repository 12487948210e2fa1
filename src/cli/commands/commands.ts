import type { Command } from '../command.js'
import { archive, unarchive } from './archive.js'
import { audit, repair } from './audit.js'
import { backup } from './backup.js'
import { deletion, undelete } from './delete.js'
import { events } from './events.js'
import { exporting } from './export.js'
import { fork } from './fork.js'
import { health } from './health.js'
import { hook } from './hook.js'
import { list } from './list.js'
import { offload } from './offload.js'
import { outbox } from './outbox.js'
import { pin, unpin } from './pin.js'
import { prune } from './prune.js'
import { purge } from './purge.js'
import { rebuild } from './rebuild.js'
import { rename } from './rename.js'
import { replay } from './replay.js'
import { restore } from './restore.js'
import { salvage } from './salvage.js'
import { search } from './search.js'
import { serve } from './serve.js'
import { show } from './show.js'
import { sync } from './sync.js'
import { tag } from './tag.js'
import { usage } from './usage.js'
import { watch } from './watch.js'

/** In the order of the help. */
export const COMMANDS: readonly Command[] = [
  sync,
  watch,
  hook,
  list,
  show,
  search,
  exporting,
  events,
  usage,
  health,
  rename,
  tag,
  pin,
  unpin,
  fork,
  archive,
  unarchive,
  deletion,
  undelete,
  purge,
  prune,
  restore,
  offload,
  audit,
  repair,
  rebuild,
  backup,
  replay,
  salvage,
  outbox,
  serve,
]
