import type { Command } from '../command.js'
import { Invocation } from '../invocation.js'

export const mcp: Command = {
  name: 'mcp',
  summary: 'let an agent search and read past sessions: a read-only MCP server on stdio',
  details: [
    "`list_sessions` and `search_sessions` take `agent`; `project`, a part of the folder's path; and `since` and `until`, an age such as `7d` or an ISO 8601 time or date in UTC. `parent` lists one session's subagents and forks, and `id` searches one session. Each tool takes `limit` and `cursor`.",
    "A hit goes by its message's time, a session is listed if it spans any part of the period, and a date in `until` includes that day. `list --until` differs: it goes by a session's last update, and a date is the start of that day.",
    "`read_session` takes an `id` or its start, and `around` a message's number or the `last` so many, with long texts folded. `message` and `offset` give one message, unfolded.",
    'History comes as JSON lines between two tags with a random id, so no quoted text can end the quote. On a journal that an older version wrote last, each search reads the whole log until you `sync`.',
  ],
  examples: [['mcp', "the command to give in an agent's MCP settings"]],

  async run(invocation) {
    const { target, output } = invocation
    const { serveMcp } = await import('../../mcp/serve-mcp.js')
    if (process.stdin.isTTY) await output.note('Waiting for an MCP client: an agent starts this command. Ctrl-C stops.')
    await invocation.untilStopped(async (signal) => {
      const server = serveMcp(() => new Invocation(target, output).open({ readOnly: true }))
      await new Promise((resolve) => {
        process.stdin.once('end', resolve).once('close', resolve)
        signal.addEventListener('abort', resolve)
      })
      await server.close()
    })
  },
}
