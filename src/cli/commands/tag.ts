import { Argument, Option } from 'commander'
import { changeSessions } from '../change-sessions.js'
import type { Command } from '../command.js'
import { ONE_ID } from '../flags/id-arguments.js'
import { parseEach } from '../flags/parse-value.js'
import { reportResults } from '../output/report-results.js'

export const tag: Command<{ remove?: boolean }> = {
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
