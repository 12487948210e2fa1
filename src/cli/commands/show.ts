import { Option } from 'commander'
import { JournalError } from '../../model/journal-error.js'
import type { Command } from '../command.js'
import { EXIT } from '../exit-code.js'
import { ONE_ID } from '../flags/id-arguments.js'
import { describeMessage, describeSession } from '../output/describe-transcript.js'

export const show: Command<{ context?: boolean }> = {
  name: 'show',
  summary: "print a session's whole transcript",
  arguments: [ONE_ID],
  options: [new Option('--context', 'only what the model sees next, with summaries for what was compacted')],
  examples: [
    ['show 3f2a | less', 'read a session'],
    ['show 3f2a --json', 'its messages, each with its raw record'],
  ],

  async run(invocation, [id = ''], { context }) {
    const { output } = invocation
    const journal = await invocation.open({ readOnly: true })
    const session = await journal.resolve(id)
    const info = await session.info()
    if (!info) throw new JournalError('session_not_found', `There is no session "${id}". Run: session-journal list`)
    const messages = context ? await session.context() : session.messages()

    if (output.json) {
      await output.streamDocument({ session: info }, 'messages', messages)
      return EXIT.done
    }
    await output.styled(describeSession(info, output.colors))
    for await (const message of messages) {
      await output.styled(`\n${describeMessage(message, output.colors)}`)
      if (output.closed) break
    }
    return EXIT.done
  },
}
