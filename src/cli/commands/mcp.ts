import type { Command } from '../command.js'
import { Invocation } from '../invocation.js'

export const mcp: Command = {
  name: 'mcp',
  summary: 'let an agent search and read past sessions: a read-only MCP server on stdio',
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
