import { Argument } from 'commander'
import { changeSessions } from '../change-sessions.js'
import type { Command } from '../command.js'
import { ONE_ID } from '../flags/id-arguments.js'
import { parseText } from '../flags/parse-value.js'
import { reportResults } from '../output/report-results.js'

export const rename: Command = {
  name: 'rename',
  summary: 'give a session a title, which no automatic one replaces',
  arguments: [ONE_ID, new Argument('<title>', 'the new title').argParser(parseText)],
  examples: [["rename 3f2a 'Fix the checkout'", "in the journal; the agent's files stay as they are"]],

  async run(invocation, [id = '', title]) {
    const results = await changeSessions(invocation, [id], (session) => session.update({ title }))
    return reportResults(invocation.output, results, (result) => `renamed  ${result.id}`)
  },
}
