import type { Command } from '../command.js'
import { defineChange } from '../define-change.js'

export const archive: Command = defineChange({
  name: 'archive',
  summary: 'put sessions away, to be read and searched but not added to',
  examples: [['archive 3f2a 8d41', 'list shows them with --status archived']],
  past: 'archived',
  change: (session) => session.archive(),
})

export const unarchive: Command = defineChange({
  name: 'unarchive',
  summary: 'make archived sessions active again',
  examples: [['unarchive 3f2a', 'back into the list']],
  past: 'unarchived',
  change: (session) => session.unarchive(),
})
