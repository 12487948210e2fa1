import type { Session, WriteResult } from '../index.js'
import { changeSessions } from './change-sessions.js'
import type { Command } from './command.js'
import { ID_LIST } from './flags/id-arguments.js'
import { reportResults } from './output/report-results.js'

interface Change extends Pick<Command, 'name' | 'summary' | 'examples'> {
  /** What is printed before the id of each session that was changed. */
  past: string
  change(session: Session): Promise<WriteResult>
}

/** A command that takes only ids, and makes the same write to each session. */
export function defineChange({ past, change, ...help }: Change): Command {
  return {
    ...help,
    arguments: [ID_LIST],

    async run(invocation, ids) {
      const results = await changeSessions(invocation, ids, change)
      return reportResults(invocation.output, results, ({ id }) => `${past}  ${id}`)
    },
  }
}
