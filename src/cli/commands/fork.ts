import { Option } from 'commander'
import type { ForkOptions } from '../../index.js'
import { changeSessions } from '../change-sessions.js'
import type { Command } from '../command.js'
import { ONE_ID } from '../flags/id-arguments.js'
import { parseName, parseText } from '../flags/parse-value.js'
import { reportResults } from '../output/report-results.js'

export const fork: Command<Pick<ForkOptions, 'id' | 'at'>> = {
  name: 'fork',
  summary: 'copy a session, with its tags and metadata',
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
