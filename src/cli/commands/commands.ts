import type { Command } from '../command.js'
import { audit, health, rebuild, repair } from './audit.js'
import { erase } from './erase.js'
import { handover } from './handover.js'
import { hook } from './hook.js'
import { key } from './key.js'
import { events, list, search, usage } from './list.js'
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

/** In the order of the help. */
export const COMMANDS: readonly Command[] = [
  setup,
  status,
  sync,
  watch,
  hook,
  service,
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
  secrets,
  erase,
  vacuum,
  restore,
  handover,
  offload,
  audit,
  repair,
  rebuild,
  key,
  backup,
  replay,
  salvage,
  remote,
  outbox,
  serve,
]
