import { Argument } from 'commander'
import { JournalError } from '../../model/journal-error.js'
import type { Command } from '../command.js'
import { EXIT } from '../exit-code.js'
import { describeMessage, describeSession } from '../output/describe-transcript.js'

export const show: Command = {
  name: 'show',
  summary: "print a session's whole transcript",
  arguments: [new Argument('<id>', "the session's id, or the start of it")],
  examples: [
    ['show 3f2a | less', 'read a session'],
    ['show 3f2a --json', 'its messages, each with its raw record'],
  ],

  async run(invocation, [id = '']) {
    const { output } = invocation
    const journal = await invocation.open({ readOnly: true })
    const session = await journal.resolve(id)
    const info = await session.info()
    if (!info) throw new JournalError('session_not_found', `There is no session "${id}". Run: session-journal list`)

    if (output.json) {
      await output.streamDocument({ session: info }, 'messages', session.messages())
      return EXIT.done
    }
    await output.styled(describeSession(info, output.colors))
    for await (const message of session.messages()) {
      await output.styled(`\n${describeMessage(message, output.colors)}`)
      if (output.closed) break
    }
    return EXIT.done
  },
}
