import type { Command } from '../command.js'
import { defineChange } from '../define-change.js'

export const deletion: Command = defineChange({
  name: 'delete',
  summary: 'hide sessions, and keep their content',
  examples: [['delete 3f2a 8d41', 'list shows them with --status deleted']],
  past: 'deleted',
  change: (session) => session.delete(),
})

export const undelete: Command = defineChange({
  name: 'undelete',
  summary: 'bring deleted sessions back',
  examples: [['undelete 3f2a', 'active or archived, as it was']],
  past: 'undeleted',
  change: (session) => session.undelete(),
})
