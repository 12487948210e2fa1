import { Argument, Option } from 'commander'
import type { ForkOptions, Session, WriteResult } from '../../index.js'
import { changeSessions, reportResults, type SessionResults } from '../change-sessions.js'
import type { Command, Definition } from '../command.js'
import { ID_LIST, ONE_ID, parseEach, parseName, parseText } from '../flags.js'

interface Change extends Omit<Definition, 'arguments' | 'options'> {
  /** What is printed before the id of each session that was changed. */
  past: string
  change(session: Session): Promise<WriteResult>
}

/** A command that takes only ids, and makes the same write to each session. */
function defineChange({ past, change, ...help }: Change): Command<object, SessionResults<WriteResult>> {
  return {
    ...help,
    arguments: [ID_LIST],

    async run(invocation, ids) {
      const results = await changeSessions(invocation, ids, change)
      return reportResults(invocation.output, results, ({ id }) => `${past}  ${id}`)
    },
  }
}

export const rename: Command<object, SessionResults<WriteResult>> = {
  name: 'rename',
  summary: 'give a session a title, which no automatic one replaces',
  arguments: [ONE_ID, new Argument('<title>', 'the new title').argParser(parseText)],
  examples: [["rename 3f2a 'Fix the checkout'", "in the journal; the agent's files stay as they are"]],

  async run(invocation, [id = '', title]) {
    const results = await changeSessions(invocation, [id], (session) => session.update({ title }))
    return reportResults(invocation.output, results, (result) => `renamed  ${result.id}`)
  },
}

export const tag: Command<{ remove?: boolean }, SessionResults<WriteResult>> = {
  name: 'tag',
  summary: 'add tags to a session, or remove them',
  arguments: [ONE_ID, new Argument('<tag...>', 'the tags').argParser(parseEach)],
  options: [new Option('--remove', 'remove the tags instead')],
  examples: [
    ['tag 3f2a billing urgent', 'list --tag billing finds it'],
    ['tag 3f2a --remove urgent', 'take one off'],
  ],

  async run(invocation, [id = '', ...tags], { remove }) {
    const change = remove ? { removeTags: tags } : { addTags: tags }
    const results = await changeSessions(invocation, [id], (session) => session.update(change))
    return reportResults(invocation.output, results, (result) => `${remove ? 'untagged' : 'tagged'}  ${result.id}`)
  },
}

export const pin: Command<object, SessionResults<WriteResult>> = defineChange({
  name: 'pin',
  summary: 'keep sessions from being pruned',
  examples: [['pin 3f2a 8d41', 'keep these, however old they get']],
  past: 'pinned',
  change: (session) => session.update({ pinned: true }),
})

export const unpin: Command<object, SessionResults<WriteResult>> = defineChange({
  name: 'unpin',
  summary: 'let pinned sessions be pruned again',
  examples: [['unpin 3f2a', 'take its pin off']],
  past: 'unpinned',
  change: (session) => session.update({ pinned: false }),
})

export const fork: Command<Pick<ForkOptions, 'id' | 'at'>, SessionResults<{ forkId: string }>> = {
  name: 'fork',
  summary: 'copy a session, with its tags and metadata',
  details: ['The ids of messages are in `show --json` and `search --json`.'],
  arguments: [ONE_ID],
  options: [
    new Option('--at <message>', 'the id of the last message to copy').argParser(parseText),
    new Option('--id <id>', "the copy's id (default: a new ULID)").argParser(parseName),
  ],
  examples: [
    ['fork 3f2a', 'the whole session'],
    ['fork 3f2a --at m4 --id second-try', 'up to a message, under an id of your own'],
  ],

  async run(invocation, ids, flags) {
    const results = await changeSessions(invocation, ids, async (session) => ({
      forkId: (await session.fork(flags)).id,
    }))
    return reportResults(invocation.output, results, ({ id, forkId }) => `forked  ${id}  as  ${forkId}`)
  },
}

export const archive: Command<object, SessionResults<WriteResult>> = defineChange({
  name: 'archive',
  summary: 'put sessions away, to be read and searched but not added to',
  details: ['An archived session leaves the default list. It is still searched and synced, and `prune` spares it.'],
  examples: [['archive 3f2a 8d41', 'list shows them with --status archived']],
  past: 'archived',
  change: (session) => session.archive(),
})

export const unarchive: Command<object, SessionResults<WriteResult>> = defineChange({
  name: 'unarchive',
  summary: 'make archived sessions active again',
  examples: [['unarchive 3f2a', 'back into the list']],
  past: 'unarchived',
  change: (session) => session.unarchive(),
})

export const deletion: Command<object, SessionResults<WriteResult>> = defineChange({
  name: 'delete',
  summary: 'hide sessions, and keep their content',
  details: ['A deleted session leaves lists, search and usage, and no sync brings it back. `undelete` does.'],
  examples: [['delete 3f2a 8d41', 'list shows them with --status deleted']],
  past: 'deleted',
  change: (session) => session.delete(),
})

export const undelete: Command<object, SessionResults<WriteResult>> = defineChange({
  name: 'undelete',
  summary: 'bring deleted sessions back',
  examples: [['undelete 3f2a', 'active or archived, as it was']],
  past: 'undeleted',
  change: (session) => session.undelete(),
})
