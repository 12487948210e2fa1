import type { Command } from '../command.js'
import { defineChange } from '../define-change.js'

export const pin: Command = defineChange({
  name: 'pin',
  summary: 'keep sessions from being pruned',
  examples: [['pin 3f2a 8d41', 'keep these, however old they get']],
  past: 'pinned',
  change: (session) => session.update({ pinned: true }),
})

export const unpin: Command = defineChange({
  name: 'unpin',
  summary: 'let pinned sessions be pruned again',
  examples: [['unpin 3f2a', 'take its pin off']],
  past: 'unpinned',
  change: (session) => session.update({ pinned: false }),
})
